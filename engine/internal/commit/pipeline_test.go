package commit_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine/clock"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/commit"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/memory"
)

const mebibyte = 1 << 20

var (
	errDisk      = errors.New("input/output error")
	errStopped   = fault.New(fault.Unavailable, "stopped")
	errNotLeader = fault.New(fault.NotPrimary, "not the leader")
)

// fakeLog commits entries and passes barriers only when a test sets its counters.
type fakeLog struct {
	entries                  [][]byte // from index 1
	applied, started, passed uint64
	// sync, if set, runs within Propose.
	sync func() error
}

func (l *fakeLog) NextIndex() uint64     { return uint64(len(l.entries)) + 1 }
func (l *fakeLog) Applied() uint64       { return l.applied }
func (l *fakeLog) PassedBarrier() uint64 { return l.passed }

func (l *fakeLog) StartBarrier() uint64 {
	l.started++
	return l.started
}

func (l *fakeLog) Propose(data []byte) error {
	l.entries = append(l.entries, slices.Clone(data))
	if l.sync != nil {
		return l.sync()
	}
	return nil
}

// rig is a pipeline whose driver is the test.
type rig struct {
	*commit.Pipeline
	t     *testing.T
	mu    sync.Mutex
	log   *fakeLog
	clock *clock.Manual
	woken chan struct{}
	took  []time.Duration
	// boundaries are the indexes that Seal has reported.
	boundaries []uint64
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, log: new(fakeLog), clock: clock.NewManual(time.Time{}), woken: make(chan struct{}, 1)}
	var noLimit *memory.Limit
	r.Pipeline = commit.New(commit.Config{
		Lock: &r.mu, Clock: r.clock, MaxWaitingBytes: noLimit.SendBytes(),
		Committed: func(took time.Duration) { r.took = append(r.took, took) },
		Wake: func() {
			select {
			case r.woken <- struct{}{}:
			default:
			}
		},
	})
	return r
}

func newClusterRig(t *testing.T) *rig {
	r := newRig(t)
	r.RequireBarriers(true)
	return r
}

func sent(payload []byte) event.Event {
	return &event.Sent{First: 1, Messages: []event.Message{{Size: uint32(len(payload)), Payload: payload}}}
}

func (r *rig) submit(ctx context.Context, events ...event.Event) commit.Future {
	if err := r.Begin(ctx); err != nil {
		return commit.Resolved(err)
	}
	for _, ev := range events {
		r.Add(ev)
	}
	return r.Submit(len(events) > 0, nil)
}

func (r *rig) write() commit.Future { return r.submit(r.t.Context(), sent([]byte("payload"))) }
func (r *rig) read() commit.Future  { return r.submit(r.t.Context()) }

func (r *rig) trySeal() error {
	return r.Seal(r.log, func(index uint64) { r.boundaries = append(r.boundaries, index) })
}

func (r *rig) seal() { require.NoError(r.t, r.trySeal()) }

func (r *rig) commitThrough(index uint64) {
	r.log.applied = index
	r.Complete(r.log)
}

func (r *rig) passBarriers() {
	r.log.passed = r.log.started
	r.Complete(r.log)
}

func (r *rig) abort(cause error) (uncommitted bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.Abort(r.log, cause)
}

// wasWoken reports whether the driver has been woken since it was last asked.
func (r *rig) wasWoken() bool { return isReady(r.woken) }

// sendsIn counts the sends in each entry of the log.
func (r *rig) sendsIn() (counts []int) {
	for _, data := range r.log.entries {
		entry, err := event.ParseEntry(data)
		require.NoError(r.t, err)
		count := 0
		require.NoError(r.t, entry.EachEvent(func(event.Event) { count++ }))
		counts = append(counts, count)
	}
	return counts
}

func isReady(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func requirePending(t *testing.T, futures ...commit.Future) {
	t.Helper()
	for i, f := range futures {
		require.False(t, isReady(f.Done()), "future %d is done", i)
	}
}

func requireResult(t *testing.T, want error, futures ...commit.Future) {
	t.Helper()
	for i, f := range futures {
		require.True(t, isReady(f.Done()), "future %d is pending", i)
		require.Equal(t, want, f.Wait(), "future %d", i)
	}
}

func requireInDoubt(t *testing.T, f commit.Future) {
	t.Helper()
	require.True(t, isReady(f.Done()), "the future is pending")
	require.Equal(t, fault.Unconfirmed, fault.KindOf(f.Wait()))
}

func TestCommandsThatArriveDuringASyncShareTheNextEntry(t *testing.T) {
	r := newRig(t)
	first := r.write()
	require.True(t, r.wasWoken())

	var later []commit.Future
	r.log.sync = func() error {
		for range 100 {
			later = append(later, r.write())
		}
		return nil
	}
	r.seal()
	r.log.sync = nil
	r.Complete(r.log)
	requirePending(t, first)

	r.clock.Advance(time.Millisecond)
	r.commitThrough(1)
	requireResult(t, nil, first)
	requirePending(t, later...)

	r.seal()
	r.commitThrough(2)
	requireResult(t, nil, later...)
	require.Equal(t, []int{1, 100}, r.sendsIn())
	require.Equal(t, []time.Duration{time.Millisecond, 0}, r.took)
	require.True(t, r.Idle())
}

func TestAReadOrRefusalWaitsForTheEventsThatItSaw(t *testing.T) {
	r := newRig(t)
	requireResult(t, nil, r.read())
	require.False(t, r.wasWoken())

	r.write()
	errDuplicate := errors.New("duplicate")
	require.NoError(t, r.Begin(t.Context()))
	refused := r.Submit(false, errDuplicate)
	r.seal()
	read := r.read()
	requirePending(t, refused, read)

	r.commitThrough(1)
	requireResult(t, errDuplicate, refused)
	requireResult(t, nil, read, r.read())
	require.Zero(t, r.log.started)
}

func TestAReadInAClusterWaitsForProofThatBeganAfterIt(t *testing.T) {
	r := newClusterRig(t)
	r.write()
	r.seal()
	r.wasWoken()
	read := r.read()
	require.True(t, r.wasWoken())
	r.commitThrough(1)
	requirePending(t, read)
	require.False(t, r.Idle())

	r.seal()
	r.Complete(r.log)
	requirePending(t, read)
	r.passBarriers()
	requireResult(t, nil, read)
	require.Len(t, r.log.entries, 1, "a barrier writes nothing")

	// An entry that is sealed after the read serves in place of a barrier.
	read = r.read()
	r.write()
	r.seal()
	r.commitThrough(2)
	requireResult(t, nil, read)
	require.EqualValues(t, 1, r.log.started)
}

func TestABarrierDoesNotOvertakeTheEntryBeforeIt(t *testing.T) {
	r := newClusterRig(t)
	write := r.write()
	r.seal()
	read := r.read()
	r.seal()
	r.passBarriers()
	requirePending(t, write, read)
	r.commitThrough(1)
	requireResult(t, nil, write, read)
}

func TestAFailedSyncLeavesOnlyTheWritersOfItsEntryInDoubt(t *testing.T) {
	r := newRig(t)
	writer, reader := r.write(), r.read()
	var next commit.Future
	r.log.sync = func() error {
		next = r.write()
		return errDisk
	}
	require.Equal(t, errDisk, r.trySeal())
	r.Complete(r.log)
	requirePending(t, writer, reader, next)

	require.True(t, r.abort(errStopped))
	requireInDoubt(t, writer)
	requireResult(t, errStopped, reader, next, r.write())
	r.seal()
	require.Len(t, r.log.entries, 1, "the open entry was dropped")
}

func TestALostLeadershipFailsEveryFutureAndANewOneStartsClean(t *testing.T) {
	r := newClusterRig(t)
	proposed := r.write()
	r.seal()
	read := r.read()
	r.seal()
	open := r.write()

	require.True(t, r.abort(errNotLeader))
	requireInDoubt(t, proposed)
	requireResult(t, errNotLeader, read, open, r.write())
	require.True(t, r.Idle())

	// The next leader commits the entry after all. Then this node is elected again.
	r.commitThrough(1)
	requireInDoubt(t, proposed)
	r.Refuse(nil)
	again := r.write()
	r.seal()
	r.commitThrough(2)
	requireResult(t, nil, again)
	require.Equal(t, []int{1, 1}, r.sendsIn())
}

func TestLeadershipCanBeLostWithinPropose(t *testing.T) {
	r := newClusterRig(t)
	write := r.write()
	r.log.sync = func() error {
		require.True(t, r.abort(errNotLeader))
		return nil
	}
	r.seal()
	r.commitThrough(1)
	requireInDoubt(t, write)
	require.True(t, r.Idle())
}

func TestAbortAsksForARebuildOnlyIfEventsAreUncommitted(t *testing.T) {
	for name, test := range map[string]struct {
		before func(*rig)
		want   bool
	}{
		"open":      {func(r *rig) { r.write() }, true},
		"in flight": {func(r *rig) { r.write(); r.seal() }, true},
		"committed": {func(r *rig) { r.write(); r.seal(); r.commitThrough(1) }, false},
		"only read": {func(r *rig) { r.read(); r.seal() }, false},
	} {
		r := newClusterRig(t)
		test.before(r)
		require.Equal(t, test.want, r.abort(errNotLeader), name)
		require.False(t, r.abort(errNotLeader), name)
	}
}

func TestRefusingLetsSubmittedCommandsFinish(t *testing.T) {
	r := newClusterRig(t)
	write := r.write()
	r.Refuse(errNotLeader)
	requireResult(t, errNotLeader, r.write())
	r.seal()
	require.False(t, r.Idle())
	r.commitThrough(1)
	requireResult(t, nil, write)
	require.True(t, r.Idle())
}

func TestNotifyClosesItsChannelWithTheCommit(t *testing.T) {
	r := newRig(t)
	atOnce, later := make(chan struct{}), make(chan struct{})
	var idle, leased commit.Future
	refusal, heard := errors.New("gone"), make(chan error)
	go func() {
		<-atOnce
		heard <- idle.Wait()
	}()
	r.Notify(closing(atOnce), &idle, false, refusal)
	require.Equal(t, refusal, <-heard)
	require.True(t, isReady(atOnce))

	r.write()
	r.Notify(closing(later), &leased, true, nil)
	r.seal()
	require.False(t, isReady(later))
	r.abort(errStopped)
	require.True(t, isReady(later))
	requireInDoubt(t, leased)
}

func TestSealNamesTheEntryThatTheStateEndsWith(t *testing.T) {
	r := newClusterRig(t)
	r.log.entries = make([][]byte, 6)
	r.seal()
	r.write()
	r.seal()
	r.read()
	r.seal()
	r.abort(errNotLeader)
	r.seal()
	require.Equal(t, []uint64{0, 7, 7, 0}, r.boundaries)
}

func TestCommandsWaitOnceTheOpenEntryHolds16MiB(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		for range 16 {
			r.submit(t.Context(), sent(make([]byte, mebibyte)))
		}
		impatient, giveUp := context.WithCancel(t.Context())
		outcomes := make(chan commit.Future, 2)
		go func() { outcomes <- r.submit(impatient, sent(nil)) }()
		go func() { outcomes <- r.write() }()
		synctest.Wait()
		require.Empty(t, outcomes)
		require.False(t, r.HasRoomForWork())

		giveUp()
		requireResult(t, context.Canceled, <-outcomes)
		r.seal()
		r.commitThrough(1)
		patient := <-outcomes
		r.seal()
		r.commitThrough(2)
		requireResult(t, nil, patient)
		require.Equal(t, []int{16, 1}, r.sendsIn())
	})
}

func TestSendsAreRefusedOnce128MiBAreWaiting(t *testing.T) {
	r := newRig(t)
	for range 8 {
		require.NoError(t, r.Reserve(16*mebibyte))
	}
	err := r.Reserve(1)
	require.Equal(t, fault.Unavailable, fault.KindOf(err))
	require.ErrorContains(t, err, "128 MiB")

	r.Release(16 * mebibyte)
	require.NoError(t, r.Reserve(16*mebibyte), "a refused send holds nothing")
}

func TestAThirdEntryStaysOpenUntilOneOfTwoInFlightCommits(t *testing.T) {
	r := newClusterRig(t)
	var writes []commit.Future
	for range 5 {
		writes = append(writes, r.write())
		r.seal()
	}
	require.Len(t, r.log.entries, 2)

	r.wasWoken()
	r.commitThrough(1)
	require.True(t, r.wasWoken(), "nobody else would seal the open entry")
	requireResult(t, nil, writes[0])
	requirePending(t, writes[1:]...)
	r.seal()
	require.Equal(t, []int{1, 1, 3}, r.sendsIn())
}

func TestTimersGetABoundedShareOfEachEntry(t *testing.T) {
	r := newRig(t)
	r.write()
	r.AddWork(1023)
	require.True(t, r.HasRoomForWork())
	r.AddWork(1)
	require.False(t, r.HasRoomForWork())
	requirePending(t, r.write()) // Commands still go in.
	r.seal()
	require.True(t, r.HasRoomForWork())
	require.Equal(t, []int{2}, r.sendsIn())
}

func TestSubmittingAllocatesNothing(t *testing.T) {
	r := newRig(t)
	ctx := t.Context()
	r.write()
	require.Zero(t, testing.AllocsPerRun(100, func() { r.submit(ctx) }))
}

type closing chan struct{}

func (c closing) Wake() { close(c) }
