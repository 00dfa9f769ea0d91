package main

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// shift is a running `bobbin work`, whose commands print to output.
type shift struct {
	*exec.Cmd
	t      *testing.T
	output *bufio.Reader
	// gate holds up the commands that read $GATE until it is closed.
	gate *os.File
}

func (d desk) startShift(flags, script string) shift {
	t, gatePath := d.t, filepath.Join(d.t.TempDir(), "gate")
	require.NoError(t, syscall.Mkfifo(gatePath, 0o600))
	gate, err := os.OpenFile(gatePath, os.O_RDWR, 0)
	require.NoError(t, err)
	output, input, err := os.Pipe()
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = gate.Close(), output.Close() })
	require.NoError(t, output.SetReadDeadline(time.Now().Add(time.Minute)))
	command := withEnv(d.command("work q "+flags+" -- sh -c", script), "GATE="+gatePath)
	command.Stdout, command.Stderr, command.SysProcAttr = input, input, &syscall.SysProcAttr{Setpgid: true}
	require.NoError(t, errors.Join(command.Start(), input.Close()))
	return shift{command, t, bufio.NewReader(output), gate}
}

func (s shift) expect(text string) {
	s.t.Helper()
	line, err := s.output.ReadString('\n')
	require.NoError(s.t, err)
	require.Contains(s.t, line, text)
}

// interrupt signals the whole group, as Ctrl-C does.
func (s shift) interrupt() { require.NoError(s.t, syscall.Kill(-s.Process.Pid, syscall.SIGINT)) }

// finish returns only once no process that the worker started is left.
func (s shift) finish() string {
	rest, err := io.ReadAll(s.output)
	require.NoError(s.t, err)
	require.NoError(s.t, s.Wait(), "%s", rest)
	return string(rest)
}

func TestWorkGivesEachCommandItsMessage(t *testing.T) {
	d := newDesk(t)
	d.run("queue create q")
	outputOf(t, withInput(d.command("send q --whole --group g"), "a\x00\xff\n"))
	const script = `echo $BOBBIN_QUEUE $BOBBIN_MESSAGE_ID $BOBBIN_RETRIES $BOBBIN_GROUP; cat; test $BOBBIN_RETRIES = 1 || exit 7`
	require.Equal(t, "q 1-1 0 g\na\x00\xff\n"+`{"id":"1-1","error":"nacked: exit status 7"}`+"\nq 1-1 1 g\na\x00\xff\n"+`{"acked":1,"notAcked":1}`+"\n",
		d.startShift("--until-empty --json --backoff off", script).finish())
}

func TestCtrlCLetsRunningCommandsFinishAndTheirLeasesAreRenewed(t *testing.T) {
	d := newDesk(t)
	d.run("queue create q --lease-timeout 2s")
	d.run("send q a b c")
	s := d.startShift("--concurrency 2", `echo started; cat "$GATE" >/dev/null`)
	s.expect("started")
	s.expect("started")
	first, err := d.client.Message(t.Context(), "q", "1-1")
	require.NoError(t, err)
	s.interrupt()
	s.expect("stopping")
	require.Eventually(t, func() bool { return d.stats("q").SampledAt.After(first.LeaseExpiresAt) }, time.Minute, 50*time.Millisecond)
	require.NoError(t, s.gate.Close())
	require.Contains(t, s.finish(), "2 acked, 0 not acked")
	stats := d.stats("q")
	require.Equal(t, []int64{2, 0, 1}, []int64{stats.AckedTotal, stats.NackedTotal, stats.Visible})
}

func TestCommandsThatWillNotFinishAreEndedWithTheirChildren(t *testing.T) {
	d := newDesk(t)
	d.run("queue create q --max-retries 0")
	d.run("send q a")
	const script = `trap 'exit 0' TERM; sleep 600 & echo started; wait`

	s := d.startShift("--grace 0", script)
	s.expect("started")
	s.interrupt()
	require.Contains(t, s.finish(), "message 1-1: released")

	s = d.startShift("--grace 1h", script)
	s.expect("started")
	s.interrupt()
	s.expect("stopping")
	s.interrupt()
	require.Contains(t, s.finish(), "message 1-1: released")

	require.Contains(t, d.startShift("--until-empty --timeout 100ms", script).finish(), "nacked: the command ran for over 100ms")
	stats := d.stats("q")
	require.Equal(t, []int64{0, 2, 1}, []int64{stats.AckedTotal, stats.ReleasedTotal, stats.Failed})
}

func TestACommandThatCannotStartCostsNoRetry(t *testing.T) {
	d := newDesk(t)
	d.run("queue create q")
	d.run("send q a b")
	path := saveFile(t, t.TempDir(), "job", "#!/bin/sh\r\ntrue\r\n")
	d.exits(1, "permission denied", "work q --", path)
	require.NoError(t, os.Chmod(path, 0o700))
	d.exits(1, "the command cannot be started", "work q --", path)
	require.Equal(t, 2, strings.Count(d.run("browse q"), "visible  0"))
}
