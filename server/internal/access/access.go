// Package access decides who a request is from and what it may do, in the same
// way for every API. docs/security.md states the rules.
package access

import (
	"cmp"

	"github.com/rs/zerolog"
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/internal/policy"
)

// Right is what a route needs. A route that needs several needs them all.
type Right uint8

// The rights. A route that states none is refused to everyone.
const (
	// Describe covers the names, settings and counts of queues, which clients
	// of every kind look up.
	Describe Right = 1 << iota
	// Read covers messages, without taking them.
	Read
	Send
	// Receive covers settling what was received.
	Receive
	// Manage covers changing queues, and removing messages that one does not hold.
	Manage
	// Administer covers keys and spools.
	Administer
)

func rightsOf(role engine.Role) Right {
	switch role {
	case engine.RoleAdmin:
		return Describe | Read | Send | Receive | Manage | Administer
	case engine.RoleFull:
		return Describe | Read | Send | Receive | Manage
	case engine.RoleSendOnly:
		return Describe | Send
	case engine.RoleReceiveOnly:
		return Describe | Receive
	case engine.RoleReadOnly:
		return Describe | Read
	}
	return 0
}

// Gate admits the requests of one server.
type Gate struct {
	Site
	node *engine.Node
	// region goes into the ARNs that policies are asked about.
	region   string
	policies policy.Cache
}

// NewGate returns the gate to a node.
func NewGate(node *engine.Node, site Site, region string, log zerolog.Logger) *Gate {
	return &Gate{Site: site, node: node, region: region, policies: policy.Cache{Log: log}}
}

// Caller is who a request is from.
type Caller struct {
	Account *engine.Account
	// Key is nil on a node that has no keys, where anyone may do anything.
	Key *engine.Key
}

var errUnauthenticated = fault.New(fault.Unauthenticated, "the request needs a key that this server knows and has not revoked")

// Knows reports whether a secret would get a request past Enter's first test.
func (g *Gate) Knows(secret []byte) bool {
	return !g.node.HasKeys() || g.node.KeyWithSecret(secret) != nil
}

// Enter admits a request that shows a key's secret, and counts it.
func (g *Gate) Enter(ctx *fasthttp.RequestCtx, secret []byte) (Caller, error) {
	caller, err := g.IdentifyBearer(ctx, secret)
	if err != nil {
		return caller, err
	}
	return caller, caller.Account.Admit()
}

// IdentifyBearer is Identify for a request that shows a key's secret.
func (g *Gate) IdentifyBearer(ctx *fasthttp.RequestCtx, secret []byte) (Caller, error) {
	return g.Identify(ctx, func() (*engine.Key, error) { return g.node.KeyWithSecret(secret), nil })
}

// Identify calls findKey only if the node has keys. It does not count the request.
func (g *Gate) Identify(ctx *fasthttp.RequestCtx, findKey func() (*engine.Key, error)) (Caller, error) {
	locked := g.node.HasKeys()
	if err := g.screen(ctx, locked); err != nil {
		return Caller{}, err
	}
	if !locked {
		account, err := g.node.Account(engine.DefaultAccount)
		return Caller{Account: account}, err
	}
	key, err := findKey()
	if err != nil || key == nil {
		return Caller{}, cmp.Or[error](err, errUnauthenticated)
	}
	return Caller{key.Account(), key}, nil
}

// StillAdmits reports whether a caller would still be let in, for a request that
// has waited. It is quick, and takes no lock.
func (g *Gate) StillAdmits(c Caller) bool {
	return g.StillKnows(c) && c.Account.Info().Status == engine.AccountActive
}

// StillKnows is StillAdmits for the operator, whom no account's status bars.
func (g *Gate) StillKnows(c Caller) bool {
	return (c.Key == nil && !g.node.HasKeys()) || (c.Key != nil && c.Key.Valid())
}

// Needs refuses a caller whose role lacks any of the rights.
func (c Caller) Needs(rights Right) error {
	if rights == 0 {
		return fault.New(fault.Forbidden, "the route grants nothing")
	}
	if c.Key != nil && rightsOf(c.Key.Info().Role)&rights != rights {
		return fault.New(fault.Forbidden, "a key with the role %s may not do this", c.Key.Info().Role)
	}
	return nil
}

// IsOperator reports whether the caller administers the server, and so every account.
func (c Caller) IsOperator() bool {
	return c.Account != nil && c.Needs(Administer) == nil && c.Account.Info().Name == engine.DefaultAccount
}

// BoundTo returns the only spool that the caller may use, or "" if it may use any of its account's.
func (c Caller) BoundTo() string {
	if c.Key == nil {
		return ""
	}
	return c.Key.Info().Spool
}

// Spool finds one of the caller's.
func (c Caller) Spool(name string) (*engine.Spool, error) {
	if bound := c.BoundTo(); bound != "" && bound != name {
		return nil, fault.New(fault.Forbidden, "the key is for the spool %q alone", bound)
	}
	return c.Account.Spool(name)
}
