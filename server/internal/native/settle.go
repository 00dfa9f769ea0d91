package native

import (
	"context"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/client"
	"github.com/bobbin-queue/bobbin/server/internal/access"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

func settleBy(settle func(*engine.Spool, context.Context, engine.Lease) error) func(*call) error {
	return func(c *call) error {
		lease, err := c.required(leaseHeader)
		if err != nil {
			return err
		}
		return c.done(settle(c.spool, web.Context(c.ctx), engine.Lease(lease)))
	}
}

// nack passes on a delay even if it is 0, which overrides the queue's backoff.
func (c *call) nack() error {
	lease, leaseErr := c.required(leaseHeader)
	delay, delayErr := c.delay()
	if err := firstError(leaseErr, delayErr); err != nil {
		return err
	}
	failure := engine.Failure{Error: c.errorText()}
	if c.hasDelay() {
		failure.Delay = &delay
	}
	return c.done(c.spool.NackWith(web.Context(c.ctx), engine.Lease(lease), failure))
}

func (c *call) fail() error {
	lease, err := c.required(leaseHeader)
	if err != nil {
		return err
	}
	return c.done(c.spool.FailWith(web.Context(c.ctx), engine.Lease(lease), c.errorText()))
}

// errorText returns why an attempt failed. Bytes that are no text are not refused, as the nack matters more.
func (c *call) errorText() string {
	body := c.ctx.PostBody()
	if isEmptyBody(body) {
		return ""
	}
	if text, err := web.Text(body); err == nil {
		body = text
	}
	return string(body)
}

func (c *call) release() error {
	lease, leaseErr := c.required(leaseHeader)
	delay, delayErr := c.delay()
	if err := firstError(leaseErr, delayErr); err != nil {
		return err
	}
	return c.done(c.spool.Release(web.Context(c.ctx), engine.Lease(lease), delay))
}

func (c *call) renew() error {
	lease, err := c.required(leaseHeader)
	if err != nil {
		return err
	}
	until, err := c.spool.Renew(web.Context(c.ctx), engine.Lease(lease))
	c.setTime("Spooler-Lease-Expires-At", until)
	return c.done(err)
}

func (c *call) discard() error {
	switch lease, handle := c.headers[leaseHeader], c.headers[handleHeader]; {
	case (lease == nil) == (handle == nil):
		return invalid("give exactly one of the headers Spooler-Lease and Spooler-Handle")
	case lease != nil:
		return c.done(c.spool.Discard(web.Context(c.ctx), engine.Lease(lease)))
	case c.caller.Needs(access.Manage) != nil: // A handle shows no right to its message.
		return c.caller.Needs(access.Manage)
	default:
		return c.done(c.spool.DiscardByHandle(web.Context(c.ctx), engine.Handle(handle)))
	}
}

func (c *call) ackBatch() error {
	text, err := web.Text(c.ctx.PostBody())
	if err != nil {
		return invalid("the body is not text: %v", err)
	}
	for line := range strings.Lines(string(text)) {
		lease := strings.TrimSpace(line)
		if lease == "" {
			continue
		}
		if len(c.leases) == maxBatchMessages {
			return invalid("a batch holds 1 to %d leases (fixed bound, scope: request)", maxBatchMessages)
		}
		if err := c.guard.CheckToken([]byte(lease), removing...); err != nil {
			return err
		}
		c.leases = append(c.leases, engine.Lease(lease))
	}
	stale, err := c.spool.AckBatch(web.Context(c.ctx), c.leases)
	if err == nil {
		web.WriteJSON(c.ctx, fasthttp.StatusOK, client.AckResult{Acked: len(c.leases) - len(stale), Stale: stale})
	}
	return err
}
