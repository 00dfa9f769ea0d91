package memory

import "context"

// Reserver budgets the payloads that one caller has in memory.
type Reserver interface {
	// Reserve returns once there is room for so many bytes of payload. It replaces the
	// caller's previous reservation.
	Reserve(bytes int)
}

type reserverKey struct{}

// WithReserver returns a context under which the engine calls reserver before it reads
// payloads. The engine never releases a reservation: that is up to the reserver's owner.
func WithReserver(ctx context.Context, reserver Reserver) context.Context {
	return context.WithValue(ctx, reserverKey{}, reserver)
}

// Reserve asks the context's Reserver for room, if it has one.
func Reserve(ctx context.Context, bytes int) {
	if reserver, ok := ctx.Value(reserverKey{}).(Reserver); ok {
		reserver.Reserve(bytes)
	}
}
