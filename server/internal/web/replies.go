package web

import (
	"sync"
	"time"

	"github.com/valyala/fasthttp"
)

const (
	// replyBudget bounds the replies over SmallBody that wait for their clients.
	replyBudget = 512 << 20
	// replyGrace spares clients that are only part of a burst.
	replyGrace = time.Second

	// From thriftyFrom connections on, each keeps buffers of at most thriftyBody between requests.
	thriftyFrom = 512
	thriftyBody = 4 << 10
)

// replies are the large ones that are being written. It is too late to refuse
// one, so past the budget the client that has been slowest to read is dropped.
type replies struct {
	mu      sync.Mutex
	waiting map[*conn]waitingReply
	bytes   int
}

type waitingReply struct {
	bytes int
	since time.Time
}

// limitMemory comes between a handler and the writing of its reply.
func (s *Server) limitMemory(ctx *fasthttp.RequestCtx, client *conn) {
	reply, kept := &ctx.Response, maxKeptBody
	if s.crowd.size.Load() >= thriftyFrom {
		kept = thriftyBody
	}
	if ctx.Request.ReleaseBody(kept); reply.IsBodyStream() {
		return
	}
	body := reply.Body()
	if len(body) > kept {
		reply.ReleaseBody(kept)
		reply.SetBodyRaw(body)
	}
	if len(body) > SmallBody {
		for _, slow := range s.replies.add(client, len(body)) {
			_ = socket(slow.Conn).Close() // Its own goroutine notices, and does the rest.
		}
	}
}

func (all *replies) add(client *conn, bytes int) (dropped []*conn) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.waiting == nil {
		all.waiting = map[*conn]waitingReply{}
	}
	now := time.Now()
	all.waiting[client], all.bytes = waitingReply{bytes, now}, all.bytes+bytes
	client.replyIn.Store(all)
	for all.bytes > replyBudget {
		slowest := client
		for c, reply := range all.waiting {
			if reply.since.Before(all.waiting[slowest].since) {
				slowest = c
			}
		}
		if now.Sub(all.waiting[slowest].since) < replyGrace {
			break
		}
		all.remove(slowest)
		dropped = append(dropped, slowest)
	}
	return dropped
}

func (all *replies) remove(client *conn) {
	all.bytes -= all.waiting[client].bytes
	delete(all.waiting, client)
}

// replied gives back the room of a reply that has left, or never will.
func (c *conn) replied() {
	if all := c.replyIn.Load(); all != nil {
		c.replyIn.Store(nil)
		all.mu.Lock()
		defer all.mu.Unlock()
		all.remove(c)
	}
}
