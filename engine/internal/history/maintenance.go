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
	// idleAfter is how long the recorder keeps its buffers and its file open, in case
	// more entries come.
	idleAfter  = 3 * time.Second
	retryAfter = 10 * time.Second
)

// maintenance schedules the recorder's background work: taking entries, writing bases,
// trimming and going idle. Its goroutine exists only while there is work.
type maintenance struct {
	// open ends when the recorder is closed.
	open   context.Context
	cancel context.CancelFunc
	// passLock is held for each pass, and guards the two fields after it.
	passLock     chan struct{}
	baseFailure  error
	baseFailedAt event.Instant

	mu sync.Mutex
	// started is set by Start.
	started bool
	// running is set while the goroutine exists. Requested asks it for another pass, and
	// goIdle for that pass to release the recorder's buffers and file.
	running, requested, goIdle bool
	done                       sync.WaitGroup
	cancelIdle, cancelDue      func()
}

// Start allows background work, for which the Source must be ready. A spool that has no
// history on disk and needs none yet causes no work.
func (r *Recorder) Start() {
	r.maintenance.mu.Lock()
	r.maintenance.started = true
	pending := r.maintenance.requested
	r.maintenance.mu.Unlock()
	names, err := disk.ListIfExists(r.FS, r.Dir)
	r.encrypted.Store(r.FS.Keys != nil && len(names) == 0 && err == nil)
	if pending || len(names) > 0 || r.Settings().Payloads {
		r.wake()
	}
}

// Settings returns the settings in force.
func (r *Recorder) Settings() Settings {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.settings
}

// Close ends the background work and all use of the directory. Entries that are not yet
// written are still in the log. Readers fail from now on.
func (r *Recorder) Close() {
	m := &r.maintenance
	m.mu.Lock()
	m.cancel()
	stop(&m.cancelIdle)
	stop(&m.cancelDue)
	m.mu.Unlock()
	m.done.Wait()
	m.passLock <- struct{}{}
	r.release(r.archive.Close)
	<-m.passLock
}

func (r *Recorder) release(closeFile func() error) {
	if err := closeFile(); err != nil {
		r.warn("history could not be synced, and may have a gap after a power cut", err)
	}
}

func stop(timer *func()) {
	if *timer != nil {
		(*timer)()
		*timer = nil
	}
}

// Review asks for a pass in the background. Call it when the Source's Ages have changed.
func (r *Recorder) Review() { r.wake() }

func (r *Recorder) wake() {
	m := &r.maintenance
	m.mu.Lock()
	defer m.mu.Unlock()
	m.requested = true
	if m.running || !m.started || m.open.Err() != nil {
		return
	}
	m.running = true
	m.done.Go(func() {
		for due, goIdle := m.nextPass(); due; due, goIdle = m.nextPass() {
			_ = r.pass(m.open, goIdle) // It has logged the failure, and scheduled a retry.
		}
	})
}

func (m *maintenance) nextPass() (due, goIdle bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	due, goIdle = m.requested && m.open.Err() == nil, m.goIdle
	m.running, m.requested, m.goIdle = due, false, false
	return due, goIdle
}

// idleSoon schedules a pass that goes idle, unless one is scheduled.
func (r *Recorder) idleSoon() {
	m := &r.maintenance
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.cancelIdle == nil && m.open.Err() == nil {
		m.cancelIdle = r.Clock.At(r.Clock.Elapsed()+idleAfter, func() {
			m.mu.Lock()
			m.cancelIdle, m.goIdle = nil, true
			m.mu.Unlock()
			r.wake()
		})
	}
}

func (r *Recorder) wakeAt(due event.Instant) {
	m, after := &r.maintenance, due.Sub(r.Source.Now())
	m.mu.Lock()
	defer m.mu.Unlock()
	stop(&m.cancelDue)
	if due != event.Never && m.open.Err() == nil {
		m.cancelDue = r.Clock.At(r.Clock.Elapsed()+after, r.wake)
	}
}

// Maintain runs a pass now and waits for it. Afterwards history has been erased, trimmed
// or given a base, as the settings require.
func (r *Recorder) Maintain(ctx context.Context) error { return r.pass(ctx, false) }

// pass does the work that is due, and schedules the next pass.
func (r *Recorder) pass(ctx context.Context, goIdle bool) error {
	return r.maintenance.exclusively(ctx, func() error { return r.runPass(ctx, goIdle) })
}

// exclusively runs a function under passLock, unless the recorder is closed.
func (m *maintenance) exclusively(ctx context.Context, run func() error) error {
	select {
	case m.passLock <- struct{}{}:
		defer func() { <-m.passLock }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := m.open.Err(); err != nil {
		return err
	}
	return run()
}

func (r *Recorder) runPass(ctx context.Context, goIdle bool) error {
	due, err := r.work(ctx, goIdle)
	if err != nil && ctx.Err() == nil {
		r.warn("history cannot be kept up", err)
	}
	if err != nil {
		due = r.Source.Now().Add(retryAfter)
	}
	r.wakeAt(due)
	if goIdle {
		r.release(r.archive.Idle)
	} else {
		r.idleSoon()
	}
	return err
}

// work is the body of a pass. It returns when there will next be work, if no entry comes
// before that.
func (r *Recorder) work(ctx context.Context, goIdle bool) (due event.Instant, err error) {
	if err := r.resync(ctx); err != nil {
		return 0, err
	}
	committed := r.Source.Committed()
	r.mu.Lock()
	r.catchUp(committed)
	if goIdle {
		r.flush()
		r.open = chunkBuilder{}
		r.inbox.shrink()
	}
	off := r.settings.Off
	r.mu.Unlock()
	if off {
		return event.Never, errors.Join(r.eraseIfOff(), r.encrypt(ctx))
	}
	baseDue, baseErr := r.renewBase(ctx)
	trimDue, err := r.trim(baseErr == nil)
	return min(baseDue, trimDue), errors.Join(baseErr, err, r.encrypt(ctx))
}

// PauseTrimming stops trimming until resume is called, so that a long read still finds
// what it began with.
func (r *Recorder) PauseTrimming() (release func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.trimPauses++
	return sync.OnceFunc(func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.trimPauses--
		r.wake()
	})
}

// Copy calls put with each file of the history, which reaches at least to a committed
// index. If the files are written under their names to one directory, Open can read them
// with this node's keys.
func (r *Recorder) Copy(through uint64, put func(name string, size int64, content io.Reader) error) error {
	defer r.PauseTrimming()()
	r.SyncThrough(through)
	if r.Settings().Off {
		return nil
	}
	bases, err := listBases(r.FS, r.Dir) // List them first, so that the copied chunks reach every one.
	if err != nil {
		return err
	}
	if err := r.archive.Copy(put); err != nil {
		return err
	}
	asStored := func(path string, use func(*io.SectionReader) error) error { return disk.WithContent(r.FS, path, use) }
	return r.eachBaseFile(bases, asStored, func(file baseFile, content io.Reader) error {
		return put(filepath.Base(file.path(r.Dir, file.suffix())), file.size, content)
	})
}
