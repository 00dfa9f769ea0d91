package engine

import (
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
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
	caps, err := catalog.BuiltInPlan(name)
	return Plan(caps), err
}
