package fleet

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/bobbin-queue/bobbin/wal/disk"
)

var errNotSmall = errors.New("only a disk of the node's own may be filled")

// UseSmallDisks gives each node, before it starts, a tmpfs of its own.
func (c *Cluster) UseSmallDisks(bytes int) error {
	for _, n := range c.Nodes {
		unmount, err := n.mountSmallDisk(bytes)
		if err != nil {
			return fmt.Errorf("a disk that can be filled needs Linux, unshare(1) and user namespaces: %w", err)
		}
		c.cleanups = append(c.cleanups, unmount)
	}
	return nil
}

// mountSmallDisk mounts in a user namespace, which needs no privilege. A helper
// process keeps the namespace alive until its input closes, so the mount cannot
// outlive the harness. The node reaches it through the helper's root in /proc.
func (n *Node) mountSmallDisk(bytes int) (unmount func(), err error) {
	dir, err := filepath.Abs(n.Disk)
	if err != nil {
		return nil, err
	}
	const script = `mount -t tmpfs -o size="$1" tmpfs "$2" && echo && exec cat`
	helper := exec.Command("unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh", fmt.Sprint(bytes), dir)
	var stderr strings.Builder
	helper.Stderr, helper.SysProcAttr = &stderr, &syscall.SysProcAttr{Setpgid: true}
	input, inputErr := helper.StdinPipe()
	output, outputErr := helper.StdoutPipe()
	if err := errors.Join(inputErr, outputErr); err != nil {
		return nil, err
	}
	if err := helper.Start(); err != nil {
		return nil, err
	}
	if _, err := io.ReadFull(output, make([]byte, 1)); err != nil {
		exitErr := helper.Wait()
		return nil, errors.Join(exitErr, errors.New(strings.TrimSpace(stderr.String())))
	}
	n.Disk, n.hasSmallDisk = fmt.Sprintf("/proc/%d/root%s", helper.Process.Pid, dir), true
	return func() {
		_ = input.Close()
		_ = helper.Wait() // It ends with its input.
	}, nil
}

// LeaveFree takes all but so many of a small disk's free bytes, until empty is called.
func (n *Node) LeaveFree(bytes int64) (empty func() error, err error) {
	if !n.hasSmallDisk {
		return nil, errNotSmall
	}
	space, err := disk.OS().Space(n.Disk)
	if err != nil {
		return nil, err
	}
	filler, err := os.CreateTemp(n.Disk, "filler")
	if err != nil {
		return nil, err
	}
	empty = func() error { return errors.Join(filler.Close(), os.Remove(filler.Name())) }
	zeros := make([]byte, 1<<20)
	for left := space.Free - bytes; left > 0; left -= int64(len(zeros)) {
		if _, err := filler.Write(zeros); err != nil {
			return nil, errors.Join(err, empty())
		}
	}
	return empty, nil
}

// FillDisk takes every free byte of a small disk, and each that is freed, until empty is called.
func (n *Node) FillDisk() (empty func() error, err error) {
	if !n.hasSmallDisk {
		return nil, errNotSmall
	}
	filler, err := os.CreateTemp(n.Disk, "filler")
	if err != nil {
		return nil, err
	}
	stop, stopped := make(chan struct{}), make(chan error)
	go func() {
		for zeros := make([]byte, 1<<20); ; {
			_, err := filler.Write(zeros)
			if err == nil {
				continue
			} else if !errors.Is(err, syscall.ENOSPC) {
				stopped <- err
				return
			}
			select {
			case <-stop:
				stopped <- nil
				return
			case <-time.After(2 * time.Millisecond):
			}
		}
	}()
	return func() error {
		close(stop)
		return errors.Join(<-stopped, filler.Close(), os.Remove(filler.Name()))
	}, nil
}
