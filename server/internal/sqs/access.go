package sqs

import (
	"cmp"
	"slices"
	"strings"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/internal/access"
	"github.com/bobbin-queue/bobbin/server/internal/policy"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// enter admits a request, and points the call at its caller's own spool.
func (c *call) enter() (err error) {
	c.caller, err = c.door.Enter(c.ctx, "sqs")
	if err != nil {
		return err
	}
	c.owner, c.account = c.caller.Account, c.caller.Account.Info().Number
	c.spool, err = c.caller.Spool(cmp.Or(c.caller.BoundTo(), engine.DefaultSpool))
	return err
}

// errDenied is also the answer for another account's queue that does not exist,
// so that a caller cannot learn which do.
var errDenied = fault.New(fault.Forbidden, "no policy of the queue allows this, or one denies it")

// visit points the call at the default spool of the account that a request names.
func (c *call) visit(number string) (err error) {
	if number == c.account {
		return nil
	}
	c.owner, err = c.node.AccountNumbered(number)
	if err == nil {
		c.spool, err = c.owner.Spool(engine.DefaultSpool)
	}
	switch {
	case err != nil && c.caller.Key == nil:
		return noSuchQueue.With("the account %.40q has no queues here; this server's is %s", number, c.account)
	case err != nil || c.owner.Info().Status != engine.AccountActive:
		return errDenied
	}
	c.account = number
	return nil
}

// mayStillReceive returns a test for a receive that has waited. If the spool is
// not served here the test fails, and the receive does too.
func (c *call) mayStillReceive(queue string) func() bool {
	guard, err := c.guard()
	return func() bool {
		admitted := c.gate.StillAdmits(c.caller) && c.owner.Info().Status == engine.AccountActive
		return err == nil && admitted && guard.Allows(queue, access.ReceiveMessage)
	}
}

func (c *call) guard() (access.Guard, error) { return c.gate.Guard(c.ctx, c.caller, c.owner, c.spool) }

// checkMove refuses a move task that the policy of a queue at either end denies.
func (c *call) checkMove(source, destination string) error {
	guard, err := c.guard()
	if err != nil {
		return err
	}
	return guard.CheckMove(source, destination)
}

// checkDeadLetters does the same for a change of dead-letter rule.
func (c *call) checkDeadLetters(queue string, before, after engine.DeadLetter) error {
	guard, err := c.guard()
	if err != nil {
		return err
	}
	return guard.CheckDeadLetters(queue, before, after)
}

// open returns the config of a queue that the caller may do the action to.
func (c *call) open(queue string) (engine.Config, error) {
	c.target = queue
	if err := c.caller.Reach(queue); err != nil {
		return engine.Config{}, err
	}
	config, err := c.spool.Config(web.Context(c.ctx), queue)
	visiting := c.owner != c.caller.Account
	switch {
	case c.caller.Key == nil: // Nobody is known, so no policy can apply.
		return config, err
	case visiting && (!slices.Contains(sharedActions, c.policyAction()) || fault.KindOf(err) == fault.QueueNotFound):
		return config, errDenied
	case err != nil:
		return config, err
	}
	guard, err := c.guard()
	if err != nil {
		return engine.Config{}, err
	}
	verdict := guard.Verdict(queue, config.Properties, c.policyAction())
	if verdict == policy.Deny || (visiting && verdict != policy.Allow) {
		return engine.Config{}, errDenied
	}
	return config, nil
}

// sharedActions are those that a policy can grant to another account.
var sharedActions = []access.Action{
	"SendMessage", "ReceiveMessage", "DeleteMessage", "ChangeMessageVisibility",
	"GetQueueUrl", "GetQueueAttributes", "PurgeQueue", "ListDeadLetterSourceQueues",
}

func (c *call) policyAction() access.Action {
	return access.Action(strings.TrimSuffix(c.action, "Batch"))
}
