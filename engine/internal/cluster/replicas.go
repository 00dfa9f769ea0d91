package cluster

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/host"
)

const moveWait = 10 * time.Second

// Replication is what a spool asks of the cluster. The zero value is the default.
type Replication struct {
	// Replicas is from 1 to 5, within the plan and the nodes. With 0 it is as
	// many as those allow, up to 3. A write is stored on at least two of them,
	// so a spool that asks for 2 keeps a third copy if there is a third node.
	Replicas int
	// RefuseSingleCopy has a spool that grows from one replica refuse its calls
	// until the second has filled. Otherwise it serves from the one meanwhile.
	RefuseSingleCopy bool
}

func replicationOf(spool *catalog.Spool) Replication {
	return Replication{Replicas: spool.Replicas, RefuseSingleCopy: spool.Placement.RefuseSingleCopy}
}

func (r Replication) applyTo(spool *catalog.Spool) {
	spool.Replicas, spool.Placement.RefuseSingleCopy = r.Replicas, r.RefuseSingleCopy
}

// Replicas manages those of one spool, from any node.
type Replicas struct {
	cluster *Cluster
	spool   *host.Spool
}

// ReplicasOf returns a spool's.
func (c *Cluster) ReplicasOf(s *host.Spool) Replicas { return Replicas{c, s} }

// EditSpool stores what edit makes of a spool's record.
func (c *Cluster) EditSpool(s *host.Spool, edit func(*catalog.Change, *catalog.Spool) error) error {
	return c.Change(func(change *catalog.Change) error {
		stored := change.Base.Spools[s.Number]
		if stored == nil {
			return fault.New(fault.SpoolNotFound, "spool %q has been deleted", s.Record().Name)
		}
		record := *stored
		err := edit(change, &record)
		if !reflect.DeepEqual(&record, stored) {
			change.Put(record)
		}
		return err
	})
}

// SetReplication changes what the spool asks for. New replicas fill in the
// background, and old ones stay until they have.
func (r Replicas) SetReplication(edit func(*Replication)) error {
	return r.cluster.EditSpool(r.spool, func(change *catalog.Change, record *catalog.Spool) error {
		asked := replicationOf(record)
		edit(&asked)
		if asked.Replicas != record.Replicas {
			if err := checkReplicas(change.Base, record.Account, asked.Replicas); err != nil {
				return err
			}
		}
		asked.applyTo(record)
		r.cluster.place(change.Base, record, change.Base.CapsOf(record.Account))
		return nil
	})
}

// MovePrimary makes a node the spool's primary, now and whenever it can be. If that
// node has no copy it takes over the primary's, which may outlast the 10 seconds
// that the call waits: it reports whether it is done.
func (r Replicas) MovePrimary(ctx context.Context, node string) (done bool, err error) {
	c, h := r.cluster, r.cluster.host
	err = c.EditSpool(r.spool, func(change *catalog.Change, record *catalog.Spool) error {
		if err := c.checkUsable(change.Base, node); err != nil {
			return err
		}
		placement := record.Placement.WithoutWitness()
		placement.Nodes = slices.Clone(placement.Nodes)
		if !slices.Contains(placement.Nodes, node) {
			placement.Nodes[0] = node
		}
		placement.Nodes = catalog.Prefer(placement.Nodes, node)
		record.Placement = c.planner(change.Base, change.Base.Nodes).Place(placement, len(placement.Nodes), false)
		return nil
	})
	if err != nil {
		return false, err
	}
	return h.Await(ctx, moveWait, func() bool { return h.Mesh.FindPrimary(r.spool.Number) == node }), nil
}
