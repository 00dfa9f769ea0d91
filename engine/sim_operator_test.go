package engine_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

// operator changes the catalog through any node, one call at a time.
type operator struct {
	*cluster
	chance *rand.Rand
	spools []*record
	// members are the machines that should be on.
	members []string
	// joining or leaving is a node whose change is to be tried until it is done.
	joining, leaving string
	// listed says whether a spool exists, unless that is in doubt.
	listed map[string]bool
	made   int
	// keepCopies is set once a disk may have damage that nothing has read yet.
	keepCopies bool
}

func (o *operator) call(what string, run func(*engine.Node) error) (err error) {
	err = fault.New(fault.Unavailable, "no node is open")
	// A node that waits to be added can only refuse, and a run of such refusals would look like a stuck cluster.
	if open := slices.DeleteFunc(o.open(), func(p *process) bool { return p.machine.name == o.joining }); len(open) > 0 {
		p := oneOf(o.chance, open...)
		o.wait(time.Millisecond, 0, p)
		o.logf("ask %s to %s", p.machine.name, what)
		if err = run(p.node); p.isDead() {
			err = fault.New(fault.Unconfirmed, "the connection was lost")
		}
	}
	o.logf("asked to %s: %v", what, err)
	return err
}

func (o *operator) onSpool(what string, run func(*engine.Spool) error) {
	o.onNamed(oneOf(o.chance, o.spools...).spool, what, run)
}

func (o *operator) onNamed(name, what string, run func(*engine.Spool) error) {
	_ = o.call(what+" for "+name, func(n *engine.Node) error { // The checks hold whatever comes of it.
		spool, err := n.Spool(name)
		if err != nil {
			return err
		}
		return run(spool)
	})
}

func (o *operator) act() {
	switch roll := o.chance.IntN(11); {
	case o.joining != "" || o.leaving != "":
		_ = o.changeMembers() // It is tried again.
	case o.keepCopies && (roll == 2 || roll == 3 || roll == 10): // A move could give up the one good copy.
	case roll < 2:
		asked := engine.Replication{Replicas: oneOf(o.chance, 1, 2, 2, 3), RefuseSingleCopy: o.chance.IntN(3) == 0}
		if o.keepCopies {
			asked.Replicas = 3
		}
		r := oneOf(o.chance, o.spools...)
		o.locked(func() { r.replicated = r.replicated && asked.Replicas > 1 })
		o.onNamed(r.spool, fmt.Sprintf("set %+v", asked), func(s *engine.Spool) error {
			return s.Replicas().SetReplication(func(r *engine.Replication) { *r = asked })
		})
	case roll < 4:
		to := oneOf(o.chance, o.members...)
		o.onSpool("move the primary to "+to, func(s *engine.Spool) error {
			waiting, cancel := context.WithCancel(ctx)
			cancel() // The move goes on, amid whatever comes next.
			return errOf(s.Replicas().MovePrimary(waiting, to))
		})
	case roll < 6:
		o.onSpool("take a checkpoint", func(s *engine.Spool) error { return s.Checkpoint(ctx) })
	case roll < 7:
		_ = o.call("take a checkpoint of the catalog", func(n *engine.Node) error { return n.CheckpointCatalog(ctx) })
	case roll < 9:
		o.createOrDelete()
	case roll < 10:
		o.configureHistory()
	default:
		o.planMembers()
	}
}

func (o *operator) configureHistory() {
	r, enabled, payloads := oneOf(o.chance, o.spools...), o.chance.IntN(4) > 0, o.chance.IntN(2) == 0
	o.locked(func() { r.historyWasOff = r.historyWasOff || !enabled })
	o.onNamed(r.spool, fmt.Sprintf("keep history (%t) with payloads (%t)", enabled, payloads), func(s *engine.Spool) error {
		return s.ConfigureHistory(ctx, func(h *engine.HistorySettings) { h.Enabled, h.KeepPayloads = enabled, payloads })
	})
}

func (o *operator) createOrDelete() {
	name, create := fmt.Sprint("extra", o.made), !o.listed[fmt.Sprint("extra", o.made)]
	if create {
		o.made++
		name = fmt.Sprint("extra", o.made)
	}
	replication := engine.Replication{Replicas: oneOf(o.chance, 0, 2)}
	switch outcomeOf(o.call(fmt.Sprintf("make (%t) or delete %s", create, name), func(n *engine.Node) error {
		account, err := n.Account(engine.DefaultAccount)
		if err != nil {
			return err
		} else if create {
			return errOf(account.CreateReplicated(name, replication))
		}
		return account.DeleteSpool(name)
	})) {
	case confirmed:
		o.listed[name] = create
	case refused:
		o.listed[name] = !create
	case inDoubt:
		delete(o.listed, name)
	}
}

// wrongCatalog compares each node's spools with what the operator was told.
func (o *operator) wrongCatalog() error {
	for _, p := range o.open() {
		for name, exists := range o.listed {
			if _, err := p.node.Spool(name); (err == nil) != exists {
				return fmt.Errorf("the operator was told that %s exists: %t, and %s disagrees", name, exists, p.machine.name)
			}
		}
	}
	return nil
}

func (o *operator) planMembers() {
	unused := slices.IndexFunc(machineNames, func(name string) bool { return o.machines[name].peers == nil })
	if len(o.members) > 3 && (unused < 0 || o.chance.IntN(3) > 0) {
		o.leaving = oneOf(o.chance, o.members...)
	} else if unused >= 0 {
		o.joining = machineNames[unused]
		o.enlist(o.joining, o.members...)
		o.locked(func() { o.members = append(slices.Clip(o.members), o.joining) })
	}
}

// enlist starts an empty node that knows of the others, who do not know of it.
func (c *cluster) enlist(name string, others ...string) {
	c.machines[name].peers = map[string]string{name: addressOf(name)}
	for _, other := range others {
		c.machines[name].peers[other] = addressOf(other)
	}
	c.start(name)
}

// changeMembers returns an error while there is more to do. A node that has been removed is switched off at once.
func (o *operator) changeMembers() (err error) {
	if o.joining != "" {
		if err = o.call("add "+o.joining, func(n *engine.Node) error { return n.Cluster().AddNode(o.joining, addressOf(o.joining)) }); err == nil {
			o.joining = ""
		}
	} else if o.leaving != "" {
		err = o.call("remove "+o.leaving, func(n *engine.Node) error { return removeNode(n, o.leaving) })
		if err == nil || fault.KindOf(err) == fault.NodeNotFound {
			o.locked(func() { o.members = without(o.members, o.leaving) })
			o.cutPower(o.leaving)
			o.leaving, err = "", nil
		}
	}
	return err
}

func removeNode(through *engine.Node, name string) error {
	remaining, err := through.Cluster().RemoveNode(ctx, name)
	if err == nil && remaining > 0 {
		return fmt.Errorf("%d groups still count on %s", remaining, name)
	}
	return err
}
