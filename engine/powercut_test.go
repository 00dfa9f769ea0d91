package engine_test

import (
	"maps"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

// ledger is what clients have been told, and so what the disk owes them.
type ledger struct {
	mu       sync.Mutex
	attempts atomic.Int64
	sent     map[engine.ID]string
	// acks is true for one that was confirmed, and false for one in doubt.
	acks map[engine.ID]bool
}

func (l *ledger) sendOne(t *testing.T, spool *engine.Spool) error {
	number := int(l.attempts.Add(1))
	message := bulky(number, 16+number*997%6000)
	receipt, err := spool.Send(ctx, "q", message)
	if err == nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		assert.NotContains(t, l.sent, receipt.IDs[0], "an id was issued twice")
		l.sent[receipt.IDs[0]] = string(message.Payload)
	}
	return err
}

func (l *ledger) ackSome(spool *engine.Spool) error {
	deliveries, err := spool.Receive(ctx, "q", engine.ReceiveOptions{Max: 3, Wait: longPoll})
	for i := 0; err == nil && i < len(deliveries); i++ {
		if deliveries[i].ID.Seq%16 == 0 {
			continue // Stragglers give compaction work to do.
		}
		if err = spool.Ack(ctx, deliveries[i].Lease); err == nil || fault.KindOf(err) == fault.Unconfirmed {
			l.mu.Lock()
			l.acks[deliveries[i].ID] = err == nil
			l.mu.Unlock()
		}
	}
	return err
}

func (l *ledger) audit(t *testing.T, held map[engine.ID]string) {
	for id, payload := range l.sent {
		got, present := held[id]
		switch confirmed, tried := l.acks[id]; {
		case confirmed:
			require.False(t, present, "message %s is back after its ack", id)
		case present || !tried:
			require.True(t, got == payload, "message %s is lost or changed", id)
		}
	}
}

func TestPowerCutsUnderLoadLoseNothingAcknowledged(t *testing.T) {
	for seed := range uint64(8) {
		inBubble(t, func(t *testing.T) {
			r, chance := smallRig(t), rand.New(rand.NewPCG(seed, 0))
			book := &ledger{sent: map[engine.ID]string{}, acks: map[engine.ID]bool{}}
			for range 6 {
				reboot := r.disk.CutPowerAfter(chance.IntN(150), chance)
				var senders, ackers sync.WaitGroup
				for range 3 {
					senders.Go(func() {
						for book.sendOne(t, r.Spool) == nil {
							continue
						}
					})
					ackers.Go(func() {
						for book.ackSome(r.Spool) == nil {
							continue
						}
					})
				}
				senders.Wait()
				r.disk, _ = reboot()
				r.abandon()
				ackers.Wait()
				require.NoError(t, r.open(), "seed %d", seed)
				book.audit(t, r.held())
			}
			require.NotEmpty(t, book.acks)
		})
	}
}

func TestNoReplyLeavesBeforeItsSync(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		r := withQueue(t, func(s *engine.Settings) { s.DedupWindow = time.Minute })
		gate, replies := make(chan struct{}), make(chan error, 4)
		r.disk.Intercept(func(op disktest.Op) error {
			if syncsLog(op) {
				<-gate
			}
			return nil
		})
		send := func() error { return errOf(r.Send(ctx, "q", engine.Message{DedupKey: "k"})) }
		read := func() error { return errOf(r.Describe(ctx)) }
		receive := func() error { return errOf(r.Receive(ctx, "q", engine.ReceiveOptions{})) }
		for _, call := range []func() error{send, send, read, receive} {
			go func() { replies <- call() }()
			r.pass(0)
		}
		early := len(replies)
		close(gate)
		require.Zero(t, early)
		for range cap(replies) {
			require.NoError(t, <-replies)
		}
	})
}

func errOf[T any](_ T, err error) error { return err }

// compactable returns a disk whose next checkpoints pack survivors and free segments.
func compactable(t *testing.T) (*disktest.Disk, map[engine.ID]string) {
	r := smallRig(t)
	live := r.sparseBacklog()
	r.shutDown()
	return r.disk, live
}

func TestPowerCutAtEveryStepOfCompaction(t *testing.T) {
	start, live := compactable(t)
	for step, interrupted := 0, true; interrupted; step++ {
		for _, chance := range []*rand.Rand{nil, rand.New(rand.NewPCG(uint64(step), 1))} {
			r := rigOn(t, start.Durable())
			require.NoError(t, r.open())
			reboot := r.disk.CutPowerAfter(step, chance)
			for range 3 {
				_ = r.Checkpoint(ctx) // It fails once the power is off.
			}
			r.disk, interrupted = reboot()
			r.abandon()
			require.NoError(t, r.open(), "step %d", step)
			require.Equal(t, live, r.held(), "step %d", step)
			if r.shutDown(); !interrupted {
				require.NotEmpty(t, files(t, r.disk, ".pack"))
			}
		}
	}
}

func TestPowerCutAtEveryStepOfRecovery(t *testing.T) {
	crashed := smallRig(t)
	live := crashed.sparseBacklog()
	crashed.checkpoint(2)
	live[crashed.put(text("after the checkpoint")).IDs[0]] = "after the checkpoint"
	crashed.powerOff()
	for step, interrupted := 0, true; interrupted; step++ {
		for _, chance := range []*rand.Rand{nil, rand.New(rand.NewPCG(uint64(step), 2))} {
			r := rigOn(t, crashed.disk.Durable())
			reboot := r.disk.CutPowerAfter(step, chance)
			_ = r.open() // It fails once the power is off.
			r.disk, interrupted = reboot()
			r.abandon()
			require.NoError(t, r.open(), "step %d", step)
			require.Equal(t, live, r.held(), "step %d", step)
			r.shutDown()
		}
	}
}

func TestPowerCutAtEveryStepOfTheFirstStart(t *testing.T) {
	for step, interrupted := 0, true; interrupted; step++ {
		r := rigOn(t, disktest.New())
		r.disk.SetCapacity(2 << 20)
		reboot := r.disk.CutPowerAfter(step, rand.New(rand.NewPCG(uint64(step), 3)))
		_ = r.open() // It fails once the power is off.
		r.disk, interrupted = reboot()
		r.abandon()
		require.NoError(t, r.open(), "step %d", step)
		r.create("q", nil)
		r.shutDown()
	}
}

// The restart keeps the page cache, so it sees writes that the disk may lack.
func TestAnErrorAtAnyStepThenARestartThenAPowerCutLosesNothing(t *testing.T) {
	start, backlog := compactable(t)
	for step, reached := int64(1), true; reached; step++ {
		inBubble(t, func(t *testing.T) {
			r, live := rigOn(t, start.Durable()), maps.Clone(backlog)
			var seen atomic.Int64
			r.failWhen(func(op disktest.Op) bool { return changesDisk(op) && seen.Add(1) == step })
			opened := r.open() == nil
			for i := 0; opened && i < 3; i++ {
				if receipt, err := r.Send(ctx, "q", text("meanwhile")); err == nil {
					live[receipt.IDs[0]] = "meanwhile"
				}
				r.pass(time.Second)
				_ = r.Checkpoint(ctx) // It may meet the error.
			}
			r.abandon()
			reached = seen.Load() >= step
			r.disk.Intercept(nil)

			require.NoError(t, r.open(), "step %d", step)
			live[r.put(text("afterwards")).IDs[0]] = "afterwards"
			r.crash()
			require.Subset(t, r.held(), live, "step %d", step)
		})
	}
}

func TestASpoolFoundAfterAnUnconfirmedCreateSurvivesAPowerCut(t *testing.T) {
	r := newRig(t, engine.Plan{})
	r.failWhen(func(op disktest.Op) bool { return syncsLog(op) && strings.HasPrefix(op.Path, dataDir+"/catalog") })
	requireKind(t, fault.Unconfirmed, errOf(r.node.CreateSpool("second")))
	r.disk.Intercept(nil)
	require.ErrorIs(t, r.node.Close(), syscall.EIO)
	require.NoError(t, r.open())
	r.use("second")
	r.create("q", nil)
	r.put(text("acknowledged"))

	r.crash()
	r.use("second")
	require.Equal(t, []string{"acknowledged"}, payloads(r.take(10)))
}

func TestLeasesDelaysRetriesAndKeysSurviveACrash(t *testing.T) {
	for name, checkpoints := range map[string]int{"from the log": 0, "from a checkpoint": 2} {
		t.Run(name, func(t *testing.T) {
			r := withQueue(t, func(s *engine.Settings) { s.LeaseTimeout, s.DedupWindow = time.Minute, time.Minute })
			keyed := engine.Message{Payload: []byte("acked later"), DedupKey: "k"}
			first := r.put(keyed, text("timed out"), engine.Message{Payload: []byte("delayed"), Delay: 30 * time.Second})
			leased := r.take(2)
			require.NoError(t, r.Nack(ctx, leased[1].Lease))
			r.takeOne()
			once, err := r.SendOnce(ctx, "q", "request", engine.Message{Delay: time.Hour})
			require.NoError(t, err)
			before := r.list("q")
			r.checkpoint(checkpoints)

			r.crash()
			require.Equal(t, before, r.list("q"))
			require.Equal(t, first.IDs[:1], r.put(keyed).IDs)
			again, err := r.SendOnce(ctx, "q", "request", engine.Message{Delay: time.Hour})
			require.NoError(t, err)
			require.Equal(t, once.IDs, again.IDs)
			require.NoError(t, r.Ack(ctx, leased[0].Lease))
			requireKind(t, fault.StaleToken, r.Ack(ctx, leased[1].Lease))

			r.clock.Advance(30*time.Second - time.Millisecond)
			require.Empty(t, r.take(10))
			r.clock.Advance(time.Millisecond)
			require.Equal(t, []string{"delayed"}, payloads(r.take(10)))
			r.clock.Advance(30 * time.Second)
			require.Equal(t, 2, r.takeOne().Retries)
		})
	}
}

func TestARestartEndsALeaseThatHasNoTimeout(t *testing.T) {
	r := withQueue(t, func(s *engine.Settings) { s.LeaseTimeout = 0 })
	r.put(text("held"))
	old := r.takeOne()
	r.crash()
	require.Zero(t, r.takeOne().Retries)
	requireKind(t, fault.StaleToken, r.Ack(ctx, old.Lease))
}
