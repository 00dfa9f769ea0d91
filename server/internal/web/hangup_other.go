//go:build !linux

package web

import "golang.org/x/sys/unix"

const pollHangUp = unix.POLLHUP
