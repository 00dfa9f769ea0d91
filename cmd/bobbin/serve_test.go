package main

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/client"
)

func TestSIGTERMAnswersParkedPollsAndExitsZero(t *testing.T) {
	dir := t.TempDir()
	server := startServer(t, dir)
	c := server.client(t, client.Options{})
	for _, queue := range []string{"empty", "kept"} {
		_, err := c.CreateQueue(t.Context(), queue, client.Settings{})
		require.NoError(t, err)
	}
	_, err := c.Send(t.Context(), "kept", client.Message{Payload: []byte("hem")})
	require.NoError(t, err)

	// The poll is read along with the health check, whose answer shows that it has arrived.
	conn, err := net.Dial("tcp", server.address)
	require.NoError(t, err)
	defer conn.Close()
	_, err = fmt.Fprint(conn, "HEAD /healthz HTTP/1.1\r\nHost: b\r\n\r\nPOST /v1/spools/default/queues/empty/recv HTTP/1.1\r\nHost: b\r\nContent-Length: 0\r\n\r\n")
	require.NoError(t, err)
	replies := bufio.NewReader(conn)
	status := func(method string) int {
		reply, err := http.ReadResponse(replies, &http.Request{Method: method})
		require.NoError(t, err)
		require.NoError(t, reply.Body.Close())
		return reply.StatusCode
	}
	require.Equal(t, http.StatusOK, status(http.MethodHead))
	_, err = c.Queue(t.Context(), "empty")
	require.NoError(t, err)

	require.NoError(t, server.Process.Signal(syscall.SIGTERM))
	require.Equal(t, http.StatusNoContent, status(http.MethodPost))
	require.NoError(t, server.Wait())

	delivery, err := startServer(t, dir).client(t, client.Options{}).Receive(t.Context(), "kept", 0)
	require.NoError(t, err)
	require.Equal(t, "hem", string(delivery.Payload))
}

func TestASecondServerOnTheSameDataExits(t *testing.T) {
	dir := t.TempDir()
	startServer(t, dir)
	output, err := bobbin(t, "serve", "--data", dir, "--listen", "127.0.0.1:0").CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(output), "in use by another process")
}

func TestPlanAndSpoolFlags(t *testing.T) {
	c := startServer(t, t.TempDir(), "--plan", "pro", "--spool", "eu").client(t, client.Options{Spool: "eu"})
	queue, err := c.CreateQueue(t.Context(), "q", client.Settings{})
	require.NoError(t, err)
	require.Equal(t, 14*24*3600, queue.Settings.EffectiveRetentionSeconds)
}

func TestBadFlagsNameTheirCause(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	for want, args := range map[string][]string{
		"choose starter, pro": {"--plan", "gold"},
		"missing port":        {"--listen", "127.0.0.1"},
		"not a directory":     {"--data", file},
		"a spool name must":   {"--spool", "a/b"},
		"cannot be empty":     {"--data", ""},
	} {
		output, err := bobbin(t, append([]string{"serve", "--data", t.TempDir(), "--listen", "127.0.0.1:0"}, args...)...).CombinedOutput()
		require.Error(t, err)
		require.Contains(t, string(output), want)
	}
}

func TestBenchRunsEveryWorkloadOnServersOfItsOwn(t *testing.T) {
	t.Parallel()
	workloads := strings.Fields("send1 send100 cycle1 cycle100 latency backlog churn sqs-send1 sqs-send10 sqs-cycle10 fifo-send1 fifo-send10 fifo-cycle10 zaqar-post20 spools")
	dir := t.TempDir()
	table, err := bobbin(t, append([]string{"bench", "--dir", dir, "--duration", "50ms", "--messages", "150"}, workloads...)...).Output()
	require.NoError(t, err)
	for _, workload := range workloads {
		require.Contains(t, string(table), "\n"+workload+" ")
	}
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Empty(t, left)
}
