package server_test

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

func withBody(line, body string, headers ...string) string {
	return servertest.Head(line, append(headers, length(len(body)))...) + body
}

const zaqarClient = "Client-ID: 3381af92-2b9e-11e3-b191-71861300734c"

var (
	nativeReceive = head("POST /queues/q/recv")
	batchReceive  = head("POST /queues/q/recv-batch?waitSeconds=0")
	sqsReceive    = withBody("POST /", "{"+sharedQueue+"}", "X-Amz-Target: AmazonSQS.ReceiveMessage")
	zaqarClaim    = withBody("POST /v2/queues/q/claims", `{"ttl":60}`, zaqarClient, "X-Project-Id: default")
	zaqarPop      = withBody("DELETE /v2/queues/q/messages?pop=1", "", zaqarClient, "X-Project-Id: default")
)

// serveAfterHangUp has a server read requests only once their clients have left, as after a stall.
func (r rig) serveAfterHangUp(requests ...string) {
	listener := sure(net.Listen("tcp", "127.0.0.1:0"))(r.t)
	var conns []*servertest.Conn
	for _, request := range requests {
		conn := servertest.Dial(r.t, listener.Addr().String()).Send(request)
		require.NoError(r.t, conn.CloseWrite())
		conns = append(conns, conn)
	}
	stalled := sure(server.New(r.Node, server.Options{}))(r.t)
	go func() { _ = stalled.Serve(listener) }() // The replies show that it served.
	r.t.Cleanup(func() { require.NoError(r.t, stalled.Shutdown(context.Background())) })
	for _, conn := range conns {
		require.NotContains(r.t, conn.Reply().Body, "payload")
	}
}

func (r rig) requireUntouched() {
	r.queue().Has("stats.visible", "1").Has("stats.releasedTotal", "0")
}

func TestClientThatLeftDuringAStallIsLeasedNothing(t *testing.T) {
	r := newRig(t, "")
	r.send("payload")
	r.serveAfterHangUp(nativeReceive, batchReceive, sqsReceive, zaqarClaim, zaqarPop)
	r.requireUntouched()
}

func TestClientThatLeftAStalledRelayIsLeasedNothing(t *testing.T) {
	c := newTrio(t, servertest.Options{})
	c.primary.send("payload")
	u := c.relay.user("default", engine.RoleFull, "")
	withKey := func(request string) string {
		return strings.Replace(request, "\r\n", fmt.Sprintf("\r\nAuthorization: Bearer %[1]s\r\nX-Auth-Token: %[1]s\r\n", u.secret), 1)
	}
	c.relay.serveAfterHangUp(withKey(nativeReceive), withKey(zaqarPop))
	u.native(inSpool("GET /queues/q"), "").Has("stats.visible", "1").Has("stats.releasedTotal", "0")
}

// freezeDisk has every sync wait until thaw. Reached is closed by the first.
func (r rig) freezeDisk() (reached <-chan struct{}, thaw func()) {
	first, thawed := make(chan struct{}), make(chan struct{})
	reach := sync.OnceFunc(func() { close(first) })
	r.Disk.Intercept(func(op disktest.Op) error {
		if op.Name == "sync" {
			reach()
			<-thawed
		}
		return nil
	})
	thaw = sync.OnceFunc(func() { close(thawed) })
	r.t.Cleanup(thaw)
	return first, thaw
}

func TestMessageGoesBackIfItsClientLeftWhileTheDiskHung(t *testing.T) {
	r := newRig(t, "")
	r.send("payload")
	for _, request := range []string{nativeReceive, batchReceive, sqsReceive, zaqarClaim} {
		reached, thaw := r.freezeDisk()
		conn := r.Dial().Send(request)
		<-reached
		require.NoError(t, conn.CloseWrite())
		thaw()
		require.NotContains(t, conn.Reply().Body, "payload")
		r.messages().Has("items.0.state", `"visible"`).Has("items.0.retries", "0")
	}
}

func TestClientThatLeavesGivesUpItsWaitingPlace(t *testing.T) {
	r := newRigWith(t, servertest.Options{Server: server.Options{MaxConnections: 2}}, "")
	gone := r.Dial().Send(nativeReceive)
	r.Clock.AwaitTimers(1, longestWait)
	require.NoError(t, gone.CloseWrite())
	gone.Reply().Want(204)

	next := r.park("POST /queues/q/recv?waitSeconds=7", 7*time.Second)
	r.send("a")
	next().Want(200)
}

func TestCallsThroughAHealthyNodeEndWhenThePrimaryIsReplaced(t *testing.T) {
	c := newTrio(t, servertest.Options{MemoryDisks: true})
	reached, _ := c.primary.freezeDisk()
	send := c.relay.Go(inSpool("POST /queues/q/send"), "a")
	<-reached
	describeQueue, describeSpool := c.relay.Go(inSpool("GET /queues/q"), ""), c.other.Go(inSpool("GET "), "")
	requireError(t, "500 operation_unconfirmed", send())
	describeQueue().Want(200)
	require.Contains(t, []int{200, 503}, describeSpool().Status) // A slow election outlasts its wait.
	c.relay.send("b")
}
