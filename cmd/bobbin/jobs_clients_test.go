//go:build clients

package main

import (
	"bufio"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/client"
)

func buildExample(t *testing.T, name string) string {
	program := filepath.Join(t.TempDir(), name)
	output, err := exec.Command("go", "build", "-o", program, "../../server/client/examples/"+name).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return program
}

func TestClientTourOfJobsOutlivesThePrimary(t *testing.T) {
	c := startCluster(t)
	primary := c.named(c.settle(c.nodes[0]).Spools[0].Primary)
	other := c.nodes[slices.IndexFunc(c.nodes, func(m *member) bool { return m != primary })]
	tour := withEnv(exec.CommandContext(t.Context(), buildExample(t, "tour")), "BOBBIN_URL="+other.url())
	var complaints strings.Builder
	tour.Stderr = &complaints
	pipe, err := tour.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, tour.Start())

	output := bufio.NewReader(pipe)
	first, _ := output.ReadString('\n')
	primary.kill(t)
	rest, _ := io.ReadAll(output)
	require.NoError(t, tour.Wait(), "%s", &complaints)
	require.Equal(t, "working\npassed\n", first+string(rest))
}

func TestClientExampleWorkers(t *testing.T) {
	t.Parallel()
	for name, command := range map[string][]string{
		"go":         {buildExample(t, "worker")},
		"python":     {debianPython, "../../docs/examples/worker.py"},
		"javascript": {"node", "../../docs/examples/worker.mjs"},
	} {
		command = append(command, "--until-empty")
		t.Run(name+" continues a trace of OpenTelemetry", func(t *testing.T) {
			t.Parallel()
			script := append([]string{"testdata/sqs/otel_trace.js"}, command...)
			require.Contains(t, startServer(t, t.TempDir()).runClient(t, "node", script...), "passed")
		})
		t.Run(name+" fails what is no order", func(t *testing.T) {
			t.Parallel()
			server := startServer(t, t.TempDir())
			outputOf(t, server.admin(t, "queue", "create", "orders"))
			outputOf(t, server.admin(t, "send", "orders", "junk"))
			server.runClient(t, command[0], command[1:]...)
			failed, err := server.client(t, client.Options{}).Messages(t.Context(), "orders", client.MessageQuery{State: "failed", Error: "not an order"})
			require.NoError(t, err)
			require.Len(t, failed.Items, 1)
		})
	}
}
