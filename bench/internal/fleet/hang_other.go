//go:build !linux

package fleet

import (
	"errors"
	"os/exec"
)

func (*syncGate) start(*exec.Cmd, <-chan struct{}) error {
	return errors.New("a disk that can hang needs Linux")
}
