package engine_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

const quickSeeds = 32

var (
	firstSeed   = flag.Uint64("sim.seed", 1, "the first seed to run")
	seedCount   = flag.Uint64("sim.seeds", quickSeeds, "how many seeds TestSimulation runs")
	repeatCount = flag.Uint64("sim.repeats", 3, "how many seeds TestSeedRepeatsItsRun runs twice")
)

// TestSimulation puts a cluster under traffic through storms of faults. It checks
// what the clients were told, and that all is well again after each storm.
func TestSimulation(t *testing.T) {
	seen := map[string]int{}
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		if !t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Logf("trace %016x", simulate(t, seed, func(c *cluster) {
				runStorms(c)
				c.locked(func() {
					for what, count := range c.seen {
						seen[what] += count
					}
				})
			}))
		}) {
			t.Logf("replay: go test ./engine -run 'TestSimulation$' -sim.seed=%d -sim.seeds=1", seed)
		}
	}
	for _, what := range slices.Sorted(maps.Keys(seen)) {
		t.Logf("%9d %s", seen[what], what)
	}
	if *seedCount >= quickSeeds && !t.Failed() {
		for _, what := range mustBeSeen {
			require.NotZero(t, seen[what], "the storms no longer bring about: %s", what)
		}
	}
}

var mustBeSeen = []string{
	"calls in doubt", "sends held to two copies", "progress checks", "complete histories", "messages replayed", "files: .checkpoint", "files: .pack", "files: .base",
	"events: held", "events: timed_out", "events: matured", "events: dead_lettered", "events: moved",
	"logged: refilled from a snapshot", "logged: the disk takes writes again",
}

func TestSeedRepeatsItsRun(t *testing.T) {
	traces := map[uint64]bool{}
	for seed := *firstSeed; seed < *firstSeed+*repeatCount; seed++ {
		trace := simulate(t, seed, runStorms)
		assert.Equal(t, trace, simulate(t, seed, runStorms), "seed %d", seed)
		traces[trace] = true
	}
	require.Len(t, traces, int(*repeatCount), "two seeds had the same trace")
}

// F22
func TestClusterWithNoFaultLeavesNoCallInDoubt(t *testing.T) {
	simulate(t, 1, func(c *cluster) {
		s := newStorm(c)
		s.amidTraffic(func(keepDoing) { s.sleep(10 * time.Second) })
		s.judge()
		require.Zero(t, c.seen["calls in doubt"])
		require.NotZero(t, c.seen["events: acked"])
	})
}

// storm is the source of faults.
type storm struct {
	*cluster
	chance   *rand.Rand
	climate  weather
	operator *operator
	records  []*record
	backups  map[string]*disktest.Disk
	// callers are the goroutines that make the traffic.
	callers sync.WaitGroup
	// damaged is the one node whose files have been damaged.
	damaged string
	// alongside, unless it is nil, starts more traffic.
	alongside func(keepDoing)
}

func (s *storm) fork() *rand.Rand { return rand.New(rand.NewPCG(s.chance.Uint64(), 0)) }

func newStorm(c *cluster) *storm {
	if c.seed%10 == 0 {
		c.masterKey = firstKey
	}
	s := &storm{cluster: c, chance: rand.New(rand.NewPCG(c.seed, 0)), backups: map[string]*disktest.Disk{}}
	s.prepare()
	return s
}

func runStorms(c *cluster) {
	s := newStorm(c)
	if s.chance.IntN(3) == 0 {
		s.checkProgress(oneOf(s.chance, ailments...))
	}
	for range oneOf(s.chance, 1, 1, 1, 2, 3) {
		s.rage()
	}
	s.judge()
}

// judge empties the queues, and checks all that the clients were told.
func (s *storm) judge() {
	for _, r := range s.records {
		cl := s.newClient(r)
		cl.diligent = true
		var left error
		s.within(time.Minute, func() bool { left = cl.empty(); return left == nil })
		require.Empty(s.t, r.violations)
		require.NoError(s.t, left)
		cl.replay()
		s.settle()
		cl.readEveryHistory()
		r.check()
		require.Empty(s.t, r.violations)
	}
}

func (s *storm) prepare() {
	s.climate = weather{latency: s.millis(1, 5), sync: s.millis(2, 15)}
	s.setWeather(s.climate)
	s.operator = &operator{cluster: s.cluster, chance: s.fork(), members: machineNames[:oneOf(s.chance, 3, 3, 3, 4, 5)], listed: map[string]bool{}}
	for _, name := range machineNames {
		s.machines[name].skew = between(s.chance, -maxSkew/2, maxSkew/2)
	}
	s.form(s.members()...)
	for _, name := range []string{"a", "b", "c"} {
		replication := oneOf(s.chance, simReplications...)
		s.logf("spool %s has %+v", name, replication)
		spool, _ := s.newSpool(name, replication)
		s.makeSimQueues(spool)
		if name == "a" {
			require.NoError(s.t, spool.ConfigureHistory(ctx, withPayloads))
		}
		s.records = append(s.records, &record{spool: name, answers: map[string][]engine.ID{}, events: map[engine.Position]engine.Event{}})
	}
	s.operator.spools = s.records
}

func (s *storm) newClient(r *record) *client {
	return &client{cluster: s.cluster, record: r, chance: s.fork(), at: machineNames[0]}
}

// keepDoing has a goroutine act again and again, until the traffic ends.
type keepDoing func(chance *rand.Rand, longestRest time.Duration, act func())

// amidTraffic starts with a cluster that has settled.
func (s *storm) amidTraffic(run func(keepDoing)) {
	for _, r := range s.records {
		r.replicated = len(s.spool(s.members()[0], r.spool).Own().Nodes) > 1
	}
	var over atomic.Bool
	defer over.Store(true)
	keepDoing := func(chance *rand.Rand, longestRest time.Duration, act func()) {
		s.callers.Go(func() {
			for s.sleep(between(chance, 0, longestRest)); !over.Load(); s.sleep(between(chance, 0, longestRest)) {
				act()
			}
		})
	}
	for _, r := range s.records {
		for range 3 {
			cl := s.newClient(r)
			keepDoing(cl.chance, s.millis(40, 200, 600), cl.act)
		}
	}
	if s.alongside != nil {
		s.alongside(keepDoing)
	}
	run(keepDoing)
	over.Store(true)
	s.callers.Wait()
	for _, r := range s.records {
		require.Empty(s.t, r.violations)
	}
}

// rage starts and ends with a cluster that has settled.
func (s *storm) rage() {
	s.amidTraffic(func(keepDoing keepDoing) {
		s.sleep(between(s.chance, 100*time.Millisecond, 500*time.Millisecond))
		if names, roll := s.expendable(), s.chance.IntN(3); len(names) > 0 && roll == 0 && len(s.backups) == 0 {
			name := oneOf(s.chance, names...)
			s.backups[name] = s.backUp(name)
		} else if len(names) > 0 && roll < 2 {
			s.ruin(s.chooseRuin(names))
		}
		keepDoing(s.operator.chance, s.millis(500, 2000), s.operator.act)
		for range 4 + s.chance.IntN(10) {
			s.strike()
			s.sleep(between(s.chance, 0, s.millis(20, 500, 2000)))
		}
		s.relent()
	})
	s.await(settleBound, s.operator.changeMembers)
	s.settle()
	require.NoError(s.t, s.operator.wrongCatalog())
}

func (s *storm) chooseRuin(names []string) string {
	for _, name := range names {
		if s.backups[name] != nil {
			return name
		}
	}
	return oneOf(s.chance, names...)
}
