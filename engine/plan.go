package engine

import (
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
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

// builtInPlans are the names that PlanNamed knows.
var builtInPlans = []string{"starter", "pro", "business", "unlimited"}

// defaultPlan is the name of the plan of each account that names none.
const defaultPlan = ""

// ownPlan returns a plan as this node's settings define it.
func (n *Node) ownPlan(name string) (Plan, error) {
	if name == defaultPlan {
		return n.options.Plan, nil
	}
	if plan, defined := n.options.Plans[name]; defined {
		return plan, nil
	}
	return PlanNamed(name)
}

// definedPlan returns a plan as the catalog defines it, or as this node does
// until the catalog has it. It is called under either of the view's mutexes.
func (n *Node) definedPlan(name string) (Plan, error) {
	if stored := n.plans[name].Caps; stored != nil {
		return planOf(stored), nil
	}
	return n.ownPlan(name)
}

// planInForce is definedPlan, except that one node's settings never expire a message.
func (n *Node) planInForce(name string) Plan {
	// A plan that nobody defines has no caps, since a guess could be too low. Health reports it.
	plan, _ := n.definedPlan(name)
	if n.plans[name].Caps == nil {
		plan.Retention = 0
		return plan
	}
	// Spools start before a node's settings reach the catalog. Without this they
	// would expire the messages that a longer retention was meant to keep.
	own, err := n.ownPlan(name)
	if err == nil && !n.options.Follower && isShorter(plan.Retention, own.Retention) {
		plan.Retention = own.Retention
	}
	return plan
}

// isShorter compares two retentions, of which 0 is the longest.
func isShorter(retention, than time.Duration) bool {
	return retention != 0 && (than == 0 || retention < than)
}

// accountsOnPlan is called under either of the view's mutexes.
func (n *Node) accountsOnPlan(name string) (accounts []*Account) {
	for _, account := range n.accounts {
		if account.terms.Load().Plan == name {
			accounts = append(accounts, account)
		}
	}
	return accounts
}

func planOf(stored *catalog.Caps) Plan {
	return Plan{
		Spools: stored.Spools, Replicas: stored.Replicas, Queues: stored.Queues, Messages: stored.Messages,
		StoredBytes: stored.StoredBytes, Retention: time.Duration(stored.RetentionNanos), RequestRate: stored.RequestRate,
	}
}

func (p Plan) stored() *catalog.Caps {
	return &catalog.Caps{
		Spools: p.Spools, Replicas: p.Replicas, Queues: p.Queues, Messages: p.Messages,
		StoredBytes: p.StoredBytes, RetentionNanos: int64(p.Retention), RequestRate: p.RequestRate,
	}
}

func (p Plan) caps() state.Caps {
	return state.Caps{Queues: p.Queues, Messages: p.Messages, StoredBytes: p.StoredBytes, Retention: p.Retention}
}
