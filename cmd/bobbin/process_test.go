package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/client"
)

const asBobbin = "RUN_AS_BOBBIN"

// TestMain lets the test binary stand in for bobbin, which spares a build.
func TestMain(m *testing.M) {
	if os.Getenv(asBobbin) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

// bobbin inherits none of the developer's own settings.
func bobbin(t *testing.T, args ...string) *exec.Cmd {
	command := exec.CommandContext(t.Context(), os.Args[0], args...)
	command.Env = slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "BOBBIN_") })
	return withEnv(command, asBobbin+"=1", "GORACE=atexit_sleep_ms=0") // The detector would add a second to each run.
}

func withEnv(command *exec.Cmd, pairs ...string) *exec.Cmd {
	command.Env = append(command.Env, pairs...)
	return command
}

func outputOf(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	var stdout, stderr strings.Builder
	command.Stdout, command.Stderr = &stdout, &stderr
	require.NoError(t, command.Run(), "%s\n%s", command.Args, &stderr)
	return stdout.String()
}

func failureOf(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	output, err := command.CombinedOutput()
	require.Regexp(t, "^exit status [12]$", err, "%s\n%s", command.Args, output)
	return string(output)
}

func saveFile(t *testing.T, dir, name, text string) string {
	path := filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// process is a running `bobbin serve`.
type process struct {
	*exec.Cmd
	address string
	log     *processLog
	// These are what its clients show and trust, if anything.
	keyID, secret, caFile string
}

func (p process) url() string {
	if p.caFile != "" {
		return "https://" + p.address
	}
	return "http://" + p.address
}

type processLog struct {
	lines chan string
	seen  strings.Builder
}

// await returns the next line that has the text, or "" once the process has ended.
func (l *processLog) await(t *testing.T, text string) string {
	t.Helper()
	for timeout := time.After(time.Minute); ; {
		select {
		case line, open := <-l.lines:
			if l.seen.WriteString(line + "\n"); !open || strings.Contains(line, text) {
				return line
			}
		case <-timeout:
			require.FailNow(t, "the log never said "+text, l.seen.String())
		}
	}
}

// serveIn is `bobbin serve` on loopback. A later --listen overrides the first.
func serveIn(t *testing.T, dir string, args ...string) *exec.Cmd {
	return bobbin(t, append([]string{"serve", "--data", dir, "--listen", "127.0.0.1:0"}, args...)...)
}

// launch returns once the server serves, or with no address once it has ended.
func launch(t *testing.T, command *exec.Cmd) process {
	t.Helper()
	p := spawn(t, command)
	if line := p.log.await(t, `"message":"serving"`); line != "" {
		var serving struct{ Address string }
		require.NoError(t, json.Unmarshal([]byte(line), &serving), line)
		p.address = serving.Address
	}
	return p
}

func spawn(t *testing.T, command *exec.Cmd) process {
	t.Helper()
	output, input, err := os.Pipe()
	require.NoError(t, err)
	command.Stderr = input
	require.NoError(t, errors.Join(command.Start(), input.Close()))
	t.Cleanup(func() { _ = command.Wait() })
	p := process{Cmd: command, log: &processLog{lines: make(chan string, 10_000)}}
	go func() {
		defer close(p.log.lines)
		defer output.Close()
		for lines := bufio.NewScanner(output); lines.Scan(); {
			p.log.lines <- lines.Text()
		}
	}()
	return p
}

func startCommand(t *testing.T, command *exec.Cmd) process {
	t.Helper()
	p := launch(t, command)
	require.NotEmpty(t, p.address, "the server ended before it served: %s", &p.log.seen)
	return p
}

// startServer returns once the server says that it serves.
func startServer(t *testing.T, dir string, args ...string) process {
	t.Helper()
	return startCommand(t, serveIn(t, dir, args...))
}

// refusalOf returns the log of a server that must not get as far as serving.
func refusalOf(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	p := launch(t, command)
	require.Empty(t, p.address, "%s", command.Args)
	require.EqualError(t, p.Wait(), "exit status 1")
	return p.log.seen.String()
}

// stop returns the whole log.
func (p process) stop(t *testing.T) string {
	require.NoError(t, p.Process.Signal(syscall.SIGTERM))
	require.Empty(t, p.log.await(t, "panic"))
	require.NoError(t, p.Wait())
	return p.log.seen.String()
}

// admin is a command that calls the server.
func (p process) admin(t *testing.T, args ...string) *exec.Cmd {
	return withEnv(bobbin(t, args...), "BOBBIN_URL="+p.url(), "BOBBIN_KEY="+p.secret, "BOBBIN_CA_FILE="+p.caFile)
}

func (p process) kill(t *testing.T) {
	require.NoError(t, p.Process.Kill())
	require.Error(t, p.Wait())
}

func (p process) client(t *testing.T, options client.Options) *client.Client {
	options.Key = cmp.Or(options.Key, p.secret)
	if p.caFile != "" {
		options.TLS = trusting(t, p.caFile)
	}
	c, err := client.New(p.url(), options)
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}
