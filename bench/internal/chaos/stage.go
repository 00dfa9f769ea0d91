// Package chaos puts real servers through long trials: faults, steady traffic
// and a deep backlog. docs/chaos.md describes them.
package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/bobbin-queue/bobbin/bench/internal/audit"
	"github.com/bobbin-queue/bobbin/bench/internal/fleet"
	"github.com/bobbin-queue/bobbin/server/client"
)

const (
	// patience is how long a healed cluster may take to be whole, and a claim that nobody knows of to end.
	patience      = 2 * claimSeconds * time.Second
	historyBytes  = 1 << 20
	maxViolations = 20
	megabyte      = 1e6
)

// Config is what every trial needs.
type Config struct {
	Binary, Dir      string
	Report, Progress io.Writer
}

// inScratch keeps the directory of a trial that has failed.
func (c Config) inScratch(ctx context.Context, trial func(dir string) error) error {
	dir, err := os.MkdirTemp(cmp.Or(c.Dir, "."), "bobbin-bench-")
	if err != nil {
		return err
	}
	if err = trial(dir); err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w\nthe servers' logs are in %s", err, dir)
	}
	return errors.Join(ctx.Err(), os.RemoveAll(dir))
}

// spools have every kind of group. The only copy of "solo" is not on n1, whose disk goes bad.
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

// stage is a cluster and its clients.
type stage struct {
	*fleet.Cluster
	*traffic
}

// persist repeats a step until it works, for as long as a cluster may take to heal.
func persist(ctx context.Context, step func(context.Context) error) error {
	for deadline := time.Now().Add(patience); ; {
		bounded, cancel := context.WithTimeout(ctx, callLimit)
		err := step(bounded)
		cancel()
		if _, final := errors.AsType[exitError](err); err == nil || final || time.Now().After(deadline) || !pause(ctx, 50*time.Millisecond) {
			return cmp.Or(ctx.Err(), err)
		}
	}
}

type exitError struct{ error }

func checkRunning(nodes ...*fleet.Node) error {
	for _, n := range nodes {
		if !n.Running() {
			return exitError{fmt.Errorf("%s has ended by itself: %s", n.Name, n.LastWords())}
		}
	}
	return nil
}

func withClient(n *fleet.Node, spool string, use func(*client.Client) error) error {
	c, err := client.New(n.URL, client.Options{Spool: spool, Attempts: 1})
	if err != nil {
		return err
	}
	defer c.Close()
	return use(c)
}

// persistOn is persist for a step that calls a spool through the first node.
func (s *stage) persistOn(ctx context.Context, spool string, step func(context.Context, *client.Client) error) error {
	return persist(ctx, func(ctx context.Context) error {
		return withClient(s.Nodes[0], spool, func(c *client.Client) error { return step(ctx, c) })
	})
}

// openStage makes the spools and queues. A steady stage keeps nothing for long, and
// writes enough for each log to pass several checkpoints in the first part of a soak.
func openStage(ctx context.Context, cluster *fleet.Cluster, steady bool) (*stage, error) {
	s := &stage{cluster, &traffic{http: &http.Transport{MaxIdleConnsPerHost: 64}}}
	for _, n := range s.Nodes {
		if err := n.Start(); err != nil {
			return nil, err
		}
		s.urls = append(s.urls, n.URL)
	}
	if err := s.awaitWhole(ctx); err != nil {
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
			l := &lane{spool: spool.name, queue: queue, backlog: queue == "backlog", bulky: steady}
			l.FIFO = queue == "ordered"
			s.lanes, steps = append(s.lanes, l), append(steps, l.create)
		}
		for _, step := range steps {
			if err := s.persistOn(ctx, spool.name, step); err != nil {
				return nil, err
			}
		}
	}
	err := s.awaitWhole(ctx)
	s.began = time.Now()
	return s, err
}

func (l *lane) create(ctx context.Context, c *client.Client) error {
	settings := client.Settings{LeaseTimeoutSeconds: new(leaseSeconds), MaxRetries: new(65_535), DedupWindowSeconds: new(300), FIFO: &l.FIFO}
	if _, err := c.CreateQueue(ctx, l.queue, settings); client.KindOf(err) != "queue_exists" {
		return err
	}
	return nil
}

// awaitWhole returns once every node sees every spool at full strength.
func (s *stage) awaitWhole(ctx context.Context) error {
	return persist(ctx, func(ctx context.Context) error {
		err := checkRunning(s.Nodes...)
		for _, n := range s.Nodes {
			if err != nil {
				break
			}
			err = withClient(n, "", func(c *client.Client) error {
				status, err := c.Admin().Cluster(ctx)
				for _, spool := range append(status.Spools, status.Catalog) {
					if err == nil && !spool.Settled {
						err = fmt.Errorf("no progress: %s sees %+v", n.Name, spool)
					}
				}
				return err
			})
		}
		return err
	})
}

// awaitWrites returns once every busy lane has stored a send that began after the call.
func (s *stage) awaitWrites(ctx context.Context) error {
	since := s.now()
	return persist(ctx, func(context.Context) error {
		for _, l := range s.lanes {
			if !l.backlog && time.Duration(l.latestStored.Load()) < since {
				return fmt.Errorf("no progress: %s takes no sends", l)
			}
		}
		return nil
	})
}

// drain gives up once a queue has stopped shrinking.
func (s *stage) drain(ctx context.Context, l *lane) error {
	n := s.Nodes[1]
	for least, empty := int64(-1), false; !empty; {
		if err := persist(ctx, func(ctx context.Context) error {
			return withClient(n, l.spool, func(c *client.Client) error {
				queue, err := c.Queue(ctx, l.queue)
				empty = err == nil && queue.Stats.Total == 0
				if err != nil || empty {
					return err
				}
				s.work(l, native{door{l, s.traffic, n.URL}}, 100, false)
				if queue.Stats.Total == least {
					return fmt.Errorf("no progress: it cannot be emptied of %+v", queue.Stats)
				}
				least = queue.Stats.Total
				return nil
			})
		}); err != nil {
			return err
		}
	}
	return nil
}

// judge is for when the clients have stopped. It empties the queues, and checks the whole record.
func (s *stage) judge(ctx context.Context, report io.Writer, failure error) error {
	defer s.http.CloseIdleConnections()
	if failure == nil {
		var drains sync.WaitGroup
		for _, l := range s.lanes {
			drains.Go(func() {
				if err := s.drain(ctx, l); err != nil {
					s.complain(l, err)
				}
			})
		}
		drains.Wait()
	}
	var totals audit.Totals
	for _, l := range s.lanes {
		for _, err := range l.Check(&totals) {
			if failure == nil { // A queue that was not emptied would seem to have lost its messages.
				s.complain(l, err)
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
