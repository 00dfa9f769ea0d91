package queues

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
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
	stderr := &tailWriter{next: j.stderr}
	command.Stdin, command.Stdout, command.Stderr = bytes.NewReader(d.Payload), j.stdout, stderr
	command.Env = append(os.Environ(), environmentOf(d)...)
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
		err = context.Cause(ctx)
	case err == nil || errors.Is(err, exec.ErrWaitDelay): // It exited 0, though a child of its own may hold a pipe.
		return nil
	}
	return &commandError{err, strings.TrimSpace(string(stderr.tail))}
}

// maxVariableBytes is well under the 128 KiB past which Linux would not start the command.
const maxVariableBytes = 64 << 10

// environmentOf sets every variable, so that the command inherits none from another message.
func environmentOf(d client.Delivery) []string {
	fitting, room := client.Headers{}, maxVariableBytes/6 // JSON can spend six bytes on one.
	for _, name := range slices.Sorted(maps.Keys(d.Headers)) {
		if size := len(name) + len(d.Headers[name]) + 1; size <= room {
			fitting[name], room = d.Headers[name], room-size
		}
	}
	headers, _ := json.Marshal(fitting) // Strings always can be.
	return []string{
		"BOBBIN_QUEUE=" + d.Queue, "BOBBIN_MESSAGE_ID=" + d.ID, "BOBBIN_GROUP=" + d.Group,
		"BOBBIN_ATTEMPT=" + strconv.Itoa(d.Attempt), "BOBBIN_RETRIES=" + strconv.Itoa(d.Retries),
		"BOBBIN_HEADERS=" + string(headers), "TRACEPARENT=" + fitting["traceparent"], "TRACESTATE=" + fitting["tracestate"],
	}
}

// commandError is why a command failed, with the end of what it wrote to standard error.
type commandError struct {
	cause  error
	stderr string
}

func (e *commandError) Unwrap() error { return e.cause }
func (e *commandError) Error() string {
	if e.stderr == "" {
		return e.cause.Error()
	}
	return e.cause.Error() + ": " + e.stderr
}

// tailBytes leaves room for the exit status in the 4 KiB of an error that the server keeps.
const tailBytes = 3 << 10

// tailWriter keeps the end of what passes through it.
type tailWriter struct {
	next io.Writer
	tail []byte
}

func (w *tailWriter) Write(data []byte) (int, error) {
	w.tail = append(w.tail, data...)
	w.tail = w.tail[max(0, len(w.tail)-tailBytes):]
	_, _ = w.next.Write(data) // A log that cannot be written must not fail the job.
	return len(data), nil
}

func endedBySignal(err error) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && !exit.Exited()
}
