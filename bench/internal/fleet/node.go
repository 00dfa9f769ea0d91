// Package fleet runs real servers on loopback, with the means to harm them.
package fleet

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"
)

// Node is a server that keeps its addresses from one process to the next. It
// is for one goroutine.
type Node struct {
	Name, URL string
	// Disk holds the data directory, and nothing else that the server uses.
	Disk    string
	LogPath string

	small bool
	// syncs is nil unless they are watched.
	syncs        *syncGate
	command, env []string
	process      *exec.Cmd
	exited       chan struct{}
}

// NewNode starts nothing. Its data and its log will be in dir.
func NewNode(binary, dir, name string) (*Node, error) {
	address, err := spareAddress()
	n := &Node{Name: name, URL: "http://" + address, Disk: filepath.Join(dir, name), LogPath: filepath.Join(dir, name+".log")}
	n.command = []string{binary, "serve", "--listen", address}
	return n, errors.Join(err, os.Mkdir(n.Disk, 0o700))
}

// Ports are below those that the kernel hands out, so that none is taken while its node is down.
const firstPort, ports = 30_500, 2_000

var nextPort = rand.IntN(ports)

func spareAddress() (address string, err error) {
	for range ports {
		nextPort++
		address = fmt.Sprint("127.0.0.1:", firstPort+nextPort%ports)
		var listener net.Listener
		listener, err = net.Listen("tcp", address)
		if err == nil {
			return address, listener.Close()
		}
	}
	return "", err
}

// LimitFiles bounds the open files of a node that has yet to start.
func (n *Node) LimitFiles(count int) {
	script := fmt.Sprintf(`ulimit -n %d && exec "$@"`, count)
	n.command = append([]string{"sh", "-c", script, "sh"}, n.command...)
}

// Data is the data directory.
func (n *Node) Data() string { return filepath.Join(n.Disk, "data") }

// Start does nothing to a node that is running, and does not wait for it to serve.
func (n *Node) Start() error {
	if n.Running() {
		return nil
	}
	log, err := os.OpenFile(n.LogPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	process, exited := exec.Command(n.command[0], append(n.command[1:], "--data", n.Data())...), make(chan struct{})
	process.Stderr, process.Env = log, append(os.Environ(), n.env...)
	process.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // A Ctrl-C is for the harness.
	if n.syncs != nil {
		err = n.syncs.start(process, exited)
	} else {
		err = process.Start()
	}
	if err != nil {
		return errors.Join(err, log.Close())
	}
	n.process, n.exited = process, exited
	go func() {
		_ = process.Wait() // Its log says more than its status.
		close(exited)
	}()
	return log.Close()
}

// Running is true of a paused process too.
func (n *Node) Running() bool {
	select {
	case <-n.exited:
		return false
	default:
		return n.process != nil
	}
}

// Signal does nothing to a node that is down.
func (n *Node) Signal(signal syscall.Signal) {
	if n.process != nil {
		_ = n.process.Process.Signal(signal) // It fails only if the process has ended.
	}
}

// Kill returns once the process has gone.
func (n *Node) Kill() {
	n.Signal(syscall.SIGKILL)
	if n.process != nil {
		<-n.exited
	}
}

// LastWords returns the last line of its log.
func (n *Node) LastWords() string {
	log, err := os.ReadFile(n.LogPath)
	if err != nil {
		return err.Error()
	}
	log = bytes.TrimSpace(log)
	return string(log[bytes.LastIndexByte(log, '\n')+1:])
}

// CheckLog fails if any of its processes has panicked, or met a data race.
func (n *Node) CheckLog() error {
	log, err := os.ReadFile(n.LogPath)
	for line := range strings.Lines(string(log)) {
		if strings.Contains(line, "panic") || strings.HasPrefix(line, "fatal error") || strings.Contains(line, "DATA RACE") {
			return fmt.Errorf("%s logged: %.300s", n.Name, strings.TrimSpace(line))
		}
	}
	return err
}

// Usage is what a process holds, from Linux's /proc.
type Usage struct{ Resident, PeakResident, OpenFiles float64 }

// Usage is of the present process.
func (n *Node) Usage() (Usage, error) {
	process, err := procfs.NewProc(n.process.Process.Pid)
	if err != nil {
		return Usage{}, err
	}
	status, err := process.NewStatus()
	files, filesErr := process.FileDescriptorsLen()
	return Usage{float64(status.VmRSS), float64(status.VmHWM), float64(files)}, errors.Join(err, filesErr)
}

// Files returns the size of each in the data directory, by its path.
func (n *Node) Files() map[string]int64 {
	sizes := map[string]int64{}
	// Files come and go during the walk, so errors are expected.
	_ = filepath.WalkDir(n.Data(), func(path string, entry fs.DirEntry, _ error) error {
		if entry == nil || entry.IsDir() {
			return nil
		}
		if info, err := entry.Info(); err == nil {
			sizes[path] = info.Size()
		}
		return nil
	})
	return sizes
}
