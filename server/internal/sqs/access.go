package sqs

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/internal/access"
	"github.com/bobbin-queue/bobbin/server/internal/policy"
	"github.com/bobbin-queue/bobbin/server/internal/sigv4"
)

// enter admits a request, and points the call at its caller's own spool.
func (c *call) enter() (err error) {
	if c.caller, err = c.gate.Identify(c.ctx, c.signer); err != nil {
		return err
	}
	// A page can make a browser GET any URL, and off loopback nothing else says so.
	if c.caller.Key == nil && !c.ctx.IsPost() && bytes.HasPrefix(c.ctx.UserAgent(), []byte("Mozilla/")) {
		return accessDenied.with("a server without keys takes no SQS action from a browser's GET")
	}
	c.owner, c.account = c.caller.Account, c.caller.Account.Info().Number
	c.spool, err = c.caller.Spool(cmp.Or(c.caller.BoundTo(), engine.DefaultSpool))
	return cmp.Or(c.owner.Admit(), err)
}

func (c *call) signer() (key *engine.Key, err error) {
	_, err = c.signatures.Verify(&c.ctx.Request, c.node.Clock().Wall(), func(id string) (string, bool) {
		if key = c.node.KeyWithID(id); key == nil {
			return "", false
		}
		return key.Secret(), true
	})
	if refused, ok := errors.AsType[*sigv4.Error](err); ok {
		return nil, plainKind(refused.Code, refused.Status).with("%s", refused.Message)
	}
	return key, err
}

// claimsKnownKey is all that can be told before the body is read.
func (api *API) claimsKnownKey(header *fasthttp.RequestHeader) bool {
	return !api.node.HasKeys() || api.node.KeyWithID(sigv4.KeyID(header)) != nil
}

// errDenied is also the answer for another account's queue that does not exist.
var errDenied = accessDenied.with("no policy of the queue allows this, or one denies it")

// visit points the call at the default spool of the account that a request names.
func (c *call) visit(number string) (err error) {
	if number == c.account {
		return nil
	}
	if c.owner, err = c.node.AccountNumbered(number); err == nil {
		c.spool, err = c.owner.Spool(engine.DefaultSpool)
	}
	switch {
	case err != nil && c.caller.Key == nil:
		return noSuchQueue.with("the account %.40q has no queues here; this server's is %s", number, c.account)
	case err != nil || c.owner.Info().Status != engine.AccountActive:
		return errDenied
	}
	c.account = number
	return nil
}

// stillWelcome is Gate.Still, and holds a visitor to the owner's status as well.
func (c *call) stillWelcome() func() bool {
	admitted, owner := c.gate.Still(c.caller), c.owner
	return func() bool { return admitted() && owner.Info().Status == engine.AccountActive }
}

// open returns the config of a queue that the caller may do the action to.
func (c *call) open(queue string) (engine.Config, error) {
	config, err := c.spool.Config(uninterrupted, queue)
	visiting := c.owner != c.caller.Account
	switch {
	case c.caller.Key == nil: // Nobody is known, so no policy can apply.
		return config, err
	case visiting && (!slices.Contains(sharedActions, c.policyAction()) || fault.KindOf(err) == fault.QueueNotFound):
		return config, errDenied
	case err != nil:
		return config, err
	case !visiting && c.caller.Needs(access.Administer) == nil && slices.Contains(repairActions, c.action):
		return config, nil
	}
	if verdict := c.verdict(queue, &config); verdict == policy.Deny || (visiting && verdict != policy.Allow) {
		return engine.Config{}, errDenied
	}
	return config, nil
}

var (
	// sharedActions are those that a policy can grant to another account.
	sharedActions = []string{
		"SendMessage", "ReceiveMessage", "DeleteMessage", "ChangeMessageVisibility",
		"GetQueueUrl", "GetQueueAttributes", "PurgeQueue", "ListDeadLetterSourceQueues",
	}
	// repairActions are never denied to an admin, who could otherwise be locked out for good.
	repairActions = []string{"GetQueueUrl", "GetQueueAttributes", "SetQueueAttributes", "RemovePermission"}
)

func (c *call) policyAction() string { return strings.TrimSuffix(c.action, "Batch") }

func (c *call) verdict(queue string, config *engine.Config) policy.Verdict {
	text := accessPolicy.in(config.Properties)
	if text == "" {
		return policy.Silent
	}
	source := c.gate.ClientAddress(c.ctx)
	return c.parsed(text).Evaluate(policy.Request{
		Action: c.policyAction(), Resource: c.arn(queue), Account: c.caller.Account.Info().Number, KeyID: c.caller.Key.Info().ID,
		SourceIP: source, SourceUnknown: !source.IsValid(), Secure: c.gate.Secure(c.ctx), Now: c.node.Clock().Wall(), UserAgent: string(c.ctx.UserAgent()),
	})
}

const maxParsedPolicies = 1000

// policies spares each request the parsing of its queue's policy.
type policies struct {
	mu     sync.RWMutex
	byText map[string]*policy.Policy
}

func (api *API) parsed(text string) *policy.Policy {
	cache := &api.policies
	cache.mu.RLock()
	parsed := cache.byText[text]
	cache.mu.RUnlock()
	if parsed != nil {
		return parsed
	}
	parsed = policy.Parse(text)
	if unsupported := parsed.Unsupported(); len(unsupported) > 0 {
		api.log.Warn().Strs("parts", unsupported).Msg("parts of an SQS policy cannot be evaluated, so they allow nothing and may deny")
	}
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if cache.byText == nil || len(cache.byText) == maxParsedPolicies {
		cache.byText = map[string]*policy.Policy{}
	}
	cache.byText[text] = parsed
	return parsed
}
