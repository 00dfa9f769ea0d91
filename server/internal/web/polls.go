package web

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"syscall"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/memory"
)

// Polls bounds the long polls and the streams to half of a server's connections.
// If they could take them all, the senders that they wait for could not connect.
type Polls struct {
	connections int
	limit       int64
	waiting     atomic.Int64
	// running is the parent context of them all, which ends at shutdown.
	running context.Context
	stop    context.CancelFunc
}

// NewPolls returns the Polls of a server that takes so many connections, or with
// 0 the most that it can. The number is lowered to what fits in memory, and to
// half of the limit on open files, which leaves the other half to storage.
func NewPolls(connections int, limit *memory.Limit) *Polls {
	connections = min(cmp.Or(connections, maxConnections), limit.Connections())
	var files syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files); err == nil {
		connections = int(min(uint64(connections), files.Cur/2))
	}
	p := &Polls{connections: connections, limit: int64(connections / 2)}
	p.running, p.stop = context.WithCancel(context.Background())
	return p
}

// Connections returns how many the server takes.
func (p *Polls) Connections() int { return p.connections }

// enter counts one more request as waiting, and reports whether that passes the
// limit. Either way the caller must leave.
func (p *Polls) enter() (overLimit bool) { return p.waiting.Add(1) > p.limit }

func (p *Polls) leave() { p.waiting.Add(-1) }

func (p *Polls) errOverLimit() error {
	return fault.New(fault.Unavailable, "the server has its maximum of %d waiting receives and streams (fixed bound, scope: node); try again", p.limit)
}

// Receive leases messages to the client of ctx, unless it hangs up first or
// options.Alive says no.
func (p *Polls) Receive(ctx *fasthttp.RequestCtx, spool *engine.Spool, queue string, options engine.ReceiveOptions) ([]engine.Delivery, error) {
	if ClientLeft(ctx) {
		return nil, nil
	}
	// A large reply would now wait long for the reply budget, while its leases ran
	// out. So the receive takes only as much as needs no reservation, or one message.
	if connOf(ctx).server.replies.overloaded.Load() {
		options.MaxBytes = SmallBody
	}
	deliveries, err := p.await(ctx, spool, queue, options)
	if len(deliveries) > 0 && ClientLeft(ctx) { // It left while the lease was being committed.
		Leave(ctx)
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
		return spool.Receive(Context(ctx), queue, options)
	}
	overLimit := p.enter()
	defer p.leave()
	if overLimit { // It still gets what is ready now.
		options.Wait = 0
	}
	client, allowed := connOf(ctx), options.Alive
	options.Alive = func() bool { return (allowed == nil || allowed()) && connected(client.Conn) }
	var wanted context.Context
	if client.fromPeer {
		var stop func()
		wanted, stop = client.untilRelayCancels(client.callsUnder(p.running))
		defer stop()
	} else {
		wanted = client.untilClientLeaves(p.running)
		client.polling.Store(true)
		defer client.polling.Store(false)
	}
	deliveries, err := spool.Receive(wanted, queue, options)
	switch {
	case errors.Is(err, context.Canceled):
		return nil, nil
	case overLimit && err == nil && len(deliveries) == 0:
		return nil, p.errOverLimit()
	}
	return deliveries, err
}
