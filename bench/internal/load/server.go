package load

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/bobbin-queue/bobbin/bench/internal/fleet"
)

// awaitTimeout bounds the wait for a server to start, or to catch up.
const awaitTimeout = 5 * time.Minute

// server is a System under test, with one queue open.
type server struct {
	// Cluster has no nodes if the server was running already.
	*fleet.Cluster
	system System
	// addresses are those of the nodes that serve the queue, which a standby does not.
	addresses []string
	queueName string
	queue     Queue
}

// withServer starts a system on some nodes, and removes it after use. On a
// server that is running already it makes a queue, and deletes that.
func withServer(ctx context.Context, system System, nodes int, parent string, use func(*server) error) (err error) {
	s := &server{Cluster: new(fleet.Cluster), system: system, queueName: fmt.Sprintf("bench-%d", time.Now().UnixNano())}
	defer s.disconnect()
	if system.Command == nil {
		s.addresses = []string{""}
		s.queue, err = system.Connect(ctx, s.addresses, s.queueName)
		if err != nil {
			return err
		}
		err = use(s)
		return errors.Join(err, s.queue.Delete(context.WithoutCancel(ctx)))
	}
	return fleet.With(ctx, system.Command, nodes, parent, func(cluster *fleet.Cluster) error {
		s.Cluster = cluster
		s.DiscardData()
		for _, n := range s.Nodes {
			s.addresses = append(s.addresses, n.Address)
		}
		if err := s.launch(ctx); err != nil {
			return err
		}
		defer s.disconnect() // Some clients complain if their server goes first.
		return use(s)
	})
}

// launch starts every node, and returns once the queue is open.
func (s *server) launch(ctx context.Context) error {
	if err := s.Start(); err != nil {
		return err
	}
	interval := 2 * time.Millisecond // A lone node's restart is timed.
	if len(s.Nodes) > 1 {
		interval = statusInterval
	}
	return s.await(ctx, interval, func(ctx context.Context) error {
		queue, err := s.system.Connect(ctx, s.addresses, s.queueName)
		if err == nil {
			s.queue = queue
		}
		return err
	})
}

// await repeats try until it succeeds, or a process has ended by itself.
func (s *server) await(ctx context.Context, interval time.Duration, try func(context.Context) error) error {
	attempts, cancel := context.WithTimeout(ctx, awaitTimeout)
	defer cancel()
	return fleet.Retry(ctx, awaitTimeout, interval, func() error {
		if err := s.CheckRunning(); err != nil {
			return err
		}
		return try(attempts)
	})
}

// crash kills every node, and returns the time that it then takes to open the queue again.
func (s *server) crash(ctx context.Context) (time.Duration, error) {
	s.disconnect()
	s.Kill()
	start := time.Now()
	err := s.launch(ctx)
	return time.Since(start), err
}

func (s *server) disconnect() {
	if s.queue != nil {
		s.queue.Close()
		s.queue = nil
	}
}
