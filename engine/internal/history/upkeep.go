package history

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"sync"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

const (
	// restAfter is how long history keeps memory and a file for more traffic.
	restAfter  = 3 * time.Second
	retryAfter = 10 * time.Second
)

// upkeep runs the background work, on a goroutine that exists only while there is some.
type upkeep struct {
	open   context.Context
	cancel context.CancelFunc
	// turn holds a value for a round of work, and guards the two fields after it.
	turn         chan struct{}
	baseFailure  error
	baseFailedAt event.Instant

	mu                      sync.Mutex
	started                 bool
	running, again, resting bool
	done                    sync.WaitGroup
	cancelRest, cancelDue   func()
}

// Start lets the recorder use its Source. It does no work for a spool that has
// no history on disk and needs none yet.
func (r *Recorder) Start() {
	r.upkeep.mu.Lock()
	r.upkeep.started = true
	pending := r.upkeep.again
	r.upkeep.mu.Unlock()
	if names, _ := r.FS.List(r.Dir); pending || len(names) > 0 || r.Settings().Payloads {
		r.wake()
	}
}

// Settings returns those in force.
func (r *Recorder) Settings() Settings {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.settings
}

// Close ends the background work. What is not yet written is still in the log.
func (r *Recorder) Close() {
	u := &r.upkeep
	u.mu.Lock()
	u.cancel()
	stop(&u.cancelRest)
	stop(&u.cancelDue)
	u.mu.Unlock()
	u.done.Wait()
	u.turn <- struct{}{}
	r.release()
	<-u.turn
}

func (r *Recorder) release() {
	if err := r.cold.Idle(); err != nil {
		r.complain("history could not be synced, and may have a gap after a power cut", err)
	}
}

func stop(timer *func()) {
	if *timer != nil {
		(*timer)()
		*timer = nil
	}
}

// Review has the recorder look again at what is too old, as its Source's Ages have changed.
func (r *Recorder) Review() { r.wake() }

func (r *Recorder) wake() {
	u := &r.upkeep
	u.mu.Lock()
	defer u.mu.Unlock()
	u.again = true
	if u.running || !u.started || u.open.Err() != nil {
		return
	}
	u.running = true
	u.done.Go(func() {
		for due, rest := u.nextRound(); due; due, rest = u.nextRound() {
			_ = r.round(u.open, rest) // It has complained, and set a time to try again.
		}
	})
}

func (u *upkeep) nextRound() (due, rest bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	due, rest = u.again && u.open.Err() == nil, u.resting
	u.running, u.again, u.resting = due, false, false
	return due, rest
}

func (r *Recorder) restSoon() {
	u := &r.upkeep
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.cancelRest == nil && u.open.Err() == nil {
		u.cancelRest = r.Clock.At(r.Clock.Elapsed()+restAfter, func() {
			u.mu.Lock()
			u.cancelRest, u.resting = nil, true
			u.mu.Unlock()
			r.wake()
		})
	}
}

func (r *Recorder) wakeAt(due event.Instant) {
	u, after := &r.upkeep, due.Sub(r.Source.Now())
	u.mu.Lock()
	defer u.mu.Unlock()
	stop(&u.cancelDue)
	if due != event.Never && u.open.Err() == nil {
		u.cancelDue = r.Clock.At(r.Clock.Elapsed()+after, r.wake)
	}
}

// Settle does now what the settings call for: it erases, trims, or takes a base.
func (r *Recorder) Settle(ctx context.Context) error { return r.round(ctx, false) }

func (r *Recorder) round(ctx context.Context, rest bool) error {
	select {
	case r.upkeep.turn <- struct{}{}:
		defer func() { <-r.upkeep.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := r.upkeep.open.Err(); err != nil {
		return err
	}
	due, err := r.work(ctx, rest)
	if err != nil && ctx.Err() == nil {
		r.complain("history cannot be kept up", err)
	}
	if err != nil {
		due = r.Source.Now().Add(retryAfter)
	}
	r.wakeAt(due)
	if rest {
		r.release()
	} else {
		r.restSoon()
	}
	return err
}

// work returns when there will next be some, if no entry comes.
func (r *Recorder) work(ctx context.Context, rest bool) (due event.Instant, err error) {
	if err := r.rejoin(ctx); err != nil {
		return 0, err
	}
	committed := r.Source.Committed()
	r.mu.Lock()
	r.catchUp(committed)
	if rest {
		r.flush()
		r.open = builder{}
		r.inbox.rest()
	}
	off := r.settings.Off
	r.mu.Unlock()
	if off {
		return event.Never, r.erase()
	}
	baseDue, baseErr := r.renewBase(ctx)
	trimDue, err := r.trim(baseErr == nil)
	return min(baseDue, trimDue), errors.Join(baseErr, err)
}

func (r *Recorder) erase() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.settings.Off {
		return nil
	}
	if _, err := r.cold.Segments(); err != nil { // Another release's files stay.
		return err
	}
	r.trouble.Store(nil)
	return errors.Join(removeBases(r.FS, r.Dir, func(base) bool { return true }), r.cold.Trim(^uint64(0)))
}

// Hold stops trimming, so that a long read finds what it began with.
func (r *Recorder) Hold() (release func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.holds++
	return sync.OnceFunc(func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.holds--
		r.wake()
	})
}

// Copy hands put the files of a history that reaches at least to a committed
// index. Written under their names to one directory, they can be read with Open.
func (r *Recorder) Copy(through uint64, put func(name string, size int64, content io.Reader) error) error {
	defer r.Hold()()
	r.Secure(through)
	if r.Settings().Off {
		return nil
	}
	bases, err := listBases(r.FS, r.Dir) // First, so that the runs reach every one.
	if err == nil {
		err = r.cold.Copy(put)
	}
	for _, b := range bases {
		for _, suffix := range []string{packSuffix, baseSuffix} {
			if err == nil {
				err = copyFile(r.FS, b.path(r.Dir, suffix), put)
			}
		}
	}
	return err
}

func copyFile(files disk.FS, path string, put func(string, int64, io.Reader) error) error {
	file, err := files.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	size, err := file.Size()
	if err != nil {
		return err
	}
	return put(filepath.Base(path), size, io.NewSectionReader(file, 0, size))
}
