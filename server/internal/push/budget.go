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
	// receiveBytes is what one receive of larger payloads draws.
	receiveBytes = 1 << 20
	// workersToFill is the fewest workers that can take all of a budget's calls.
	workersToFill = 8
)

// budget bounds the calls under way, and the memory of their payloads. Workers wait their turn for it.
type budget struct {
	calls, bytes *semaphore.Weighted
	// share is the most calls of one worker.
	share int
}

func newBudget(calls int) *budget {
	return &budget{semaphore.NewWeighted(int64(calls)), semaphore.NewWeighted(budgetBytes), max(1, calls/workersToFill)}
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

// takeBytes waits for room for a message of some size, and for a few more behind it. It returns 0 for no size, or once ctx ends.
func (b *budget) takeBytes(ctx context.Context, size int) (taken int) {
	taken = max(size, receiveBytes)
	if size == 0 || b.bytes.Acquire(ctx, int64(taken)) != nil {
		return 0
	}
	return taken
}
