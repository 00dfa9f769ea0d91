package engine_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/admin"
)

// holders names the files that have any of some payloads. Those must not compress.
func holders(all map[string]string, payloads ...string) (paths []string) {
	for path, content := range all {
		if slices.ContainsFunc(payloads, func(payload string) bool { return strings.Contains(content, payload[:24]) }) {
			paths = append(paths, path)
		}
	}
	return paths
}

// leaveRemains acks messages whose bytes compaction has no reason to free: in a pack and a
// segment that are mostly live, and in the open segment.
func (r *rig) leaveRemains() (live map[engine.ID]string, acked []string) {
	r.t.Helper()
	beside := func(number int) {
		stays, goes := bulky(number, 2000), bulky(-number, 100)
		stays.Delay = 100 * time.Hour
		r.put(stays, goes)
		acked = append(acked, string(goes.Payload))
	}
	beside(100)
	r.put(bulky(1, 20<<10))
	taken := r.take(2)
	r.ackAll(taken[1:])
	r.checkpoint(3)
	require.NotEmpty(r.t, files(r.t, r.disk, ".pack"))
	beside(101)
	r.checkpoint(1)
	beside(102)
	r.ackAll(append(r.take(2), taken[0]))
	for _, payload := range acked {
		require.NotEmpty(r.t, holders(contents(r.disk), payload))
	}
	return r.held(), acked
}

func (r *rig) scrub() {
	r.t.Helper()
	require.Equal(r.t, []admin.ScrubbedCopy{{}}, sure(r.Scrub(ctx))(r.t))
}

func TestAPowerCutAtEveryStepOfAScrubLosesNothing(t *testing.T) {
	start := smallRig(t)
	live, acked := start.leaveRemains()
	start.shutDown()
	for step, interrupted := 0, true; interrupted; step++ {
		r := rigOn(t, start.disk.Durable())
		require.NoError(t, r.open())
		reboot := r.disk.CutPowerAfter(step, rand.New(rand.NewPCG(uint64(step), 4)))
		copies, _ := r.Scrub(ctx)
		r.disk, interrupted = reboot()
		r.abandon()
		require.NoError(t, r.open(), "step %d", step)
		require.Equal(t, live, r.held(), "step %d", step)
		if len(copies) == 0 || copies[0].Problem != "" {
			r.scrub()
		}
		require.Empty(t, holders(contents(r.disk), acked...), "step %d", step)
		r.shutDown()
	}
}

func TestAnIdleSpoolErasesWithinADay(t *testing.T) {
	for name, between := range map[string]func(*rig){"running": func(*rig) {}, "often restarted": (*rig).restart} {
		runInBubble(t, name, func(t *testing.T) {
			r := smallRig(t)
			torn := bulky(7, 100)
			r.put(torn)
			r.powerOff()
			path, offset := r.locate(".seg", string(torn.Payload))
			r.flip(path, offset+50)
			require.NoError(t, r.open())
			require.Contains(t, holders(contents(r.disk), string(torn.Payload)), path+".torn")

			for range 2 {
				live, acked := r.leaveRemains()
				for range 12 {
					between(r)
					r.pass(time.Hour)
					r.pass(time.Hour)
				}
				require.Empty(t, holders(contents(r.disk), append(acked, string(torn.Payload))...))
				require.Equal(t, live, r.held())
			}
		})
	}
}

func TestAScrubLeavesNothingInARecycledSegment(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		r := smallRig(t)
		var acked []string
		for i := range 60 { // The busy checkpoints free segments, which later ones reuse.
			message := bulky(i, 20<<10)
			acked = append(acked, string(message.Payload[10<<10:]))
			r.put(message)
			r.ackAll(r.take(1))
			r.pass(0)
		}
		r.put(text("live"))
		require.NotEmpty(t, holders(contents(r.disk), acked...))
		r.scrub()
		require.Empty(t, holders(contents(r.disk.Durable()), acked...))
		require.Equal(t, []string{"live"}, payloads(r.take(2)))
	})
}

func TestAScrubCopiesAWaitingBacklogOnlyOnce(t *testing.T) {
	r := smallRig(t)
	r.put(bulky(1, 30<<10))
	r.scrub()
	packs := files(t, r.disk, ".pack")
	r.scrub()
	require.Len(t, packs, 1)
	require.Equal(t, packs, files(t, r.disk, ".pack"))
}

func TestAScrubSaysWhatItCouldNotReplace(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		r := smallRig(t)
		r.put(text("a payload to rot"))
		r.flip(r.locate(".seg", "a payload to rot"))
		r.put(engine.Message{Payload: []byte("its neighbour"), Delay: time.Hour})
		var copies []admin.ScrubbedCopy
		go func() { copies, _ = r.Scrub(ctx) }()
		r.idle()
		require.Regexp(t, `\.seg cannot be replaced.*damaged payload`, copies[0].Problem)

		require.NoError(t, r.DiscardByID(ctx, "q", engine.ID{Epoch: 1, Seq: 1}))
		r.scrub()
	})
}

func TestAScrubOvertakesAFollowerThatIsAwayAndNamesIt(t *testing.T) {
	primary, source := newPrimary(t, 0)
	follower := newFollower(t, source)
	primary.put(text("live"))
	follower.awaitStateOf(primary)
	follower.halt()
	acked := bulky(1, 100)
	primary.put(acked)
	primary.ackAll(primary.take(2)[1:])

	copies := sure(primary.Scrub(ctx))(t)
	require.Equal(t, admin.ScrubbedCopy{}, copies[0])
	require.True(t, copies[1].Standby && copies[1].Problem != "")
	require.Empty(t, holders(contents(primary.disk), string(acked.Payload)))
	require.NoError(t, follower.follow(source))
	follower.awaitStateOf(primary)

	primary.put(acked)
	primary.ackAll(primary.take(1))
	copied := sure(follower.node.Spool(engine.DefaultSpool))(t)
	require.Equal(t, []admin.ScrubbedCopy{{}}, sure(copied.Scrub(ctx))(t))
	require.Empty(t, holders(contents(follower.disk), string(acked.Payload)))
	follower.stop()
	require.Contains(t, sure(copied.Scrub(ctx))(t)[0].Problem, "has not caught up")
}
