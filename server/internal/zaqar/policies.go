package zaqar

import (
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/access"
	"github.com/bobbin-queue/bobbin/server/internal/policy"
)

// noAction marks a route that no queue's policy can deny.
const noAction access.Action = ""

// checkPolicy holds a request to the policy of the queue that it names.
func (c *call) checkPolicy(action access.Action) error {
	if c.caller.Key == nil || c.pattern == "" {
		return nil
	}
	spool, missingProject := c.caller.Spool(c.spoolName)
	if missingProject != nil {
		return nil //nolint:nilerr // A project that has no spool yet has no policies.
	}
	guard, err := c.gate.Guard(c.ctx, c.caller, c.caller.Account, spool)
	if err != nil {
		return err
	}
	c.guard = guard
	switch {
	case action == noAction:
		return nil
	case action == access.DeleteMessage && c.parameter("pop") != "":
		return guard.Check(c.queue, access.ReceiveMessage, action)
	}
	return guard.Check(c.queue, action)
}

// checkDeadLetters refuses a new dead-letter rule that the policy of either queue forbids.
func (c *call) checkDeadLetters(before, after engine.DeadLetter) error {
	if after == before || after.Queue == "" {
		return nil
	}
	target, err := ask(c, func(spool *engine.Spool) (engine.Config, error) { return spool.Config(uninterrupted, after.Queue) })
	if err != nil && !missing(err) {
		return err
	}
	if !policy.AllowsDeadLetters(target.Properties, c.caller.Account.Info().Number, c.queue) {
		return refuse(fasthttp.StatusForbidden, "the RedriveAllowPolicy of queue %q does not let this one in", after.Queue)
	}
	return c.guard.CheckDeadLetters(c.queue, before, after)
}
