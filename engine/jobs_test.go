package engine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

// TestAgainstModel has the rules of priorities, unique keys, caps and commits on one queue.
// These tests have what it leaves out: dead letters, history, long waits and other APIs.

func urgent(payload string, priority int) engine.Message {
	return engine.Message{Payload: []byte(payload), Priority: priority}
}

func unique(payload, key string) engine.Message {
	return engine.Message{Payload: []byte(payload), UniqueKey: key}
}

func withOneAttempt(t *testing.T) *rig {
	r := newRig(t, engine.Plan{})
	r.create("dead", nil)
	r.create("q", func(s *engine.Settings) { s.DeadLetter = engine.DeadLetter{Queue: "dead", MaxAttempts: 1} })
	return r
}

func (r *rig) awaitRedrive(moved int64, status engine.RedriveStatus) {
	r.t.Helper()
	require.Eventually(r.t, func() bool {
		r.clock.Advance(time.Second)
		task := must(r.Redrives(ctx, "dead"))[0]
		return task.Moved == moved && task.Status == status
	}, 10*time.Second, time.Millisecond)
}

func TestADeadLetterKeepsItsErrorPriorityAndKeyAndIsRedrivenByError(t *testing.T) {
	r := withOneAttempt(t)
	r.put(engine.Message{Payload: []byte("a"), Priority: 5, UniqueKey: "k"}, text("b"))
	for _, d := range r.take(2) {
		require.NoError(t, r.NackWith(ctx, d.Lease, engine.Failure{Error: "broken " + string(d.Payload)}))
	}
	r.checkpoint(1)
	r.crash()
	dead, _, err := r.Messages(ctx, "dead", engine.MessageQuery{Error: "ken a"})
	require.NoError(t, err)
	require.Len(t, dead, 1)
	require.Equal(t, []any{"broken a", 5, "k"}, []any{dead[0].LastError, dead[0].Priority, dead[0].UniqueKey})

	require.Empty(t, r.put(unique("newer", "k")).Duplicates)
	require.EqualValues(t, 1, must(r.RedriveByError(ctx, "dead", "", 0, "ken a")).Total)
	r.awaitRedrive(0, engine.RedriveLeftDuplicates)
	newer := r.take(2)
	require.Equal(t, []string{"newer"}, payloads(newer))
	r.ackAll(newer)
	must(r.RedriveByError(ctx, "dead", "", 0, "ken a"))
	r.awaitRedrive(1, engine.RedriveCompleted)
	back := r.takeOne()
	require.Equal(t, []any{"a", 5, ""}, []any{string(back.Payload), back.Priority, back.LastError})
	require.Equal(t, []int{0}, r.put(unique("again", "k")).Duplicates)
	require.EqualValues(t, 1, must(r.Queue(ctx, "dead")).Stats.Total)
}

func TestARedrivePassesOverAnyNumberOfHeldKeys(t *testing.T) {
	r := withOneAttempt(t)
	r.put(unique("holder", "k"))
	for thousand := range 5 {
		batch := make([]engine.Message, 1000)
		for i := range batch {
			batch[i] = unique("", fmt.Sprint(thousand, "-", i))
		}
		must(r.Send(ctx, "q", batch...))
		must(r.Send(ctx, "dead", batch...))
	}
	must(r.Send(ctx, "dead", unique("held", "k"), text("free"), unique("free too", "other")))
	must(r.StartRedrive(ctx, "dead", "q", 0))
	r.awaitRedrive(2, engine.RedriveLeftDuplicates)
	r.checkpoint(1)
	r.crash()
	r.awaitRedrive(2, engine.RedriveLeftDuplicates)
	require.EqualValues(t, 5001, must(r.Queue(ctx, "dead")).Stats.Total)
}

func TestAFIFORedriveIgnoresGroupRatesAndEndsAtAHeldKey(t *testing.T) {
	r := withQueue(t, nil)
	r.create("dead", func(s *engine.Settings) {
		s.FIFO, s.GroupRateLimit = true, engine.RateLimit{Interval: 24 * time.Hour, Burst: 1}
	})
	r.put(unique("holder", "k"))
	must(r.Send(ctx, "dead", text("a"), text("b"), unique("held", "k"), text("behind")))
	require.NoError(t, r.Ack(ctx, must(r.Receive(ctx, "dead", engine.ReceiveOptions{}))[0].Lease))
	require.Empty(t, must(r.Receive(ctx, "dead", engine.ReceiveOptions{})))
	must(r.StartRedrive(ctx, "dead", "q", 0))
	r.awaitRedrive(1, engine.RedriveLeftDuplicates)
	require.Equal(t, []string{"holder", "b"}, payloads(r.take(3)))
}

func TestARedriveByErrorDoesNotWaitOutADelay(t *testing.T) {
	r := withQueue(t, nil)
	r.create("dead", nil)
	must(r.Send(ctx, "dead", text("a"), text("b")))
	both := must(r.Receive(ctx, "dead", engine.ReceiveOptions{Max: 2}))
	require.NoError(t, r.NackWith(ctx, both[0].Lease, engine.Failure{Error: "boom", Delay: new(24 * time.Hour)}))
	require.NoError(t, r.FailWith(ctx, both[1].Lease, "boom"))
	must(r.RedriveByError(ctx, "dead", "q", 0, "boom"))
	r.awaitRedrive(2, engine.RedriveCompleted)
}

func TestAnUndoBringsBackMessagesThatShareAKey(t *testing.T) {
	r := newPastRig(t, withPayloads)
	r.put(unique("failed", "k"))
	require.NoError(t, r.FailWith(ctx, r.takeOne().Lease, "boom"))
	r.put(unique("live", "k"))
	require.NoError(t, r.Purge(ctx, "q", engine.PurgeOptions{}))
	undo := must(r.PlanReplay(ctx, "q", engine.ReplayOptions{Undo: true}))
	defer undo.Close()
	require.EqualValues(t, 2, must(undo.Run(ctx, func(engine.ReplayProgress) error { return nil })).Sent)
	back := must(r.Read(ctx, "q", engine.MessageQuery{}))
	require.Equal(t, []string{"", "k"}, []string{back[0].UniqueKey, back[1].UniqueKey})
}

func TestErrorsAreFoundAmongMoreThanOneStep(t *testing.T) {
	r := withQueue(t, nil)
	for range 5 {
		r.put(make([]engine.Message, 1000)...)
		for _, d := range r.take(1000) {
			require.NoError(t, r.FailWith(ctx, d.Lease, []string{"rare", "common"}[min(d.ID.Seq%2500, 1)]))
		}
	}
	page, more, err := r.Messages(ctx, "q", engine.MessageQuery{Error: "rare"})
	require.NoError(t, err)
	require.Equal(t, []any{2, false}, []any{len(page), more})
	require.Equal(t, 2, must(r.RecoverByError(ctx, "q", "rare")))
	require.Equal(t, 4998, must(r.DiscardByError(ctx, "q", "o")))
	requireKind(t, fault.Invalid, errOf(r.DiscardByError(ctx, "q", "")))
}

func TestAnErrorIsCutToFourKiBOfText(t *testing.T) {
	r := withQueue(t, nil)
	r.put(text("a"))
	require.NoError(t, r.NackWith(ctx, r.takeOne().Lease, engine.Failure{Error: "\xff" + strings.Repeat("é", 5000)}))
	d := r.takeOne()
	require.Equal(t, "\uFFFD"+strings.Repeat("é", 2046), d.LastError)
	require.NoError(t, r.Nack(ctx, d.Lease))
	require.Equal(t, d.LastError, r.takeOne().LastError)
}

func TestRecoveringAllLeavesAMessageWhoseKeyIsTaken(t *testing.T) {
	r := withQueue(t, nil)
	for _, payload := range []string{"first", "second"} {
		r.put(unique(payload, "k"))
		require.NoError(t, r.Fail(ctx, r.takeOne().Lease))
	}
	require.Equal(t, 1, must(r.RecoverFailed(ctx, "q")))
	require.Equal(t, []string{"first"}, payloads(r.take(2)))
}

func TestAMessageDueInAYearIsKeptFromThen(t *testing.T) {
	r := withQueue(t, func(s *engine.Settings) { s.Retention = time.Hour })
	due := epoch.Add(engine.MaxDeliveryLead)
	requireKind(t, fault.Invalid, errOf(r.Send(ctx, "q", engine.Message{DeliverAt: due.Add(time.Second)})))
	r.put(engine.Message{DeliverAt: due})
	r.checkpoint(1)
	r.crash()
	m := r.list("q")[0]
	require.Equal(t, []time.Time{due, due.Add(time.Hour)}, []time.Time{m.VisibleAt, m.ExpiresAt})
}

func TestClaimsGoByPriorityAndThenAsSent(t *testing.T) {
	r := withQueue(t, nil)
	r.put(urgent("a", 0), urgent("b", 9), urgent("c", 4), urgent("d", 9))
	require.NoError(t, r.Nack(ctx, r.takeOne().Lease))
	var claimed []string
	for _, m := range must(r.Claim(ctx, "q", 10, engine.ClaimTerms{Length: time.Minute})).Messages {
		claimed = append(claimed, string(m.Payload))
	}
	require.Equal(t, []string{"b", "d", "c", "a"}, claimed)
}

func TestALateChangeOfVisibilityCannotPassACap(t *testing.T) {
	for _, edit := range []func(*engine.Settings){
		func(s *engine.Settings) { s.MaxPending = 1 },
		func(s *engine.Settings) { s.MaxPendingPerGroup = 1 },
	} {
		r := withQueue(t, edit)
		r.put(inGroup("g", "a"), inGroup("g", "b"))
		late := must(r.Receive(ctx, "q", engine.ReceiveOptions{Max: 2, Visibility: &engine.Visibility{Timeout: time.Second}}))
		require.Len(t, late, 1)
		r.clock.Advance(time.Second)
		require.Equal(t, []string{"b"}, payloads(r.take(2)))
		refusals := must(r.SettleReceiptHandles(ctx, "q", engine.Settlement{Lease: late[0].Lease, Timeout: time.Minute}))
		requireKind(t, fault.StaleToken, refusals[0])
	}
}

func TestAWaitingReceiveIsServedWhenItsGroupEarnsAToken(t *testing.T) {
	r := withQueue(t, func(s *engine.Settings) { s.GroupRateLimit = engine.RateLimit{Interval: 5 * time.Second, Burst: 1} })
	r.put(inGroup("g", "a"))
	r.ackAll(r.take(1))
	r.put(inGroup("g", "b"))
	served := make(chan []engine.Delivery)
	go func() { served <- must(r.Receive(ctx, "q", engine.ReceiveOptions{Wait: 20 * time.Second})) }()
	r.clock.AwaitTimers(1, 20*time.Second)
	r.clock.Advance(5 * time.Second)
	require.Equal(t, []string{"b"}, payloads(<-served))
}

func TestARepeatedCommitGetsItsFirstAnswer(t *testing.T) {
	r := withOneAttempt(t)
	r.put(text("a"), text("b"))
	got := leases(r.take(2))
	for _, commit := range []engine.Commit{
		{IdempotencyKey: "1", Ack: got[:1], Send: []engine.Outgoing{{Queue: "q", Message: text("c")}, {Queue: "dead", Message: text("d")}, {Queue: "q", Message: text("e")}}},
		{IdempotencyKey: "2", Ack: got[1:]},
	} {
		first := must(r.Commit(ctx, commit))
		r.checkpoint(1)
		r.crash()
		first.Repeat = true
		require.Equal(t, first, must(r.Commit(ctx, commit)))
		for i, id := range first.IDs {
			require.Equal(t, commit.Send[i].Payload, must(r.Lookup(ctx, commit.Send[i].Queue, id))[0].Payload)
		}
		commit.Ack = got
		requireKind(t, fault.KeyReused, errOf(r.Commit(ctx, commit)))
	}
}

func TestARetryWithAnotherTraceIsStillARetry(t *testing.T) {
	r := withQueue(t, nil)
	send := func(headers ...engine.Header) (engine.Receipt, error) {
		return r.SendOnce(ctx, "q", "key", engine.Message{Headers: headers})
	}
	require.False(t, must(send(engine.Header{Name: engine.TraceParent, Value: "1"})).Repeat)
	require.True(t, must(send(engine.Header{Name: engine.TraceParent, Value: "2"})).Repeat)
	require.True(t, must(send()).Repeat)
	requireKind(t, fault.KeyReused, errOf(send(engine.Header{Name: "other", Value: "2"})))
}

func TestHistoryAndUndoKnowTheOptionsOfAJob(t *testing.T) {
	r := newPastRig(t, withPayloads)
	due, headers := r.clock.Wall().Add(100*24*time.Hour), []engine.Header{{Name: "a", Type: "Number", Value: "1"}}
	ids := r.put(text("first"), engine.Message{Priority: 2, UniqueKey: "k", DeliverAt: due, Headers: headers}).IDs
	require.NoError(t, r.NackWith(ctx, r.takeOne().Lease, engine.Failure{Error: "boom"}))
	require.NoError(t, r.Purge(ctx, "q", engine.PurgeOptions{}))
	require.Equal(t, "boom", r.messageHistory("q", ids[0]).Events[2].Error)
	told := r.messageHistory("q", ids[1])
	require.Equal(t, []any{headers, 2, "k", due}, []any{told.Headers, told.Events[0].Priority, told.Events[0].UniqueKey, told.Events[0].Until})

	undo := must(r.PlanReplay(ctx, "q", engine.ReplayOptions{Undo: true}))
	defer undo.Close()
	require.EqualValues(t, 2, must(undo.Run(ctx, func(engine.ReplayProgress) error { return nil })).Sent)
	back := must(r.Read(ctx, "q", engine.MessageQuery{}))[1]
	require.Equal(t, []any{headers, 2, "k", due}, []any{back.Details.Headers(), back.Priority, back.UniqueKey, back.VisibleAt})
}

func TestJobsWaitForTheUpgradeButANackDoesNot(t *testing.T) {
	simulate(t, 1, func(c *cluster) {
		absent := formatOneCluster(c)
		spool, _ := c.primaryAmong(engine.DefaultSpool, without(machineNames[:3], absent)...)
		_, err := spool.CreateQueue(ctx, "jobs", engine.DefaultSettings())
		require.NoError(t, err)
		_, _, scheduleErr := spool.SetSchedule(ctx, "jobs", engine.Schedule{Name: "s", Cron: "@daily"})
		for _, err := range []error{
			scheduleErr, errOf(spool.Send(ctx, "jobs", urgent("a", 1))), errOf(spool.Send(ctx, "jobs", unique("a", "k"))),
			errOf(spool.Commit(ctx, engine.Commit{Send: []engine.Outgoing{{Queue: "jobs"}}})),
			spool.UpdateQueue(ctx, "jobs", "", func(s *engine.Settings) { s.Paused = true }),
		} {
			require.ErrorContains(t, err, "needs format 2")
		}
		must(spool.Send(ctx, "jobs", text("a")))
		lease := must(spool.Receive(ctx, "jobs", engine.ReceiveOptions{}))[0].Lease
		require.NoError(t, spool.NackWith(ctx, lease, engine.Failure{Error: "dropped"}))
		require.Empty(t, must(spool.Receive(ctx, "jobs", engine.ReceiveOptions{}))[0].LastError)
	})
}

func TestPayloadsOfAnySizeComeWholeInTheOrderOfTheirPriorities(t *testing.T) {
	r, random := withQueue(t, nil), rand.New(rand.NewPCG(1, 2))
	batch := make([]engine.Message, 1000)
	for i := range batch {
		batch[i] = urgent(strings.Repeat(fmt.Sprint(i, " "), random.IntN(1<<random.IntN(12))), random.IntN(3))
	}
	r.put(batch...)
	slices.SortStableFunc(batch, func(a, b engine.Message) int { return b.Priority - a.Priority })
	for i, got := range r.take(1000) {
		require.Equal(t, string(batch[i].Payload), string(got.Payload))
	}
	require.EqualValues(t, 1000, must(r.Queue(ctx, "q")).Stats.Pending)
}
