package web

import (
	"context"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine/eventloop"
	"github.com/bobbin-queue/bobbin/engine/memory"
)

// A connection is served on an event loop where there is one, and otherwise on a
// goroutine of its own. The handlers are the same. In this file a conn is the engine's
// eventloop.Caller, in either case.

// Pace says what an operation may do while it shares a thread with other requests.
type Pace uint8

const (
	// Slow may block, so it leaves the loop first.
	Slow Pace = iota
	// Quick stays on the loop. It must give Context to each call of the engine.
	Quick
	// QuickChange is Quick, and reads no payload. So its reply can be made before its commit; see pipelining.go.
	QuickChange
)

// Context is for a request's calls of the engine. They wait without blocking the loop, and
// for the reply budget before they read payloads. It never ends: a request that has been
// read is carried through, at shutdown too.
func Context(ctx *fasthttp.RequestCtx) context.Context { return connOf(ctx).context }

// Leave must come before anything that blocks, unless the operation is Slow.
func Leave(ctx *fasthttp.RequestCtx) { connOf(ctx).Leave() }

func (c *conn) callsUnder(parent context.Context) context.Context {
	return eventloop.WithCaller(memory.WithReserver(parent, c), c)
}

func (c *conn) Park() {
	switch {
	case c.isHolding(): // The wait may be a long poll's.
		c.sendHeld()
	case c.onLoop != nil:
		c.onLoop.Park()
	default:
		<-c.woken
	}
}

func (c *conn) Wake() {
	if c.onLoop != nil {
		c.onLoop.Wake()
		return
	}
	select {
	case c.woken <- struct{}{}:
	default:
	}
}

func (c *conn) Leave() {
	c.sendHeld()
	if c.onLoop != nil {
		c.onLoop.Leave()
	}
}

func (c *conn) Drive(log eventloop.Committer) bool { return c.onLoop != nil && c.onLoop.Drive(log) }
