package engine_test

import (
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/memory"
)

func (r *rig) schedule(schedule engine.Schedule) engine.Schedule {
	r.t.Helper()
	schedule.Name = "s"
	set, _, err := r.SetSchedule(ctx, "q", schedule)
	require.NoError(r.t, err)
	return set
}

// tickTimes waits until the schedule is due no more, and returns the times of all the queue's messages since the epoch.
func (r *rig) tickTimes() (times []time.Duration) {
	r.t.Helper()
	require.Eventually(r.t, func() bool {
		r.clock.Advance(0)
		next := must(r.Schedule(ctx, "q", "s")).Next
		return len(next) == 0 || next[0].After(r.clock.Wall())
	}, 10*time.Second, time.Millisecond)
	for _, m := range must(r.Read(ctx, "q", engine.MessageQuery{})) {
		times = append(times, tickOf(m.Details).Sub(epoch))
	}
	return times
}

func tickOf(details *engine.Details) time.Time {
	for _, h := range details.Headers() {
		if h.Name == "BobbinScheduledAt" {
			return must(time.Parse(time.RFC3339, h.Value))
		}
	}
	return time.Time{}
}

func TestEachTickSendsOneMessageAndMissedOnesBecomeOne(t *testing.T) {
	r := withQueue(t, nil)
	message := engine.Message{Payload: []byte("report"), Priority: 3, Group: "g", Headers: []engine.Header{{Name: "a", Value: "b"}}}
	require.Equal(t, epoch.Add(5*time.Minute), r.schedule(engine.Schedule{Cron: "* * * * *", Message: message}).Next[4])
	r.clock.Advance(time.Minute)
	require.Equal(t, []time.Duration{time.Minute}, r.tickTimes())
	r.crash()
	r.checkpoint(1)
	r.powerOff()
	r.clock.Advance(10*time.Minute + time.Second)
	require.NoError(t, r.open())
	require.Equal(t, []time.Duration{time.Minute, 2 * time.Minute}, r.tickTimes())
	r.clock.Advance(59 * time.Second)
	require.Equal(t, []time.Duration{time.Minute, 2 * time.Minute, 12 * time.Minute}, r.tickTimes())

	d := r.takeOne()
	require.Equal(t, []any{"report", 3, "g"}, []any{string(d.Payload), d.Priority, d.Group})
	require.Subset(t, d.Details.Headers(), []engine.Header{{Name: "a", Type: "String", Value: "b"}, {Name: "BobbinSchedule", Type: "String", Value: "s"}})
}

func TestSettingAScheduleAgainKeepsItsNextTick(t *testing.T) {
	r := withQueue(t, nil)
	r.schedule(engine.Schedule{Cron: "@every 90s"})
	r.clock.Advance(time.Minute)
	require.Equal(t, epoch.Add(90*time.Second), r.schedule(engine.Schedule{Cron: "@every 90s", Message: text("new")}).Next[0])
	require.Empty(t, r.schedule(engine.Schedule{Cron: "@every 90s", Paused: true}).Next)
	r.clock.Advance(time.Hour)
	require.Empty(t, r.tickTimes())
	require.Equal(t, r.clock.Wall().Add(90*time.Second), r.schedule(engine.Schedule{Cron: "@every 90s"}).Next[0])

	require.NoError(t, r.DeleteQueue(ctx, "q", ""))
	r.create("q", nil)
	r.clock.Advance(time.Hour)
	requireKind(t, fault.ScheduleNotFound, r.DeleteSchedule(ctx, "q", "s"))
}

func TestRunsWithAUniqueKeyDoNotOverlap(t *testing.T) {
	r := withQueue(t, nil)
	r.schedule(engine.Schedule{Cron: "@every 1s", Message: engine.Message{UniqueKey: "k"}})
	for range 3 {
		r.clock.Advance(time.Second)
		require.Equal(t, []time.Duration{time.Second}, r.tickTimes())
	}
	r.ackAll(r.take(1))
	r.clock.Advance(time.Second)
	require.Equal(t, []time.Duration{4 * time.Second}, r.tickTimes())
}

func TestATickWaitsForRoomInAFullSpool(t *testing.T) {
	r := newRig(t, engine.Plan{Messages: 1})
	r.create("q", nil)
	r.put(text("fills it"))
	r.schedule(engine.Schedule{Cron: "@hourly"})
	r.clock.Advance(time.Hour)
	r.clock.AwaitTimers(1, time.Second)
	r.ackAll(r.take(1))
	r.clock.Advance(time.Second)
	require.Equal(t, []time.Duration{time.Hour}, r.tickTimes())
}

func TestSchedulesFollowACorrectedClockButRepeatNoTickAfterASmallStep(t *testing.T) {
	r := withQueue(t, nil)
	r.schedule(engine.Schedule{Cron: "@hourly"})
	r.clock.Advance(time.Hour)
	require.Len(t, r.tickTimes(), 1)
	r.clock.Jump(-10 * time.Minute)
	r.clock.Advance(20 * time.Minute)
	require.Len(t, r.tickTimes(), 1)

	const year = 365 * 24 * time.Hour
	r.clock.Jump(year)
	require.Len(t, r.tickTimes(), 2)
	r.clock.Jump(-year)
	require.Eventually(t, func() bool {
		r.clock.Advance(0)
		return must(r.Schedule(ctx, "q", "s")).Next[0].Equal(epoch.Add(2 * time.Hour))
	}, 10*time.Second, time.Millisecond)
}

func TestSchedulesThatCannotWorkAreRefused(t *testing.T) {
	r := withQueue(t, func(s *engine.Settings) { s.FIFO = true })
	for want, schedule := range map[string]engine.Schedule{
		"name":     {Name: "a/b", Cron: "@daily"},
		"no day":   {Name: "s", Cron: "0 0 30 2 *"},
		"FIFO":     {Name: "s", Cron: "@daily", Message: engine.Message{Priority: 1}},
		"dedupKey": {Name: "s", Cron: "@daily", Message: engine.Message{DedupKey: "k"}},
		"65536":    {Name: "s", Cron: "@daily", Message: engine.Message{Payload: make([]byte, 65537)}},
	} {
		_, _, err := r.SetSchedule(ctx, "q", schedule)
		require.ErrorContains(t, err, want)
	}
	page, _, err := r.Schedules(ctx, "q", "", 0)
	require.NoError(t, err)
	require.Empty(t, page)
}

func TestTicksWaitWhileMemoryIsFull(t *testing.T) {
	r := withQueue(t, nil)
	r.schedule(engine.Schedule{Cron: "@every 1h"})
	r.memory = memory.NewLimit(memory.MinBytes)
	r.crash()
	go r.memory.Enforce(t.Context(), false)
	held := make([]byte, memory.MinBytes)
	require.Eventually(t, func() bool {
		runtime.GC()
		return r.memory.Full()
	}, 20*time.Second, time.Millisecond)
	r.clock.Advance(3 * time.Hour)
	r.clock.AwaitTimers(1, time.Second) // The tick is to be tried again.
	require.Zero(t, must(r.Queue(ctx, "q")).Stats.Total)
	runtime.KeepAlive(held)

	r.memory = nil
	r.crash()
	require.Equal(t, []time.Duration{time.Hour}, r.tickTimes())
}
