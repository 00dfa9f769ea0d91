// Package access decides who a request is from and what it may do, in the same
// way for every API. docs/security.md states the rules. A request passes three checks:
//
//  1. The Gate refuses what a browser or a proxy has sent on a stranger's behalf,
//     and finds the request's key. That gives a Caller.
//  2. The Caller's role must have the Rights that the route needs.
//  3. A Guard asks whether the key's patterns cover the queue or the topic, and
//     whether the policy of that denies the action.
//
// A node that has no keys makes only the first check, and lets anyone who passes it do anything.
package access

import (
	"slices"
	"strings"
	"sync/atomic"

	"github.com/rs/zerolog"
	"github.com/valyala/fasthttp"
	"golang.org/x/time/rate"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/internal/policy"
)

// Right is what a route needs. A route that needs several needs them all.
type Right uint8

// The rights. A route that states none is refused to everyone.
const (
	// Describe covers reading the names, settings and counts of queues. Every
	// role but metrics has it, as producers and consumers alike look queues up.
	Describe Right = 1 << iota
	// Read covers looking at messages without leasing them.
	Read
	Send
	// Receive covers leasing messages, and acking or returning those.
	Receive
	// Manage covers changing queues, and removing messages that one does not hold.
	Manage
	// Administer covers keys and spools.
	Administer
	// Monitor covers the metrics and the health of the whole server, for the default account alone.
	Monitor
)

func rightsOf(role engine.Role) Right {
	switch role {
	case engine.RoleAdmin:
		return Describe | Read | Send | Receive | Manage | Administer | Monitor
	case engine.RoleFull:
		return Describe | Read | Send | Receive | Manage
	case engine.RoleWorker:
		return Describe | Send | Receive
	case engine.RoleMetrics:
		return Monitor
	case engine.RoleSendOnly:
		return Describe | Send
	case engine.RoleReceiveOnly:
		return Describe | Receive
	case engine.RoleReadOnly:
		return Describe | Read | Monitor
	}
	return 0
}

// Gate identifies the callers of one server.
type Gate struct {
	Site
	node *engine.Node
	// region goes into the ARNs that policies are asked about.
	region   string
	policies policy.Cache

	guesses         guesses
	refusals        *rate.Limiter
	skippedRefusals atomic.Int64
}

// NewGate returns the gate to a node.
func NewGate(node *engine.Node, site Site, region string, log zerolog.Logger) *Gate {
	return &Gate{Site: site, node: node, region: region, policies: policy.Cache{Log: log}, refusals: newRefusalLimiter()}
}

// Caller is who a request is from.
type Caller struct {
	Account *engine.Account
	// Key is nil on a node that has no keys, where anyone may do anything.
	Key *engine.Key
}

var errUnauthenticated = fault.New(fault.Unauthenticated, "the request needs a key that this server knows, and that has not expired or been revoked")

// Accepts reports whether a secret is that of a valid key, or none is needed. It
// is asked before a request's body is read, to choose the limit on that body.
func (g *Gate) Accepts(secret []byte) bool {
	return !g.node.HasKeys() || g.node.KeyWithSecret(secret) != nil
}

// IdentifyBearer is Identify for a request that carries a key's secret.
func (g *Gate) IdentifyBearer(ctx *fasthttp.RequestCtx, secret []byte) (Caller, error) {
	return g.Identify(ctx, func() (*engine.Key, error) {
		key := g.node.KeyWithSecret(secret)
		if key == nil && len(secret) > 0 {
			g.SlowDown(ctx)
		}
		return key, nil
	})
}

// Identify returns who a request is from. It calls findKey only if the node has
// keys, and does not count the request against the account's rate.
func (g *Gate) Identify(ctx *fasthttp.RequestCtx, findKey func() (*engine.Key, error)) (Caller, error) {
	hasKeys := g.node.HasKeys()
	if err := g.checkSource(ctx, hasKeys); err != nil {
		return Caller{}, err
	}
	if !hasKeys {
		account, err := g.node.Account(engine.DefaultAccount)
		return Caller{Account: account}, err
	}
	key, err := findKey()
	if err != nil {
		return Caller{}, err
	}
	if key == nil {
		return Caller{}, errUnauthenticated
	}
	key.NoteUse()
	return Caller{key.Account(), key}, nil
}

// StillAdmits reports whether the caller's key is still valid and its account
// still active, for a request that has waited. It takes no lock, so it can be
// asked under a spool's mutex.
func (g *Gate) StillAdmits(c Caller) bool {
	return g.StillKnows(c) && c.Account.Info().Status == engine.AccountActive
}

// StillKnows is StillAdmits without the account's status, which never bars the operator.
func (g *Gate) StillKnows(c Caller) bool {
	return (c.Key == nil && !g.node.HasKeys()) || (c.Key != nil && c.Key.Valid())
}

// Needs refuses a caller whose role lacks any of the rights.
func (c Caller) Needs(rights Right) error {
	if rights == 0 {
		return fault.New(fault.Forbidden, "the route grants nothing")
	}
	if c.Key != nil && rightsOf(c.Key.Role())&rights != rights {
		return fault.New(fault.Forbidden, "a key with the role %s may not do this", c.Key.Role())
	}
	return nil
}

// IsOperator reports whether the caller administers the server, and so every account.
func (c Caller) IsOperator() bool {
	return c.Account != nil && c.Needs(Administer) == nil && c.Account.Info().Name == engine.DefaultAccount
}

// MayMonitor reports whether the caller may see the metrics, which cover every account.
func (c Caller) MayMonitor() bool {
	return c.Account != nil && c.Needs(Monitor) == nil && c.Account.Info().Name == engine.DefaultAccount && c.BoundTo() == "" && !c.IsNarrow()
}

// IsNarrow reports whether the caller's key is kept to some queues and topics.
func (c Caller) IsNarrow() bool { return c.Key != nil && len(c.Key.Patterns()) > 0 }

// Reaches reports whether the caller's key may be used on a queue or a topic. The empty name is none, and passes.
func (c Caller) Reaches(name string) bool {
	return !c.IsNarrow() || name == "" || slices.ContainsFunc(c.Key.Patterns(), func(pattern string) bool { return policy.MatchWildcards(pattern, name) })
}

// Narrowing is Reaches, or nil for a caller who reaches everything.
func (c Caller) Narrowing() func(name string) bool {
	if !c.IsNarrow() {
		return nil
	}
	return c.Reaches
}

// Reach refuses unless the caller Reaches a name.
func (c Caller) Reach(name string) error {
	if c.Reaches(name) {
		return nil
	}
	return fault.New(fault.Forbidden, "the key is only for the queues and topics %.200s", strings.Join(c.Key.Patterns(), ", "))
}

// BoundTo returns the only spool that the caller may use, or "" if it may use any of its account's.
func (c Caller) BoundTo() string {
	if c.Key == nil {
		return ""
	}
	return c.Key.Info().Spool
}

// Spool finds a spool of the caller's account, unless its key is bound to another.
func (c Caller) Spool(name string) (*engine.Spool, error) {
	if bound := c.BoundTo(); bound != "" && bound != name {
		return nil, fault.New(fault.Forbidden, "the key is for the spool %q alone", bound)
	}
	return c.Account.Spool(name)
}
