package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-queue/bobbin/server/client"
	"github.com/creack/pty"
	"github.com/stretchr/testify/require"
)

// screen is a command on a pseudo-terminal.
type screen struct {
	*exec.Cmd
	t        *testing.T
	keyboard io.Writer
	output   *bufio.Reader
}

func onTerminal(t *testing.T, command *exec.Cmd) screen {
	terminal, err := pty.Start(command)
	require.NoError(t, err)
	watchdog := time.AfterFunc(time.Minute, func() { _ = command.Process.Kill() })
	t.Cleanup(func() { _, _ = watchdog.Stop(), terminal.Close() })
	return screen{command, t, terminal, bufio.NewReader(terminal)}
}

// await returns what was shown up to and with the text.
func (s screen) await(text string) string {
	s.t.Helper()
	var shown strings.Builder
	for !strings.HasSuffix(shown.String(), text) {
		b, err := s.output.ReadByte()
		require.NoError(s.t, err, "it never showed %q, only %q", text, &shown)
		shown.WriteByte(b)
	}
	return shown.String()
}

func (s screen) exits(code int) string {
	s.t.Helper()
	rest, _ := io.ReadAll(s.output) // Linux ends a terminal with an error.
	_ = s.Wait()
	require.Equal(s.t, code, s.ProcessState.ExitCode(), "%s", rest)
	return strings.ReplaceAll(string(rest), "\r\n", "\n")
}

func TestAPayloadCannotControlATerminal(t *testing.T) {
	d := newDesk(t)
	const payload = "é\x1b]0;title\a\x1b[2J\u009b\u202e\x7f\r\b"
	d.run("queue create q")
	d.run("send q", payload, payload+"\x9b", payload)
	for _, line := range []string{
		"browse q", "browse q --json", "inspect q 1-1", "inspect q 1-1 --json", "inspect q 1-2 --raw",
		"receive q --json", "receive q", "receive q --ack --raw",
	} {
		shown := onTerminal(t, d.command(line)).exits(0)
		require.Contains(t, shown, `é\u001b]0;title\u0007\u001b[2J\u009b\u202e\u007f`, line)
		require.NotRegexp(t, `[^\n -~é]`, shown, line)
	}
	require.NotRegexp(t, `[^\n -~é]`, onTerminal(t, d.command("queue describe", payload)).exits(1))
	require.NotRegexp(t, `[^\n -~é]`, onTerminal(t, d.command("send q --"+"\x1b[2J")).exits(2))
}

func TestATerminalIsAskedBeforeAnythingIsDestroyed(t *testing.T) {
	d := newDesk(t)
	d.run("queue create q")
	require.Contains(t, onTerminal(t, d.command("send q --file", saveFile(t, t.TempDir(), "lines", "a\nb\n"))).exits(0), "\rsent 2 messages\r")
	answer := func(keys string) screen {
		s := onTerminal(t, d.command("queue purge q"))
		s.await("This drops 2 messages of queue q. Go ahead? [y/N] ")
		fmt.Fprint(s.keyboard, keys)
		return s
	}
	for _, keys := range []string{"\n", "no\n", "\x03", "\x04"} {
		require.Contains(t, answer(keys).exits(1), "nothing was changed")
	}
	answer("Y\n").exits(0)
	require.Zero(t, d.stats("q").Total)
}

func TestATerminalIsAskedAgainIfMoreWouldBeDestroyed(t *testing.T) {
	d := newDesk(t)
	failOne := func() {
		d.run("send q a")
		d.run("fail", decode[client.Delivery](t, d.run("receive q --json")).Lease)
	}
	makeAgain := func() {
		d.run("queue delete q --yes")
		d.run("queue create q")
		d.run("schedule set q s @yearly tick")
		failOne()
	}
	d.run("queue create q")
	d.run("topic create t")
	for _, story := range []struct {
		line         string
		meanwhile    func()
		news, second string
	}{
		{"queue purge q", failOne, "More messages", "drops 1 message"},
		{"discard q --failed", failOne, "More messages", "drops 1 failed message"},
		{"queue purge q", makeAgain, "made again", "drops 1 message"},
		{"discard q --failed", makeAgain, "made again", "drops 1 failed message"},
		{"schedule delete q s", makeAgain, "made again", "deletes schedule s"},
		{"queue delete q", failOne, "More messages", "with 2 messages"},
		{"topic delete t", func() { d.run("topic delete t --yes"); d.run("topic create t") }, "made again", "deletes topic t"},
	} {
		s := onTerminal(t, d.command(story.line))
		s.await("[y/N] ")
		story.meanwhile()
		fmt.Fprint(s.keyboard, "y\n")
		s.await(story.news)
		require.Contains(t, s.await("[y/N] "), story.second, story.line)
		fmt.Fprint(s.keyboard, "y\n")
		s.exits(0)
	}
}

func TestStatsAreRedrawnWithRates(t *testing.T) {
	d := newDesk(t)
	d.run("queue create q")
	s := onTerminal(t, d.command("stats q --every 100ms"))
	s.await("NACKED/S\r\n")
	require.Regexp(t, `^q +0 +0 +0 +0 +- +- +- +-\r\n$`, s.await("\n"))
	d.run("send q a b c")
	s.await("\nq      3")
	require.Regexp(t, `s +[1-9][0-9.]+ +0\.0 +0\.0\r\n$`, s.await("\n"))
	d.server.stop(t)
	s.await("\x1b[2JTrying again")
	fmt.Fprint(s.keyboard, "\x03")
	s.exits(0)
}

func TestTheLogIsTextOnATerminalUnlessToldOtherwise(t *testing.T) {
	t.Parallel()
	for format, want := range map[string]string{"auto": ` INF serving address=127`, "json": `{"level":"info","address":"127`} {
		server := onTerminal(t, withEnv(serveIn(t, t.TempDir()+"/\x1b[2J\u009b", "--log-format", format), "NO_COLOR=1"))
		shown := server.await("serving") + server.await("\r\n")
		require.Contains(t, shown, want)
		require.NotRegexp(t, `[^\r\n -~]`, shown)
		require.NoError(t, server.Process.Signal(os.Interrupt))
		server.exits(0)
	}

	server := serveIn(t, t.TempDir(), "--log-format", "text")
	log, err := server.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, server.Start())
	piped := screen{server, t, nil, bufio.NewReader(log)}
	require.Regexp(t, `(?m)^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d INF serving$`, piped.await("serving"))
	require.NoError(t, server.Process.Signal(os.Interrupt))
	piped.exits(0)
	require.Contains(t, refusalOf(t, serveIn(t, t.TempDir(), "--log-format", "xml")), "--log-format: it must be auto, json or text")
}
