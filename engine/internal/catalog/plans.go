package catalog

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
)

// Plans live in the catalog, and a node's settings only propose them, once at each
// start. A plan changes when every member proposes the same caps. So one node
// cannot shrink the cluster's data, and nodes that differ cannot take turns at
// changing a plan.

// defaultPlan is the name of the plan of each account that names none.
const defaultPlan = ""

const (
	gib = 1 << 30
	day = 24 * time.Hour
)

var builtInPlans = map[string]Caps{
	"starter":   {Spools: 1, Replicas: 1, Queues: 1_000, Messages: 50_000, StoredBytes: 15 * gib / 10, Retention: 7 * day, RequestRate: 1000},
	"pro":       {Spools: 5, Replicas: 2, Queues: 10_000, Messages: 100_000, StoredBytes: 31 * gib / 10, Retention: 14 * day, RequestRate: 1000},
	"business":  {Spools: 5, Replicas: 3, Queues: 100_000, Messages: 150_000, StoredBytes: 46 * gib / 10, Retention: 30 * day, RequestRate: 1000},
	"unlimited": {},
}

// Settings are the plans as one node's configuration defines them.
type Settings struct {
	// Node is the node's name, which is empty on a lone node.
	Node    string
	Default Caps
	// Named come before the built-in plans.
	Named map[string]Caps
	// Passive settings are never proposed, and only stand in for a plan that the catalog lacks.
	Passive bool
}

// Plan returns the caps that the settings give a plan.
func (s Settings) Plan(name string) (Caps, error) {
	if name == defaultPlan {
		return s.Default, nil
	}
	if caps, defined := s.Named[name]; defined {
		return caps, nil
	}
	return BuiltInPlan(name)
}

// BuiltInPlan returns the plan starter, pro, business or unlimited.
func BuiltInPlan(name string) (Caps, error) {
	if caps, defined := builtInPlans[name]; defined {
		return caps, nil
	}
	return Caps{}, fault.New(fault.Invalid, "there is no plan %.64q; choose starter, pro, business, unlimited or one that the configuration defines", name)
}

// Proposal is Plan, with nil for a plan that the settings do not define.
func (s Settings) Proposal(name string) *Caps {
	caps, err := s.Plan(name)
	if err != nil {
		return nil
	}
	return &caps
}

func sameCaps(a, b *Caps) bool { return reflect.DeepEqual(a, b) }

// IsShorter compares two retentions, of which 0 is the longest.
func IsShorter(retention, than time.Duration) bool {
	return retention != 0 && (than == 0 || retention < than)
}

// PlanTitle names a plan in a sentence.
func PlanTitle(name string) string {
	if name == defaultPlan {
		return "the default plan"
	}
	return "plan " + name
}

// DefinedPlan returns a plan as the catalog defines it, or as this node does until the catalog has it.
func (s *Snapshot) DefinedPlan(name string) (Caps, error) {
	if stored := s.Plans[name].Caps; stored != nil {
		return *stored, nil
	}
	return s.Settings.Plan(name)
}

// CapsOf returns the caps that are in force for an account, and none if there is
// no such account. One node's settings alone never expire a message.
func (s *Snapshot) CapsOf(account string) Caps {
	record, exists := s.Accounts[account]
	if !exists {
		return Caps{}
	}
	// A plan that nobody defines has no caps, since a guess could be too low. Problems reports it.
	caps, _ := s.DefinedPlan(record.Plan)
	if s.Plans[record.Plan].Caps == nil {
		caps.Retention = 0
		return caps
	}
	// Spools start before a node's settings reach the catalog. Without this they
	// would expire the messages that a longer retention was meant to keep.
	own, err := s.Settings.Plan(record.Plan)
	if err == nil && !s.Settings.Passive && IsShorter(caps.Retention, own.Retention) {
		caps.Retention = own.Retention
	}
	return caps
}

// AccountsOn lists the names of the accounts that have a plan.
func (s *Snapshot) AccountsOn(plan string) (names []string) {
	for _, account := range Sorted(s.Accounts) {
		if account.Plan == plan {
			names = append(names, account.Name)
		}
	}
	return names
}

// planNames lists, in order, the plans that the catalog or this node defines.
func (s *Snapshot) planNames() []string {
	names := slices.AppendSeq([]string{defaultPlan}, maps.Keys(builtInPlans))
	names = slices.AppendSeq(names, maps.Keys(s.Settings.Named))
	names = slices.AppendSeq(names, maps.Keys(s.Plans))
	slices.Sort(names)
	return slices.Compact(names)
}

// ProposePlans records where this node's settings differ from the catalog.
func (c *Change) ProposePlans() {
	base := c.Base
	for _, name := range base.planNames() {
		stored, own := base.Plans[name], base.Settings.Proposal(name)
		record := Plan{Name: name, Caps: stored.Caps, Proposed: map[string]*Caps{}}
		if record.Caps == nil && len(base.AccountsOn(name)) == 0 {
			record.Caps = own // A new plan that no account has can harm nobody.
		}
		for node, caps := range stored.Proposed {
			if _, isMember := base.Nodes[node]; isMember && node != base.Settings.Node {
				record.Proposed[node] = caps
			}
		}
		if !sameCaps(own, record.Caps) {
			record.Proposed[base.Settings.Node] = own
		}
		if !sameCaps(record.Caps, stored.Caps) || !maps.EqualFunc(record.Proposed, stored.Proposed, sameCaps) {
			c.Put(record)
		}
	}
}

// HasProposed reports whether a proposal of this node for a plan is waiting.
func (s *Snapshot) HasProposed(plan string) bool {
	_, proposed := s.Plans[plan].Proposed[s.Settings.Node]
	return proposed
}

// Dissenters lists the members that have not proposed this node's caps for a plan.
func (s *Snapshot) Dissenters(plan string) []string {
	own := s.Settings.Proposal(plan)
	return slices.DeleteFunc(Staying(s.Nodes), func(node string) bool {
		caps, proposed := s.Plans[plan].Proposed[node]
		return proposed && sameCaps(caps, own)
	})
}

// CheckPlans fails if an account has a plan that neither the catalog nor this node defines.
func (s *Snapshot) CheckPlans() error {
	for _, account := range Sorted(s.Accounts) {
		if _, err := s.DefinedPlan(account.Plan); err != nil {
			return fmt.Errorf("account %s: %w", account.Name, err)
		}
	}
	return nil
}

// PlanProblems tells an operator where the plans in force are not those of this node's settings.
func (s *Snapshot) PlanProblems() (problems []string) {
	for _, account := range Sorted(s.Accounts) {
		if _, err := s.DefinedPlan(account.Plan); err != nil {
			problems = append(problems, fmt.Sprintf("account %s has no caps on this node, which does not know its plan", account.Name))
		}
	}
	for _, plan := range Sorted(s.Plans) {
		own := s.Settings.Proposal(plan.Name)
		if own == nil || sameCaps(own, plan.Caps) {
			continue
		}
		awaited := "consent, as the change would drop data; see the log"
		if dissenters := s.Dissenters(plan.Name); len(dissenters) > 0 {
			awaited = fmt.Sprintf("the nodes %v to be started with the same settings", dissenters)
		}
		problems = append(problems, fmt.Sprintf("this node's settings for %s wait for %s", PlanTitle(plan.Name), awaited))
	}
	return problems
}
