// Package policy evaluates the policies of queues and topics. It fails closed: a statement it
// does not wholly understand never allows, and denies wherever it might apply.
package policy

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// Policy is immutable, and safe for concurrent use.
type Policy struct {
	allows, denies []statement
	unsupported    []string
}

// Request is what a policy is asked about.
type Request struct {
	Service        string // sqs, which "" also means, or sns.
	Action         string // Such as SendMessage. A batch goes by its single action.
	Resource       string // The queue's or the topic's ARN.
	Account, KeyID string // The caller's 12 digits, and its access key id.
	SourceIP       netip.Addr
	Secure         bool
	Now            time.Time
	UserAgent      string
	// SourceUnknown is set if a proxy hid the client's address. A condition on it
	// then matches in a Deny, and fails in an Allow.
	SourceUnknown bool
	// CallingService takes the place of Account and KeyID if a topic is the caller, and SourceARN is then the topic's.
	CallingService, SourceARN string
	// SourceOwner is the account that a request to or from a topic is made for.
	SourceOwner string
}

// Verdict is a policy's answer.
type Verdict int

// Silent means that no statement applies.
const (
	Silent Verdict = iota
	Allow
	Deny
)

// A test is false only if it rules the request out for certain.
type test func(*Request) bool

// A statement applies unless one of its tests rules the request out.
type statement []test

func (s statement) appliesTo(r *Request) bool {
	return !slices.ContainsFunc(s, func(passes test) bool { return !passes(r) })
}

// Evaluate returns Deny if any Deny applies, and otherwise Allow if any Allow does.
func (p *Policy) Evaluate(r Request) Verdict {
	r.Action = cmp.Or(r.Service, "sqs") + ":" + strings.ToLower(r.Action) // The form of the patterns.
	r.SourceIP = r.SourceIP.Unmap().WithZone("")
	applies := func(s statement) bool { return s.appliesTo(&r) }
	switch {
	case slices.ContainsFunc(p.denies, applies):
		return Deny
	case slices.ContainsFunc(p.allows, applies):
		return Allow
	}
	return Silent
}

// Unsupported lists, in words for an operator, what Evaluate cannot understand.
func (p *Policy) Unsupported() []string { return slices.Clone(p.unsupported) }
