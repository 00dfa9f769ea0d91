package host

import (
	"context"
	"time"
)

// PrimaryWait is how long a call waits for a spool to get a primary.
const PrimaryWait = 3 * time.Second

// WithTimeout is context.WithTimeout by the node's clock.
func (h *Host) WithTimeout(ctx context.Context, limit time.Duration) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	stop := h.Clock.At(h.Clock.Elapsed()+limit, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// Await reports whether a condition came to hold in time. It tests the condition
// whenever the mesh has news, which includes each version of the catalog.
func (h *Host) Await(ctx context.Context, limit time.Duration, holds func() bool) bool {
	if holds() {
		return true
	}
	ctx, cancel := h.WithTimeout(ctx, limit)
	defer cancel()
	return h.Mesh.Await(ctx, holds) == nil
}

// Sleep returns early if the context ends or the node is closed.
func (h *Host) Sleep(ctx context.Context, length time.Duration) {
	h.Await(ctx, length, func() bool { return false })
}
