package engine_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

var (
	firstSeed = flag.Uint64("sim.seed", 1, "the first seed that TestSimulation runs")
	seedCount = flag.Uint64("sim.seeds", 24, "how many seeds TestSimulation runs")
)

// TestSimulation puts a cluster under traffic through storms of faults. It checks
// what the clients were told, and that all is well again after each storm.
func TestSimulation(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		if !t.Run(fmt.Sprint(seed), func(t *testing.T) { t.Logf("trace %016x", simulate(t, seed, runStorms)) }) {
			t.Logf("replay: go test ./engine -run 'TestSimulation$' -sim.seed=%d -sim.seeds=1", seed)
		}
	}
}

const stormsPerSeed = 3

// storm is the source of faults.
type storm struct {
	*cluster
	chance   *rand.Rand
	climate  weather
	operator *operator
	records  []*record
	backups  map[string]*disktest.Disk
	// damaged is the one node whose files have been damaged.
	damaged string
}

func (s *storm) fork() *rand.Rand { return rand.New(rand.NewPCG(s.chance.Uint64(), 0)) }

func runStorms(c *cluster) {
	s := &storm{cluster: c, chance: rand.New(rand.NewPCG(c.seed, 0)), backups: map[string]*disktest.Disk{}}
	s.prepare()
	for range stormsPerSeed {
		s.rage()
	}
	for _, r := range s.records {
		cl := s.newClient(r)
		cl.diligent = true
		var left error
		s.within(time.Minute, func() bool { left = cl.empty(); return left == nil })
		r.check()
		require.Empty(c.t, r.violations)
		require.NoError(c.t, left)
	}
	s.settle()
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
		for _, queue := range simQueues {
			require.NoError(s.t, errOf(spool.CreateQueue(ctx, queue.name, queue.settings)))
		}
		s.operator.spools = append(s.operator.spools, name)
		s.records = append(s.records, &record{spool: name, answers: map[string][]engine.ID{}})
	}
}

func (s *storm) newClient(r *record) *client {
	return &client{cluster: s.cluster, record: r, chance: s.fork(), at: machineNames[0]}
}

// rage starts and ends with a cluster that has settled.
func (s *storm) rage() {
	var over atomic.Bool
	var busy sync.WaitGroup
	defer over.Store(true)
	keepDoing := func(chance *rand.Rand, longestRest time.Duration, act func()) {
		busy.Go(func() {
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
	over.Store(true)
	busy.Wait()
	for _, r := range s.records {
		require.Empty(s.t, r.violations)
	}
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
