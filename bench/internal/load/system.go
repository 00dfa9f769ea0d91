// Package load runs the same workloads against any queue server, and compares them.
package load

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

// System is a kind of server.
type System struct {
	Name string
	// Command returns the command line that serves dir on a loopback port. It
	// is nil for a server that is running already.
	Command func(dir string, port int) []string
	// Connect opens a queue, and makes it if need be. It fails at once while
	// the server is not ready.
	Connect func(ctx context.Context, port int, queue string) (Queue, error)
	// url is where a Bobbin server has its other APIs, and nil for a peer.
	url func(port int) string
}

// Queue is one queue of a System, and is safe for concurrent use.
type Queue interface {
	// Send returns once the payloads are durable.
	Send(ctx context.Context, payloads [][]byte) error
	// Receive leases up to count messages and returns their receipts. It waits a
	// moment for the first.
	Receive(ctx context.Context, count int, visit func(payload []byte)) (receipts []string, err error)
	// Ack returns once the messages are durably gone.
	Ack(ctx context.Context, receipts []string) error
	Delete(ctx context.Context) error
	Close()
}

// PollWait is how long a Receive waits, and so how long a run takes to wind down.
const PollWait = 100 * time.Millisecond

// server is a System under test, with one queue open.
type server struct {
	Queue
	system    System
	queueName string

	dir     string
	port    int
	process *exec.Cmd
	exited  chan struct{}
	output  strings.Builder
}

func startServer(ctx context.Context, system System, parent string) (s *server, err error) {
	s = &server{system: system, queueName: fmt.Sprintf("bench-%d", time.Now().UnixNano())}
	if system.Command == nil {
		s.Queue, err = system.Connect(ctx, 0, s.queueName)
		return s, err
	}
	if s.port, err = freePort(); err != nil {
		return nil, err
	}
	if s.dir, err = os.MkdirTemp(parent, "bobbin-bench-"); err != nil {
		return nil, err
	}
	if err := s.launch(ctx); err != nil {
		return nil, errors.Join(err, s.stop())
	}
	return s, nil
}

func freePort() (int, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}

// launch returns once the queue is open.
func (s *server) launch(ctx context.Context) error {
	words := s.system.Command(s.dir, s.port)
	process, exited := exec.Command(words[0], words[1:]...), make(chan struct{})
	process.Stdout, process.Stderr = &s.output, &s.output
	if err := process.Start(); err != nil {
		return err
	}
	s.process, s.exited = process, exited
	go func() {
		_ = process.Wait() // It always ends by being killed.
		close(exited)
	}()
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for {
		queue, err := s.system.Connect(ctx, s.port, s.queueName)
		if err == nil {
			s.Queue = queue
			return nil
		}
		select {
		case <-exited:
			return fmt.Errorf("%s ended before it served: %s", words[0], s.output.String())
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-time.After(2 * time.Millisecond):
		}
	}
}

func (s *server) kill() {
	if s.Queue != nil {
		s.Close()
	}
	if s.process != nil {
		_ = s.process.Process.Kill() // It may have ended already.
		<-s.exited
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

// usage is zero for a server that is not ours, and where there is no /proc.
func (s *server) usage() (cpu time.Duration, residentBytes float64) {
	if s.process == nil {
		return 0, 0
	}
	process, err := procfs.NewProc(s.process.Process.Pid)
	if err != nil {
		return 0, 0
	}
	stat, _ := process.Stat()
	return time.Duration(stat.CPUTime() * float64(time.Second)), float64(stat.ResidentMemory())
}

func (s *server) diskBytes() (bytes float64) {
	// Files come and go during the walk, so errors are expected.
	_ = filepath.WalkDir(s.dir, func(_ string, entry fs.DirEntry, _ error) error {
		if entry == nil || entry.IsDir() {
			return nil
		}
		if info, err := entry.Info(); err == nil {
			bytes += float64(info.Size())
		}
		return nil
	})
	return bytes
}
