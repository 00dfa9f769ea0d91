package server_test

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/memory"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

const largestBody = 8 << 20

// beginUpload returns once the server has read the head, and waits for the body.
func (r rig) beginUpload(line string, headers ...string) *servertest.Conn {
	conn := r.Dial().Send(servertest.Head(line, append(headers, expect100)...))
	conn.Reply().Want(100)
	return conn
}

func TestSlowUploadsTakeOnlyTheRoomThatTheyHaveFilled(t *testing.T) {
	r := newRig(t, "")
	u := r.user("default", engine.RoleFull, "")
	unsigned := u.signed("SendMessage", "another body")
	lines := strings.Repeat(xs(8191)+"\n", 1000)
	var declared []*servertest.Conn
	for range 70 { // Each kind claims more than the 512 MiB that there are.
		declared = append(declared, r.beginUpload(inSpool(sendBatch), u.bearer(asLines, length(len(lines)))...).Send(lines[:100]))
		r.beginUpload(inSpool(sendBatch), u.bearer(asLines, chunked)...).Send(chunk("a\n"))
		r.beginUpload("POST /", append(unsigned, length(largestBody))...).Send("{")
	}
	u.native(inSpool(sendBatch), lines, asLines).Want(201)
	declared[0].Send(lines[100:]).Reply().Want(201)
}

func TestLargeBodyIsToldToContinueOnlyIfItAsks(t *testing.T) {
	r := newRig(t, "")
	big := framed(xs(65536), "b")
	request := head(sendBatch, asFrames, length(len(big))) + big
	r.Dial().Send(request).Reply().Want(201)
	conn := r.Dial().Send(strings.Replace(request, "HTTP/1.1", "HTTP/1.0", 1))
	conn.Reply().Want(201)
	require.Empty(t, conn.Rest())
}

// bodiesThatFit is how many of the largest a server from newSmallRig has room for.
const bodiesThatFit = 4

func newSmallRig(t *testing.T) rig {
	return newRigWith(t, servertest.Options{Memory: memory.NewLimit(memory.MinBytes)}, "")
}

// fillRoom begins uploads that stall a quarter of the way, until one is refused.
func (u user) fillRoom() (stalled []*servertest.Conn, refusal *reply) {
	for {
		conn := u.r.Dial().Send(head(sendBatch, u.bearer(asLines, length(largestBody), expect100)...))
		got := conn.Reply()
		if got.Status != 100 {
			require.NoError(u.r.t, conn.Close())
			return stalled, got
		}
		stalled = append(stalled, conn.Send(xs(largestBody/4)))
		require.Less(u.r.t, len(stalled), 100, "the room never fills")
	}
}

func TestRoomForUploadsIsSharedBetweenAccountsAndGivenBack(t *testing.T) {
	r := newSmallRig(t)
	r.tenant("acme", acmeNumber, "")
	greedy, modest := r.user("acme", engine.RoleFull, ""), r.user("default", engine.RoleFull, "")
	stalled, refusal := greedy.fillRoom()
	require.Regexp(t, "32 MiB.*scope: node", refusal.Want(503).Text("message"))
	greedy.native(inSpool(sendOne), "small ones go on").Want(201)

	largest := strings.Repeat(xs(16383)+"\n", 512)
	modest.native(inSpool(sendBatch), largest, asLines).Want(201)
	for _, conn := range stalled {
		require.NoError(t, conn.CloseWrite())
		require.Contains(t, []int{400, 503}, conn.Reply().Status)
		require.NoError(t, conn.Close())
	}
	greedy.native(inSpool(sendBatch), largest, asLines).Want(201)
}

func TestChunkThatIsAnnouncedAndNeverSentGivesUpItsRoom(t *testing.T) {
	r := newSmallRig(t)
	const surplus = 2
	refused := make(chan struct{}, bodiesThatFit+surplus)
	for range bodiesThatFit + surplus {
		conn := r.Dial().Send(head(sendBatch, asLines, chunked) + "7ff000\r\n")
		go func() {
			status := make([]byte, len("HTTP/1.1 503"))
			if _, err := io.ReadFull(conn, status); err == nil && string(status) == "HTTP/1.1 503" {
				refused <- struct{}{}
			}
		}()
	}
	require.Eventually(t, func() bool { return len(refused) == surplus }, longestWait, time.Millisecond)
	r.call(sendBatch, strings.Repeat(xs(8191)+"\n", 1000), asLines).Want(201)
}
