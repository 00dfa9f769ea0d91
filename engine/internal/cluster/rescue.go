package cluster

import (
	"context"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/host"
	"github.com/bobbin-queue/bobbin/engine/internal/mesh"
)

// A Raft group that has lost its majority for good can never commit again. The way
// out is to force a new group: the catalog gives the spool a later generation whose
// only initial member is one survivor. That node's host rewrites its files to match,
// in a new epoch, and every other host sets its own aside.

var readRecoveryPoint = NewRead("remnant", func(_ context.Context, s *host.Spool, _ struct{}) (host.RecoveryPoint, error) {
	return s.RunningPoint(), nil
})

// Rescue is for a spool that has lost most of its replicas for good, in a cluster
// that still has most of its nodes. If confirm agrees, the spool goes on from
// what one node has of it, in a new epoch, and gets its replicas back. Any other
// copy is set aside. A spool that has a primary is refused. One of several replicas
// serves again once a second copy has filled, for which this waits up to 10 seconds.
func (r Replicas) Rescue(ctx context.Context, node string, confirm func(host.RecoveryPoint) bool) error {
	c, s := r.cluster, r.spool
	// This writes nothing. As a change, it checks the node against the latest catalog.
	if err := c.Change(func(change *catalog.Change) error { return c.checkUsable(change.Base, node) }); err != nil {
		return err
	}
	if awaitPrimary(ctx, s, host.PrimaryWait) {
		return fault.New(fault.Invalid, "spool %s has a primary, and needs no recovery", s.Record().Title())
	}
	point, err := readRecoveryPoint.on(ctx, node, s, struct{}{})
	if err != nil {
		return fault.New(fault.Unavailable, "node %s did not say what it has of the spool", node)
	}
	if !confirm(point) {
		return nil
	}
	err = c.EditSpool(s, func(change *catalog.Change, record *catalog.Spool) error {
		record.Placement.Nodes, record.Placement.Witness = []string{node}, ""
		if err := c.beginGroup(record, change.NextNumber(c.strays)); err != nil {
			return err
		}
		c.place(change.Base, record, change.Base.CapsOf(record.Account))
		return nil
	})
	if err != nil {
		return err
	}
	if !awaitPrimary(ctx, s, moveWait) {
		return fault.New(fault.Unconfirmed, "the recovery is recorded, but node %s does not serve the spool yet; see its log", node)
	}
	c.host.Await(ctx, moveWait, func() bool { // A large spool takes longer, and its status says so.
		status := r.Status(ctx)
		return status.Available && !status.Degraded
	})
	return nil
}

// finishForcing is the last step of forcing a new cluster on a directory: it drops
// the old members, and gives every spool a new group on this node alone. After a
// crash it runs again, which only starts another epoch.
func (c *Cluster) finishForcing() error {
	err := c.Change(func(change *catalog.Change) error {
		for _, node := range change.Base.Nodes {
			change.Remove(node)
		}
		for _, spool := range catalog.Sorted(change.Base.Spools) {
			record := *spool
			record.Placement = consensus.Placement{RefuseSingleCopy: record.Placement.RefuseSingleCopy}
			if err := c.beginGroup(&record, change.NextNumber(c.strays)); err != nil {
				return err
			}
			change.Put(record)
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, s := range c.host.View().Hosted() {
		if err := s.StartErr(); err != nil {
			return err
		}
	}
	return c.host.Identity.Update(func(self *mesh.Identity) { self.ForcingNewCluster = false })
}
