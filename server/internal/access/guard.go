package access

import (
	"context"
	"net/netip"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/internal/policy"
)

// Action is what a queue's policy calls a request. Policies are written in the
// words of SQS, so a route of another API goes by the actions that do the same.
type Action string

// The actions that other APIs share with SQS.
const (
	SendMessage Action = "SendMessage"
	// ReceiveMessage covers every way of reading messages or their history.
	ReceiveMessage Action = "ReceiveMessage"
	DeleteMessage  Action = "DeleteMessage"
	// ChangeMessageVisibility covers every change to when a stored message is delivered.
	ChangeMessageVisibility Action = "ChangeMessageVisibility"

	GetQueueAttributes    Action = "GetQueueAttributes"
	SetQueueAttributes    Action = "SetQueueAttributes"
	PurgeQueue            Action = "PurgeQueue"
	DeleteQueue           Action = "DeleteQueue"
	StartMessageMoveTask  Action = "StartMessageMoveTask"
	ListMessageMoveTasks  Action = "ListMessageMoveTasks"
	CancelMessageMoveTask Action = "CancelMessageMoveTask"
)

// repairsPolicy reports whether an action is needed to read or replace a policy.
func (a Action) repairsPolicy() bool {
	return a == "GetQueueUrl" || a == GetQueueAttributes || a == SetQueueAttributes || a == "RemovePermission" ||
		a == GetTopicAttributes || a == SetTopicAttributes
}

// Guard checks one request against its key's patterns and the policies of a spool's queues and topics, in every API.
// The zero value, which a caller with no key gets, refuses nothing.
type Guard struct {
	gate     *Gate
	caller   Caller
	owner    *engine.Account
	spool    *engine.Spool
	policies engine.PropertyIndex

	// ctx is read only if a queue has a policy. Detach replaces it with client.
	ctx    *fasthttp.RequestCtx
	client *client
}

// client is what a policy's conditions can ask about where a request came from.
type client struct {
	address   netip.Addr
	secure    bool
	userAgent string
}

// Guard returns the guard of a request for one of owner's spools. It fails as
// any call would on a node that is not the spool's primary.
func (g *Gate) Guard(ctx *fasthttp.RequestCtx, caller Caller, owner *engine.Account, spool *engine.Spool) (Guard, error) {
	if caller.Key == nil { // Nobody is known, so no policy can apply.
		return Guard{}, nil
	}
	policies, err := spool.PropertyIndex()
	return Guard{gate: g, caller: caller, owner: owner, spool: spool, policies: policies, ctx: ctx}, err
}

// GuardWithoutSpool returns one that has only the key's patterns to go by.
func (g *Gate) GuardWithoutSpool(caller Caller) Guard {
	return Guard{gate: g, caller: caller, owner: caller.Account}
}

// Detach returns a guard for a stream, which outlives the bytes of its request.
func (g *Guard) Detach() *Guard {
	detached := *g
	if g.ctx != nil {
		detached.ctx, detached.client = nil, new(g.readClient())
	}
	return &detached
}

// Refresh gets the spool's current index of policies. A stream calls it as it goes
// on, since an index falls behind once the primary moves, and on a standby at once.
func (g *Guard) Refresh() (err error) {
	if g.spool != nil {
		g.policies, err = g.spool.PropertyIndex()
	}
	return err
}

func (g *Guard) readClient() client {
	if g.client != nil {
		return *g.client
	}
	return client{g.gate.ClientAddress(g.ctx), g.gate.Secure(g.ctx), string(g.ctx.UserAgent())}
}

// Verdict is what the policy among a queue's properties says of an action.
func (g *Guard) Verdict(queue string, properties engine.Properties, action Action) policy.Verdict {
	text := properties.Get(policy.Property)
	if text == "" || g.caller.Key == nil {
		return policy.Silent
	}
	if action.repairsPolicy() && g.isOwnersAdmin() { // A bad policy could otherwise lock everyone out for good.
		return policy.Silent
	}
	request := g.request(action)
	request.Resource = g.gate.QueueARN(g.owner, queue)
	return g.gate.policies.Parse(text).Evaluate(request)
}

func (g *Guard) request(action Action) policy.Request {
	from := g.readClient()
	return policy.Request{
		Action: string(action), Account: g.caller.Account.Info().Number, KeyID: g.caller.Key.Info().ID,
		SourceIP: from.address, SourceUnknown: !from.address.IsValid(), Secure: from.secure, UserAgent: from.userAgent,
		Now: g.gate.node.Clock().Wall(),
	}
}

func (g *Guard) isOwnersAdmin() bool {
	return g.caller.Account == g.owner && g.caller.Needs(Administer) == nil
}

// Reaches is the caller's.
func (g *Guard) Reaches(name string) bool { return g.caller.Reaches(name) }

// Allows reports whether the key reaches a queue whose policy does not deny an action. It never takes
// the spool's mutex, so a long poll can ask it while that is held.
func (g *Guard) Allows(queue string, action Action) bool {
	return g.caller.Reaches(queue) && g.Verdict(queue, g.policies.Of(queue), action) != policy.Deny
}

// Check refuses unless the guard Allows all the actions.
func (g *Guard) Check(queue string, actions ...Action) error {
	if err := g.caller.Reach(queue); err != nil || g.policies.Empty() {
		return err
	}
	for _, action := range actions {
		if !g.Allows(queue, action) {
			return denied(queue, action)
		}
	}
	return nil
}

func denied(queue string, action Action) error {
	return fault.New(fault.Forbidden, "the policy of queue %q denies this key sqs:%s, which the request needs", queue, action)
}

// CheckToken is Check on the queue of a lease or a handle.
func (g *Guard) CheckToken(token []byte, actions ...Action) error {
	if !g.caller.IsNarrow() {
		return g.Check(g.policies.QueueOf(token), actions...)
	}
	queue, err := g.spool.QueueOf(token)
	if err != nil {
		return err
	}
	return g.Check(queue, actions...)
}

// CheckMove refuses a redrive that the caller could not do by hand, by receiving,
// sending and deleting. With no destination each message goes back to the queue
// that it came from, so all of those are checked.
func (g *Guard) CheckMove(source, destination string) error {
	if g.policies.Empty() && !g.caller.IsNarrow() {
		return nil
	}
	if err := g.Check(source, ReceiveMessage, DeleteMessage); err != nil {
		return err
	}
	if destination != "" {
		return g.Check(destination, SendMessage)
	}
	origins, err := g.spool.Origins(context.Background(), source)
	if err != nil {
		return err
	}
	for _, origin := range origins {
		if err := g.Check(origin, SendMessage); err != nil {
			return err
		}
	}
	return nil
}

// CheckDeadLetters is CheckMove for a queue whose dead-letter rule is changing.
func (g *Guard) CheckDeadLetters(queue string, before, after engine.DeadLetter) error {
	if after == before || after.Queue == "" {
		return nil
	}
	return g.CheckMove(queue, after.Queue)
}

// CheckPush refuses a change of a queue's push that the caller could not do by hand, by
// receiving and acking. Whoever has the right to manage a queue has those two as well.
func (g *Guard) CheckPush(queue string, before, after engine.Push) error {
	if after == before || after.URL == "" {
		return nil
	}
	return g.Check(queue, ReceiveMessage, DeleteMessage)
}

// CheckDeleted checks a replay of what a queue held between two times. Deleting a
// queue deletes its policy, and must not open its old messages to a key that was
// denied them. So the last policy of each deleted queue of that name still applies.
// Nobody can change such a policy, so the owner's admin is exempt from it.
func (g *Guard) CheckDeleted(queue string, from, to time.Time) error {
	if g.caller.Key == nil || g.isOwnersAdmin() {
		return nil
	}
	deleted, err := g.spool.DeletedProperties(context.Background(), queue, from, to)
	if err != nil {
		return err
	}
	for _, properties := range deleted {
		if g.Verdict(queue, properties, ReceiveMessage) == policy.Deny {
			return denied(queue, ReceiveMessage)
		}
	}
	return nil
}
