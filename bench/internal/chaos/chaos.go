package chaos

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/bobbin-queue/bobbin/bench/internal/fleet"
)

const (
	smallDiskBytes = 256 << 20
	// smallDiskReserve is the part of such a disk that a server keeps from sends.
	smallDiskReserve = smallDiskBytes / 8
)

// Run injects faults of some kinds, or of all, for a time. The seed chooses them.
func Run(ctx context.Context, config Config, length time.Duration, kinds []string, seed uint64) error {
	all := slices.Sorted(maps.Keys(faults))
	if len(kinds) == 0 {
		kinds = all
	}
	for _, kind := range kinds {
		if faults[kind] == nil {
			return fmt.Errorf("there is no fault %q; there are %s", kind, strings.Join(all, ", "))
		}
	}
	return config.inScratch(ctx, func(dir string) (err error) {
		cluster, err := fleet.NewCluster(config.Binary, dir)
		if err != nil {
			return err
		}
		for _, n := range cluster.Nodes {
			if slices.Contains(kinds, "hang") {
				n.WatchSyncs()
			}
			if slices.Contains(kinds, "files") {
				limitFiles(n)
			}
		}
		if slices.Contains(kinds, "full") || slices.Contains(kinds, "leases") {
			for _, n := range cluster.Nodes {
				unmount, err := n.UseSmallDisk(smallDiskBytes)
				if err != nil {
					cluster.Close()
					return fmt.Errorf("%w; or leave out the faults \"full\" and \"leases\"", err)
				}
				defer unmount()
			}
		}
		defer cluster.Close()
		s, err := openStage(ctx, cluster, false)
		if err != nil {
			return err
		}
		fmt.Fprintf(config.Report, "seed        %d\n", seed)
		storm := &storm{stage: s, Config: config, random: rand.New(rand.NewPCG(seed, 0)), kinds: kinds, counts: map[string]int{}}
		if err := storm.prepareStrains(ctx); err != nil {
			return err
		}
		stop := s.start(ctx)
		for err == nil && s.now() < length {
			err = storm.round(ctx)
		}
		stop()
		storm.summarize()
		return s.judge(ctx, config.Report, err)
	})
}

// storm is the faults of a run.
type storm struct {
	*stage
	Config
	random *rand.Rand
	// deck is dealt from kinds, so that even a short run has each.
	kinds, deck []string
	counts      map[string]int
	recoveries  []time.Duration
	// harmed names the nodes that the faults of this round have touched.
	harmed map[string]bool
	// watched counts the times that a healthy majority was probed, and longestWait is its slowest answer.
	watched     int
	longestWait time.Duration
}

func (s *storm) deal() (kind string) {
	if len(s.deck) == 0 {
		s.deck = slices.Clone(s.kinds)
		s.random.Shuffle(len(s.deck), func(i, j int) { s.deck[i], s.deck[j] = s.deck[j], s.deck[i] })
	}
	kind, s.deck = s.deck[0], s.deck[1:]
	return kind
}

func (s *storm) upTo(most time.Duration) time.Duration {
	return time.Duration(s.random.Int64N(int64(most)))
}

// round overlaps up to three faults, heals them in any order, and waits for the cluster to be whole.
func (s *storm) round(ctx context.Context) (err error) {
	s.harmed = map[string]bool{}
	var cures []func() error
	for count := 1 + s.random.IntN(3); len(cures) < count && err == nil; {
		kind := s.deal()
		if comesFirst(kind) && len(cures) > 0 {
			s.deck = slices.Insert(s.deck, 0, kind)
			break
		}
		var injected injury
		injected, err = faults[kind](s, ctx)
		if err == nil {
			s.counts[kind]++
			cures = append(cures, injected.cure)
			fmt.Fprintf(s.Progress, "%s %8.3fs  %s %s\n", time.Now().Format(time.TimeOnly), s.now().Seconds(), kind, injected.what)
			s.watch(ctx, s.upTo(2500*time.Millisecond))
		}
	}
	for _, i := range s.random.Perm(len(cures)) {
		pause(ctx, s.upTo(500*time.Millisecond))
		err = errors.Join(err, cures[i]())
	}
	if err != nil {
		return err
	}
	return s.awaitRecovery(ctx)
}

func (s *storm) awaitRecovery(ctx context.Context) error {
	healed := s.now()
	if err := s.restartStarved(); err != nil {
		return err
	}
	// The loads may have filled a disk, which would refuse the sends that are awaited next.
	err := s.purgeLoads(ctx)
	if err == nil {
		err = s.awaitWrites(ctx)
	}
	s.recoveries = append(s.recoveries, s.now()-healed)
	if exited := checkRunning(s.Nodes...); exited != nil {
		return exited
	}
	if err != nil {
		return err
	}
	return s.awaitWhole(ctx)
}

// restartStarved does what a supervisor would, for a node that could not start on a full disk.
func (s *storm) restartStarved() (err error) {
	for _, n := range s.Nodes {
		if !n.Running() && strings.Contains(n.LastWords(), "no space left") {
			err = errors.Join(err, n.Start())
		}
	}
	return err
}

func (s *storm) summarize() {
	total, each := 0, []string{}
	for _, kind := range slices.Sorted(maps.Keys(s.counts)) {
		total, each = total+s.counts[kind], append(each, fmt.Sprint(s.counts[kind], " ", kind))
	}
	fmt.Fprintf(s.Report, "faults      %d in %s: %s\n", total, s.now().Round(time.Second), strings.Join(each, ", "))
	if s.watched > 0 {
		fmt.Fprintf(s.Report, "progress    a healthy majority answered within %.1fs, in %d checks during faults\n", s.longestWait.Seconds(), s.watched)
	}
	slices.Sort(s.recoveries)
	if len(s.recoveries) > 0 {
		fmt.Fprintf(s.Report, "recovery    every queue took sends %.1fs after healing (median), %.1fs at worst\n",
			s.recoveries[len(s.recoveries)/2].Seconds(), slices.Max(s.recoveries).Seconds())
	}
}
