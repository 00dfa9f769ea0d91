package native

import (
	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/access"
)

// actions are what a queue's policy must not deny, for a route to be served.
type actions = []access.Action

var (
	sending    = actions{access.SendMessage}
	reading    = actions{access.ReceiveMessage}
	removing   = actions{access.DeleteMessage}
	retiming   = actions{access.ChangeMessageVisibility}
	describing = actions{access.GetQueueAttributes}
)

// checkPolicy checks the queue that the path names, or else that of the lease or
// the handle. A handler that reaches any other queue asks c.guard itself.
func (c *call) checkPolicy(needed actions) (err error) {
	if needed == nil {
		return nil
	}
	c.guard, err = c.api.gate.Guard(c.ctx, c.caller, c.caller.Account, c.spool)
	switch {
	case err != nil:
		return err
	case c.headers[leaseHeader] != nil:
		return c.guard.CheckToken(c.headers[leaseHeader], needed...)
	case c.headers[handleHeader] != nil:
		return c.guard.CheckToken(c.headers[handleHeader], needed...)
	}
	return c.guard.Check(c.queue, needed...)
}

// mayStillReceive is asked before a receive that has waited is given anything.
func (c *call) mayStillReceive() bool {
	return c.api.gate.StillAdmits(c.caller) && c.guard.Allows(c.queue, access.ReceiveMessage)
}

// describable narrows a listing to the queues that the caller may describe. Match may be nil.
func (c *call) describable(match func(queue string) bool) func(queue string) bool {
	return func(queue string) bool {
		return (match == nil || match(queue)) && c.guard.Allows(queue, access.GetQueueAttributes)
	}
}

// mayTell reports whether the caller may see an event, which it may if it could receive from the event's queue.
func mayTell(guard *access.Guard, e engine.Event) bool {
	return guard.Allows(e.Queue, access.ReceiveMessage)
}

// checkReplay covers the queue that a replay sends to, and the deleted ones that it reads.
func (c *call) checkReplay(plan *engine.Replay, options engine.ReplayOptions) error {
	if err := c.guard.Check(plan.Into, access.SendMessage); err != nil {
		return err
	}
	if plan.Undoes != nil {
		return c.guard.CheckDeleted(c.queue, plan.Undoes.Time, plan.Undoes.Time)
	}
	return c.guard.CheckDeleted(c.queue, options.From, options.To)
}
