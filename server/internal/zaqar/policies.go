package zaqar

import (
	"github.com/bobbin-queue/bobbin/server/internal/access"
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
		c.guard = c.gate.GuardWithoutSpool(c.caller)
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
