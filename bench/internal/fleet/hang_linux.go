package fleet

import (
	"fmt"
	"os/exec"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// start runs a process under a seccomp filter that makes each of its syncs wait
// for the gate. Unlike freezing a file system, that needs no privilege and
// touches no other process.
func (g *syncGate) start(process *exec.Cmd, exited <-chan struct{}) error {
	started := make(chan error)
	go func() {
		// A filter belongs to one thread and its children. The thread stays
		// locked, so it ends with this goroutine and runs nothing else.
		runtime.LockOSThread()
		listener, err := filterSyncs()
		if err != nil {
			started <- fmt.Errorf("a disk that can hang needs Linux 5.8 with seccomp: %w", err)
			return
		}
		if err := process.Start(); err != nil {
			_ = unix.Close(listener) // Nothing has used it.
			started <- err
			return
		}
		go g.serve(listener, exited)
		started <- nil
	}()
	return <-started
}

// filterSyncs returns a file that reports each sync of the calling thread and its children.
func filterSyncs() (listener int, err error) {
	const jumpIfEqual = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: 0}, // the number of the system call
		{Code: jumpIfEqual, K: unix.SYS_FSYNC, Jt: 2},
		{Code: jumpIfEqual, K: unix.SYS_FDATASYNC, Jt: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW},
		{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_USER_NOTIF},
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	file, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return 0, errno
	}
	return int(file), nil
}

// notification and response are the kernel's seccomp_notif and seccomp_notif_resp.
type (
	notification struct {
		id uint64
		_  [72]byte
	}
	response struct {
		id    uint64
		_     [12]byte
		flags uint32
	}
)

// serve lets each sync go on once the gate is open, until the process has exited.
func (g *syncGate) serve(listener int, exited <-chan struct{}) {
	defer func() { _ = unix.Close(listener) }()
	const pollMillis = 100
	for {
		events := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		_, _ = unix.Poll(events, pollMillis) // After an error no event is set.
		if events[0].Revents&unix.POLLHUP != 0 {
			return
		}
		if events[0].Revents&unix.POLLIN != 0 {
			g.pass(listener)
		}
		select {
		case <-exited:
			return
		default:
		}
	}
}

// pass ignores errors, which mean that a signal has interrupted the sync. The
// process then makes it again, or has ended.
func (g *syncGate) pass(listener int) {
	g.awaitOpen()
	var call notification
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&call)))
	if errno != 0 {
		return
	}
	goOn := response{id: call.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
	_, _, _ = unix.Syscall(unix.SYS_IOCTL, uintptr(listener), unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&goOn)))
}
