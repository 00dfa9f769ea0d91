package native

import (
	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/client"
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
	publishing = actions{access.Publish}
)

var errNarrow = fault.New(fault.Forbidden, "this acts on the whole spool, and the key is only for some queues and topics")

// checkPolicy checks the queue or the topic that the path names, or else that of the lease or
// the handle. A handler that reaches any other queue asks c.guard itself.
func (c *call) checkPolicy(needed actions) (err error) {
	if needed == nil {
		return nil
	}
	c.guard, err = c.api.gate.Guard(c.ctx, c.caller, c.caller.Account, c.spool)
	switch {
	case err != nil:
		return err
	case c.topic != "":
		return c.guard.CheckTopic(c.topic, needed...)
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

// tell returns an event as the caller may see it. It may if it could receive from the event's
// queue or, where there is none, subscribe to its topic. Names beyond its key's patterns are left out.
func tell(guard *access.Guard, e engine.Event) (shape client.Event, told bool) {
	if !guard.Allows(e.Queue, access.ReceiveMessage) || (e.Queue == "" && e.Topic != "" && !guard.AllowsTopic(e.Topic, access.Subscribe)) {
		return shape, false
	}
	shape = EventShape(e)
	for _, name := range []*string{&shape.OtherQueue, &shape.Topic, &shape.Subscription} {
		if !guard.Reaches(*name) {
			*name = ""
		}
	}
	return shape, true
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
