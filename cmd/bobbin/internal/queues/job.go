package queues

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/server/client"
)

// killAfter is how long a command has between SIGTERM and SIGKILL.
const killAfter = 5 * time.Second

var errNotStarted = errors.New("the command cannot be started")

// job is the command that `bobbin work` runs for each message.
type job struct {
	argv           []string
	queue          string
	timeout        time.Duration
	stdout, stderr io.Writer
}

// run returns nil only if the command exits 0 without having been told to end.
func (j job) run(ctx context.Context, d client.Delivery) error {
	if j.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, j.timeout, fmt.Errorf("the command ran for over %s", cli.FormatDuration(j.timeout)))
		defer cancel()
	}
	command := exec.CommandContext(ctx, j.argv[0], j.argv[1:]...)
	command.Stdin, command.Stdout, command.Stderr = bytes.NewReader(d.Payload), j.stdout, j.stderr
	command.Env = append(os.Environ(),
		"BOBBIN_QUEUE="+j.queue, "BOBBIN_MESSAGE_ID="+d.ID, "BOBBIN_RETRIES="+strconv.Itoa(d.Retries), "BOBBIN_GROUP="+d.Group)
	// In a group of its own it is spared the terminal's Ctrl-C, and can be ended with its children.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGTERM) }
	command.WaitDelay = killAfter
	if err := command.Start(); ctx.Err() != nil && err != nil {
		return context.Cause(ctx)
	} else if err != nil {
		return fmt.Errorf("%w: %w", errNotStarted, err)
	}
	err := command.Wait()
	switch {
	case err != nil && ctx.Err() != nil:
		_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL) // The group is mostly empty by now.
		return context.Cause(ctx)
	case errors.Is(err, exec.ErrWaitDelay): // It exited 0, and a child of its own holds its input.
		return nil
	}
	return err
}

func endedBySignal(err error) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && !exit.Exited()
}
