package engine_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/admin"
)

const year = 365 * day

// withBacklog returns a rig whose queue keeps a message for a day, and has one.
func withBacklog(t *testing.T) *rig {
	r := withQueue(t, func(s *engine.Settings) { s.Retention, s.LeaseTimeout = day, time.Minute })
	r.put(text("backlog"))
	return r
}

// startWithClockSet cuts the power, sets the clock, and starts the node.
func (r *rig) startWithClockSet(by time.Duration) {
	r.t.Helper()
	r.powerOff()
	r.clock.Jump(by)
	require.NoError(r.t, r.open())
}

// sentAt returns how long after the epoch each message of "q" is shown to have been sent.
func (r *rig) sentAt() (times []time.Duration) {
	for _, m := range r.list("q") {
		times = append(times, m.CreatedAt.Sub(epoch).Round(time.Second))
	}
	return times
}

func problemsOf(node *engine.Node) string { return strings.Join(node.Health().Problems, "\n") }

// corrections are the ways in which a wrong clock is set right.
var corrections = map[string]func(r *rig, by time.Duration){
	"while it runs":  func(r *rig, by time.Duration) { r.clock.Jump(by) },
	"with a restart": (*rig).startWithClockSet,
}

func TestNothingExpiresAfterALongLeapHoweverLongItWaits(t *testing.T) {
	r := withBacklog(t)
	r.create("forever", nil)
	require.NoError(t, errOf(r.Send(ctx, "forever", engine.Message{TTL: time.Hour})))
	r.startWithClockSet(year)
	for _, restart := range []func(){r.crash, func() { r.checkpoint(2); r.crash() }, func() { r.startWithClockSet(2 * day) }} {
		r.clock.Advance(2 * time.Hour)
		require.EqualValues(t, 2, r.stats().Total)
		restart()
		require.Contains(t, problemsOf(r.node), "bobbin clock confirm")
	}
}

func TestALongLeapThatExpiresNothingAtOnceStillWaits(t *testing.T) {
	r := withQueue(t, func(s *engine.Settings) { s.Retention = 14 * day })
	r.put(text("backlog"))
	r.startWithClockSet(10 * day)
	r.clock.Advance(5 * day)
	require.EqualValues(t, 1, r.stats().Total)
}

func TestCorrectingALeapSavesTheMessagesAndTheirStamps(t *testing.T) {
	for _, leap := range []time.Duration{year, 3 * day} {
		for name, correct := range corrections {
			t.Run(leap.String()+" "+name, func(t *testing.T) {
				r := withBacklog(t)
				r.put(engine.Message{TTL: 2 * time.Hour})
				r.startWithClockSet(leap)
				r.clock.Advance(10 * time.Minute)
				r.put(engine.Message{TTL: 2 * time.Hour})
				r.clock.Advance(10 * time.Minute)
				r.create("stamped", nil)
				correct(r, -leap)
				r.put(text("afterwards"))
				require.Empty(t, problemsOf(r.node))
				r.checkpoint(2)
				r.crash()
				require.Equal(t, []time.Duration{0, 0, 10 * time.Minute, 20 * time.Minute}, r.sentAt())
				require.Equal(t, 20*time.Minute, sure(r.Read(ctx, "q", engine.MessageQuery{}))(t)[0].Age.Round(time.Second))

				for i, end := range []time.Duration{2 * time.Hour, 2*time.Hour + 10*time.Minute, day, day + 20*time.Minute} {
					r.clock.Advance(epoch.Add(end - time.Second).Sub(r.clock.Wall()))
					require.EqualValues(t, i, r.stats().ExpiredTotal)
					r.clock.Advance(time.Second)
					require.EqualValues(t, i+1, r.stats().ExpiredTotal)
				}
			})
		}
	}
}

func TestTheSameWrongClockCausesAnotherWait(t *testing.T) {
	r := withBacklog(t)
	for range 2 {
		r.startWithClockSet(year)
		require.Contains(t, problemsOf(r.node), "nothing expires")
		r.clock.Advance(2 * time.Hour)
		r.startWithClockSet(-year)
		require.Empty(t, problemsOf(r.node))
		require.Equal(t, []time.Duration{0}, r.sentAt())
	}
}

func TestACorrectionLeavesWhatWasARealStopToItsHour(t *testing.T) {
	r := withBacklog(t)
	r.startWithClockSet(year + 2*day)
	r.clock.Jump(-year)
	r.clock.Advance(2 * time.Second)
	r.clock.Advance(time.Hour - time.Second)
	require.EqualValues(t, 1, r.stats().Total)
	r.clock.Advance(time.Second)
	require.EqualValues(t, 1, r.stats().ExpiredTotal)
}

func TestAClaimDuringAWaitShortensNoLifetime(t *testing.T) {
	r := withQueue(t, nil)
	r.put(engine.Message{TTL: day})
	r.startWithClockSet(year)
	require.NoError(t, errOf(r.Claim(ctx, "q", 1, engine.ClaimTerms{Length: time.Minute, Grace: time.Minute})))
	r.startWithClockSet(-year)
	r.clock.Advance(day - time.Second)
	require.EqualValues(t, 1, r.stats().Total)
}

func TestAPrimaryFollowsAClockThatWasSlowOrAMachineThatSlept(t *testing.T) {
	const jump = 30 * day
	r := withBacklog(t)
	r.put(text("waiting"), engine.Message{Delay: time.Minute})
	lease := r.takeOne().Lease
	r.clock.Advance(time.Second)
	r.clock.Jump(jump)

	r.put(text("fresh"))
	require.Equal(t, []time.Duration{0, 0, 0, jump + time.Second}, r.sentAt())
	require.WithinDuration(t, r.clock.Wall(), r.stats().SampledAt, time.Millisecond)
	require.WithinDuration(t, r.clock.Wall().Add(time.Minute), sure(r.Renew(ctx, lease))(t), time.Millisecond)
	require.EqualValues(t, 1, r.stats().Delayed)

	r.crash()
	require.Empty(t, problemsOf(r.node))
	r.clock.Advance(day - time.Minute)
	require.EqualValues(t, 4, r.stats().Total)
	r.clock.Advance(2 * time.Minute)
	require.EqualValues(t, 4, r.stats().ExpiredTotal)
}

func TestASpoolThatGetsNoCommandsFollowsTheClockToo(t *testing.T) {
	r := withBacklog(t)
	r.clock.Jump(3 * day)
	r.clock.Advance(2 * time.Second)
	r.checkpoint(1) // It waits for the disk, and is no command.
	r.crash()
	r.clock.Advance(2 * time.Hour)
	require.EqualValues(t, 1, r.stats().Total)
}

func TestAStartWithASlowClockIsCorrected(t *testing.T) {
	for name, correct := range corrections {
		t.Run(name, func(t *testing.T) {
			r := withBacklog(t)
			r.clock.Advance(10 * time.Minute)
			r.startWithClockSet(-30 * day)
			require.Contains(t, problemsOf(r.node), "behind")
			correct(r, 30*day)
			r.put(text("fresh"))
			r.crash()
			require.Equal(t, []time.Duration{0, 10 * time.Minute}, r.sentAt())
			require.Empty(t, problemsOf(r.node))
		})
	}
}

func TestARunningClockThatIsSetWrongAndBackLeavesTrueStamps(t *testing.T) {
	for _, jump := range []time.Duration{year, -year} {
		for name, correct := range corrections {
			t.Run(jump.String()+" "+name, func(t *testing.T) {
				r := withBacklog(t)
				r.clock.Jump(jump)
				r.clock.Advance(time.Hour)
				r.put(text("meanwhile"))
				require.Equal(t, []time.Duration{0, jump + time.Hour}, r.sentAt())
				r.crash()
				r.clock.Advance(time.Hour)
				r.put(text("restarted"))
				correct(r, -jump)
				r.put(text("afterwards"))
				require.Equal(t, []time.Duration{0, time.Hour, 2 * time.Hour, 2 * time.Hour}, r.sentAt())
				require.Empty(t, problemsOf(r.node))
			})
		}
	}
}

func TestAnIdleStretchBeforeACleanStopIsNoLeap(t *testing.T) {
	r := withQueue(t, func(s *engine.Settings) { s.Retention = 14 * day })
	r.put(text("backlog"))
	r.clock.Advance(10 * day)
	require.NoError(t, r.node.Close())
	require.NoError(t, r.open())
	require.Empty(t, problemsOf(r.node))
	r.clock.Advance(4 * day)
	require.EqualValues(t, 1, r.stats().ExpiredTotal)
}

func TestHistoryOutlivesALeapAndShowsTrueTimesOnceItIsCorrected(t *testing.T) {
	for name, retention := range map[string]time.Duration{"during a wait": day, "with no message at risk": 0} {
		t.Run(name, func(t *testing.T) {
			r := newPastRig(t, withPayloads)
			require.NoError(t, r.UpdateQueue(ctx, "q", "", func(s *engine.Settings) { s.Retention = retention }))
			r.clock.Advance(time.Minute)
			r.put(text("before"))
			r.checkpoint(2)
			r.restart(func() { r.clock.Jump(year) })
			r.clock.Advance(2 * time.Hour)
			r.put(text("during"))
			r.settle()
			r.restart(func() { r.clock.Jump(-year) })
			r.clock.Advance(time.Hour)
			r.put(text("after"))

			var times []time.Duration
			for _, e := range r.events(engine.EventQuery{Oldest: true, Kinds: []string{"sent"}}) {
				times = append(times, e.Time.Sub(epoch).Round(time.Second))
			}
			require.Equal(t, []time.Duration{time.Minute, 2*time.Hour + time.Minute, 3*time.Hour + time.Minute}, times)
			replay := sure(r.PlanReplay(ctx, "q", engine.ReplayOptions{From: epoch.Add(2 * time.Hour), To: epoch.Add(3 * time.Hour)}))(t)
			defer replay.Close()
			require.EqualValues(t, len("during"), replay.Bytes)
		})
	}
}

// backlogInCluster makes a spool whose queue keeps a message for a day, and has one.
func backlogInCluster(c *cluster) (*engine.Spool, admin.SpoolStatus) {
	spool, status := c.newSpool("s", engine.Replication{})
	require.NoError(c.t, spool.UpdateQueue(ctx, "q", "", func(s *engine.Settings) { s.Retention, s.LeaseTimeout = day, time.Minute }))
	c.put(spool, "backlog")
	return spool, status
}

func (c *cluster) setClocks(skew time.Duration, names ...string) {
	for _, name := range names {
		c.locked(func() { c.machines[name].skew = skew })
	}
}

func TestAFailoverBackToARightClockCorrectsALeap(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		_, status := backlogInCluster(c)
		c.setClocks(year, status.Nodes[1:]...)
		c.cutPower(status.Primary)
		spool, successor := c.primaryAmong("s", status.Nodes[1:]...)
		c.put(spool, "meanwhile")
		require.Contains(t, problemsOf(c.node(successor)), "nothing expires")

		c.start(status.Primary)
		c.settle()
		spool = c.spool(status.Primary, "s")
		c.put(spool, "afterwards")
		messages := must(spool.Read(ctx, "q", engine.MessageQuery{}))
		require.Len(t, messages, 3)
		for _, m := range messages {
			require.WithinRange(t, m.CreatedAt, epoch, epoch.Add(c.time()))
		}
		require.Empty(t, problemsOf(c.node(status.Primary)))
	})
}

func TestAFollowerThatKnowsTheTimeTakesOverWithoutTrustingItsClock(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		spool, status := backlogInCluster(c)
		c.setClocks(3*day, status.Nodes[1:]...)
		c.sleep(6 * time.Second)
		lease := c.takeOne(spool).Lease
		c.sleep(time.Second)
		c.cutPower(status.Primary)

		spool, successor := c.primaryAmong("s", status.Nodes[1:]...)
		require.WithinDuration(t, epoch.Add(c.time()+time.Minute), must(spool.Renew(ctx, lease)), time.Second)
		require.Contains(t, problemsOf(c.node(successor)), "ahead of the spool's stamps")
	})
}
