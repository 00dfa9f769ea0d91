package engine

import (
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// Plan caps what each spool may hold. A zero field is no cap, so the zero Plan
// is the one named "unlimited".
type Plan struct {
	// Spools caps the node, and counts the default one.
	Spools int
	Queues int
	// Messages and StoredBytes count the messages in every state, and their payloads.
	Messages    int64
	StoredBytes int64
	// Retention is the longest that a queue may keep a message, and applies to
	// queues that set none.
	Retention time.Duration
}

// PlanNamed returns the plan starter, pro, business or unlimited.
func PlanNamed(name string) (Plan, error) {
	const gib, day = 1 << 30, 24 * time.Hour
	switch name {
	case "starter":
		return Plan{Spools: 1, Queues: 1_000, Messages: 50_000, StoredBytes: 15 * gib / 10, Retention: 7 * day}, nil
	case "pro":
		return Plan{Spools: 5, Queues: 10_000, Messages: 100_000, StoredBytes: 31 * gib / 10, Retention: 14 * day}, nil
	case "business":
		return Plan{Spools: 5, Queues: 100_000, Messages: 150_000, StoredBytes: 46 * gib / 10, Retention: 30 * day}, nil
	case "unlimited":
		return Plan{}, nil
	}
	return Plan{}, fault.New(fault.Invalid, "there is no plan %q; choose starter, pro, business or unlimited", name)
}

func (p Plan) caps() state.Caps {
	return state.Caps{Queues: p.Queues, Messages: p.Messages, StoredBytes: p.StoredBytes, Retention: p.Retention}
}
