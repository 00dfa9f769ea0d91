package main

import (
	"context"
	"errors"
	"net"
	"os/exec"
	"strconv"
	"sync"
	"time"

	"github.com/beanstalkd/go-beanstalk"

	"github.com/bobbin-queue/bobbin/bench/internal/fleet"
	"github.com/bobbin-queue/bobbin/bench/internal/load"
)

// beanstalkd syncs its log after every write. It has no batches, so a batch is
// that many calls in a row.
var beanstalkd = load.System{
	Name: "beanstalkd",
	Command: func(node *fleet.Node) (*exec.Cmd, error) {
		host, port, err := net.SplitHostPort(node.Address)
		return exec.Command("beanstalkd", "-l", host, "-p", port, "-b", node.Data(), "-f", "0", "-z", strconv.Itoa(load.MaxPayloadBytes)), err
	},
	Connect: connectBeanstalkd,
}

// tube is the default one, as each run has a server to itself.
type tube struct {
	address string

	mu        sync.Mutex
	all, idle []*beanstalk.Conn
	// holders maps the first job of a batch to the connection that reserved it,
	// which is the only one that may delete its jobs.
	holders map[string]*beanstalk.Conn
}

func connectBeanstalkd(_ context.Context, addresses []string, _ string) (load.Queue, error) {
	t := &tube{address: addresses[0], holders: map[string]*beanstalk.Conn{}}
	conn, err := t.take()
	if err != nil {
		return nil, err
	}
	t.put(conn)
	if _, err := conn.ListTubes(); err != nil { // It listens before it has read its log.
		t.Close()
		return nil, err
	}
	return t, nil
}

func (t *tube) take() (conn *beanstalk.Conn, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if last := len(t.idle) - 1; last >= 0 {
		conn, t.idle = t.idle[last], t.idle[:last]
		return conn, nil
	}
	conn, err = beanstalk.Dial("tcp", t.address)
	if err == nil {
		t.all = append(t.all, conn)
	}
	return conn, err
}

func (t *tube) put(conn *beanstalk.Conn) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.idle = append(t.idle, conn)
}

func (t *tube) Send(_ context.Context, payloads [][]byte) error {
	conn, err := t.take()
	if err != nil {
		return err
	}
	defer t.put(conn)
	for _, payload := range payloads {
		if _, err := conn.Put(payload, 0, 0, time.Hour); err != nil {
			return err
		}
	}
	return nil
}

func (t *tube) Receive(_ context.Context, count int, visit func([]byte)) (jobs []string, err error) {
	conn, err := t.take()
	if err != nil {
		return nil, err
	}
	for wait := time.Second; len(jobs) < count; wait = 0 { // It counts in whole seconds.
		job, payload, err := conn.Reserve(wait)
		if errors.Is(err, beanstalk.ErrTimeout) {
			break
		} else if err != nil {
			return nil, err
		}
		visit(payload)
		jobs = append(jobs, strconv.FormatUint(job, 10))
	}
	if len(jobs) == 0 {
		t.put(conn)
		return nil, nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.holders[jobs[0]] = conn
	return jobs, nil
}

func (t *tube) Ack(_ context.Context, jobs []string) error {
	t.mu.Lock()
	conn := t.holders[jobs[0]]
	delete(t.holders, jobs[0])
	t.mu.Unlock()
	defer t.put(conn)
	for _, job := range jobs {
		id, _ := strconv.ParseUint(job, 10, 64) // Receive wrote it.
		if err := conn.Delete(id); err != nil {
			return err
		}
	}
	return nil
}

// InBulk leaves each batch reserved on a connection of its own.
func (t *tube) InBulk() load.Queue { return unacked{t} }

func (t *tube) Delete(context.Context) error {
	return errors.New("beanstalkd cannot delete a tube")
}

func (t *tube) Close() {
	for _, conn := range t.all {
		_ = conn.Close()
	}
}
