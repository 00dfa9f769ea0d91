package engine_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/admin"
)

func (r *rig) confirmClock() []admin.SpoolClock {
	r.t.Helper()
	return sure(r.node.Cluster().ConfirmClock(ctx, r.clock.Wall()))(r.t)
}

func TestConfirmingALeapExpiresOnlyWhatIsOld(t *testing.T) {
	for _, leap := range []time.Duration{year, 3 * day} {
		r := withBacklog(t)
		r.startWithClockSet(leap)
		r.put(text("leased"), text("fresh"))
		lease := r.take(2)[1].Lease
		waiting := r.node.Cluster().Clocks(ctx)
		require.Len(t, waiting, 1)
		require.Equal(t, leap, waiting[0].Leap)
		require.Equal(t, leap == year, waiting[0].Until.IsZero())

		require.Equal(t, waiting, r.confirmClock())
		r.crash()
		require.Equal(t, []time.Duration{leap, leap}, r.sentAt())
		require.NoError(t, r.Ack(ctx, lease))
		require.Empty(t, problemsOf(r.node))
		require.Empty(t, r.confirmClock())
	}
}

func TestAClockThatDisagreesWithTheOperatorIsNotConfirmed(t *testing.T) {
	r := withBacklog(t)
	r.startWithClockSet(year)
	refused := sure(r.node.Cluster().ConfirmClock(ctx, epoch))(t)
	require.Len(t, refused, 1)
	require.Contains(t, refused[0].Problem, "2031-01-01T00:00:00Z, not 2030-01-01T00:00:00Z")
	require.EqualValues(t, 1, r.stats().Total)
}

func TestConfirmingAClockThatIsBehindTheStampsBringsThemBack(t *testing.T) {
	r := withBacklog(t)
	r.startWithClockSet(-year)
	require.Equal(t, -year, r.confirmClock()[0].Skew)
	r.put(text("fresh"))
	r.crash()
	require.Equal(t, []time.Duration{0, -year}, r.sentAt())
	require.Empty(t, problemsOf(r.node))
}

func TestHistoryIsTrimmedOnceALeapIsConfirmed(t *testing.T) {
	r := newPastRig(t, nil)
	r.put(text("old"))
	r.checkpoint(2)
	r.restart(func() { r.clock.Jump(year) })
	r.clock.Advance(2 * time.Hour)
	r.settle()
	require.Equal(t, epoch, r.info().Since)
	r.confirmClock()
	require.Eventually(t, func() bool { return !r.info().Since.Equal(epoch) }, 10*time.Second, time.Millisecond)
}

func TestOneConfirmationCoversEverySpoolOfACluster(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		_, first := backlogInCluster(c)
		other, second := c.newSpool("other", engine.Replication{})
		require.NotEqual(t, first.Primary, second.Primary)
		require.NoError(t, errOf(other.Send(ctx, "q", engine.Message{TTL: day})))
		for _, name := range threeNodes {
			c.cutPower(name)
		}
		c.setClocks(10*day, threeNodes...)
		c.start(threeNodes...)
		c.settle()

		var metrics strings.Builder
		require.NoError(t, c.node(first.Primary).WriteMetrics(&metrics))
		require.Contains(t, metrics.String(), "\nbobbin_clock_unconfirmed_spools 1\n")
		require.Len(t, must(c.node("n1").Cluster().ConfirmClock(ctx, epoch.Add(10*day))), 2)
		require.Empty(t, c.node("n2").Cluster().Clocks(ctx))
		for _, name := range []string{"s", "other"} {
			require.EqualValues(t, 1, must(c.spool("n3", name).Describe(ctx)).Stats.ExpiredTotal)
		}
	})
}

func TestAClusterAtFormatOneKeepsItsStampsWhenAClockIsSet(t *testing.T) {
	simulate(t, 1, func(c *cluster) {
		absent := formatOneCluster(c)
		present := without(threeNodes, absent)
		spool, primary := c.primaryAmong(engine.DefaultSpool, present...)
		before := must(spool.Describe(ctx)).Stats.SampledAt
		c.setClocks(before.Sub(epoch)+year, present...)
		c.sleep(3 * time.Second)
		require.WithinDuration(t, before, must(spool.Describe(ctx)).Stats.SampledAt, time.Minute)
		require.Contains(t, fmt.Sprint(must(c.node(primary).Cluster().ConfirmClock(ctx, before.Add(year)))), "upgrade")
		require.Contains(t, problemsOf(c.node(primary)), "ahead of the spool's stamps")
	})
}

// The clock goes wrong and is corrected several times, each while the node runs or
// while it is stopped. No message expires early, and none is kept for ever.
func TestNoSeriesOfCorrectedClocksExpiresAMessageEarly(t *testing.T) {
	for seed := range uint64(10) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			chance := rand.New(rand.NewPCG(seed, 0))
			r := withBacklog(t)
			set := func(by time.Duration) {
				if chance.IntN(2) == 0 {
					r.clock.Jump(by)
				} else {
					r.startWithClockSet(by)
				}
				r.clock.Advance(90 * time.Minute)
				r.put(text("kept a day"), engine.Message{TTL: 20 * time.Hour})
			}
			for range 4 {
				wrongBy := []time.Duration{-year, -30 * day, 30 * day, year}[chance.IntN(4)]
				set(wrongBy)
				set(0)
				set(-wrongBy)
			}
			require.Empty(t, problemsOf(r.node))
			require.Zero(t, r.stats().ExpiredTotal)
			require.WithinDuration(t, r.clock.Wall(), r.stats().SampledAt, time.Second)
			require.IsNonDecreasing(t, r.sentAt())
			r.clock.Advance(day)
			require.Zero(t, r.stats().Total)
		})
	}
}
