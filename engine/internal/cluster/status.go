package cluster

import (
	"context"
	"slices"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/host"
	"github.com/bobbin-queue/bobbin/engine/internal/replica"
)

// Status is the cluster as one node sees it. A lone node has no name and no Nodes.
type Status struct {
	Node string
	// Format is the one that the cluster writes. It rises once every node reads a newer one.
	Format  int
	Nodes   []NodeStatus
	Catalog SpoolStatus
	Spools  []SpoolStatus
}

// NodeStatus describes a member.
type NodeStatus struct {
	Name, Address string
	Up            bool
	// Removing is set from RemoveNode on, and Draining from its own Drain.
	Removing, Draining bool
	// Format is the newest that its release reads, or 0 if it has not been heard from.
	Format int
}

// SpoolStatus is a spool as its primary sees it.
type SpoolStatus struct {
	Account, Name string
	Replication   Replication
	// Nodes are where its copies should be, with the preferred primary first.
	Nodes []string

	// Available is false if no primary could be reached. Nothing below is known then.
	Available bool
	Primary   string
	// Committed counts the entries of its log.
	Committed uint64
	// Degraded is set while it should have several copies, and only one is current.
	// It then stores nothing new, unless it is growing from one replica.
	Degraded bool
	// Settled is set when every replica is where it should be, and current.
	Settled  bool
	Replicas []ReplicaStatus
}

// ReplicaStatus is one member of a spool's group.
type ReplicaStatus struct {
	Node string
	// Witness marks a voter with no data, which the first release made. A full copy will replace it.
	Witness bool
	// Voting is false until a new replica has caught up.
	Voting bool
	// Lag counts the committed entries that it is not known to have.
	Lag uint64
	// LagUnknown is set if the primary knows nothing of its log. Lag then counts from the primary's election.
	LagUnknown bool
	// LastSeen is when one that is not current was last heard from, if it has been. Lag counts from where it was then.
	LastSeen time.Time
	// Current is false once it has been silent or stuck for a second, until it has caught up.
	Current   bool
	Refilling bool
}

var (
	readStatus = NewRead("status", func(_ context.Context, s *host.Spool, _ struct{}) (replica.Status, error) {
		if r := s.Running(); r != nil && r.Status().Primary {
			return r.Status(), nil
		}
		return replica.Status{}, s.NotPrimary
	})
	listPrimaries = NewRead("primaries", func(_ context.Context, s *host.Spool, _ struct{}) (map[uint64]replica.Status, error) {
		led := map[uint64]replica.Status{}
		for _, s := range s.Host.View().Groups {
			if r := s.Running(); r != nil && r.Status().Primary {
				led[s.Number] = r.Status()
			}
		}
		return led, nil
	})
)

// Status asks each node that is up about the spools that it serves, and waits at most 3 seconds.
func (c *Cluster) Status(ctx context.Context) Status {
	h := c.host
	status := Status{Node: h.Name(), Format: int(h.Format())}
	for _, member := range catalog.Sorted(h.View().Nodes) {
		peer := h.Mesh.Peer(member.Name)
		status.Nodes = append(status.Nodes, NodeStatus{
			Name: member.Name, Address: member.Address, Up: peer.Up, Removing: member.Leaving, Draining: peer.Up && peer.Leaving, Format: int(peer.Format),
		})
	}

	ctx, cancel := h.WithTimeout(ctx, host.PrimaryWait)
	defer cancel()
	reports := askAll(ctx, c, h.Catalog, listPrimaries, struct{}{}) // The spools of a node that fails show as unavailable.

	for _, s := range h.View().Groups {
		var latest replica.Status
		for _, report := range reports {
			if led := report.output[s.Number]; led.Committed > latest.Committed { // A deposed primary may not know it yet.
				latest = led
			}
		}
		status.Spools = append(status.Spools, StatusOf(s, latest))
	}
	status.Catalog, status.Spools = status.Spools[0], status.Spools[1:]
	return status
}

// Status asks the spool's primary, and waits at most 3 seconds for one.
func (r Replicas) Status(ctx context.Context) SpoolStatus {
	primary, _ := readStatus.OnPrimary(ctx, r.spool, struct{}{}) // It then shows as unavailable.
	return StatusOf(r.spool, primary)
}

// StatusOf compares what a spool's primary reports with the spool's placement.
func StatusOf(s *host.Spool, primary replica.Status) SpoolStatus {
	record, placement := s.Record(), s.Placement()
	status := SpoolStatus{Account: record.Account, Name: record.Name, Replication: replicationOf(record), Nodes: slices.Clone(placement.Nodes)}
	if !primary.Primary {
		return status
	}
	members := max(1, len(placement.Nodes))
	status.Available, status.Committed, status.Degraded = true, primary.Committed, primary.Degraded
	status.Settled = len(primary.Members) == members && !slices.ContainsFunc(primary.Members, func(m consensus.MemberStatus) bool {
		return m.Learner || m.Lagging || m.Uninformed || !placement.Wants(m.Member) || (m.Leads && slices.Index(placement.Nodes, m.Node) > 0)
	})
	for _, m := range primary.Members {
		if m.Leads {
			status.Primary = m.Node
		}
		status.Replicas = append(status.Replicas, ReplicaStatus{
			Node: m.Node, Witness: m.Witness, Voting: !m.Learner, Current: !m.Lagging, Refilling: m.ReceivingSnapshot,
			Lag: m.Behind, LagUnknown: m.BehindUnknown, LastSeen: m.LastSeen.UTC(),
		})
	}
	return status
}
