//go:build !noepoll

package epoll

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// These calls never block, so they skip telling the scheduler. It would otherwise now and
// then hand the loop's processor to another thread, and the loop would have to get one back.

func receive(fd int, into []byte) (int, error) { return transfer(unix.SYS_RECVFROM, fd, into, 0) }

func send(fd int, data []byte) (int, error) {
	return transfer(unix.SYS_SENDTO, fd, data, syscall.MSG_NOSIGNAL)
}

func transfer(call uintptr, fd int, data []byte, flags uintptr) (int, error) {
	n, _, errno := syscall.RawSyscall6(call, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data)), flags, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}
