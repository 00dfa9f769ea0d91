package replica

import (
	"context"
	"errors"
	"math"
	"sync/atomic"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/history"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
)

const (
	// scrubEvery is half the time that a removed message may stay on disk. The other half
	// is for the scrub itself, for those of other spools, and for retries.
	scrubEvery = 12 * time.Hour
	// scrubPause keeps a scrub that is overdue away from a start, and spaces retries.
	scrubPause = time.Minute
	// A step that frees nothing is followed by a pause, in which followers and readers can finish.
	maxIdleSteps  = 3
	idleStepPause = time.Second
)

var errFilesRemain = errors.New("some old files cannot be replaced: the disk is nearly full, a backup or a refill is reading them, or they hold a damaged payload")

// scrubber is the task that bounds how long removed messages stay on disk. It also rids a
// node that has been given a key of its clear data.
type scrubber struct {
	r *Replica
	// dueAt is never while nothing has been logged since the task's last scrub began, which was at logged.
	dueAt  time.Duration
	logged int64
	// encrypted is set once the store has no clear file. Any goroutine may use it.
	encrypted atomic.Bool
}

func newScrubber(r *Replica, found *store.Recovery) *scrubber {
	t := &scrubber{r: r, dueAt: r.Clock.Elapsed()}
	t.encrypted.Store(found.Bootstrap.Encrypted || found.LastScrub.Encrypted)
	if t.mustEncrypt() {
		return t
	}
	// The wait goes on across starts, or a node that is often restarted would never be scrubbed.
	wait := scrubEvery
	if since := max(found.LastScrub.Began, found.State.CreatedAt()); since != 0 {
		wait -= max(0, historySource{r}.Now().Sub(since))
	}
	t.dueAt += max(wait, scrubPause)
	return t
}

func (t *scrubber) mustEncrypt() bool { return t.r.FS.Keys != nil && !t.encrypted.Load() }

func (t *scrubber) due() time.Duration {
	files := t.r.store
	if files.Progress().Applied.Index < history.FirstEntry { // It has yet to be filled.
		return never
	}
	if t.dueAt == never && files.Logged() != t.logged {
		t.dueAt = t.r.Clock.Elapsed() + scrubEvery
	}
	return t.dueAt
}

func (t *scrubber) run() {
	r := t.r
	t.logged, t.dueAt = r.store.Logged(), never
	err := t.scrub(r.loop.stopping)
	if err != nil && !r.loop.isStopping() {
		r.Log.Warn().Err(err).Msg("could not rewrite the spool's old files, and will try again")
		t.dueAt = r.Clock.Elapsed() + scrubPause
	}
}

// Scrub removes from this replica's files all that is left of the messages which are gone by
// now. It erases the history too.
func (r *Replica) Scrub(ctx context.Context) error {
	if err := r.maintenance.scrubber.scrub(ctx); err != nil || r.history == nil {
		return err
	}
	return r.history.Erase(ctx)
}

// Encrypted reports whether none of this replica's files is clear.
func (r *Replica) Encrypted() bool {
	return r.maintenance.scrubber.encrypted.Load() && (r.history == nil || r.history.Encrypted())
}

// scrub is for any goroutine. Only ctx can end its wait for a turn: a step that
// has begun is waited for, so that the next scrub never runs beside it.
func (t *scrubber) scrub(ctx context.Context) error {
	r := t.r
	return r.Space.Rewrite(ctx, func() error {
		began, scrub := historySource{r}.Now(), r.store.NewScrub(t.mustEncrypt())
		if err := t.takeSteps(scrub); err != nil {
			return err
		}
		// On the loop, so that the directory is still this replica's.
		err := r.loop.await(func(done func(error)) error {
			done(scrub.Finish(began))
			return nil
		})
		if err == nil {
			t.encrypted.Store(r.FS.Keys != nil)
		}
		return err
	})
}

func (t *scrubber) takeSteps(scrub *store.Scrub) error {
	r := t.r
	for before, idleSteps := math.MaxInt, 0; idleSteps <= maxIdleSteps; {
		if err := r.maintenance.awaitCheckpoint(r.loop.stopping, checkpointRequest{thorough: true, scrub: scrub}); err != nil {
			return err
		}
		left, err := scrub.Left()
		if err != nil || left == 0 {
			return err
		}
		if left < before {
			before, idleSteps = left, 0
			continue
		}
		idleSteps++
		scrub.IgnorePins = true
		r.sleep(idleStepPause)
	}
	return errFilesRemain
}
