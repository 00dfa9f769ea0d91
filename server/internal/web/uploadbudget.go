package web

import (
	"cmp"
	"maps"
	"slices"
	"sync"
)

// uploadBudget bounds the memory of the request bodies that are larger than SmallBody.
//
// Nobody waits for it, since an upload that waited would hold what it had got so
// far. When it is full, an upload that needs more evicts others that are still
// arriving, or else is refused. It may evict one that holds more than its bytes so
// far justify, or one whose tenant holds more than its own tenant would.
type uploadBudget struct {
	limit int

	mu       sync.Mutex
	holders  map[*upload]struct{}
	byTenant map[string]int
	held     int
}

// couldGrant reports whether grant would succeed now.
func (b *uploadBudget) couldGrant(u *upload, bytes int) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	_, enough := b.chooseVictims(u, bytes-u.held)
	return enough
}

// grant raises what an upload holds to a total of bytes, or fails with errNoRoom.
func (b *uploadBudget) grant(u *upload, bytes int) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	more := max(0, bytes-u.held)
	victims, enough := b.chooseVictims(u, more)
	if !enough || u.evicted.Load() {
		b.remove(u)
		u.evicted.Store(true)
		return errNoRoom
	}
	for _, victim := range victims {
		b.remove(victim)
		victim.evicted.Store(true)
		_ = victim.client.Conn.SetReadDeadline(longAgo) // Its own goroutine wakes, and answers 503.
	}
	b.holders[u] = struct{}{}
	u.held += more
	b.byTenant[u.tenant] += more
	b.held += more
	return nil
}

// chooseVictims picks the uploads to evict, so that u can have more bytes.
func (b *uploadBudget) chooseVictims(u *upload, more int) (victims []*upload, enough bool) {
	lacking := b.held + more - b.limit
	if lacking <= 0 || b.held == u.held { // An upload that is alone may pass the limit, or it could never be served.
		return nil, true
	}
	shares := maps.Clone(b.byTenant)
	shares[u.tenant] += more
	largestFirst := slices.SortedFunc(maps.Keys(b.holders), func(x, y *upload) int {
		return cmp.Or(cmp.Compare(shares[y.tenant], shares[x.tenant]), cmp.Compare(y.held, x.held))
	})
	for _, other := range largestFirst {
		unjustified := other.held > 2*SmallBody+grantPerByte*int(other.arrived.Load())
		if other == u || other.complete || (!unjustified && shares[other.tenant] <= shares[u.tenant]) {
			continue
		}
		victims = append(victims, other)
		shares[other.tenant] -= other.held
		lacking -= other.held
		if lacking <= 0 {
			return victims, true
		}
	}
	return nil, false
}

// markComplete keeps an upload whose body has been read from being evicted.
func (b *uploadBudget) markComplete(u *upload) {
	b.mu.Lock()
	defer b.mu.Unlock()
	u.complete = true
}

// release gives back all that an upload holds.
func (b *uploadBudget) release(u *upload) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.remove(u)
}

func (b *uploadBudget) remove(u *upload) {
	delete(b.holders, u)
	b.held -= u.held
	b.byTenant[u.tenant] -= u.held
	if b.byTenant[u.tenant] == 0 {
		delete(b.byTenant, u.tenant)
	}
	u.held = 0
}
