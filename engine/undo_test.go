package engine_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

func (r *pastRig) replay(queue string, options engine.ReplayOptions) *engine.Replay {
	r.t.Helper()
	plan := sure(r.PlanReplay(ctx, queue, options))(r.t)
	defer plan.Close()
	done := sure(plan.Run(ctx, func(engine.ReplayProgress) error { return nil }))(r.t)
	require.Equal(r.t, plan.Messages, done.Sent)
	return plan
}

func (r *pastRig) refusesReplay(want fault.Kind, cause string, options engine.ReplayOptions) {
	r.t.Helper()
	before := r.stats()
	_, err := r.PlanReplay(ctx, "q", options)
	requireKind(r.t, want, err)
	require.ErrorContains(r.t, err, cause)
	require.Equal(r.t, before, r.stats())
}

func TestAPurgeIsUndone(t *testing.T) {
	r := newPastRig(t, nil)
	r.put(text("acked"), text("pending"), engine.Message{Payload: []byte("older than the base"), Attributes: []byte("attributes"), Group: "g", TTL: time.Hour})
	r.ackAll(r.take(1))
	r.takeOne()
	require.NoError(t, r.Purge(ctx, "q", engine.PurgeOptions{KeepPending: true}))
	r.refusesReplay(fault.HistoryDisabled, `"keepPayloads"`, engine.ReplayOptions{Undo: true})
	r.put(engine.Message{Payload: []byte("before the base"), Attributes: []byte("attributes"), Group: "g", TTL: time.Hour})
	require.NoError(t, r.ConfigureHistory(ctx, withPayloads))
	r.refusesReplay(fault.NotKept, `"keepPayloads"`, engine.ReplayOptions{Undo: true})

	r.put(text("after the base"), text(""))
	require.NoError(t, r.Purge(ctx, "q", engine.PurgeOptions{KeepPending: true}))
	r.checkpoint(2)
	r.restart(nil)
	first := r.replay("q", engine.ReplayOptions{Undo: true}).Undoes
	back := sure(r.Read(ctx, "q", engine.MessageQuery{States: []engine.State{engine.Visible}}))(t)
	require.Len(t, back, 3)
	require.Equal(t, []any{"before the base", "attributes", "g", epoch.Add(time.Hour), "after the base", ""},
		[]any{string(back[0].Payload), string(back[0].Details.Attributes), back[0].Group, back[0].ExpiresAt, string(back[1].Payload), string(back[2].Payload)})

	require.NoError(t, r.Purge(ctx, "q", engine.PurgeOptions{}))
	require.EqualValues(t, 4, r.replay("q", engine.ReplayOptions{Undo: true, Into: "last"}).Messages)
	require.EqualValues(t, 3, r.replay("q", engine.ReplayOptions{Undo: true, Again: true, Position: first.Position}).Messages)
	r.refusesReplay(fault.NotKept, "at that position", engine.ReplayOptions{Undo: true, Position: engine.Position{Entry: first.Position.Entry - 1}})
}

func TestADeletedQueueComesBackWithItsSettings(t *testing.T) {
	r := newPastRig(t, withPayloads)
	settings := engine.Settings{FIFO: true, MaxRetries: 3, Delay: time.Second}
	sure(r.CreateQueue(ctx, "fifo", settings))(t)
	sure(r.Send(ctx, "fifo", text("a"), text("b")))(t)
	r.clock.Advance(time.Second)
	require.NoError(t, r.DeleteQueue(ctx, "fifo", ""))

	plan := sure(r.PlanReplay(ctx, "fifo", engine.ReplayOptions{Undo: true}))(t)
	plan.Close()
	_, err := r.Queue(ctx, "fifo")
	requireKind(t, fault.QueueNotFound, err)
	require.True(t, r.replay("fifo", engine.ReplayOptions{Undo: true}).CreatesQueue)
	require.Equal(t, settings, sure(r.Queue(ctx, "fifo"))(t).Settings)
	require.Equal(t, []string{"a", "b"}, payloads(sure(r.Receive(ctx, "fifo", engine.ReceiveOptions{Max: 10}))(t)))
}

func TestUndoFindsExactlyWhatEachOfManyPurgesTook(t *testing.T) {
	r := newPastRig(t, withPayloads)
	const workers, rounds = 8, 5 // Enough that sends and purges share entries.
	failures := make(chan error, workers)
	for worker := range workers {
		go func() {
			var all error
			for round := range rounds {
				_, err := r.Send(ctx, "q", text(fmt.Sprint(worker, "/", round)))
				all = errors.Join(all, err, r.Purge(ctx, "q", engine.PurgeOptions{}))
			}
			failures <- all
		}()
	}
	for range workers {
		require.NoError(t, <-failures)
	}
	for _, purge := range r.events(engine.EventQuery{Oldest: true, Kinds: []string{"purged"}}) {
		r.replay("q", engine.ReplayOptions{Undo: true, Position: purge.Position})
	}
	back := payloads(r.take(1000))
	require.Len(t, back, workers*rounds)
	require.Len(t, slices.Compact(slices.Sorted(slices.Values(back))), workers*rounds)
}

func TestReplayTakesARangeOfTime(t *testing.T) {
	r := newPastRig(t, withPayloads)
	r.create("other", nil)
	for minute := range 5 {
		r.put(text(fmt.Sprint(minute)))
		sure(r.Send(ctx, "other", text("not this")))(t)
		r.ackAll(r.take(1))
		if r.clock.Advance(time.Minute); minute == 1 {
			r.checkpoint(1)
		}
	}
	r.replay("q", engine.ReplayOptions{From: epoch.Add(time.Minute), To: epoch.Add(4 * time.Minute)})
	require.Equal(t, []string{"1", "2", "3"}, payloads(r.take(10)))
	require.EqualValues(t, 8, r.replay("q", engine.ReplayOptions{From: epoch.Add(-time.Hour), Into: "other"}).Messages)

	r.refusesReplay(fault.QueueNotFound, "create it", engine.ReplayOptions{Into: "none"})
	r.refusesReplay(fault.Invalid, "start before", engine.ReplayOptions{From: epoch, To: epoch})
	r.refusesReplay(fault.Invalid, "not both", engine.ReplayOptions{From: epoch, Undo: true})
	r.plan.Messages = 20
	r.restart(nil)
	r.refusesReplay(fault.MessageLimit, "20 messages", engine.ReplayOptions{})

	for range 4 {
		r.checkpoint(1)
		r.clock.Advance(13 * time.Hour)
		r.settle()
		r.put(text("later"))
	}
	r.refusesReplay(fault.NotKept, "does not reach back", engine.ReplayOptions{From: epoch})
}

func TestAReplayThatIsCutShortResumes(t *testing.T) {
	r := newPastRig(t, withPayloads)
	var want []string
	messages := make([]engine.Message, 12_000)
	for i := range messages {
		messages[i], want = text(fmt.Sprint(i)), append(want, fmt.Sprint(i))
	}
	r.put(messages...)
	require.NoError(t, r.Purge(ctx, "q", engine.PurgeOptions{}))
	plan, stop := sure(r.PlanReplay(ctx, "q", engine.ReplayOptions{Undo: true}))(t), errors.New("stop")
	done, err := plan.Run(ctx, func(engine.ReplayProgress) error { return stop })
	plan.Close()
	require.ErrorIs(t, err, stop)
	require.EqualValues(t, 12_000-done.Sent, r.replay("q", engine.ReplayOptions{Undo: true, After: done.Last}).Messages)
	var got []string
	for range 13 {
		got = append(got, payloads(r.take(1000))...)
	}
	require.Equal(t, want, got)
}

func TestAnUndoThatSkipsMessagesLeavesThemToBeSent(t *testing.T) {
	r := newPastRig(t, withPayloads)
	r.put(text("a"), text("b"), text("c"))
	require.NoError(t, r.Purge(ctx, "q", engine.PurgeOptions{}))
	for _, seq := range []uint64{2, 3} {
		after := engine.ID{Epoch: 1, Seq: seq}
		r.refusesReplay(fault.Invalid, "beyond what this undo has sent", engine.ReplayOptions{Undo: true, After: after})
		r.replay("q", engine.ReplayOptions{Undo: true, Again: true, After: after})
	}
	require.Equal(t, []string{"c"}, payloads(r.take(10)))

	r.replay("q", engine.ReplayOptions{Undo: true})
	require.Equal(t, []string{"a", "b", "c"}, payloads(r.take(10)))
	r.replay("q", engine.ReplayOptions{Undo: true, Again: true, After: engine.ID{Epoch: 1, Seq: 2}})
	finished := r.replay("q", engine.ReplayOptions{Undo: true})
	require.True(t, finished.Finished)
	require.EqualValues(t, 3, finished.SentBefore)
}
