package engine_test

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

const massOfMessages = 150_000

// massRig has a mass of copies of a message in "q", and an empty queue "other".
func massRig(t *testing.T, message engine.Message) *rig {
	r := rigOn(t, disktest.New())
	require.NoError(t, r.open())
	r.create("q", nil)
	r.create("other", nil)
	batch := make([]engine.Message, massOfMessages/3)
	for i := range batch {
		batch[i] = message
	}
	for range 3 {
		r.put(batch...)
	}
	return r
}

// commitByHand stops each sync of the log until the test allows it. It first lets
// the spool finish its chores, which would wait for a stopped sync on a mutex and
// so keep the bubble from coming to rest.
func (r *rig) commitByHand() (allow func(commits int), allowAll func()) {
	r.idle()
	var gate atomic.Pointer[chan struct{}]
	gate.Store(new(make(chan struct{})))
	r.disk.Intercept(func(op disktest.Op) error {
		if syncsLog(op) {
			<-*gate.Load()
		}
		return nil
	})
	allow = func(commits int) {
		for range commits {
			synctest.Wait()
			close(*gate.Swap(new(make(chan struct{}))))
		}
		synctest.Wait()
	}
	return allow, sync.OnceFunc(func() { close(*gate.Load()) })
}

func inBackground[T any](call func() (T, error)) <-chan T {
	result := make(chan T, 1)
	go func() { result <- must(call()) }()
	return result
}

func TestAMassOfTimersHoldsUpOnlyItsOwnQueue(t *testing.T) {
	for name, c := range map[string]struct {
		message engine.Message
		prepare func(*rig)
		outcome func(engine.Stats) int64
	}{
		"retention": {
			prepare: func(r *rig) {
				require.NoError(r.t, r.UpdateQueue(ctx, "q", "", func(s *engine.Settings) { s.Retention = time.Minute }))
			},
			outcome: func(s engine.Stats) int64 { return s.ExpiredTotal },
		},
		"leases": {
			prepare: func(r *rig) {
				for range massOfMessages / 1000 {
					r.take(1000)
				}
			},
			outcome: func(s engine.Stats) int64 { return s.NackedTotal },
		},
		"delays": {
			message: engine.Message{Delay: time.Minute},
			prepare: func(*rig) {},
			outcome: func(s engine.Stats) int64 { return s.Visible },
		},
	} {
		runInBubble(t, name, func(t *testing.T) {
			r := massRig(t, c.message)
			c.prepare(r)
			// This timer comes due after all of the mass's, and must not wait for them.
			must(r.Send(ctx, "other", engine.Message{Payload: []byte("delayed"), Delay: 10 * time.Minute}))
			allow, allowAll := r.commitByHand()
			defer allowAll()
			go r.clock.Advance(10 * time.Minute)
			synctest.Wait()

			own := inBackground(func() (engine.QueueInfo, error) { return r.Queue(ctx, "q") })
			spool := inBackground(func() (engine.SpoolInfo, error) { return r.Describe(ctx) })
			other := inBackground(func() ([]engine.Delivery, error) { return r.Receive(ctx, "other", engine.ReceiveOptions{}) })
			allow(3)
			require.NotEmpty(t, other, "the other queue still waits")
			require.Equal(t, []string{"delayed"}, payloads(<-other))
			require.Empty(t, own, "the whole mass went into the commits that the other queue waited for")

			allowAll()
			require.EqualValues(t, massOfMessages, c.outcome((<-own).Stats), "the queue was seen half way")
			require.EqualValues(t, massOfMessages, c.outcome((<-spool).Stats), "the spool was seen half way")
		})
	}
}

func TestNoOverdueMessageIsUsedWhileAMassIsRecorded(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		r := massRig(t, engine.Message{})
		var last []engine.Delivery
		for range massOfMessages/1000 - 1 {
			last = r.take(1000)
		}
		held := r.holdOne(5 * time.Minute)
		require.NoError(t, r.UpdateQueue(ctx, "q", "", func(s *engine.Settings) { s.Retention = time.Minute }))
		allow, allowAll := r.commitByHand()
		defer allowAll()
		go r.clock.Advance(time.Minute)
		synctest.Wait()

		received := inBackground(func() ([]engine.Delivery, error) { return r.Receive(ctx, "q", engine.ReceiveOptions{}) })
		stale := inBackground(func() ([]int, error) { return r.AckBatch(ctx, leases(last)) })
		settled := inBackground(func() ([]error, error) {
			return r.SettleReceiptHandles(ctx, "q", engine.Settlement{Lease: held.Lease, Timeout: time.Hour})
		})
		allow(1)
		allowAll()
		require.Empty(t, <-received)
		require.Len(t, <-stale, len(last))
		requireKind(t, fault.StaleToken, (<-settled)[0])
		require.EqualValues(t, massOfMessages, r.stats().ExpiredTotal)
	})
}

func TestAMassIsRecordedWithNoCommandToDriveIt(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		r := massRig(t, engine.Message{Payload: []byte("due"), Delay: time.Second})
		parked := r.park(engine.ReceiveOptions{})
		r.pass(time.Second)
		require.Equal(t, []string{"due"}, r.delivered(parked))

		require.NoError(t, r.UpdateQueue(ctx, "q", "", func(s *engine.Settings) { s.Retention = time.Minute }))
		r.pass(time.Minute)
		require.Zero(t, r.Image().Messages)
	})
}
