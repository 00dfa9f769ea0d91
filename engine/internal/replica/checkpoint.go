package replica

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
	"github.com/bobbin-queue/bobbin/wal"
)

// This file takes checkpoints and snapshots for whoever asks. The package's
// documentation gives the steps, under Checkpoints and compaction.

const retryCheckpointAfter = 5 * time.Second

// requests are the callers that wait for the state at some committed entry.
type requests struct {
	checkpoints []checkpointRequest
	snapshots   []snapshotRequest
}

type checkpointRequest struct {
	// thorough asks to free all the space that can be. Otherwise a file that is under
	// half live gets until the next checkpoint to empty by itself, as a queue's files do.
	thorough bool
	// scrub, unless it is nil, is one that the checkpoint is a step of.
	scrub   *store.Scrub
	outcome chan<- error
}

type snapshotRequest struct {
	logBudget int64
	outcome   chan<- snapshotOutcome
}

type snapshotOutcome struct {
	snapshot *store.Snapshot
	err      error
}

func (q *requests) thorough() bool {
	return slices.ContainsFunc(q.checkpoints, func(c checkpointRequest) bool { return c.thorough })
}

// scrub returns the one that is asked for, or nil. A node runs one at a time.
func (q *requests) scrub() (asked *store.Scrub) {
	for _, request := range q.checkpoints {
		asked = cmp.Or(request.scrub, asked)
	}
	return asked
}

// answer gives every request the same outcome, and forgets them.
func (q *requests) answer(err error) {
	for _, request := range q.checkpoints {
		request.outcome <- err
	}
	for _, request := range q.snapshots {
		request.outcome <- snapshotOutcome{err: err}
	}
	*q = requests{}
}

// Checkpoint saves the state as it is now, and returns once that is on disk.
func (r *Replica) Checkpoint(ctx context.Context) error { return r.maintenance.checkpoint(ctx, true) }

func (m *maintenance) checkpoint(ctx context.Context, thorough bool) error {
	return m.awaitCheckpoint(ctx, checkpointRequest{thorough: thorough})
}

func (m *maintenance) awaitCheckpoint(ctx context.Context, request checkpointRequest) error {
	outcome := make(chan error, 1)
	request.outcome = outcome
	m.request(requests{checkpoints: []checkpointRequest{request}})
	select {
	case err := <-outcome:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Snapshot returns the state at a committed entry, with every call that has been
// answered here. Up to logBudget bytes of the log after it are kept until the caller
// hands its pin to Release.
func (r *Replica) Snapshot(logBudget int64) (*store.Snapshot, error) {
	outcome := make(chan snapshotOutcome, 1)
	r.maintenance.request(requests{snapshots: []snapshotRequest{{logBudget, outcome}}})
	result := <-outcome
	return result.snapshot, result.err
}

// Release lets go of a pin, and has an idle spool free what that kept.
func (r *Replica) Release(pin *store.Pin) {
	pin.Release()
	r.loop.wake()
}

// request is for any goroutine.
func (m *maintenance) request(more requests) {
	m.r.mu.Lock()
	m.addWaiting(more)
	m.r.mu.Unlock()
	m.r.loop.wake()
}

// addWaiting is called under the mutex. The loop of a replica in trouble may never
// take another step, so such a replica refuses at once.
func (m *maintenance) addWaiting(more requests) {
	m.waiting.checkpoints = append(m.waiting.checkpoints, more.checkpoints...)
	m.waiting.snapshots = append(m.waiting.snapshots, more.snapshots...)
	if m.r.trouble != nil {
		m.waiting.answer(m.r.trouble)
	}
}

// refuseAll is called under the mutex, when the replica is in trouble.
func (m *maintenance) refuseAll(trouble error) {
	m.waiting.answer(trouble)
	m.writing.answer(trouble)
}

// frozenImage is the state as of an entry that may not be committed yet.
type frozenImage struct {
	image *state.Image
	index uint64
	requests
}

// busy reports whether a request for a checkpoint would have to wait for other work.
func (m *maintenance) busy() bool { return m.job != nil || m.frozen != nil }

// atBoundary is called under the mutex, at a moment when the state is exactly the log up
// to an index, or the committed log if that is 0. It freezes the state if anyone waits for that.
func (m *maintenance) atBoundary(index uint64) {
	m.load = loadOf(m.r.state)
	m.weight.Store(m.load.Weight)
	if m.frozen != nil {
		return
	}
	var served requests
	served.snapshots, m.waiting.snapshots = m.waiting.snapshots, nil
	if m.job == nil && !m.r.loop.isStopping() {
		served.checkpoints, m.waiting.checkpoints = m.waiting.checkpoints, nil
	}
	if len(served.snapshots)+len(served.checkpoints) > 0 {
		m.frozen = &frozenImage{image: m.r.state.Freeze(), index: index, requests: served}
	}
}

func loadOf(s *state.State) store.LiveSize {
	return store.LiveSize{PayloadBytes: s.Gauges().Bytes, Weight: s.Weight()}
}

// dropImage is called under the mutex, if the image's entry may never commit. Its requests wait for another.
func (m *maintenance) dropImage() {
	if m.frozen != nil {
		m.addWaiting(m.frozen.requests)
		m.frozen = nil
	}
}

// useImageIfCommitted must follow atBoundary and every entry that is applied, because
// the store can pair an image with the log only while its entry is the last applied.
func (m *maintenance) useImageIfCommitted() error {
	f, files := m.frozen, m.r.store
	if f == nil || f.index > files.Progress().Applied.Index {
		return nil
	}
	m.frozen = nil
	m.r.loop.wake() // Other requests may have come meanwhile.
	for _, request := range f.snapshots {
		request.outcome <- snapshotOutcome{snapshot: files.Snapshot(files.SnapshotPoint(f.image), request.logBudget)}
	}
	if len(f.checkpoints) == 0 {
		return nil
	}
	m.writing.checkpoints = f.checkpoints
	return m.startCheckpoint(f.image)
}

// startCheckpoint serves the requests in m.writing.
func (m *maintenance) startCheckpoint(image *state.Image) error {
	r, thorough, scrub := m.r, m.writing.thorough(), m.writing.scrub()
	if scrub != nil {
		if err := scrub.Begin(); errors.Is(err, wal.ErrFailed) {
			return err
		} else if err != nil {
			m.writing.answer(err)
			return nil
		}
	}
	if thorough { // This closes the active segment, so that it can be compacted too.
		if err := m.shrinkLog(); err != nil {
			return err
		}
	}
	point, through := r.store.SnapshotPoint(image), r.store.Progress().Applied.Index
	point.Scrub = scrub
	write := func(ctx context.Context) error {
		r.syncHistory(through)
		if err := r.store.Checkpoint(ctx, point, r.Space.Volume().Free/2, thorough); err != nil {
			return err
		}
		return r.Space.RestoreEmergencyFile()
	}
	return m.startJob(write, func(failure error, interrupted bool) (err error) {
		m.hasSpares = true
		switch {
		case interrupted:
			m.request(m.writing)
			m.writing = requests{}
		case failure != nil:
			r.Log.Warn().Err(failure).Msg("a checkpoint failed, and will be tried again")
			m.retryAt = r.Clock.Elapsed() + retryCheckpointAfter
		case thorough:
			err = m.shrinkLog()
		}
		m.writing.answer(failure)
		return err
	})
}

// shrinkLog gives back the space that the log has set aside for traffic. It returns
// an error only if the log can no longer be written.
func (m *maintenance) shrinkLog() error {
	m.hasSpares = false
	err := m.r.store.Shrink()
	if err != nil && !errors.Is(err, wal.ErrFailed) {
		m.r.Log.Warn().Err(err).Msg("could not give back the log's spare space")
		return nil
	}
	return err
}
