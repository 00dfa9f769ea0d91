package web

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"
)

// uploadRoom shares out the memory for large bodies. When it is full, an upload
// can take the room of others that are still arriving: those that hold more than
// their bytes have earned, and those of a payer that holds more than its own.
type uploadRoom struct {
	budget int

	mu      sync.Mutex
	holders map[*upload]struct{}
	byPayer map[string]int
	held    int
}

// couldGrant reports whether grant would succeed now.
func (room *uploadRoom) couldGrant(u *upload, bytes int) bool {
	room.mu.Lock()
	defer room.mu.Unlock()
	_, enough := room.findRoom(u, bytes-u.held)
	return enough
}

// grant raises an upload's room to a total of bytes, or fails with errNoRoom.
func (room *uploadRoom) grant(u *upload, bytes int) error {
	room.mu.Lock()
	defer room.mu.Unlock()
	if u.crowdedOut.Load() {
		return errNoRoom
	}
	more := max(0, bytes-u.held)
	displaced, enough := room.findRoom(u, more)
	if !enough {
		room.release(u)
		u.crowdedOut.Store(true)
		return errNoRoom
	}
	for _, other := range displaced {
		room.release(other)
		other.crowdedOut.Store(true)
		_ = other.client.Conn.SetReadDeadline(time.Unix(1, 0)) // Its own goroutine wakes, and answers 503.
	}
	if room.holders == nil {
		room.holders, room.byPayer = map[*upload]struct{}{}, map[string]int{}
	}
	room.holders[u] = struct{}{}
	u.held += more
	room.byPayer[u.payer] += more
	room.held += more
	return nil
}

// findRoom picks the uploads that must give way, if u is to have more bytes.
func (room *uploadRoom) findRoom(u *upload, more int) (displaced []*upload, enough bool) {
	lacking := room.held + more - room.budget
	if lacking <= 0 || room.held == u.held { // One that is alone may pass the budget.
		return nil, true
	}
	shares := maps.Clone(room.byPayer)
	shares[u.payer] += more
	largestFirst := slices.SortedFunc(maps.Keys(room.holders), func(a, b *upload) int {
		return cmp.Or(cmp.Compare(shares[b.payer], shares[a.payer]), cmp.Compare(b.held, a.held))
	})
	for _, other := range largestFirst {
		unearned := other.held > 2*SmallBody+roomPerByte*int(other.arrived.Load())
		if other == u || other.complete || (!unearned && shares[other.payer] <= shares[u.payer]) {
			continue
		}
		displaced = append(displaced, other)
		shares[other.payer] -= other.held
		lacking -= other.held
		if lacking <= 0 {
			return displaced, true
		}
	}
	return nil, false
}

// markComplete keeps an upload from being displaced while it is served.
func (room *uploadRoom) markComplete(u *upload) {
	room.mu.Lock()
	defer room.mu.Unlock()
	u.complete = true
}

func (room *uploadRoom) leave(u *upload) {
	room.mu.Lock()
	defer room.mu.Unlock()
	room.release(u)
}

func (room *uploadRoom) release(u *upload) {
	if u.held == 0 {
		return
	}
	delete(room.holders, u)
	room.held -= u.held
	room.byPayer[u.payer] -= u.held
	if room.byPayer[u.payer] == 0 {
		delete(room.byPayer, u.payer)
	}
	u.held = 0
}
