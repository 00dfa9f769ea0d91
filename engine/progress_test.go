package engine_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

var errStop = errors.New("stop")

// putNumbered sends enough for three batches of a replay.
func (r *pastRig) putNumbered() (sent []string) {
	messages := make([]engine.Message, 10_001)
	for i := range messages {
		messages[i], sent = text(fmt.Sprint(i)), append(sent, fmt.Sprint(i))
	}
	r.put(messages...)
	return sent
}

func (r *pastRig) takeAll() (got []string) {
	for batch := r.take(1000); len(batch) > 0; batch = r.take(1000) {
		got = append(got, payloads(batch)...)
	}
	return got
}

// runOneBatch stops a plan as a client that hangs up does.
func (r *pastRig) runOneBatch(plan *engine.Replay) {
	r.t.Helper()
	defer plan.Close()
	_, err := plan.Run(ctx, func(engine.ReplayProgress) error { return errStop })
	require.ErrorIs(r.t, err, errStop)
}

func (r *pastRig) purges(queue string) []engine.PastPurge {
	page, _, err := r.Purges(ctx, queue, engine.Position{}, 0)
	require.NoError(r.t, err)
	return page
}

func TestAnUndoSendsEachMessageOnceThroughStopsAndRestarts(t *testing.T) {
	r, undo := newPastRig(t, withPayloads), engine.ReplayOptions{Undo: true}
	want := r.putNumbered()
	require.NoError(t, r.Purge(ctx, "q", engine.PurgeOptions{}))

	r.runOneBatch(sure(r.PlanReplay(ctx, "q", undo))(t))
	r.restart(nil)
	listed := r.purges("q")[0]
	require.Equal(t, []any{int64(10_001), int64(5000), false}, []any{*listed.Messages, listed.SentBack, listed.Undone})
	r.runOneBatch(sure(r.PlanReplay(ctx, "q", undo))(t))
	r.checkpoint(2)
	r.restart(nil)
	last := r.replay("q", undo)
	require.Equal(t, []int64{10_000, 1}, []int64{last.SentBefore, last.Messages})

	require.True(t, r.replay("q", engine.ReplayOptions{Undo: true, Into: "other"}).Finished)
	require.True(t, r.purges("q")[0].Undone)
	require.Equal(t, want, r.takeAll())
}

func TestRunsOfOneUndoThatOverlapShareItsMessages(t *testing.T) {
	r, undo := newPastRig(t, withPayloads), engine.ReplayOptions{Undo: true}
	want := r.putNumbered()
	require.NoError(t, r.Purge(ctx, "q", engine.PurgeOptions{}))
	first, second := sure(r.PlanReplay(ctx, "q", undo))(t), sure(r.PlanReplay(ctx, "q", undo))(t)
	defer second.Close()
	r.runOneBatch(first)
	done := sure(second.Run(ctx, func(engine.ReplayProgress) error { return nil }))(t)
	require.Equal(t, []int64{5000, 5001}, []int64{done.SentBefore, done.Sent})
	require.Equal(t, want, r.takeAll())
}

func TestARangeUnderAKeyIsSentOnceAndNeverTakesItsOwnCopies(t *testing.T) {
	r, keyed := newPastRig(t, withPayloads), engine.ReplayOptions{Key: "k"}
	want := r.putNumbered()
	require.NoError(t, r.Purge(ctx, "q", engine.PurgeOptions{}))
	r.runOneBatch(sure(r.PlanReplay(ctx, "q", keyed))(t))
	require.EqualValues(t, 5001, r.replay("q", keyed).Messages)
	require.Zero(t, r.replay("q", keyed).Messages)
	require.Equal(t, want, r.takeAll())

	r.refusesReplay(fault.KeyReused, "key of its own", engine.ReplayOptions{Key: "k", From: epoch})
	r.refusesReplay(fault.Invalid, "not both", engine.ReplayOptions{Key: "k", Undo: true})
	r.refusesReplay(fault.Invalid, "printable", engine.ReplayOptions{Key: "\n"})
}

func TestEveryPurgeIsListedWithWhetherItCanBeUndone(t *testing.T) {
	r := newPastRig(t, nil)
	r.put(text("lost"))
	require.NoError(t, r.Purge(ctx, "q", engine.PurgeOptions{}))
	require.NoError(t, r.ConfigureHistory(ctx, withPayloads))
	r.put(text("held"), text("a"), text("b"))
	r.takeOne()
	require.NoError(t, r.Purge(ctx, "q", engine.PurgeOptions{KeepPending: true}))
	require.NoError(t, r.Purge(ctx, "q", engine.PurgeOptions{KeepPending: true}))
	r.replay("q", engine.ReplayOptions{Undo: true})
	require.NoError(t, r.DeleteQueue(ctx, "q", ""))

	var got []string
	for after, more := (engine.Position{}), true; more; {
		var page []engine.PastPurge
		var err error
		page, more, err = r.Purges(ctx, "q", after, 3)
		require.NoError(t, err)
		for _, p := range page {
			got, after = append(got, fmt.Sprint(p.Kind, " ", *p.Messages, p.Kept, p.Undone)), p.Position
		}
	}
	require.Equal(t, []string{"queue_deleted 1 true false", "purged 0 true true", "purged 2 true false", "purged 1 false false"}, got)
}

func TestDeadLettersKeepTheirOriginErrorAndAttemptsThroughAnUndo(t *testing.T) {
	r := newPastRig(t, withPayloads)
	r.create("dead", nil)
	require.NoError(t, r.UpdateQueue(ctx, "q", "", func(s *engine.Settings) { s.DeadLetter = engine.DeadLetter{Queue: "dead", MaxAttempts: 1} }))
	r.put(unique("held key", "k"), text("poison"))
	for range 2 {
		require.NoError(t, r.NackWith(ctx, r.takeOne().Lease, engine.Failure{Error: "boom"}))
	}
	require.NoError(t, r.Purge(ctx, "dead", engine.PurgeOptions{}))
	sure(r.Send(ctx, "dead", unique("holder", "k")))(t)
	undo := sure(r.PlanReplay(ctx, "dead", engine.ReplayOptions{Undo: true}))(t)
	require.EqualValues(t, 1, sure(undo.Run(ctx, func(engine.ReplayProgress) error { return nil }))(t).Sent)
	undo.Close()
	r.checkpoint(2)
	r.restart(nil)

	stored := sure(r.Read(ctx, "dead", engine.MessageQuery{}))(t)
	back := stored[1]
	require.Equal(t, []any{"poison", "q", "boom", 1}, []any{string(back.Payload), back.Details.Origin, back.LastError, back.Attempts})
	require.NoError(t, r.DiscardByID(ctx, "dead", stored[0].ID))
	sure(r.StartRedrive(ctx, "dead", "", 0))(t)
	require.Equal(t, []string{"poison"}, payloads(sure(r.Receive(ctx, "q", engine.ReceiveOptions{Wait: time.Second}))(t)))
}

func TestADeletedQueueComesBackWithItsSchedules(t *testing.T) {
	r := newPastRig(t, withPayloads)
	_, _, err := r.SetSchedule(ctx, "q", engine.Schedule{Name: "hourly", Cron: "@hourly", Message: text("tick")})
	require.NoError(t, err)
	require.NoError(t, r.DeleteQueue(ctx, "q", ""))
	r.clock.Advance(150 * time.Minute)

	require.Zero(t, r.replay("q", engine.ReplayOptions{Undo: true, Into: "copy"}).Schedules)
	require.Equal(t, 1, r.replay("q", engine.ReplayOptions{Undo: true, Again: true}).Schedules)
	back := sure(r.Schedule(ctx, "q", "hourly"))(t)
	require.Equal(t, r.clock.Wall().Truncate(time.Hour).Add(time.Hour), back.Next[0])
	require.Zero(t, r.stats().Total, "it made up for a tick")
}
