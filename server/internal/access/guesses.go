package access

import (
	"net/netip"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// An address may show freeGuesses wrong keys, and earns one more each second. Past
// that, each refusal is held back for guessPenalty. A right key is never held up, so a
// guesser behind the same address locks nobody out.
const (
	freeGuesses  = 50
	guessPenalty = time.Second
	// maxHeldBack bounds the connections that penalties tie up. Any more are closed after their refusal.
	maxHeldBack = 256
	maxGuessers = 10_000
)

type guesses struct {
	mu sync.Mutex
	// paidUpAt is when each network will have earned back all its guesses.
	paidUpAt map[netip.Prefix]time.Duration
	heldBack int
}

// count notes a wrong key, and says what is to be done about it. After a hold, release must follow.
func (g *guesses) count(from netip.Addr, now time.Duration) (hold, hangUp bool) {
	network, _ := from.Prefix(min(from.BitLen(), 64)) // One machine may have a whole /64.
	g.mu.Lock()
	defer g.mu.Unlock()
	if _, known := g.paidUpAt[network]; g.paidUpAt == nil || (!known && len(g.paidUpAt) == maxGuessers) {
		g.paidUpAt = map[netip.Prefix]time.Duration{}
	}
	owed := max(g.paidUpAt[network]-now, 0) + time.Second
	if owed <= freeGuesses*time.Second {
		g.paidUpAt[network] = now + owed
		return false, false
	}
	if g.heldBack == maxHeldBack {
		return false, true
	}
	g.heldBack++
	return true, false
}

func (g *guesses) release() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.heldBack--
}

// SlowDown is for a request that has shown a wrong key, token or signature. It may wait.
func (g *Gate) SlowDown(ctx *fasthttp.RequestCtx) {
	hold, hangUp := g.guesses.count(g.ClientAddress(ctx), g.node.Clock().Elapsed())
	if hangUp {
		web.CloseAfterReply(ctx)
	}
	if hold {
		defer g.guesses.release()
		web.Sleep(ctx, guessPenalty)
	}
}
