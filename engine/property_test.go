package engine_test

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
	"github.com/bobbin-queue/bobbin/wal/crypt"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

var seeds = flag.Uint64("seeds", 40, "how many seeds TestAgainstModel runs")

// Replay one seed with -run 'TestAgainstModel/seed=7$'.
func TestAgainstModel(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			const messageCap = 30
			s := &simulation{
				rig:      newRig(t, engine.Plan{Messages: messageCap}),
				chance:   rand.New(rand.NewPCG(seed, 0)),
				model:    &model{now: epoch, cap: messageCap, queues: map[string]*modelQueue{}},
				sentWith: map[string][]engine.Message{},
				// Without checkpoints, each comparison replays the log from its start.
				checkpoints: seed%4 != 0,
			}
			for step := range 400 {
				s.step()
				if step%50 == 49 {
					s.requireDiskGivesLiveState()
				}
			}
		})
	}
}

type simulation struct {
	*rig
	chance          *rand.Rand
	model           *model
	checkpoints     bool
	leases, handles []heldToken
	// sentWith has the messages that each idempotency key was last sent with.
	sentWith map[string][]engine.Message
}

type heldToken struct {
	modelToken
	text string
}

// command is one action, told to the model and to the engine.
type command struct {
	name     string
	onModel  func(*model) string
	onEngine func() (string, error)
}

func pick[T any](s *simulation, choices ...T) T { return choices[s.chance.IntN(len(choices))] }

func (s *simulation) step() {
	c, before := s.randomCommand(), s.model.clone()
	want := c.onModel(s.model)
	s.model.settle()
	var reboot func() (*disktest.Disk, bool)
	var visibleBefore []engine.Handle
	if s.chance.IntN(12) == 0 || (c.name == "checkpoint" && s.chance.IntN(2) == 0) {
		visibleBefore = s.visibleHandles()
		reboot = s.cutPowerSoon(pick(s, 3, 3, 40))
	}
	got, err := c.onEngine()
	kind := fault.KindOf(err)
	inDoubt := kind == fault.Unconfirmed || kind == fault.Unavailable || errors.Is(err, disktest.ErrPowerCut)
	if !inDoubt || reboot == nil {
		require.Equal(s.t, want, cmp.Or(string(kind), got), "%s: %v", c.name, err)
	}
	if reboot != nil {
		s.restartAfter(reboot)
		s.model.restart()
		before.restart()
		switch {
		case !inDoubt:
		case !slices.Equal(s.model.describe(), s.describeEngine(false)):
			s.model = before // The whole command was lost, which its caller must allow for.
		case c.name == "receive" && s.stillVisible(visibleBefore):
			s.model = before // Leases that a restart ends at once would show only in the order of delivery.
		default:
			s.resolveHiddenDoubt(c, before)
		}
	}
	require.Equal(s.t, s.model.describe(), s.describeEngine(true), "after %s", c.name)
}

// resolveHiddenDoubt does what a client would with a send whose only effect may
// have been to remember its key: it sends it again.
func (s *simulation) resolveHiddenDoubt(c command, before *model) {
	if c.name == "send" && slices.Equal(before.describe(), s.model.describe()) {
		_, _ = c.onEngine()
	}
}

func (s *simulation) visibleHandles() (handles []engine.Handle) {
	queues, _, err := s.Queues(ctx, engine.QueueQuery{})
	require.NoError(s.t, err)
	for _, q := range queues {
		for _, m := range s.list(q.Name) {
			if m.State == engine.Visible {
				handles = append(handles, m.Handle)
			}
		}
	}
	return handles
}

// stillVisible reports whether none of the messages has been leased since its handle was given.
func (s *simulation) stillVisible(handles []engine.Handle) bool {
	visible := s.visibleHandles()
	return !slices.ContainsFunc(handles, func(handle engine.Handle) bool { return !slices.Contains(visible, handle) })
}

func (s *simulation) cutPowerSoon(within int) func() (*disktest.Disk, bool) {
	return s.disk.CutPowerAfter(s.chance.IntN(within), rand.New(rand.NewPCG(s.chance.Uint64(), 0)))
}

// restartAfter may cut the power again, during recovery.
func (s *simulation) restartAfter(reboot func() (*disktest.Disk, bool)) {
	s.disk, _ = reboot()
	s.abandon()
	if s.chance.IntN(4) == 0 {
		reboot = s.cutPowerSoon(25)
		_ = s.open()
		s.restartAfter(reboot)
		return
	}
	require.NoError(s.t, s.open())
}

func (s *simulation) describeEngine(keepHandles bool) (lines []string) {
	queues, _, err := s.Queues(ctx, engine.QueueQuery{})
	require.NoError(s.t, err)
	for _, q := range queues {
		messages, _, err := s.Messages(ctx, q.Name, engine.MessageQuery{})
		require.NoError(s.t, err)
		for _, m := range messages {
			_, payload, err := s.Inspect(ctx, m.Handle)
			require.NoError(s.t, err)
			lines = append(lines, fmt.Sprintln(m.ID.Seq, m.State, m.Retries, m.Group, cmp.Or(m.VisibleAt, m.LeaseExpiresAt), string(payload),
				m.Priority, m.UniqueKey, m.LastError))
			if keepHandles && (m.State == engine.Failed || s.chance.IntN(20) == 0) {
				s.handles = append(s.handles, s.hold(m.ID, string(m.Handle)))
			}
		}
		q.Stats.StartedAt, q.Stats.SampledAt, q.Stats.OldestVisibleAt = time.Time{}, time.Time{}, time.Time{}
		lines = append(lines, fmt.Sprintf("%s %v %v %+v", q.Name, q.Draining, q.Settings, q.Stats))
	}
	return lines
}

func (s *simulation) hold(id engine.ID, token string) heldToken {
	for _, q := range s.model.queues {
		for _, m := range q.messages {
			if m.seq == id.Seq {
				return heldToken{m.modelToken, token}
			}
		}
	}
	return heldToken{text: token}
}

// requireDiskGivesLiveState compares every stored field, from the newest
// checkpoint and again from the one before it or from the start of the log.
func (s *simulation) requireDiskGivesLiveState() {
	live := encode(s.t, s.Image())
	for _, dropNewest := range []bool{false, true} {
		copied := s.disk.Durable()
		if saved := files(s.t, copied, ".checkpoint"); dropNewest && len(saved) > 0 {
			require.NoError(s.t, copied.Remove(saved[len(saved)-1]))
		}
		found, err := store.Recover(spoolDir, store.Options{FS: crypt.Files{FS: copied}})
		require.NoError(s.t, err)
		require.Equal(s.t, live, encode(s.t, found.State.Freeze()))
	}
}

func encode(t *testing.T, image *state.Image) (encoded []byte) {
	require.NoError(t, image.Encode(func(block []byte) error {
		encoded = append(encoded, block...)
		return nil
	}))
	return encoded
}

func (s *simulation) randomCommand() command {
	queue := pick(s, "a", "a", "b", "c")
	switch roll := s.chance.IntN(100); {
	case roll < 10 || len(s.model.queues) == 0:
		return s.queueCommand(queue)
	case roll < 35:
		return s.sendCommand(queue)
	case roll < 55 || len(s.leases) == 0:
		return s.receiveCommand(queue)
	case roll < 80:
		return s.leaseCommand(s.recent(s.leases), queue)
	case roll < 87 && len(s.handles) > 0:
		return s.handleCommand(s.recent(s.handles))
	case roll < 91 && s.checkpoints:
		return command{"checkpoint", func(*model) string { return "" }, func() (string, error) { return "", s.Checkpoint(ctx) }}
	}
	by := pick(s, time.Millisecond, time.Second, 5*time.Second, 10*time.Second, 55*time.Second)
	return command{"advance", func(m *model) string {
		m.now = m.now.Add(by)
		return ""
	}, func() (string, error) {
		s.clock.Advance(by)
		return "", nil
	}}
}

func (s *simulation) recent(held []heldToken) heldToken {
	return pick(s, held[max(0, len(held)-6):]...)
}

func (s *simulation) queueCommand(name string) command {
	settings := engine.Settings{
		LeaseTimeout: pick(s, 0, 5*time.Second, 30*time.Second), MaxRetries: s.chance.IntN(3), FIFO: s.chance.IntN(2) == 0,
		DedupWindow: pick(s, 0, 20*time.Second, time.Minute), Retention: pick(s, 0, time.Minute, 2*time.Minute),
		MaxPending: pick(s, 0, 0, 3), MaxPendingPerGroup: pick(s, 0, 0, 1, 2), Paused: s.chance.IntN(12) == 0,
		GroupRateLimit: pick(s, engine.RateLimit{}, engine.RateLimit{}, engine.RateLimit{Interval: 4 * time.Second, Burst: 2}),
	}
	onQueue := func(change func(*model, *modelQueue)) func(*model) string {
		return func(m *model) string {
			return m.withQueue(name, func(q *modelQueue) string {
				change(m, q)
				return ""
			})
		}
	}
	update := func(current *engine.Settings) {
		settings.FIFO = current.FIFO
		*current = settings
	}
	switch s.chance.IntN(10) {
	case 0:
		return command{"delete", onQueue(func(m *model, _ *modelQueue) { delete(m.queues, name) }), func() (string, error) { return "", s.DeleteQueue(ctx, name, "") }}
	case 1:
		return command{"drain", onQueue(func(_ *model, q *modelQueue) { q.draining = true }), func() (string, error) {
			_, err := s.DrainQueue(ctx, name, "")
			return "", err
		}}
	case 2, 3:
		return command{"update", onQueue(func(_ *model, q *modelQueue) {
			if q.settings.DedupWindow != settings.DedupWindow && !q.settings.FIFO {
				clear(q.dedup)
			}
			if q.settings.GroupRateLimit != settings.GroupRateLimit {
				clear(q.buckets)
			}
			update(&q.settings)
		}), func() (string, error) { return "", s.UpdateQueue(ctx, name, "", update) }}
	}
	return command{"create", func(m *model) string { return m.create(name, settings) }, func() (string, error) {
		_, err := s.CreateQueue(ctx, name, settings)
		return "", err
	}}
}

func (s *simulation) randomMessage(queue string) engine.Message {
	m := engine.Message{
		Payload: []byte(strings.Repeat(fmt.Sprint(s.chance.Uint32()), pick(s, 0, 1, 1, 1, 150))),
		Delay:   pick(s, 0, 0, 0, time.Second, 10*time.Second), Group: pick(s, "", "", "g", "h", "i"),
		DedupKey: pick(s, "", "", "", "", "", "", "", "", "j", "k"), UniqueKey: pick(s, "", "", "", "", "u", "v"),
	}
	if q := s.model.queues[queue]; q == nil || !q.settings.FIFO || s.chance.IntN(50) == 0 {
		m.Priority = pick(s, 0, 0, 1, 9)
	}
	if m.Delay == 0 && s.chance.IntN(6) == 0 {
		m.DeliverAt = s.model.now.Add(pick(s, -time.Hour, 3*time.Second, 70*time.Second))
	}
	return m
}

func describeReceipt(receipt engine.Receipt, err error) (outcome string, _ error) {
	if receipt.Repeat {
		outcome = "repeat"
	}
	for place, id := range receipt.IDs {
		if outcome += fmt.Sprint(" ", id.Seq); slices.Contains(receipt.Duplicates, place) {
			outcome += "d"
		}
	}
	return outcome, err
}

func (s *simulation) sendCommand(queue string) command {
	key, messages := pick(s, "", "", fmt.Sprint(s.chance.IntN(12))), make([]engine.Message, 1+s.chance.IntN(4))
	for i := range messages {
		messages[i] = s.randomMessage(queue)
	}
	if earlier := s.sentWith[key]; key != "" && earlier != nil && s.chance.IntN(3) > 0 {
		messages = earlier
	}
	s.sentWith[key] = messages
	return command{"send", func(m *model) string { return m.send(queue, key, messages) }, func() (string, error) {
		if key == "" {
			return describeReceipt(s.Send(ctx, queue, messages...))
		}
		return describeReceipt(s.SendOnce(ctx, queue, key, messages...))
	}}
}

func (s *simulation) receiveCommand(queue string) command {
	count := 1 + s.chance.IntN(4)
	return command{"receive", func(m *model) string {
		return m.withQueue(queue, func(q *modelQueue) string { return m.receive(q, count) })
	}, func() (outcome string, _ error) {
		deliveries, err := s.Receive(ctx, queue, engine.ReceiveOptions{Max: count})
		for _, d := range deliveries {
			s.leases, outcome = append(s.leases, s.hold(d.ID, string(d.Lease))), outcome+fmt.Sprint(d.ID.Seq, string(d.Payload), d.Retries)
		}
		return outcome, err
	}}
}

func onMessage(name string, token heldToken, change func(*model, *modelQueue, *modelMessage) string, call func() error) command {
	return command{name, func(m *model) string {
		return m.withMessage(token.modelToken, func(q *modelQueue, message *modelMessage) string { return change(m, q, message) })
	}, func() (string, error) { return "", call() }}
}

func (s *simulation) leaseCommand(token heldToken, queue string) command {
	lease, delay, next := engine.Lease(token.text), pick(s, 0, 5*time.Second), s.randomMessage(queue)
	swap := command{"ack and send",
		func(m *model) string {
			return m.commit([]modelToken{token.modelToken}, []engine.Outgoing{{Queue: queue, Message: next}}, true)
		},
		func() (string, error) { return describeReceipt(s.AckAndSend(ctx, lease, queue, next)) },
	}
	reason := pick(s, "", "boom", "bang")
	withReason := func(message *modelMessage) *modelMessage {
		message.lastError = cmp.Or(reason, message.lastError)
		return message
	}
	ack := onMessage("ack", token, func(_ *model, q *modelQueue, message *modelMessage) string {
		return q.remove(message, &q.counts.AckedTotal)
	}, func() error { return s.Ack(ctx, lease) })
	return pick(s, ack, ack, swap, s.commitCommand(token),
		onMessage("discard", token, discard, func() error { return s.Discard(ctx, lease) }),
		onMessage("nack", token, func(m *model, q *modelQueue, message *modelMessage) string { return q.nack(withReason(message), m.now) },
			func() error { return s.NackWith(ctx, lease, engine.Failure{Error: reason}) }),
		onMessage("fail", token, func(_ *model, q *modelQueue, message *modelMessage) string { return q.fail(withReason(message)) },
			func() error { return s.FailWith(ctx, lease, reason) }),
		onMessage("release", token, func(m *model, q *modelQueue, message *modelMessage) string {
			q.counts.ReleasedTotal++
			message.become(engine.Delayed, m.now.Add(delay))
			return ""
		}, func() error { return s.Release(ctx, lease, delay) }),
		onMessage("renew", token, func(m *model, q *modelQueue, message *modelMessage) string {
			message.untilAt = m.leaseEnd(q)
			return ""
		}, func() error {
			_, err := s.Renew(ctx, lease)
			return err
		}),
	)
}

func (s *simulation) commitCommand(token heldToken) command {
	acks, commit := []modelToken{token.modelToken}, engine.Commit{Ack: []engine.Lease{engine.Lease(token.text)}}
	if other := s.recent(s.leases); other.seq != token.seq && s.chance.IntN(2) == 0 {
		acks, commit.Ack = append(acks, other.modelToken), append(commit.Ack, engine.Lease(other.text))
	}
	for range s.chance.IntN(4) {
		queue := pick(s, "a", "a", "b")
		commit.Send = append(commit.Send, engine.Outgoing{Queue: queue, Message: s.randomMessage(queue)})
	}
	return command{"commit", func(m *model) string { return m.commit(acks, commit.Send, false) }, func() (string, error) {
		done, err := s.Commit(ctx, commit)
		return describeReceipt(engine.Receipt{IDs: done.IDs, Duplicates: done.Duplicates}, err)
	}}
}

func discard(_ *model, q *modelQueue, message *modelMessage) string {
	return q.remove(message, &q.counts.DiscardedTotal)
}

func (s *simulation) handleCommand(token heldToken) command {
	handle, delay := engine.Handle(token.text), pick(s, 0, 5*time.Second)
	return pick(s,
		onMessage("discard by handle", token, discard, func() error { return s.DiscardByHandle(ctx, handle) }),
		onMessage("recover", token, func(m *model, q *modelQueue, message *modelMessage) string {
			if message.state != engine.Failed {
				return string(fault.NotFailed)
			}
			if q.holder(message.uniqueKey) != nil {
				return string(fault.DedupClaimed)
			}
			message.retries, message.late = 0, q.settings.FIFO && q.hasInFlight(message.group, nil)
			message.become(engine.Delayed, m.now.Add(delay))
			return ""
		}, func() error { return s.Recover(ctx, handle, delay) }),
	)
}
