package web

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine/memory"
)

const (
	// makingFactor is the memory that a byte of payload can take while its reply
	// is made: as it was read, as text, and escaped to six bytes in a buffer that
	// is copied as it grows.
	makingFactor = 16

	// A client that holds up others is dropped once it has read nothing for
	// stallGrace, or has taken replyGrace over one reply.
	stallGrace = time.Second
	replyGrace = 10 * time.Second
	// writeStep is how much a client must read to count as reading.
	writeStep = 256 << 10

	// From thriftyFrom connections on, each keeps buffers of at most thriftyBody between requests.
	thriftyFrom = 512
	thriftyBody = 4 << 10
)

// replies keeps the replies over SmallBody within a budget.
//
// A request waits in line for room before its payloads are read, and is granted
// the most that making its reply can take. Once the reply is made, its room
// shrinks to its size until the client has read it. If the first in line would
// not fit beside the replies that are made, slow readers are dropped.
//
// A large reply without payloads, such as a long listing, does not wait. It is
// counted once it is made, and drops slow readers in the same way.
type replies struct {
	// crowded is set while more is asked for than the budget could hold.
	crowded atomic.Bool

	mu     sync.Mutex
	budget int
	rooms  map[*conn]*room
	line   []*room
	// making and made are the bytes of the rooms in each stage.
	making, made int
	// asked is the payload bytes of the replies that are in line or being made.
	asked int
}

func newReplies(limit *memory.Limit) *replies {
	return &replies{budget: limit.ReplyBytes(), rooms: map[*conn]*room{}}
}

// room is one reply's part of the budget.
type room struct {
	client         *conn
	payload, bytes int
	// madeAt is 0 until the reply is made, and then counts from processStart.
	madeAt time.Duration
	// granted is closed when the room leaves the line.
	granted chan struct{}
}

// Reading returns the context for a call whose payloads go into the request's reply.
func Reading(ctx *fasthttp.RequestCtx) context.Context {
	return memory.WithReserver(context.Background(), ctx.Conn().(*conn))
}

// GrowBody makes room at once for a large reply, which would otherwise leave
// several times its size as garbage while it grew.
func GrowBody(ctx *fasthttp.RequestCtx, bytes int) {
	if bytes > SmallBody {
		AppendBody(ctx, func(body []byte) []byte { return slices.Grow(body, bytes) })
	}
}

// Reserve waits for room to make a reply of so many bytes of payload. It first
// gives back any room that the request has, so no request waits while holding some.
func (c *conn) Reserve(payload int) {
	c.replied()
	if payload <= SmallBody {
		return
	}
	all := c.replies
	waiting := all.join(c, payload)
	look := time.NewTicker(stallGrace / 4)
	defer look.Stop()
	for {
		select {
		case <-waiting.granted:
			return
		case <-look.C:
			drop(all.makeRoomFor(waiting))
		}
	}
}

func (all *replies) join(client *conn, payload int) *room {
	all.mu.Lock()
	defer all.mu.Unlock()
	// One reply may have the whole budget, or the largest could never be made.
	waiting := &room{client: client, payload: payload, bytes: min(payload*makingFactor, all.budget), granted: make(chan struct{})}
	all.line = append(all.line, waiting)
	all.asked += payload
	all.serveLine()
	return waiting
}

// serveLine grants room in the order that it was asked for. It follows every change.
func (all *replies) serveLine() {
	for len(all.line) > 0 && all.making+all.made+all.line[0].bytes <= all.budget {
		first := all.line[0]
		all.line = slices.Delete(all.line, 0, 1)
		all.making += first.bytes
		all.rooms[first.client] = first
		first.client.replyIn.Store(all)
		close(first.granted)
	}
	all.crowded.Store(all.made+all.asked > all.budget)
}

func (all *replies) makeRoomFor(waiting *room) (slow []*conn) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if len(all.line) == 0 || all.line[0] != waiting {
		return nil
	}
	return all.evictDownTo(all.budget - waiting.bytes)
}

// evictDownTo takes back the rooms of slow readers, oldest first, until the made
// replies fit in so many bytes or no reader is slow.
func (all *replies) evictDownTo(bytes int) (slow []*conn) {
	now := time.Since(processStart)
	for all.made > bytes {
		var oldest *room
		for _, r := range all.rooms {
			if r.isSlow(now) && (oldest == nil || r.madeAt < oldest.madeAt) {
				oldest = r
			}
		}
		if oldest == nil {
			break
		}
		all.remove(oldest.client)
		slow = append(slow, oldest.client)
	}
	all.serveLine()
	return slow
}

func (r *room) isSlow(now time.Duration) bool {
	lastRead := max(r.madeAt, time.Duration(r.client.wroteAt.Load()))
	return r.madeAt != 0 && (now-lastRead >= stallGrace || now-r.madeAt >= replyGrace)
}

func drop(clients []*conn) {
	for _, client := range clients {
		_ = socket(client.Conn).Close() // Its own goroutine notices, and does the rest.
	}
}

// limitMemory comes between a handler and the writing of its reply.
func (s *Server) limitMemory(ctx *fasthttp.RequestCtx, client *conn) {
	reply, kept := &ctx.Response, maxKeptBody
	if s.crowd.size.Load() >= thriftyFrom {
		kept = thriftyBody
	}
	ctx.Request.ReleaseBody(kept)
	if reply.IsBodyStream() {
		client.replied()
		return
	}
	body := reply.Body()
	if len(body) > kept {
		reply.ReleaseBody(kept)
		reply.SetBodyRaw(body)
	}
	if len(body) > SmallBody {
		drop(s.replies.addMade(client, cap(body)))
	} else {
		client.replied()
	}
}

// addMade counts a reply by its size, in place of the room that it was made in.
func (all *replies) addMade(client *conn, bytes int) (slow []*conn) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.remove(client)
	all.rooms[client] = &room{client: client, bytes: bytes, madeAt: time.Since(processStart)}
	all.made += bytes
	client.replyIn.Store(all)
	return all.evictDownTo(all.budget)
}

func (all *replies) remove(client *conn) {
	r := all.rooms[client]
	if r == nil {
		return
	}
	delete(all.rooms, client)
	if r.madeAt == 0 {
		all.making -= r.bytes
		all.asked -= r.payload
	} else {
		all.made -= r.bytes
	}
}

// replied gives back the room of a reply that has left, or never will.
func (c *conn) replied() {
	all := c.replyIn.Load()
	if all == nil {
		return
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	c.replyIn.Store(nil)
	all.remove(c)
	all.serveLine()
}

// writeInSteps notes the progress of a large reply, by which a client on a slow
// link is told from one that has stopped reading.
func (c *conn) writeInSteps(data []byte) (written int, err error) {
	if len(data) <= writeStep {
		return c.Conn.Write(data)
	}
	for step := range slices.Chunk(data, writeStep) {
		n, err := c.Conn.Write(step)
		written += n
		if err != nil {
			return written, err
		}
		c.wroteAt.Store(int64(time.Since(processStart)))
	}
	return written, nil
}
