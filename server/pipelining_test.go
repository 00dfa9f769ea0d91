package server_test

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/internal/epoll"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

// sends returns requests that each send their own number.
func sends(count int) (requests string, payloads []string) {
	var all strings.Builder
	for i := range count {
		payloads = append(payloads, fmt.Sprint(i))
		all.WriteString(head(sendOne, length(len(payloads[i]))) + payloads[i])
	}
	return all.String(), payloads
}

// pipeliner returns a connection that the server has seen to pipeline.
func (r rig) pipeliner() *servertest.Conn {
	conn := r.Dial().Send(head("GET /queues/q") + head("GET /queues/q"))
	conn.Reply().Want(200)
	conn.Reply().Want(200)
	return conn
}

func TestPipelinedSendsShareSyncsAndSurviveACrash(t *testing.T) {
	r := newRig(t, "")
	var syncs atomic.Int64
	r.Disk.Intercept(func(op disktest.Op) error {
		if op.Name == "sync" && strings.HasSuffix(op.Path, ".seg") {
			syncs.Add(1)
		}
		return nil
	})
	requests, payloads := sends(200)
	conn := r.Dial().Send(requests)
	for i := range payloads {
		require.Equal(t, fmt.Sprint("1-", i+1), id(conn.Reply().Want(201)))
	}
	if epoll.Supported { // Otherwise the spool syncs while the requests are read, as often as its disk allows.
		require.Less(t, syncs.Load(), int64(50))
	}
	r.Crash()
	require.Equal(t, payloads, r.drain())
}

func TestPipelinedRepliesKeepTheirOrderWhateverTheyAre(t *testing.T) {
	r := newRig(t, "")
	send, _ := sends(1)
	large := xs(20_000)
	conn := r.pipeliner().Send(head(sendOne, length(len(large))) + large + head("POST /queues/none/send") + send + head("POST /queues/q/recv") +
		send + head("GET /nowhere") + send + head("GET /queues/q") + send + head(sendOne, "Connection: close"))
	for _, status := range []int{201, 404, 201, 200, 201, 404, 201, 200, 201, 201} {
		conn.Reply().Want(status)
	}
	require.Empty(t, conn.Rest())

	conn = r.pipeliner().Send(send + "nonsense\r\n\r\n")
	conn.Reply().Want(201)
	conn.Reply().Want(400)
}

func TestAHeldReplyDoesNotWaitForThePollBehindIt(t *testing.T) {
	r := newRig(t, "")
	r.call("PUT /queues/empty", "").Want(201)
	send, _ := sends(1)
	r.pipeliner().Send(send + head("POST /queues/empty/recv")).Reply().Want(201)
}

func TestNoPipelinedSendIsAcknowledgedIfItsSyncFails(t *testing.T) {
	r := newRig(t, "")
	conn := r.pipeliner()
	r.Disk.Intercept(func(op disktest.Op) error {
		if op.Name == "sync" {
			return syscall.EIO
		}
		return nil
	})
	requests, _ := sends(3)
	require.Empty(t, conn.Send(requests).Rest())
}

func TestShutdownSendsTheRepliesThatAreHeld(t *testing.T) {
	r := newRig(t, "")
	conn := r.pipeliner()
	reached, thaw := r.freezeDisk()
	request, _ := sends(1)
	conn.Send(request)
	<-reached
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		r.Shutdown()
	}()
	thaw()
	conn.Reply().Want(201)
	<-stopped
}

func TestASyncThatHangsHoldsUpNeitherAnotherSpoolNorHealth(t *testing.T) {
	r := newRig(t, "")
	r.Do("PUT /admin/v1/accounts/default/spools/other", "").Want(201)
	r.Do("PUT /v1/spools/other/queues/q", "").Want(201)
	reached, thawed := make(chan struct{}, 100), make(chan struct{})
	r.Disk.Intercept(func(op disktest.Op) error {
		if op.Name == "sync" && strings.Contains(op.Path, "/000001/") {
			reached <- struct{}{}
			<-thawed
		}
		return nil
	})
	stuck := r.Go(inSpool(sendOne), "stuck")
	<-reached
	behind := r.Go(inSpool(sendOne), "behind")
	r.Do("GET /healthz", "").Want(200)
	r.Do("POST /v1/spools/other/queues/q/send", "free").Want(201)
	close(thawed)
	stuck().Want(201)
	behind().Want(201)
}

func TestAClientThatPipelinesAndEndsItsTLSAtOnceGetsEveryReply(t *testing.T) {
	r := newRig(t, "")
	addr, trust := r.OverTLS()
	trust.MaxVersion = tls.VersionTLS12 // There the end of the input comes with the last bytes.
	plain, err := net.Dial("tcp", addr)
	require.NoError(t, err)
	defer plain.Close()
	line := &corked{Conn: plain}
	trust.ServerName = "127.0.0.1"
	secure := tls.Client(line, trust)
	require.NoError(t, secure.Handshake())

	line.pending = new(bytes.Buffer)
	requests, _ := sends(5)
	_, err = io.WriteString(secure, requests)
	require.NoError(t, errors.Join(err, secure.CloseWrite(), plain.SetDeadline(time.Now().Add(time.Minute))))
	_, err = line.pending.WriteTo(plain)
	require.NoError(t, err)
	replies, _ := io.ReadAll(secure)
	require.Equal(t, 5, strings.Count(string(replies), "201 Created"))
}

// corked keeps what is written to it, once pending is set.
type corked struct {
	net.Conn
	pending *bytes.Buffer
}

func (c *corked) Write(data []byte) (int, error) {
	if c.pending != nil {
		return c.pending.Write(data)
	}
	return c.Conn.Write(data)
}
