package index

import (
	"github.com/tidwall/btree"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
)

// Claims finds a queue's claims by id, and forgets them as they run out. The
// zero Claims is empty.
type Claims struct {
	byID  btree.Map[event.ClaimID, event.Claim]
	byEnd *btree.BTreeG[claimEnd]
}

type claimEnd struct {
	until event.Instant
	id    event.ClaimID
}

// Len returns the number of claims.
func (c *Claims) Len() int { return c.byID.Len() }

// Set adds a claim, or replaces the one with its id.
func (c *Claims) Set(claim event.Claim) {
	if c.byEnd == nil {
		c.byEnd = btree.NewBTreeGOptions(func(a, b claimEnd) bool {
			return a.until < b.until || (a.until == b.until && a.id < b.id)
		}, btree.Options{NoLocks: true})
	}
	if old, replaced := c.byID.Set(claim.ID, claim); replaced {
		c.byEnd.Delete(claimEnd{old.Until, old.ID})
	}
	c.byEnd.Set(claimEnd{claim.Until, claim.ID})
}

// Live returns a claim that has not run out at the given time.
func (c *Claims) Live(id event.ClaimID, now event.Instant) (claim event.Claim, live bool) {
	claim, known := c.byID.Get(id)
	return claim, known && claim.Until > now
}

// FirstEnd returns when the next claim runs out.
func (c *Claims) FirstEnd() event.Instant {
	if c.Len() == 0 {
		return event.Never
	}
	first, _ := c.byEnd.Min()
	return first.until
}

// Forget drops the claims that ran out at or before a time.
func (c *Claims) Forget(through event.Instant) {
	for c.FirstEnd() <= through {
		first, _ := c.byEnd.PopMin()
		c.byID.Delete(first.id)
	}
}

// FrozenClaims yields claims in the order of their ids.
type FrozenClaims func(yield func(event.ClaimID, event.Claim) bool)

// Freeze returns the claims as they stand.
func (c *Claims) Freeze() FrozenClaims {
	if c.Len() == 0 {
		return func(func(event.ClaimID, event.Claim) bool) {}
	}
	return c.byID.Copy().Scan
}
