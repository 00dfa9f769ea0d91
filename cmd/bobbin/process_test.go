package main

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/client"
)

const asBobbin = "BOBBIN_TEST_RUN_MAIN"

// TestMain lets the test binary stand in for bobbin, which spares a build.
func TestMain(m *testing.M) {
	if os.Getenv(asBobbin) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func bobbin(t *testing.T, args ...string) *exec.Cmd {
	command := exec.CommandContext(t.Context(), os.Args[0], args...)
	command.Env = append(os.Environ(), asBobbin+"=1")
	return command
}

// process is a running `bobbin serve`.
type process struct {
	*exec.Cmd
	address string
}

func (p process) url() string { return "http://" + p.address }

// startServer returns once the server says that it serves. A later --listen overrides the first.
func startServer(t *testing.T, dir string, args ...string) process {
	t.Helper()
	command := bobbin(t, append([]string{"serve", "--data", dir, "--listen", "127.0.0.1:0"}, args...)...)
	log, err := command.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, command.Start())
	t.Cleanup(func() { _ = command.Wait() })
	for lines := bufio.NewScanner(log); lines.Scan(); {
		var line struct{ Message, Address string }
		require.NoError(t, json.Unmarshal(lines.Bytes(), &line), lines.Text())
		if line.Message == "serving" {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return process{command, line.Address}
		}
	}
	require.FailNow(t, "the server ended before it served")
	return process{}
}

func (p process) kill(t *testing.T) {
	require.NoError(t, p.Process.Kill())
	require.Error(t, p.Wait())
}

func (p process) client(t *testing.T, options client.Options) *client.Client {
	c, err := client.New(p.url(), options)
	require.NoError(t, err)
	t.Cleanup(c.Close)
	return c
}
