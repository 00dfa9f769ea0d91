package load

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// patience bounds the wait for a server to start, or to catch up.
const patience = 5 * time.Minute

// server is a System under test, of one node or several, with one queue open.
type server struct {
	Queue
	system    System
	queueName string

	dir       string
	nodes     []Node
	addresses []string
	// processes has one for each node, by its place, and then any follower.
	processes []*process
}

func startServer(ctx context.Context, system System, parent string, nodes int) (s *server, err error) {
	s = &server{system: system, queueName: fmt.Sprintf("bench-%d", time.Now().UnixNano())}
	if system.Command == nil {
		s.addresses = []string{""}
		s.Queue, err = system.Connect(ctx, s.addresses, s.queueName)
		return s, err
	}
	addresses, err := freeAddresses(2 * nodes)
	if err != nil {
		return nil, err
	}
	s.dir, err = os.MkdirTemp(parent, "bobbin-bench-")
	if err != nil {
		return nil, err
	}
	s.addresses, s.processes = addresses[:nodes], make([]*process, nodes)
	for place, address := range s.addresses {
		s.nodes = append(s.nodes, Node{Dir: filepath.Join(s.dir, nodeName(place)), Address: address, Place: place})
		if nodes > 1 {
			s.nodes[place].Peers = addresses[nodes:]
		}
	}
	if err := s.launch(ctx); err != nil {
		return nil, errors.Join(err, s.stop())
	}
	return s, nil
}

// launch starts every node, and returns once the queue is open.
func (s *server) launch(ctx context.Context) error {
	for _, node := range s.nodes {
		if err := s.launchNode(node); err != nil {
			return err
		}
	}
	pause := 2 * time.Millisecond // A lone node's restart is timed.
	if len(s.nodes) > 1 {
		pause = 50 * time.Millisecond
	}
	return s.await(ctx, pause, func(ctx context.Context) error {
		queue, err := s.system.Connect(ctx, s.addresses, s.queueName)
		if err == nil {
			s.Queue = queue
		}
		return err
	})
}

func (s *server) launchNode(node Node) error {
	if err := os.MkdirAll(node.Dir, 0o700); err != nil {
		return err
	}
	command, err := s.system.Command(node)
	if err == nil {
		s.processes[node.Place], err = startProcess(command)
	}
	return err
}

// await repeats try until it succeeds, or a process has ended.
func (s *server) await(ctx context.Context, pause time.Duration, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		err := try(ctx)
		if err == nil {
			return nil
		}
		for _, p := range s.running() {
			if err := p.failure(); err != nil {
				return err
			}
		}
		if !sleep(ctx, pause) {
			return errors.Join(ctx.Err(), err)
		}
	}
}

func sleep(ctx context.Context, d time.Duration) (slept bool) {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

func (s *server) running() (processes []*process) {
	for _, p := range s.processes {
		if p != nil {
			processes = append(processes, p)
		}
	}
	return processes
}

func (s *server) killNode(place int) {
	if p := s.processes[place]; p != nil {
		p.kill()
		s.processes[place] = nil
	}
}

func (s *server) kill() {
	if s.Queue != nil {
		s.Close()
		s.Queue = nil
	}
	for place := range s.processes {
		s.killNode(place)
	}
}

func (s *server) stop() error {
	if s.system.Command == nil {
		defer s.Close()
		return s.Delete(context.Background())
	}
	s.kill()
	return os.RemoveAll(s.dir)
}

// usage adds up the processes, and is zero for a server that is not ours.
func (s *server) usage() (sum usage) {
	for _, p := range s.running() {
		u := p.usage()
		sum = usage{sum.cpu + u.cpu, sum.resident + u.resident, sum.residentAtMost + u.residentAtMost}
	}
	return sum
}

func (s *server) diskBytes() float64 { return diskBytes(s.dir) }
