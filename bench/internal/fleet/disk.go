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

// UseSmallDisk gives a node that has yet to start a tmpfs of its own. It is mounted
// in a user namespace, which needs no privilege and ends with the harness.
func (n *Node) UseSmallDisk(bytes int) (unmount func(), err error) {
	dir, err := filepath.Abs(n.Disk)
	if err != nil {
		return nil, err
	}
	holder := exec.Command("unshare", "--map-root-user", "--mount", "sh", "-c", `mount -t tmpfs -o size="$1" tmpfs "$2" && echo && exec cat`, "sh", fmt.Sprint(bytes), dir)
	var complaint strings.Builder
	holder.Stderr, holder.SysProcAttr = &complaint, &syscall.SysProcAttr{Setpgid: true}
	input, inputErr := holder.StdinPipe()
	output, outputErr := holder.StdoutPipe()
	if err = errors.Join(inputErr, outputErr, holder.Start()); err == nil {
		_, err = io.ReadFull(output, make([]byte, 1))
		if err != nil {
			err = errors.Join(holder.Wait(), errors.New(strings.TrimSpace(complaint.String())))
		}
	}
	if err != nil {
		return nil, fmt.Errorf("a disk that can be filled needs Linux, unshare(1) and user namespaces: %w", err)
	}
	n.Disk, n.small = fmt.Sprintf("/proc/%d/root%s", holder.Process.Pid, dir), true
	return func() {
		_ = input.Close()
		_ = holder.Wait() // It ends with its input.
	}, nil
}

// LeaveFree takes all but so many of a small disk's free bytes, until empty is called.
func (n *Node) LeaveFree(bytes int64) (empty func() error, err error) {
	if !n.small {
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
	if !n.small {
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
