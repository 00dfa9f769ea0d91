package web

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

// Polls bounds the receives that wait, so that they cannot take all the
// connections from the senders they wait for, and ends them at shutdown.
type Polls struct {
	open        context.Context
	end         context.CancelFunc
	waiting     atomic.Int64
	limit       int64
	connections int
}

// NewPolls returns the Polls of a server with room for a number of connections,
// or with 0 for as many as it can.
func NewPolls(connections int) *Polls {
	p := &Polls{connections: min(cmp.Or(connections, maxConnections), connectionLimit())}
	p.limit = int64(p.connections / 2)
	p.open, p.end = context.WithCancel(context.Background())
	return p
}

// Receive leases messages to the client of ctx, unless it hangs up first or
// options.Alive says no.
func (p *Polls) Receive(ctx *fasthttp.RequestCtx, spool *engine.Spool, queue string, options engine.ReceiveOptions) ([]engine.Delivery, error) {
	if options.Wait == 0 {
		return spool.Receive(context.Background(), queue, options)
	}
	defer p.waiting.Add(-1)
	crowded := p.waiting.Add(1) > p.limit
	if crowded {
		options.Wait = 0
	}
	client, allowed := ctx.Conn().(*conn), options.Alive
	options.Alive = func() bool { return (allowed == nil || allowed()) && connected(client.Conn) }
	open := p.open
	if client.fromPeer {
		var stop func()
		open, stop = client.untilHangUp(open)
		defer stop()
	}
	deliveries, err := spool.Receive(open, queue, options)
	switch {
	case errors.Is(err, context.Canceled):
		return nil, nil
	case crowded && err == nil && len(deliveries) == 0:
		return nil, fault.New(fault.Unavailable, "the server has its maximum of %d waiting receives (fixed bound, scope: node); try again", p.limit)
	}
	return deliveries, err
}
