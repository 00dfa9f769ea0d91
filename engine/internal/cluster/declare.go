package cluster

import (
	"slices"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
)

// At each start a node declares the plans and the keys of its configuration.

// declarePlans proposes this node's plans, and adopts those that it can.
func (c *Cluster) declarePlans(force bool) error {
	return c.onceUpgraded(func() error {
		err := c.Change(func(change *catalog.Change) error {
			change.ProposePlans()
			return nil
		})
		if err != nil {
			return err
		}
		view := c.host.View()
		for _, plan := range catalog.Sorted(view.Plans) {
			if !view.HasProposed(plan.Name) {
				continue
			}
			if err := c.adoptPlan(plan.Name, force); err != nil {
				return err
			}
		}
		return nil
	})
}

// ForcePlans consents to the messages and copies that this node's plans drop.
// Without it, a node whose settings would drop any runs under the plans that it had
// before, logs what would go, and says so in its health. In a cluster, call it
// after Join: it covers the plans that every member was started with.
func (c *Cluster) ForcePlans() error { return c.declarePlans(true) }

// adoptPlan stores this node's proposal if the members agree on it, and otherwise
// logs why it waits. A plan that no settings define is removed once no account has it.
func (c *Cluster) adoptPlan(name string, force bool) error {
	own := c.host.Plans.Proposal(name)
	var dissenters []string
	err := c.changeUnlessLossy(force, func(change *catalog.Change) ([]Shrinkage, error) {
		dissenters = nil
		if !change.Base.HasProposed(name) { // Another node has just adopted it.
			return nil, nil
		}
		dissenters = change.Base.Dissenters(name)
		switch accounts := change.Base.AccountsOn(name); {
		case len(dissenters) > 0:
		case own != nil:
			change.Put(catalog.Plan{Name: name, Caps: own})
			return c.applyPlan(change, *own, accounts...), nil
		case len(accounts) == 0:
			change.Remove(change.Base.Plans[name])
		}
		return nil, nil
	})
	switch log, title := c.host.Log, catalog.PlanTitle(name); {
	case fault.KindOf(err) == fault.ConsentNeeded:
		log.Warn().Msgf("%s waits for consent, as %v; to go ahead, start once with --yes", title, err)
	case err != nil || own == nil:
		return err
	case len(dissenters) > 0:
		log.Warn().Strs("waiting_for", dissenters).Msgf("%s waits until every node has proposed the same settings for it, as each does at its start", title)
	case force:
		log.Warn().Msgf("%s has changed, by consent", title)
	}
	return nil
}

// KeepDeclaredKeys records the ids of all the keys in this node's configuration,
// and revokes each that it declared at an earlier start and lacks now. The last
// operator key stays, until a later call finds another. Call it after DeclareKey.
func (c *Cluster) KeepDeclaredKeys(ids []string) error {
	h := c.host
	return c.onceUpgraded(func() error {
		var revoked, spared []string
		err := c.Change(func(change *catalog.Change) error {
			self := h.Identity.Get()
			// The node where a cluster began also answers for what it declared as a lone node.
			earlier := slices.DeleteFunc(catalog.Sorted(change.Base.Declared), func(list catalog.Declared) bool {
				isOwn := list.Node == h.Name() || (list.Node == "" && self.Bootstrapped)
				return !isOwn || list.Cluster != self.Cluster
			})
			revoked, spared = change.KeepDeclared(earlier, catalog.Declared{Cluster: self.Cluster, Node: h.Name(), Keys: ids})
			return nil
		})
		if err != nil {
			return err
		}
		for _, id := range revoked {
			h.Log.Warn().Str("key", id).Msg("a key is revoked, as the configuration file no longer declares it")
		}
		for _, id := range spared {
			h.Log.Warn().Str("key", id).Msg("a key that is no longer declared still works, as it is the last operator key")
		}
		return nil
	})
}
