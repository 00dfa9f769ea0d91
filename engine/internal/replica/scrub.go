package replica

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/history"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
)

const (
	// scrubEvery is half the time that a removed message may stay on disk. For spareLogFor
	// of the other half, log is still kept for a follower that is away. The rest is for the
	// scrub itself, and those of other spools.
	scrubEvery  = 12 * time.Hour
	spareLogFor = 6 * time.Hour
	// firstScrubPause keeps a scrub that is overdue away from a start. It is also the first wait after a failure.
	firstScrubPause = time.Minute
	maxScrubPause   = time.Hour
	// A step that frees nothing is followed by a pause, in which followers and readers can finish.
	maxIdleSteps  = 3
	idleStepPause = time.Second
)

// scrubber is the task that bounds how long removed messages stay on disk. It also rids a
// node that has been given a key of its clear data.
type scrubber struct {
	r *Replica
	// member is this replica's id in its group.
	member uint64
	// dueAt is never while nothing has been logged since the task's last scrub began, which was at logged.
	dueAt  time.Duration
	logged int64
	// failedFor adds up the pauses since a scrub last succeeded.
	failedFor time.Duration
	// encrypted is set once the store has no clear file. Any goroutine may use it.
	encrypted atomic.Bool
}

func newScrubber(r *Replica, found *store.Recovery) *scrubber {
	t := &scrubber{r: r, member: found.Bootstrap.ID, dueAt: r.Clock.Elapsed()}
	t.encrypted.Store(found.Bootstrap.Encrypted || found.LastScrub.Encrypted)
	if r.FS.Keys != nil && !t.encrypted.Load() {
		return t
	}
	// The wait goes on across starts, or a node that is often restarted would never be scrubbed.
	wait := scrubEvery
	if since := max(found.LastScrub.Began, found.State.CreatedAt()); since != 0 {
		wait -= max(0, historySource{r}.Now().Sub(since))
	}
	if wait < -spareLogFor {
		t.failedFor = spareLogFor
	}
	t.dueAt += max(wait, firstScrubPause)
	return t
}

// isFilled reports whether the replica has its state, and its vote if it is in a group.
func (t *scrubber) isFilled(applied uint64, group consensus.Membership) bool {
	self, isMember := group.Find(t.member)
	return applied >= history.FirstEntry && (len(group.Members) == 0 || (isMember && !self.Learner))
}

func (t *scrubber) due() time.Duration {
	files := t.r.store
	if progress := files.Progress(); !t.isFilled(progress.Applied.Index, progress.Membership) {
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
	err := t.scrub(r.loop.stopping, t.failedFor >= spareLogFor)
	if err == nil || r.loop.isStopping() {
		t.failedFor = 0
		return
	}
	r.Log.Warn().Err(err).Msg("could not rewrite the spool's old files, and will try again")
	pause := min(max(t.failedFor, firstScrubPause), maxScrubPause)
	t.failedFor, t.dueAt = t.failedFor+pause, r.Clock.Elapsed()+pause
}

// CanScrub reports whether the replica is filled, and has applied an entry.
func (r *Replica) CanScrub(through uint64) bool {
	status := r.Status()
	return status.Committed >= through && r.maintenance.scrubber.isFilled(status.Committed, status.Membership)
}

// Scrub removes from this replica's files all that is left of the messages which are gone by
// now. It erases the history too. Call it only once CanScrub.
func (r *Replica) Scrub(ctx context.Context) error {
	err := r.maintenance.scrubber.scrub(ctx, true)
	if r.history != nil {
		err = errors.Join(err, r.history.Erase(ctx))
	}
	return err
}

// Encrypted reports whether none of this replica's files is clear.
func (r *Replica) Encrypted() bool {
	return r.maintenance.scrubber.encrypted.Load() && (r.history == nil || r.history.Encrypted())
}

// scrub is for any goroutine. The context bounds only the wait for the node's other scrubs.
// If it is urgent, a follower that is behind loses its log and will need a snapshot.
func (t *scrubber) scrub(ctx context.Context, urgent bool) error {
	r := t.r
	return r.Space.Rewrite(ctx, func() error {
		began, scrub := historySource{r}.Now(), r.store.NewScrub()
		failure := t.takeSteps(scrub, urgent)
		// On the loop, so that the directory is still this replica's.
		return r.loop.await(func(done func(error)) error {
			err := errors.Join(failure, scrub.RemoveLeftovers())
			if err == nil {
				err = scrub.Finish(began)
			}
			if err == nil {
				t.encrypted.Store(r.FS.Keys != nil)
			}
			done(err)
			return nil
		})
	})
}

func (t *scrubber) takeSteps(scrub *store.Scrub, urgent bool) error {
	r := t.r
	for before, idleSteps := math.MaxInt, 0; ; {
		if err := r.maintenance.awaitCheckpoint(r.loop.stopping, checkpointRequest{thorough: true, scrub: scrub}); err != nil {
			return err
		}
		left, err := scrub.Left()
		switch {
		case err != nil || len(left) == 0:
			return err
		case len(left) < before:
			before, idleSteps = len(left), 0
		case idleSteps == maxIdleSteps:
			return fmt.Errorf("%s cannot be replaced: a follower, a backup or a refill still needs it, it holds a damaged payload, or the disk is nearly full", left[0])
		default:
			idleSteps++
			scrub.DropPinnedLog = urgent
			r.sleep(idleStepPause)
		}
	}
}
