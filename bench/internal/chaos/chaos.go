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
	return config.withCluster(ctx, func(cluster *fleet.Cluster) error {
		for _, n := range cluster.Nodes {
			if slices.Contains(kinds, "hang") {
				n.WatchSyncs()
			}
			if slices.Contains(kinds, "files") {
				limitFiles(n)
			}
		}
		if slices.Contains(kinds, "full") || slices.Contains(kinds, "leases") {
			if err := cluster.UseSmallDisks(smallDiskBytes); err != nil {
				return fmt.Errorf("%w; or leave out the faults \"full\" and \"leases\"", err)
			}
		}
		s, err := openTestbed(ctx, cluster, false)
		if err != nil {
			return err
		}
		fmt.Fprintf(config.Report, "seed        %d\n", seed)
		injector := &injector{testbed: s, Config: config, random: rand.New(rand.NewPCG(seed, 0)), kinds: kinds, counts: map[string]int{}}
		if err := injector.createLoadQueues(ctx); err != nil {
			return err
		}
		stop := s.start(ctx)
		for err == nil && s.now() < length {
			err = injector.round(ctx)
		}
		stop()
		injector.summarize()
		return s.verify(ctx, config.Report, err)
	})
}

// injector chooses the faults of a run, injects them and heals them.
type injector struct {
	*testbed
	Config
	random *rand.Rand
	// upcoming is the rest of a shuffle of kinds. No kind comes again until all
	// have come, so even a short run has each.
	kinds, upcoming []string
	counts          map[string]int
	recoveries      []time.Duration
	// harmed names the nodes that the faults of this round have touched.
	harmed map[string]bool
	// watched counts the times that a healthy majority was probed, and longestWait is its slowest answer.
	watched     int
	longestWait time.Duration
}

func (s *injector) nextKind() (kind string) {
	if len(s.upcoming) == 0 {
		s.upcoming = slices.Clone(s.kinds)
		s.random.Shuffle(len(s.upcoming), func(i, j int) { s.upcoming[i], s.upcoming[j] = s.upcoming[j], s.upcoming[i] })
	}
	kind, s.upcoming = s.upcoming[0], s.upcoming[1:]
	return kind
}

func (s *injector) upTo(most time.Duration) time.Duration {
	return time.Duration(s.random.Int64N(int64(most)))
}

// round overlaps up to three faults, heals them in any order, and waits for the cluster to recover.
func (s *injector) round(ctx context.Context) (err error) {
	s.harmed = map[string]bool{}
	var heals []func() error
	for count := 1 + s.random.IntN(3); len(heals) < count && err == nil; {
		kind := s.nextKind()
		if comesFirst(kind) && len(heals) > 0 {
			s.upcoming = slices.Insert(s.upcoming, 0, kind)
			break
		}
		var injected activeFault
		injected, err = faults[kind](s, ctx)
		if err == nil {
			s.counts[kind]++
			heals = append(heals, injected.heal)
			fmt.Fprintf(s.Progress, "%s %8.3fs  %s %s\n", time.Now().Format(time.TimeOnly), s.now().Seconds(), kind, injected.what)
			s.watch(ctx, s.upTo(2500*time.Millisecond))
		}
	}
	for _, i := range s.random.Perm(len(heals)) {
		fleet.Sleep(ctx, s.upTo(500*time.Millisecond))
		err = errors.Join(err, heals[i]())
	}
	if err != nil {
		return err
	}
	return s.awaitRecovery(ctx)
}

func (s *injector) awaitRecovery(ctx context.Context) error {
	healed := s.now()
	if err := s.restartAfterFullDisk(); err != nil {
		return err
	}
	// The loads may have filled a disk, which would refuse the sends that are awaited next.
	err := s.purgeLoads(ctx)
	if err == nil {
		err = s.awaitWrites(ctx)
	}
	s.recoveries = append(s.recoveries, s.now()-healed)
	if exited := s.CheckRunning(); exited != nil {
		return exited
	}
	if err != nil {
		return err
	}
	return awaitSettled(ctx, s.Cluster)
}

// restartAfterFullDisk starts again, as a supervisor would, each node that could not start on a full disk.
func (s *injector) restartAfterFullDisk() (err error) {
	for _, n := range s.Nodes {
		if !n.Running() && strings.Contains(n.LastLogLine(), "no space left") {
			err = errors.Join(err, n.Start())
		}
	}
	return err
}

func (s *injector) summarize() {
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
