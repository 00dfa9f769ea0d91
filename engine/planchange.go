package engine

import (
	"maps"
	"reflect"
	"slices"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
)

// Plans live in the catalog, and a node's settings only propose them, once at
// each start. A plan changes when every member proposes the same caps. So one
// node cannot shrink the cluster's data, and nodes that differ cannot take turns
// at changing a plan. Even an agreed change waits for ForcePlans if it would
// expire messages or delete copies.

// declarePlans is the part of a start that proposes this node's plans, and adopts those that it can.
func (n *Node) declarePlans(force bool) error {
	return n.onceUpgraded(func() error {
		if err := n.change(n.proposePlans); err != nil {
			return err
		}
		return n.adoptPlans(force)
	})
}

// ForcePlans consents to the messages and copies that Options.Plan and
// Options.Plans drop. Without it, a node whose settings would drop any runs under
// the plans that it had before, logs what would go, and says so in Health. In a
// cluster, call it after Join: it covers the plans that every member was started with.
func (n *Node) ForcePlans() error { return n.declarePlans(true) }

// planNames lists, in order, the plans that the catalog or this node defines.
func (n *Node) planNames() []string {
	names := append([]string{defaultPlan}, builtInPlans...)
	names = slices.AppendSeq(names, maps.Keys(n.options.Plans))
	names = slices.AppendSeq(names, maps.Keys(n.plans))
	slices.Sort(names)
	return slices.Compact(names)
}

// ownCaps is nil for a plan that this node's settings do not define.
func (n *Node) ownCaps(name string) *catalog.Caps {
	plan, err := n.ownPlan(name)
	if err != nil {
		return nil
	}
	return plan.stored()
}

func sameCaps(a, b *catalog.Caps) bool { return reflect.DeepEqual(a, b) }

// proposePlans records where this node's settings differ from the catalog.
func (n *Node) proposePlans(change *catalog.Change) error {
	for _, name := range n.planNames() {
		stored, own := n.plans[name], n.ownCaps(name)
		record := catalog.Plan{Name: name, Caps: stored.Caps, Proposed: map[string]*catalog.Caps{}}
		if record.Caps == nil && len(n.accountsOnPlan(name)) == 0 {
			record.Caps = own // A new plan that no account has can harm nobody.
		}
		for node, caps := range stored.Proposed {
			if _, member := n.members[node]; member && node != n.name() {
				record.Proposed[node] = caps
			}
		}
		if !sameCaps(own, record.Caps) {
			record.Proposed[n.name()] = own
		}
		if !sameCaps(record.Caps, stored.Caps) || !maps.EqualFunc(record.Proposed, stored.Proposed, sameCaps) {
			change.Put(record)
		}
	}
	return nil
}

// dissenters lists the members that have not proposed this node's caps for a plan.
func (n *Node) dissenters(name string) []string {
	own := n.ownCaps(name)
	return slices.DeleteFunc(staying(n.members), func(node string) bool {
		caps, proposed := n.plans[name].Proposed[node]
		return proposed && sameCaps(caps, own)
	})
}

// proposedPlans lists the plans for which this node has a proposal waiting.
func (n *Node) proposedPlans() (names []string) {
	n.mu.RLock()
	defer n.mu.RUnlock()
	for _, record := range sortedValues(n.plans) {
		if _, proposed := record.Proposed[n.name()]; proposed {
			names = append(names, record.Name)
		}
	}
	return names
}

// adoptPlans makes each of this node's proposals that the members agree on, and
// logs why the others wait.
func (n *Node) adoptPlans(force bool) error {
	for _, name := range n.proposedPlans() {
		var dissenters []string
		err := n.changeUnlessLossy(force, func(change *catalog.Change) ([]shrinkage, error) {
			dissenters = nil
			if _, proposed := n.plans[name].Proposed[n.name()]; !proposed {
				return nil, nil // Another node has just adopted it.
			}
			dissenters = n.dissenters(name)
			if len(dissenters) > 0 {
				return nil, nil
			}
			return n.adoptPlan(change, name), nil
		})
		switch {
		case fault.KindOf(err) == fault.ConsentNeeded:
			n.options.Logger.Warn().Msgf("%s waits for consent, as %v; to go ahead, start once with --yes", planTitle(name), err)
		case err != nil:
			return err
		case len(dissenters) > 0 && n.ownCaps(name) != nil:
			n.options.Logger.Warn().Strs("waiting_for", dissenters).Msgf("%s waits until every node has proposed the same settings for it, as each does at its start", planTitle(name))
		case force && len(dissenters) == 0 && n.ownCaps(name) != nil:
			n.options.Logger.Warn().Msgf("%s has changed, by consent", planTitle(name))
		}
	}
	return nil
}

// adoptPlan stores this node's caps for a plan. If the settings no longer define
// it, it is removed once no account has it.
func (n *Node) adoptPlan(change *catalog.Change, name string) []shrinkage {
	own, accounts := n.ownCaps(name), n.accountsOnPlan(name)
	if own == nil {
		if len(accounts) == 0 {
			change.Remove(n.plans[name])
		}
		return nil
	}
	change.Put(catalog.Plan{Name: name, Caps: own})
	return n.applyPlan(change, planOf(own), accounts...)
}

func planTitle(name string) string {
	if name == defaultPlan {
		return "the default plan"
	}
	return "plan " + name
}
