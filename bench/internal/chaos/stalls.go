package chaos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/bobbin-queue/bobbin/bench/internal/fleet"
	"github.com/bobbin-queue/bobbin/server/client"
)

const (
	// bulkLimit is how long a queue may wait while another of its spool changes in bulk.
	bulkLimit = 50 * time.Millisecond
	// troubleLength is how long a scenario lasts if nothing else ends it.
	troubleLength = 10 * time.Second
	// afterwards is how long the probe goes on when a scenario has ended, as the cost
	// of a change can come after its reply.
	afterwards = 2 * time.Second
)

// scenario is one kind of trouble for a cluster, whose primary is the first node.
type scenario struct {
	name string
	// limit bounds the longest wait for a send to a queue that has no part in it.
	limit time.Duration
	// failsOver is set if the primary must change. Otherwise it must stay, and no call may get a 500.
	failsOver bool
	// setUp runs on each node before it starts, and prepare before the timing does. Both may be nil.
	setUp        func(*fleet.Node)
	prepare, run func(*stallRun, context.Context) error
}

var scenarios = []scenario{
	{name: "quiet", limit: bulkLimit, run: (*stallRun).rest},
	{name: "paused-follower", limit: time.Second, run: (*stallRun).pauseFollower},
	{name: "hung-disk", limit: answerLimit, failsOver: true, setUp: (*fleet.Node).WatchSyncs, run: (*stallRun).hangPrimary},
	{name: "slow-links", limit: answerLimit, run: (*stallRun).slowLinks},
	{name: "few-files", limit: time.Second, setUp: limitFiles, run: (*stallRun).parkManyPolls},
	{name: "expiry", limit: bulkLimit, prepare: (*stallRun).loadAndAge, run: (*stallRun).expire},
	{name: "purge", limit: bulkLimit, prepare: (*stallRun).loadBacklog, run: (*stallRun).purge},
	{name: "deletion", limit: bulkLimit, prepare: (*stallRun).loadBacklog, run: (*stallRun).deleteQueue},
	{name: "lease-expiry", limit: bulkLimit, prepare: (*stallRun).loadAndLease, run: (*stallRun).awaitLeases},
	{name: "redrive", limit: bulkLimit, prepare: (*stallRun).loadBacklog, run: (*stallRun).redrive},
}

func limitFiles(n *fleet.Node) { n.LimitFiles(fewFiles) }

// Stalls runs the named scenarios, or all, each on a new cluster, and reports
// the longest wait for a send. A backlog has the given number of messages.
func Stalls(ctx context.Context, config Config, names []string, messages int) error {
	var all []string
	for _, s := range scenarios {
		all = append(all, s.name)
	}
	for _, name := range names {
		if !slices.Contains(all, name) {
			return fmt.Errorf("there is no scenario %q; there are %s", name, strings.Join(all, ", "))
		}
	}
	fmt.Fprintf(config.Report, "%-16s %13s %7s %16s %5s\n", "scenario", "longest stall", "limit", "primary changes", "500s")
	var failures []error
	for _, s := range scenarios {
		if len(names) > 0 && !slices.Contains(names, s.name) {
			continue
		}
		err := config.withCluster(ctx, func(cluster *fleet.Cluster) error { return s.measure(ctx, cluster, messages, config.Report) })
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", s.name, err))
		}
	}
	return errors.Join(failures...)
}

// stallRun is one run of a scenario.
type stallRun struct {
	*fleet.Cluster
	// client calls the first node.
	client   *client.Client
	load     *load
	messages int
}

func (s scenario) measure(ctx context.Context, cluster *fleet.Cluster, messages int, report io.Writer) error {
	cluster.DiscardData()
	if s.setUp != nil {
		for _, n := range cluster.Nodes {
			s.setUp(n)
		}
	}
	c, err := client.New(cluster.Nodes[0].URL(), client.Options{})
	if err != nil {
		return err
	}
	defer c.Close()
	r := &stallRun{Cluster: cluster, client: c, load: newLoad(ctx), messages: messages}
	if err := r.open(ctx); err != nil {
		return err
	}
	if s.prepare != nil {
		if err := s.prepare(r, ctx); err != nil {
			return err
		}
	}
	seen, err := r.observe(ctx, s.run)
	fmt.Fprintf(report, "%-16s %13s %7s %16d %5d\n", s.name, seen.longest.Round(time.Millisecond), s.limit, seen.primaryChanges, seen.unconfirmed)
	return errors.Join(err, s.verify(seen), r.CheckRunning())
}

// open starts the nodes, and makes the first one the primary.
func (r *stallRun) open(ctx context.Context) error {
	if err := r.Start(); err != nil {
		return err
	}
	if err := awaitSettled(ctx, r.Cluster); err != nil {
		return err
	}
	return retry(ctx, func(ctx context.Context) error {
		if _, err := r.client.Admin().MovePrimary(ctx, "default", "default", r.Nodes[0].Name); err != nil {
			return err
		}
		return createQueues(ctx, r.client, client.Settings{}, probeQueue, idleQueue, bulkQueue, smallQueue)
	})
}

type observation struct {
	longest                     time.Duration
	primaryChanges, unconfirmed int
}

// observe probes through the second node, which no scenario harms, while run runs.
func (r *stallRun) observe(ctx context.Context, run func(*stallRun, context.Context) error) (observation, error) {
	p := &probe{node: r.Nodes[1], pause: probePause}
	stop, probed := make(chan struct{}), make(chan error)
	go func() { probed <- p.run(ctx, stop, healTimeout) }()

	var seen observation
	primary := r.Nodes[0].Name
	r.load.add(r.Nodes[1], 1, func(ctx context.Context, c *client.Client) error {
		fleet.Sleep(ctx, 100*time.Millisecond)
		spool, err := c.Admin().Replicas(ctx, "default", "default")
		if err == nil && spool.Available && spool.Primary != primary {
			primary = spool.Primary
			seen.primaryChanges++
		}
		return err
	})

	err := run(r, ctx)
	fleet.Sleep(ctx, afterwards)
	close(stop)
	err = errors.Join(err, <-probed)
	r.load.stop()
	seen.longest, seen.unconfirmed = p.longest, p.unconfirmed+int(r.load.unconfirmed.Load())
	return seen, err
}

func (s scenario) verify(seen observation) error {
	var failures []error
	if seen.longest > s.limit {
		failures = append(failures, fmt.Errorf("a send waited %s, which is over %s", seen.longest.Round(time.Millisecond), s.limit))
	}
	if s.failsOver && seen.primaryChanges == 0 {
		failures = append(failures, errors.New("the primary was not replaced"))
	}
	if !s.failsOver && seen.primaryChanges > 0 {
		failures = append(failures, errors.New("the primary was deposed"))
	}
	if !s.failsOver && seen.unconfirmed > 0 {
		failures = append(failures, fmt.Errorf("%d calls got a 500", seen.unconfirmed))
	}
	return errors.Join(failures...)
}
