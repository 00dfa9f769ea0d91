//go:build overload

package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/client"
)

const (
	connectionLimit = 10_000
	onQueue         = "POST /v1/spools/default/queues/q/"
)

// overloadable is a server with room for just connectionLimit connections, and the queue "q".
type overloadable struct {
	process
	t *testing.T
}

func startOverloadable(t *testing.T) overloadable {
	c := overloadable{startServer(t, t.TempDir(), "--max-connections", fmt.Sprint(connectionLimit)), t}
	outputOf(t, c.admin(t, "queue", "create", "q"))
	require.Equal(t, connectionLimit, c.metric("bobbin_max_connections"), "these tests need a limit of 20,000 open files")
	return c
}

func (c overloadable) metric(name string) int {
	conn := c.dial(requestOf("GET /metrics", ""))
	defer conn.Close()
	page := conn.want(200)
	value, err := strconv.ParseFloat(regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindStringSubmatch(page)[1], 64)
	require.NoError(c.t, err)
	return int(value)
}

func (c overloadable) awaitMetric(name string, least, most int) {
	c.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		value := c.metric(name)
		if least <= value && value <= most {
			return
		}
		require.True(c.t, time.Now().Before(deadline), "%s is %d", name, value)
	}
}

func (c overloadable) requirePeakUnder(megabytes int) {
	c.t.Helper()
	server, err := procfs.NewProc(c.Process.Pid)
	require.NoError(c.t, err)
	status, err := server.NewStatus()
	require.NoError(c.t, err)
	c.t.Logf("peak resident memory: %d MB", status.VmHWM/1e6)
	require.Less(c.t, int(status.VmHWM/1e6), megabytes)
}

// requireService passes a message through a queue of its own, on a new connection.
func (c overloadable) requireService() {
	c.t.Helper()
	through, ctx := c.client(c.t, client.Options{Attempts: 1}), c.t.Context()
	defer through.Close()
	_, err := through.CreateQueue(ctx, "probe", client.Settings{})
	require.NoError(c.t, err)
	_, err = through.Send(ctx, "probe", client.Message{Payload: []byte("hem")})
	require.NoError(c.t, err)
	delivery, err := through.Receive(ctx, "probe", 0)
	require.NoError(c.t, err)
	require.Equal(c.t, "hem", string(delivery.Payload))
	require.NoError(c.t, through.DeleteQueue(ctx, "probe", ""))
}

// closeAll closes connections, and expects the server to be as it was.
func (c overloadable) closeAll(conns []bareConn) {
	c.t.Helper()
	for _, conn := range conns {
		_ = conn.Close()
	}
	c.awaitMetric("bobbin_connections", 0, 5)
	c.awaitMetric("bobbin_waiting_requests", 0, 0)
	c.awaitMetric("go_goroutines", 0, 100)
	c.requireService()
}

type bareConn struct {
	*net.TCPConn
	t *testing.T
}

func requestOf(line, body string, headers ...string) string {
	return fmt.Sprintf("%s HTTP/1.1\r\n%s\r\n\r\n%s", line, strings.Join(append(headers, "Host: localhost", fmt.Sprint("Content-Length: ", len(body))), "\r\n"), body)
}

func (c overloadable) dial(text string) bareConn {
	conn, err := net.Dial("tcp", c.address)
	require.NoError(c.t, err)
	c.t.Cleanup(func() { _ = conn.Close() })
	require.NoError(c.t, conn.SetDeadline(time.Now().Add(3*time.Minute)))
	_, err = io.WriteString(conn, text)
	require.NoError(c.t, err)
	return bareConn{conn.(*net.TCPConn), c.t}
}

// once makes a request on a connection of its own.
func (c overloadable) once(text string, status int) string {
	c.t.Helper()
	conn := c.dial(text)
	defer conn.Close()
	return conn.want(status)
}

func (c overloadable) dialMany(count int, text string) (conns []bareConn) {
	for range count {
		conns = append(conns, c.dial(text))
	}
	return conns
}

func (b bareConn) reply() (*http.Response, string) {
	b.t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(b), nil)
	require.NoError(b.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(b.t, err)
	return response, string(body)
}

func (b bareConn) want(status int) string {
	b.t.Helper()
	response, body := b.reply() //nolint:bodyclose // reply closes it.
	require.Equal(b.t, status, response.StatusCode, "%.200s", body)
	require.Equal(b.t, status == 503, response.Header.Get("Retry-After") != "")
	return body
}

// Each has sent and received 60 KB, which it must not keep while it is idle.
func TestOverloadOfConnections(t *testing.T) {
	c := startOverloadable(t)
	payload := strings.Repeat("x", 60_000)
	c.once(requestOf(onQueue+"send", payload), 201)
	var conns []bareConn
	for len(conns) < connectionLimit+500 {
		wave := c.dialMany(100, requestOf("POST /v1/spools/default/queues/missing/send", payload))
		for _, conn := range wave {
			conn.want(404)
			_, err := io.WriteString(conn, requestOf("GET /v1/spools/default/queues/q/messages/1-1", ""))
			require.NoError(t, err)
		}
		for _, conn := range wave {
			require.Greater(t, len(conn.want(200)), len(payload))
		}
		conns = append(conns, wave...)
	}
	c.awaitMetric("bobbin_connections", connectionLimit-5, connectionLimit)
	c.requireService()
	c.requirePeakUnder(800)
	c.closeAll(conns)
}

func TestOverloadOfParkedPolls(t *testing.T) {
	c := startOverloadable(t)
	poll := requestOf(onQueue+"recv", "")
	polls := c.dialMany(connectionLimit/2, poll)
	c.awaitMetric("bobbin_waiting_requests", len(polls), len(polls))
	require.Contains(t, c.once(poll, 503), "waiting receives")
	c.requireService()

	for first := 0; first < len(polls); first += 1000 {
		var lines strings.Builder
		for number := range 1000 {
			fmt.Fprintln(&lines, first+number)
		}
		c.once(requestOf(onQueue+"send-batch", lines.String(), "Content-Type: application/x-ndjson"), 201)
	}
	received := map[string]bool{}
	for _, conn := range polls {
		received[conn.want(200)] = true
	}
	require.Len(t, received, len(polls))
	c.requirePeakUnder(400)
	c.closeAll(polls)
}

func TestOverloadOfStalledSenders(t *testing.T) {
	c := startOverloadable(t)
	small := requestOf(onQueue+"send", strings.Repeat("x", 64<<10))
	large := requestOf(onQueue+"send-batch", strings.Repeat(strings.Repeat("x", 8191)+"\n", 1000), "Content-Type: application/x-ndjson")
	stalled := append(c.dialMany(1000, small[:30]), c.dialMany(1000, small[:len(small)-1])...)
	stalled = append(stalled, c.dialMany(65, large[:len(large)-1])...) // These take the budget for large bodies.
	require.Contains(t, c.once(large[:1000], 503), "large bodies")
	c.requireService()

	for _, conn := range stalled {
		conn.want(408)
	}
	c.requirePeakUnder(1000)
	c.closeAll(stalled)
	c.once(large, 201)
	queue, err := c.client(t, client.Options{}).Queue(t.Context(), "q")
	require.NoError(t, err)
	require.EqualValues(t, 1000, queue.Stats.Total, "half a request stores nothing")
}
