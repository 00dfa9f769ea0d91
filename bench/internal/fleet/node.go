// Package fleet runs real servers on loopback, for the benchmarks and the long
// tests alike. It starts them, measures them, and has the means to harm them.
//
// A node keeps its addresses and its files from one process to the next. Its
// output goes to a log file beside its data.
package fleet

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// Node is one server. Only one goroutine may start or kill it.
type Node struct {
	Name string
	// Address is where it serves its clients.
	Address string
	// Peers has, for each node of the cluster, the address at which this node
	// reaches it. This node listens on Peers[Index]. A lone node has none.
	Peers []string
	Index int
	// Disk holds the data directory, and nothing else that the server uses.
	Disk string

	program Program
	logPath string
	// hasSmallDisk is set if Disk is a file system of the node's own, which may be filled.
	hasSmallDisk bool
	// maxFiles bounds its open files, unless it is 0.
	maxFiles int
	// syncs is nil unless they are watched.
	syncs *syncGate

	// process is nil before the first start and after a kill.
	process *os.Process
	exited  chan struct{}
}

// URL is where it serves HTTP.
func (n *Node) URL() string { return "http://" + n.Address }

// Data is the data directory.
func (n *Node) Data() string { return filepath.Join(n.Disk, "data") }

// LimitFiles bounds the open files of a node that has yet to start.
func (n *Node) LimitFiles(count int) { n.maxFiles = count }

// Start does nothing to a node that is running, and does not wait for it to serve.
func (n *Node) Start() error {
	if n.Running() {
		return nil
	}
	if err := os.MkdirAll(n.Data(), 0o700); err != nil {
		return err
	}
	command, err := n.program(n)
	if err != nil {
		return err
	}
	if n.maxFiles > 0 {
		script := fmt.Sprintf(`ulimit -n %d && exec "$@"`, n.maxFiles)
		command.Path, command.Args = "/bin/sh", append([]string{"sh", "-c", script, "sh"}, command.Args...)
	}
	log, err := os.OpenFile(n.logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	command.Stdout, command.Stderr = log, log
	// In a process group of its own, a server does not get the Ctrl-C that is
	// meant for the harness, and Kill reaches its children too. Redis has some.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	exited := make(chan struct{})
	if n.syncs != nil {
		err = n.syncs.start(command, exited)
	} else {
		err = command.Start()
	}
	if err != nil {
		return errors.Join(err, log.Close())
	}
	n.process, n.exited = command.Process, exited
	go func() {
		_ = command.Wait() // Its log says more than its status.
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
	if n.Running() {
		_ = syscall.Kill(-n.process.Pid, signal) // It fails only if the process has just ended.
	}
}

// Kill returns once the process has gone.
func (n *Node) Kill() {
	if n.Running() {
		n.Signal(syscall.SIGKILL)
		<-n.exited
	}
	n.process = nil
}

// Restart kills the node if it is running, and starts it.
func (n *Node) Restart() error {
	n.Kill()
	return n.Start()
}

// LastLogLine tells why a process has ended, as a rule.
func (n *Node) LastLogLine() string {
	log, err := os.ReadFile(n.logPath)
	if err != nil {
		return err.Error()
	}
	log = bytes.TrimSpace(log)
	return string(log[bytes.LastIndexByte(log, '\n')+1:])
}

// CheckLog fails if any of its processes has panicked, or met a data race.
func (n *Node) CheckLog() error {
	log, err := os.ReadFile(n.logPath)
	for line := range strings.Lines(string(log)) {
		if strings.Contains(line, "panic") || strings.HasPrefix(line, "fatal error") || strings.Contains(line, "DATA RACE") {
			return fmt.Errorf("%s logged: %.300s", n.Name, strings.TrimSpace(line))
		}
	}
	return err
}

// Usage is what a process has cost. Memory is in bytes.
type Usage struct {
	CPU                               time.Duration
	Resident, PeakResident, OpenFiles float64
}

// UsageOf reads Linux's /proc. Where there is none, or no such process, it returns zeros.
func UsageOf(pid int) Usage {
	const tick = 10 * time.Millisecond
	process, err := procfs.NewProc(pid)
	if err != nil {
		return Usage{}
	}
	stat, _ := process.Stat()
	status, _ := process.NewStatus()
	files, _ := process.FileDescriptorsLen()
	ticks := int(stat.UTime+stat.STime) + stat.CUTime + stat.CSTime
	return Usage{time.Duration(ticks) * tick, float64(status.VmRSS), float64(status.VmHWM), float64(files)}
}

// Usage is of the present process, and zero for a node that is down.
func (n *Node) Usage() Usage {
	if !n.Running() {
		return Usage{}
	}
	return UsageOf(n.process.Pid)
}

// Files returns the size of each file in the data directory, by its path.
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

// DiskBytes is the size of the data directory.
func (n *Node) DiskBytes() (bytes float64) {
	for _, size := range n.Files() {
		bytes += float64(size)
	}
	return bytes
}
