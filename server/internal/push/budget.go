package push

import (
	"context"

	"golang.org/x/sync/semaphore"
)

const (
	// smallPayload is what a call may hold without drawing on a budget's bytes.
	smallPayload = 16 << 10
	// budgetBytes bounds the larger payloads of one budget's calls.
	budgetBytes = 32 << 20
)

// budget bounds the calls under way, and the memory of their payloads. Workers wait their turn for it.
type budget struct{ calls, bytes *semaphore.Weighted }

func newBudget(calls int) *budget {
	return &budget{semaphore.NewWeighted(int64(calls)), semaphore.NewWeighted(budgetBytes)}
}

// takeCalls waits for one, and takes up to so many if they are free. It returns 0 once ctx ends.
func (b *budget) takeCalls(ctx context.Context, most int) (taken int) {
	if b.calls.Acquire(ctx, 1) != nil {
		return 0
	}
	for taken = 1; taken < most && b.calls.TryAcquire(1); {
		taken++
	}
	return taken
}

// reservation is the bytes that the payloads of one receive hold. It implements memory.Reserver.
type reservation struct {
	budget *budget
	ctx    context.Context
	// free is what the receive's calls may hold anyway.
	free int
	held int64
}

// Reserve gives up its wait at a stop, when the messages are given back unsent.
func (r *reservation) Reserve(bytes int) {
	r.release()
	needed := int64(min(max(0, bytes-r.free), budgetBytes))
	if needed > 0 && r.budget.bytes.Acquire(r.ctx, needed) == nil {
		r.held = needed
	}
}

func (r *reservation) release() {
	if r.held > 0 {
		r.budget.bytes.Release(r.held)
	}
	r.held = 0
}
