package server_test

import (
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

const (
	sendOne   = "POST /queues/q/send"
	chunked   = "Transfer-Encoding: chunked"
	expect100 = "Expect: 100-continue"
)

func head(line string, headers ...string) string { return servertest.Head(inSpool(line), headers...) }
func length(bytes int) string                    { return fmt.Sprint("Content-Length: ", bytes) }
func chunk(content string) string                { return fmt.Sprintf("%x\r\n%s\r\n", len(content), content) }

func TestOversizeIsRefusedBeforeTheBodyIsRead(t *testing.T) {
	r := newRig(t, "")
	for _, c := range []struct{ request, limit string }{
		{head(sendOne, length(1<<20+1)), "65536.*scope: message"},
		{head(sendOne, length(1<<50)), "65536.*scope: message"},
		{head(sendOne, length(1<<20+1), expect100), "65536.*scope: message"},
		{head(sendOne, chunked) + chunk(xs(1<<20)) + "1\r\n", "65536.*scope: message"},
		{head(sendBatch, length(8<<20+1)), "8388608.*scope: request"},
		{head(sendBatch, length(8<<20+1), expect100), "8388608.*scope: request"},
		{head(sendBatch, chunked) + "800001\r\n", "8388608.*scope: request"},
		{head("POST /queues/q/send?x=/send-batch", length(1<<20+1)), "65536"},
		{head("POST /queues/q/send-batch/../send", length(65537)), "65536"},
		{head("GET /queues/q/send-batch", length(65537)), "65536"},
		{servertest.Head("POST http://bobbin.test"+spool+"/queues/q/send", length(1<<20+1)), "65536.*scope: message"},
	} {
		conn := r.Dial().Send(c.request)
		got := conn.Reply()
		requireError(t, "413 payload_too_large", got, c.request)
		require.Regexp(t, c.limit, got.Text("message"))
		require.Empty(t, conn.Rest())
		require.NoError(t, conn.Close())
	}
	r.queue().Has("stats.addedTotal", "0")
}

func TestClientStillSendingGetsItsRefusal(t *testing.T) {
	r := newRig(t, "")
	conn := r.Dial().Send(head(sendOne, length(16<<20))).Send(xs(16 << 20))
	requireError(t, "413 payload_too_large", conn.Reply())
}

func TestChunkedAndExpectedBodiesWithinTheLimit(t *testing.T) {
	r := newRig(t, "")
	conn, big := r.Dial(), framed(xs(65536), "b")
	conn.Send(head(sendOne, chunked) + chunk(xs(65535)) + chunk("x") + chunk("")).Reply().Want(201)
	conn.Send(head(sendOne, length(1), expect100)).Reply().Want(100)
	conn.Send("a").Reply().Want(201)
	conn.Send(head(sendBatch, asFrames, length(len(big)), expect100)).Reply().Want(100)
	conn.Send(big).Reply().Want(201)
	conn.Send(head(sendBatch, asFrames, chunked, expect100)).Reply().Want(100)
	conn.Send(chunk(big) + chunk("")).Reply().Want(201)
	conn.Send(head(sendOne)).Reply().Want(201)
	require.Equal(t, []string{xs(65536), "a", xs(65536), "b", xs(65536), "b", ""}, r.drain())

	// A batch's larger limit must not stay with the connection.
	conn.Send(head(sendOne, length(1<<20+1))).Reply().Want(413)
}

func TestTruncatedRequestStoresNothing(t *testing.T) {
	r := newRig(t, "")
	for _, request := range []string{
		strings.TrimSuffix(head(sendOne), "\r\n"),
		head(sendOne, length(5)),
		head(sendOne, length(5)) + "abc",
		head(sendOne, chunked) + chunk("abc"),
		head(sendOne, chunked) + "5\r\nabc",
		head(sendBatch, asLines, length(100_000)) + "a\nb\n",
		head(sendBatch, asLines, chunked) + chunk("a\nb\n"),
	} {
		conn := r.Dial().Send(request)
		require.NoError(t, conn.CloseWrite())
		require.Regexp(t, `^(HTTP/1.1 400 |$)`, conn.Rest(), request)
	}
	r.queue().Has("stats.addedTotal", "0")
}

func TestMalformedRequests(t *testing.T) {
	r := newRig(t, "")
	for _, c := range []struct{ want, request string }{
		{"400", "nonsense\r\n\r\n"},
		{"400", "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"},
		{"400", head(sendOne, "Content-Length: -1")},
		{"400", head(sendOne, length(1), length(2)) + "ab"},
		{"400", head(sendOne, "no colon")},
		{"400", head(sendOne, chunked) + "zz\r\n"},
		{"400", head(sendOne, chunked) + "1\r\nabc\r\n0\r\n\r\n"},
		{"431", head(sendOne, "X-Padding: "+xs(16<<10))},
		{"431", head(sendOne + "?" + xs(16<<10))},
	} {
		conn := r.Dial().Send(c.request)
		got := conn.Reply()
		requireError(t, c.want+" invalid_request", got, c.request)
		if got.Status == 431 {
			require.Regexp(t, "16384.*scope: request", got.Text("message"))
		}
		require.Empty(t, conn.Rest())
		require.NoError(t, conn.Close())
	}
	r.queue().Has("stats.addedTotal", "0")
	r.Dial().Send(head(sendOne, "X-Padding: "+xs(16<<10-len(head(sendOne, "X-Padding: "))))).Reply().Want(201)
}

func TestPathsAreSplitBeforeTheyAreDecoded(t *testing.T) {
	r := newRig(t, "")
	conn := r.Dial()
	for target, status := range map[string]int{
		spool + "/queues/%71":                      200,
		"/v1/spools/d%65fault/queues/q":            200,
		"http://bobbin.test" + spool + "/queues/q": 200,
		spool + "/queues/q%2Fmessages":             400,
		spool + "/queues/%2571":                    400,
		spool + "/queues/%2e%2e":                   400,
		spool + "%2Fqueues":                        400,
		spool + "/queues//q":                       404,
		spool + "//queues/q":                       404,
		"/" + spool + "/queues/q":                  404,
		spool + "/queues/other/../q":               404,
	} {
		require.Equal(t, status, conn.Send(servertest.Head("GET "+target)).Reply().Status, target)
	}
}

func TestPollWhoseClientLeftIsLeasedNothing(t *testing.T) {
	r := newRig(t, "")
	for _, route := range []string{"recv", "recv-batch"} {
		conn := r.Dial().Send(head("POST /queues/q/" + route))
		r.Clock.AwaitTimers(1, longestWait)
		require.NoError(t, conn.CloseWrite())
		r.send("a")
		conn.Reply().Want(204)
		require.Equal(t, "0", r.recv().Want(200).Header.Get("Spooler-Message-Retries"))
	}
}

func TestPipeliningAroundAParkedPoll(t *testing.T) {
	r := newRig(t, "")
	conn := r.Dial().Send(head("GET /queues/q") + head("POST /queues/q/recv") + head(sendOne, length(6)) + "behind")
	conn.Reply().Want(200).Has("name", `"q"`)
	r.Clock.AwaitTimers(1, longestWait)
	r.send("wakes")
	require.Equal(t, "wakes", conn.Reply().Want(200).Body)
	conn.Reply().Want(201)
	require.Equal(t, []string{"behind"}, r.drain())
}

func TestShutdownAnswersParkedPolls(t *testing.T) {
	r := newRig(t, "")
	one, many := r.Go(inSpool("POST /queues/q/recv"), ""), r.Go(inSpool("POST /queues/q/recv-batch"), "")
	r.Clock.AwaitTimers(2, longestWait)
	r.Shutdown()
	one().Want(204)
	many().Want(204)
}

func TestServeAfterShutdownReturnsAtOnce(t *testing.T) {
	r := newRig(t, "")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	late, err := server.New(r.Node, server.Options{})
	require.NoError(t, err)
	require.NoError(t, late.Shutdown(t.Context()))
	require.NoError(t, late.Serve(listener))
	require.ErrorIs(t, listener.Close(), net.ErrClosed)
}

func TestLogHoldsNoToken(t *testing.T) {
	var log servertest.Log
	logger := zerolog.New(&log).Level(zerolog.TraceLevel)
	r := newRigWith(t, servertest.Options{Server: server.Options{Logger: logger}}, "")
	held := r.leased("a")
	token := strings.Fields(held)[1]
	for _, request := range []string{
		head("POST /ack", held, "no colon"),
		head("POST /ack", strings.Replace(held, ":", "", 1)),
		head("POST /ack", strings.Replace(held, ":", " :", 1)),
		head("POST /ack", held+"\x00"),
		head("POST /ack", " "+held),
		head("POST /ack", held, "Content-Length: x"),
		head("POST /ack", held, "X-Padding: "+xs(16<<10)),
		head("POST /ack", held, length(65537)),
		head("POST /ack-batch", chunked) + token + "\r\n",
		head("POST /ack-batch", chunked) + "0\r\n" + held + "\x00\r\n\r\n",
		strings.TrimSuffix(head("POST /ack", held), "\r\n"),
		token + "\r\n\r\n",
	} {
		conn := r.Dial().Send(request)
		require.NoError(t, conn.CloseWrite())
		require.NotContains(t, conn.Rest(), token)
	}
	r.Shutdown()
	require.NoError(t, r.Node.Close())
	require.Contains(t, log.String(), "error when serving connection")
	require.NotContains(t, log.String(), token)
}
