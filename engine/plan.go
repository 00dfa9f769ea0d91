package engine

import (
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// Plan caps an account, and what each of its spools may hold. A zero field is no cap, so the zero Plan
// is the one named "unlimited".
type Plan struct {
	// Spools counts the default one.
	Spools int
	// Replicas is for each spool.
	Replicas int
	Queues   int
	// Messages and StoredBytes count the messages in every state, and their payloads.
	Messages    int64
	StoredBytes int64
	// Retention is the longest that a queue may keep a message, and applies to
	// queues that set none.
	Retention time.Duration
	// RequestRate is the requests a second, and the burst, that Account.Admit lets through.
	RequestRate int
}

// PlanNamed returns the plan starter, pro, business or unlimited.
func PlanNamed(name string) (Plan, error) {
	const gib, day = 1 << 30, 24 * time.Hour
	switch name {
	case "starter":
		return Plan{Spools: 1, Replicas: 1, Queues: 1_000, Messages: 50_000, StoredBytes: 15 * gib / 10, Retention: 7 * day, RequestRate: 1000}, nil
	case "pro":
		return Plan{Spools: 5, Replicas: 2, Queues: 10_000, Messages: 100_000, StoredBytes: 31 * gib / 10, Retention: 14 * day, RequestRate: 1000}, nil
	case "business":
		return Plan{Spools: 5, Replicas: 3, Queues: 100_000, Messages: 150_000, StoredBytes: 46 * gib / 10, Retention: 30 * day, RequestRate: 1000}, nil
	case "unlimited":
		return Plan{}, nil
	}
	return Plan{}, fault.New(fault.Invalid, "there is no plan %.64q; choose starter, pro, business, unlimited or one that the configuration defines", name)
}

func (n *Node) planNamed(name string) (Plan, error) {
	if name == "" {
		return n.options.Plan, nil
	}
	if plan, defined := n.options.Plans[name]; defined {
		return plan, nil
	}
	return PlanNamed(name)
}

func (p Plan) caps() state.Caps {
	return state.Caps{Queues: p.Queues, Messages: p.Messages, StoredBytes: p.StoredBytes, Retention: p.Retention}
}
