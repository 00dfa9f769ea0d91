package web

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
)

const (
	// buildFactor is the memory that one byte of payload can take while its reply
	// is built: as it was read, as text, and escaped to six bytes in a buffer that
	// is copied as it grows.
	buildFactor = 16

	// A client is slow once it has read nothing for stallGrace, or has taken
	// replyGrace over one reply. It must read a whole writeStep to count as reading.
	stallGrace = time.Second
	replyGrace = 10 * time.Second
	writeStep  = 256 << 10

	// A connection keeps buffers of up to keptBuffer between requests. A server
	// with manyConnections or more keeps only those of up to smallKeptBuffer.
	keptBuffer      = 256 << 10
	smallKeptBuffer = 4 << 10
	manyConnections = 512
)

// replyBudget bounds the memory of the replies that are larger than SmallBody.
// Such a reply has a reservation, which goes through three stages:
//
//  1. Waiting. The engine has chosen the messages, and has not read their payloads.
//     Reservations are granted in the order that they were asked for.
//  2. Building. It holds the most that building the reply can take.
//  3. Writing. It holds the reply's true size, until the client has read it.
//
// Building always ends soon, but a client can make writing last. So when the first
// waiter would not fit beside the replies that are being written, slow clients are
// disconnected. A connection has one reservation at most, and gives it up before
// it waits for another, so waiters cannot deadlock.
//
// A large reply with no payloads, such as a long listing, starts at stage 3.
type replyBudget struct {
	limit int
	// overloaded is set while the replies in all stages would pass the limit, even at their true size.
	overloaded atomic.Bool

	mu      sync.Mutex
	waiters []*reservation
	granted map[*conn]*reservation
	// building and writing are the bytes that the reservations in each stage hold.
	building, writing int
	// unbuiltPayload is the payload bytes of those in stages 1 and 2.
	unbuiltPayload int
}

// reservation is one reply's part of the budget.
type reservation struct {
	client         *conn
	payload, bytes int
	// ready is closed when it enters stage 2.
	ready chan struct{}
	// builtAt is the uptime at which it entered stage 3, or 0.
	builtAt time.Duration
}

// GrowBody allocates a large reply's buffer at once. Growing it by appends would
// leave several times its size as garbage.
func GrowBody(ctx *fasthttp.RequestCtx, bytes int) {
	if bytes > SmallBody {
		AppendBody(ctx, func(body []byte) []byte { return slices.Grow(body, bytes) })
	}
}

// Reserve implements memory.Reserver.
func (c *conn) Reserve(payload int) {
	c.releaseReply()
	if payload <= SmallBody {
		return
	}
	c.Leave()
	budget := &c.server.replies
	waiter := budget.enqueue(c, payload)
	// A client becomes slow by doing nothing, so there is no event to wait for.
	for ticks := time.Tick(stallGrace / 4); ; {
		select {
		case <-waiter.ready:
			return
		case <-ticks:
			budget.makeRoomFor(waiter)
		}
	}
}

func (b *replyBudget) enqueue(client *conn, payload int) *reservation {
	b.mu.Lock()
	defer b.mu.Unlock()
	// It asks for no more than the whole budget, or the largest reply could never be granted.
	waiter := &reservation{client: client, payload: payload, bytes: min(payload*buildFactor, b.limit), ready: make(chan struct{})}
	b.waiters = append(b.waiters, waiter)
	b.unbuiltPayload += payload
	b.grantWaiters()
	return waiter
}

// grantWaiters must follow every change to the budget.
func (b *replyBudget) grantWaiters() {
	for len(b.waiters) > 0 && b.building+b.writing+b.waiters[0].bytes <= b.limit {
		first := b.waiters[0]
		b.waiters = slices.Delete(b.waiters, 0, 1)
		b.building += first.bytes
		b.granted[first.client] = first
		first.client.reserved.Store(true)
		close(first.ready)
	}
	b.overloaded.Store(b.writing+b.unbuiltPayload > b.limit)
}

func (b *replyBudget) makeRoomFor(waiter *reservation) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.waiters) > 0 && b.waiters[0] == waiter {
		b.evictDownTo(b.limit - waiter.bytes)
	}
}

// evictDownTo disconnects slow clients, oldest reply first, until the replies
// that are being written fit in so many bytes or no client is slow.
func (b *replyBudget) evictDownTo(bytes int) {
	now := uptime()
	for b.writing > bytes {
		var oldest *reservation
		for _, r := range b.granted {
			if r.isSlow(now) && (oldest == nil || r.builtAt < oldest.builtAt) {
				oldest = r
			}
		}
		if oldest == nil {
			break
		}
		b.remove(oldest.client)
		go oldest.client.disconnect() // A close waits for the write that it interrupts.
	}
	b.grantWaiters()
}

func (r *reservation) isSlow(now time.Duration) bool {
	lastRead := max(r.builtAt, time.Duration(r.client.wroteAt.Load()))
	return r.builtAt != 0 && (now-lastRead >= stallGrace || now-r.builtAt >= replyGrace)
}

// prepareWrite runs between a handler and the writing of its reply. It lets go
// of buffers that are too large to keep, and moves a large reply to stage 3.
func (c *conn) prepareWrite(ctx *fasthttp.RequestCtx) {
	reply, kept := &ctx.Response, keptBuffer
	if c.server.clients.size.Load() >= manyConnections {
		kept = smallKeptBuffer
	}
	ctx.Request.ReleaseBody(kept)
	if reply.IsBodyStream() {
		c.releaseReply()
		return
	}
	body := reply.Body()
	if len(body) > kept { // fasthttp writes a raw body, and does not keep it for the next reply.
		reply.ReleaseBody(kept)
		reply.SetBodyRaw(body)
	}
	if len(body) > SmallBody {
		c.server.replies.startWriting(c, cap(body))
	} else {
		c.releaseReply()
	}
}

func (b *replyBudget) startWriting(client *conn, bytes int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.remove(client)
	b.granted[client] = &reservation{client: client, bytes: bytes, builtAt: uptime()}
	b.writing += bytes
	client.reserved.Store(true)
	b.evictDownTo(b.limit)
}

func (b *replyBudget) remove(client *conn) {
	r := b.granted[client]
	if r == nil {
		return
	}
	delete(b.granted, client)
	if r.builtAt == 0 {
		b.building -= r.bytes
		b.unbuiltPayload -= r.payload
	} else {
		b.writing -= r.bytes
	}
}

// releaseReply ends the connection's reservation. Most have none, and take no lock.
func (c *conn) releaseReply() {
	if !c.reserved.Load() {
		return
	}
	b := &c.server.replies
	b.mu.Lock()
	defer b.mu.Unlock()
	c.reserved.Store(false)
	b.remove(c)
	b.grantWaiters()
}

// writeInSteps records the progress of a large write, which is how a client on a
// slow link is told from one that has stopped reading.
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
		c.wroteAt.Store(int64(uptime()))
	}
	return written, nil
}
