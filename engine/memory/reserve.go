package memory

import "context"

// Reserver budgets the payloads that one caller has in memory.
type Reserver interface {
	// Reserve returns once there is room for so many bytes of payload. They take
	// the place of whatever the caller reserved before.
	Reserve(bytes int)
}

type reserverKey struct{}

// WithReserver has the calls that are given the context wait for room before
// they read payloads. Giving the room back is left to the reserver.
func WithReserver(ctx context.Context, reserver Reserver) context.Context {
	return context.WithValue(ctx, reserverKey{}, reserver)
}

// Reserve asks the context's Reserver for room, if it has one.
func Reserve(ctx context.Context, bytes int) {
	if reserver, ok := ctx.Value(reserverKey{}).(Reserver); ok {
		reserver.Reserve(bytes)
	}
}
