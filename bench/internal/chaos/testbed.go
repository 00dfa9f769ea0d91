// Package chaos puts a cluster of real servers through long trials: faults,
// stalls and steady traffic. docs/chaos.md describes them.
//
// Clients record when each call began and ended, and what they were told. At the
// end the queues are emptied, and package audit checks that record for messages
// that were lost, repeated, invented or out of order.
package chaos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/bobbin-queue/bobbin/bench/internal/audit"
	"github.com/bobbin-queue/bobbin/bench/internal/fleet"
	"github.com/bobbin-queue/bobbin/server/client"
)

const (
	// healTimeout is how long a cluster may take to recover. A Zaqar claim whose reply
	// was lost keeps its messages until it ends, so this is longer than a claim.
	healTimeout   = 2 * claimSeconds * time.Second
	historyBytes  = 1 << 20
	maxViolations = 20
	megabyte      = 1e6
)

// Config is what every trial needs.
type Config struct {
	Binary, Dir      string
	Report, Progress io.Writer
}

// withCluster gives a trial three nodes, yet to start, that reach each other through proxies.
func (c Config) withCluster(ctx context.Context, trial func(*fleet.Cluster) error) error {
	return fleet.With(ctx, fleet.Bobbin(c.Binary), 3, c.Dir, func(cluster *fleet.Cluster) error {
		if err := cluster.Proxy(); err != nil {
			return err
		}
		return trial(cluster)
	})
}

// spools have each number of replicas. Faults destroy data only on n1, so the
// spool with a single replica is elsewhere.
var spools = []struct {
	name, primary string
	replicas      int
	queues        []string
}{
	{"default", "n1", 3, []string{"plain", "ordered", "backlog"}},
	{"pair-a", "n1", 2, []string{"plain", "backlog"}},
	{"pair-b", "n2", 2, []string{"plain", "ordered"}},
	{"solo", "n3", 1, []string{"plain", "backlog"}},
}

// testbed is a cluster with its queues and their clients.
type testbed struct {
	*fleet.Cluster
	*traffic
}

// retry repeats a step until it works, for as long as a cluster may take to heal.
func retry(ctx context.Context, step func(context.Context) error) error {
	return fleet.Retry(ctx, healTimeout, 50*time.Millisecond, func() error {
		attempt, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		return step(attempt)
	})
}

// retryOn is retry for a step that calls a spool through the first node.
func (s *testbed) retryOn(ctx context.Context, spool string, step func(context.Context, *client.Client) error) error {
	return retry(ctx, func(ctx context.Context) error {
		return fleet.WithClient(s.Nodes[0].URL(), spool, func(c *client.Client) error { return step(ctx, c) })
	})
}

// openTestbed makes the spools and queues. With steady set, as for a soak, no queue
// keeps a backlog, and payloads are large, so each log soon passes several checkpoints.
func openTestbed(ctx context.Context, cluster *fleet.Cluster, steady bool) (*testbed, error) {
	s := &testbed{cluster, &traffic{http: &http.Transport{MaxIdleConnsPerHost: 64}}}
	for _, n := range s.Nodes {
		s.urls = append(s.urls, n.URL())
	}
	if err := s.Start(); err != nil {
		return nil, err
	}
	if err := awaitSettled(ctx, s.Cluster); err != nil {
		return nil, err
	}
	for i, spool := range spools {
		steps := []func(context.Context, *client.Client) error{
			func(ctx context.Context, c *client.Client) error {
				if _, err := c.Admin().Replicas(ctx, "default", spool.name); client.KindOf(err) != "spool_not_found" {
					return err
				}
				_, err := c.Admin().CreateReplicated(ctx, "default", spool.name, client.Replication{Replicas: &spool.replicas})
				return err
			},
			func(ctx context.Context, c *client.Client) error {
				_, err := c.Admin().MovePrimary(ctx, "default", spool.name, spool.primary)
				return err
			},
			func(ctx context.Context, c *client.Client) error {
				return c.ConfigureHistory(ctx, client.HistorySettings{MaxBytes: new(int64(historyBytes)), KeepPayloads: new(!steady && i%2 == 1)})
			},
		}
		queues := spool.queues
		if steady {
			queues = []string{"plain", "ordered"}
		}
		for _, queue := range queues {
			q := &auditedQueue{spool: spool.name, name: queue, backlog: queue == "backlog", steady: steady}
			q.FIFO = queue == "ordered"
			s.queues, steps = append(s.queues, q), append(steps, q.create)
		}
		for _, step := range steps {
			if err := s.retryOn(ctx, spool.name, step); err != nil {
				return nil, err
			}
		}
	}
	err := awaitSettled(ctx, s.Cluster)
	s.began = time.Now()
	return s, err
}

func (q *auditedQueue) create(ctx context.Context, c *client.Client) error {
	settings := client.Settings{LeaseTimeoutSeconds: new(leaseSeconds), MaxRetries: new(65_535), DedupWindowSeconds: new(300), FIFO: &q.FIFO}
	return createQueues(ctx, c, settings, q.name)
}

// awaitSettled returns once every node sees every spool with all its replicas.
func awaitSettled(ctx context.Context, cluster *fleet.Cluster) error {
	return retry(ctx, func(ctx context.Context) error {
		if err := cluster.CheckRunning(); err != nil {
			return err
		}
		for _, n := range cluster.Nodes {
			if err := checkSettled(ctx, n); err != nil {
				return err
			}
		}
		return nil
	})
}

func checkSettled(ctx context.Context, n *fleet.Node) error {
	return fleet.WithClient(n.URL(), "", func(c *client.Client) error {
		status, err := c.Admin().Cluster(ctx)
		if err != nil {
			return err
		}
		for _, spool := range append(status.Spools, status.Catalog) {
			if !spool.Settled {
				return fmt.Errorf("no progress: %s sees %+v", n.Name, spool)
			}
		}
		return nil
	})
}

// awaitWrites returns once every busy queue has stored a send that began after the call.
func (s *testbed) awaitWrites(ctx context.Context) error {
	since := s.now()
	return retry(ctx, func(context.Context) error {
		for _, q := range s.queues {
			if !q.backlog && time.Duration(q.latestStored.Load()) < since {
				return fmt.Errorf("no progress: %s takes no sends", q)
			}
		}
		return nil
	})
}

// drain empties a queue. It gives up if the queue stops shrinking for healTimeout.
func (s *testbed) drain(ctx context.Context, q *auditedQueue) error {
	n := s.Nodes[1]
	for least, empty := int64(-1), false; !empty; {
		err := retry(ctx, func(ctx context.Context) error {
			return fleet.WithClient(n.URL(), q.spool, func(c *client.Client) error {
				queue, err := c.Queue(ctx, q.name)
				empty = err == nil && queue.Stats.Total == 0
				if err != nil || empty {
					return err
				}
				s.work(q, native{endpoint{q, s.traffic, n.URL()}}, 100, false)
				if queue.Stats.Total == least {
					return fmt.Errorf("no progress: it cannot be emptied of %+v", queue.Stats)
				}
				least = queue.Stats.Total
				return nil
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// verify ends a trial, once the clients have stopped. It empties the queues, and
// checks the whole record. If the trial has failed already, it only reports that.
func (s *testbed) verify(ctx context.Context, report io.Writer, failure error) error {
	defer s.http.CloseIdleConnections()
	if failure == nil {
		var drains sync.WaitGroup
		for _, q := range s.queues {
			drains.Go(func() {
				if err := s.drain(ctx, q); err != nil {
					s.recordFor(q, err)
				}
			})
		}
		drains.Wait()
	}
	var totals audit.Totals
	for _, q := range s.queues {
		for _, err := range q.Check(&totals) {
			if failure == nil { // A queue that was not emptied would seem to have lost its messages.
				s.recordFor(q, err)
			}
		}
	}
	if failure != nil {
		s.violations = append([]error{failure}, s.violations...)
	}
	for _, n := range s.Nodes {
		if err := n.CheckLog(); err != nil {
			s.violations = append([]error{err}, s.violations...)
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	fmt.Fprintf(report, "messages    %d acknowledged, %d in doubt, %d refused; %d deliveries\n", totals.Stored, totals.InDoubt, totals.Refused, totals.Deliveries)
	fmt.Fprintf(report, "violations  %d\n", len(s.violations))
	return errors.Join(s.violations[:min(len(s.violations), maxViolations)]...)
}
