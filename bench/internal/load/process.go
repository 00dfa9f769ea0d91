package load

import (
	"fmt"
	"io/fs"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// process is a program that the harness has started.
type process struct {
	command *exec.Cmd
	exited  chan struct{}
	output  strings.Builder
}

func startProcess(command *exec.Cmd) (*process, error) {
	p := &process{command: command, exited: make(chan struct{})}
	command.Stdout, command.Stderr = &p.output, &p.output
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Redis forks, and its child must end with it.
	if err := command.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = command.Wait() // It always ends by being killed.
		close(p.exited)
	}()
	return p, nil
}

// failure is nil while the process runs.
func (p *process) failure() error {
	select {
	case <-p.exited:
		return fmt.Errorf("%s has ended: %s", p.command.Path, p.output.String())
	default:
		return nil
	}
}

func (p *process) kill() {
	if p.failure() == nil {
		_ = syscall.Kill(-p.command.Process.Pid, syscall.SIGKILL) // It may have ended just now.
		<-p.exited
	}
}

// usage is what processes have cost. It is zero where there is no /proc.
type usage struct {
	cpu                      time.Duration
	resident, residentAtMost float64
}

func usageOf(pid int) usage {
	const tick = 10 * time.Millisecond
	process, err := procfs.NewProc(pid)
	if err != nil {
		return usage{}
	}
	stat, _ := process.Stat()
	status, _ := process.NewStatus()
	return usage{time.Duration(int(stat.UTime+stat.STime)+stat.CUTime+stat.CSTime) * tick, float64(status.VmRSS), float64(status.VmHWM)}
}

func (p *process) usage() usage { return usageOf(p.command.Process.Pid) }

// freeAddresses are distinct, as all are held until the last is found.
func freeAddresses(count int) (addresses []string, err error) {
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer listener.Close()
		addresses = append(addresses, listener.Addr().String())
	}
	return addresses, nil
}

func diskBytes(dir string) (bytes float64) {
	// Files come and go during the walk, so errors are expected.
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, _ error) error {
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
