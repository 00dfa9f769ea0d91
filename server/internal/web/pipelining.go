package web

import (
	"context"
	"slices"
	"time"

	"github.com/bobbin-queue/bobbin/engine/eventloop"
)

// fasthttp reads a connection's next request only after it has answered the last. So if
// each waited for its commit, pipelined requests would take a sync each.
//
// Once a client is seen to pipeline, its sends and acks do not wait. Their replies are made as
// if they had been committed, and are held in the conn. They leave before the connection next
// reads or waits, and only once all their commits have succeeded. So the requests in one read
// of 16 KiB share a sync. If a commit fails, the connection is closed with no reply, as a
// crash would leave it.

// maxHeldBytes bounds the replies that one connection holds.
const maxHeldBytes = 16 << 10

// heldReplies belongs to the connection's own goroutine.
type heldReplies struct {
	// pipelines is set for good once a request has needed no read of its own, which hasRead tells.
	pipelines, hasRead bool
	// mayHold is set during a request whose reply may be held, and holdsReply once it is to be.
	mayHold, holdsReply bool
	// failed is set once replies have been dropped.
	failed bool

	outcomes []eventloop.Outcome
	replies  []byte
}

func (h *heldReplies) beginRequest() {
	h.pipelines, h.hasRead = h.pipelines || !h.hasRead, false
	h.mayHold, h.holdsReply = false, false
}

func (c *conn) isHolding() bool { return len(c.held.outcomes) > 0 }

// Holds implements eventloop.Caller. If it returns true, Hold must follow.
func (c *conn) Holds() bool {
	h := &c.held
	if !h.pipelines || !h.mayHold || len(h.replies) >= maxHeldBytes || c.upload.Load() != nil {
		return false
	}
	c.server.held.Add(1) // First, so that either Shutdown sees this or this sees Shutdown.
	if c.server.Polls.running.Err() != nil {
		c.server.held.Add(-1)
		return false
	}
	return true
}

// Hold implements eventloop.Caller.
func (c *conn) Hold(outcome eventloop.Outcome) {
	c.held.outcomes, c.held.holdsReply = append(c.held.outcomes, outcome), true
}

// sendHeld waits for the commits of the replies that are held, and sends those. If that
// fails it disconnects the client, so that no later reply can pass for the first of them.
func (c *conn) sendHeld() {
	if !c.isHolding() {
		return
	}
	h := &c.held
	outcomes, replies := h.outcomes, h.replies
	defer c.server.held.Add(-int64(len(outcomes)))
	h.outcomes, h.replies, h.holdsReply = nil, nil, false // So Park only parks.
	var err error
	for i := 0; i < len(outcomes) && err == nil; i++ {
		err = outcomes[i].Await(c)
	}
	if err == nil {
		_, err = c.Conn.Write(replies)
	}
	if err != nil {
		h.failed = true
		c.disconnect()
	}
	if cap(replies) <= maxHeldBytes {
		h.outcomes, h.replies = slices.Delete(outcomes, 0, len(outcomes)), replies[:0]
	}
}

// awaitHeld must follow Polls.stop, after which no reply is held. To fasthttp a connection
// that holds some is idle, and its shutdown would close that.
func (s *Server) awaitHeld(ctx context.Context) {
	for s.held.Load() > 0 && ctx.Err() == nil {
		time.Sleep(time.Millisecond)
	}
}
