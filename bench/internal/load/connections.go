package load

import (
	"cmp"
	"context"
	"fmt"
	"syscall"

	"golang.org/x/sync/errgroup"
)

const crowdConnections = 10_000

// crowd is a Queue that sends on each of many connections in turn. One client would
// open only as many as it happened to need at once.
type crowd struct {
	Queue
	idle chan Queue
}

// manyConnections is send1 with a producer for each connection of a crowd.
func manyConnections(ctx context.Context, t *trial) ([]figure, error) {
	figures, err := t.measureCrowd(ctx, min(cmp.Or(t.config.Messages, crowdConnections), crowdConnections))
	if err != nil {
		return nil, err
	}
	return figures, t.drain(ctx)
}

func (t *trial) measureCrowd(ctx context.Context, connections int) ([]figure, error) {
	var files syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files); err != nil {
		return nil, err
	}
	if int(min(files.Max, 2*crowdConnections)) < 2*connections { // A server gives half of them to connections.
		return nil, fmt.Errorf("%d connections need a limit of %d open files, and `ulimit -Hn` is %d", connections, 2*connections, files.Max)
	}
	s, c := t.server, crowd{t.queue, make(chan Queue, connections)}
	defer c.closeOthers()
	c.idle <- c.Queue
	var group errgroup.Group
	group.SetLimit(64)
	for range connections - 1 {
		group.Go(func() error {
			q, err := s.system.Connect(ctx, s.addresses, s.queueName)
			if err == nil {
				c.idle <- q
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	t.queue = c
	figures, err := t.measure(ctx, shape{producers: connections, batch: 1})
	t.queue = c.Queue
	return append(figures, figure{"resident MB", s.Usage().Resident / megabyte}), err
}

func (c crowd) Send(ctx context.Context, payloads [][]byte) error {
	q := <-c.idle
	defer func() { c.idle <- q }()
	return q.Send(ctx, payloads)
}

// closeOthers leaves open the Queue that the crowd began with.
func (c crowd) closeOthers() {
	close(c.idle)
	for q := range c.idle {
		if q != c.Queue {
			q.Close()
		}
	}
}
