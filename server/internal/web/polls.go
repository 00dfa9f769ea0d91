package web

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/memory"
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

// ConnectionsWithin lowers a number of connections, or with 0 the most there
// can be, to what fits in a limit on memory.
func ConnectionsWithin(limit *memory.Limit, connections int) int {
	return min(cmp.Or(connections, maxConnections), limit.Connections())
}

// Receive leases messages to the client of ctx, unless it hangs up first or
// options.Alive says no.
func (p *Polls) Receive(ctx *fasthttp.RequestCtx, spool *engine.Spool, queue string, options engine.ReceiveOptions) ([]engine.Delivery, error) {
	if ClientLeft(ctx) {
		return nil, nil
	}
	// Leases would run out while their replies waited for room, so take few messages.
	if ctx.Conn().(*conn).replies.crowded.Load() {
		options.MaxBytes = SmallBody
	}
	deliveries, err := p.await(ctx, spool, queue, options)
	if len(deliveries) > 0 && ClientLeft(ctx) { // The lease was slow to commit.
		return nil, giveBack(spool, queue, deliveries, options.Visibility != nil)
	}
	return deliveries, err
}

// giveBack makes messages visible again, without counting a retry.
func giveBack(spool *engine.Spool, queue string, deliveries []engine.Delivery, held bool) error {
	if held {
		settlements := make([]engine.Settlement, len(deliveries))
		for i := range deliveries {
			settlements[i].Lease = deliveries[i].Lease
		}
		_, err := spool.SettleReceiptHandles(context.Background(), queue, settlements...)
		return err
	}
	for i := range deliveries {
		err := spool.Release(context.Background(), deliveries[i].Lease, 0)
		if err != nil && fault.KindOf(err) != fault.StaleToken {
			return err
		}
	}
	return nil
}

func (p *Polls) await(ctx *fasthttp.RequestCtx, spool *engine.Spool, queue string, options engine.ReceiveOptions) ([]engine.Delivery, error) {
	if options.Wait == 0 {
		return spool.Receive(Reading(ctx), queue, options)
	}
	defer p.waiting.Add(-1)
	crowded := p.waiting.Add(1) > p.limit
	if crowded {
		options.Wait = 0
	}
	client, allowed := ctx.Conn().(*conn), options.Alive
	options.Alive = func() bool { return (allowed == nil || allowed()) && connected(client.Conn) }
	var open context.Context
	if client.fromPeer {
		var stop func()
		open, stop = client.untilHangUp(p.open)
		defer stop()
	} else {
		open = client.untilClientLeaves(p.open)
		client.polling.Store(true)
		defer client.polling.Store(false)
	}
	deliveries, err := spool.Receive(memory.WithReserver(open, client), queue, options)
	switch {
	case errors.Is(err, context.Canceled):
		return nil, nil
	case crowded && err == nil && len(deliveries) == 0:
		return nil, fault.New(fault.Unavailable, "the server has its maximum of %d waiting receives (fixed bound, scope: node); try again", p.limit)
	}
	return deliveries, err
}
