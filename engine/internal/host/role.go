package host

import (
	"fmt"
	"net"
	"path/filepath"

	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/mesh"
	"github.com/bobbin-queue/bobbin/engine/internal/metrics"
	"github.com/bobbin-queue/bobbin/engine/internal/replica"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// Role is what differs between a lone node, a member of a cluster and a standby.
// [Lone] is the first, and the other two embed it for what they have in common with it.
type Role interface {
	// CheckDirectory refuses one that belongs to a node of another kind or name.
	CheckDirectory(h *Host) error
	// CheckCatalog refuses a start under the node's settings.
	CheckCatalog(*catalog.Snapshot) error
	// CheckLoaded takes the outcome of reading a spool's files at a start, and returns an error that refuses the start.
	CheckLoaded(s *Spool, hasFiles bool, err error) error
	// CheckStarted does the same for the errors of starting the replicas.
	CheckStarted(err error) error
	// Identify gives a new directory its cluster, if the node is to be one by itself.
	Identify(*mesh.IdentityFile) error

	// Format returns the format to write, given the one that the catalog records.
	Format(recorded event.Format) event.Format
	// NotPrimary returns the refusal of a call for a spool that this node does not serve.
	NotPrimary(spool uint64) error

	// Joiner returns the start of an empty replica that others will fill, if this node should have one.
	Joiner(s *Spool) (bootstrap store.Bootstrap, wanted bool)
	// Source returns where a replica is to get its entries.
	Source(s *Spool) replica.Source
	// IsCurrent reports whether files of a generation may serve the spool.
	IsCurrent(s *Spool, generation uint64) bool
	// Replaceable reports whether another node should have all that this one's replica has.
	Replaceable(s *Spool) bool
	// CatalogApplied runs on the reconciler, before each of its passes over the spools.
	CatalogApplied() error

	// Accept takes a peer's stream of calls or of clients' requests. The spool may be nil.
	Accept(from string, use mesh.Use, s *Spool, conn net.Conn)
	// Report adds to the node's metrics, and returns the problems that an operator should know of.
	Report(h *Host, node *metrics.Node) (problems []string)
}

// Lone is the role of a node that has no peers. Nobody can stand in for it, so it
// refuses to start with a replica that is damaged or missing.
type Lone struct{}

// CheckDirectory implements Role.
func (Lone) CheckDirectory(h *Host) error {
	switch self := h.Identity.Get(); {
	case self.Standby:
		return fmt.Errorf("%s belongs to a follower; promote it before it is served", h.Dir)
	case self.Name != "" && h.Name() == "":
		return fmt.Errorf("%s belongs to node %q of a cluster; start it with that name and its peers", h.Dir, self.Name)
	}
	return nil
}

// CheckCatalog implements Role.
func (Lone) CheckCatalog(snapshot *catalog.Snapshot) error { return snapshot.CheckPlans() }

// CheckLoaded implements Role. A directory that is being recovered from a
// cluster's or a standby's may lack some spools, but a lone node's own may not.
func (Lone) CheckLoaded(s *Spool, hasFiles bool, err error) error {
	self := s.Host.Identity.Get()
	ownDirectory := self.Name == "" && !self.Standby && !self.ForcingNewCluster
	if err == nil && !hasFiles && ownDirectory && s.hasRun() {
		return &disk.DamageError{Path: filepath.Join(s.Dir(), "manifest"), Reason: "it is missing"}
	}
	return err
}

// CheckStarted implements Role.
func (Lone) CheckStarted(err error) error { return err }

// Identify implements Role.
func (Lone) Identify(file *mesh.IdentityFile) error {
	if file.Get().Cluster != 0 {
		return nil
	}
	return file.Update(func(self *mesh.Identity) { self.Cluster, self.Bootstrapped = mesh.NewID(), true })
}

// Format implements Role. No other node has to read what it writes.
func (Lone) Format(event.Format) event.Format { return event.NewestFormat }

// NotPrimary implements Role.
func (Lone) NotPrimary(uint64) error { return errNotRunning }

// Joiner implements Role.
func (Lone) Joiner(*Spool) (store.Bootstrap, bool) { return store.Bootstrap{}, false }

// Source implements Role. A lone node's replica is a Raft group of one.
func (Lone) Source(s *Spool) replica.Source {
	peers := replicaPeers{s.Host.Mesh, s.Number, s.Record().Generation()}
	return replica.Raft{Peers: peers, Placement: s.Placement(), SyncCommits: s.IsCatalog()}
}

// IsCurrent implements Role.
func (Lone) IsCurrent(s *Spool, generation uint64) bool { return generation == s.Record().Generation() }

// Replaceable implements Role.
func (Lone) Replaceable(*Spool) bool { return false }

// CatalogApplied implements Role.
func (Lone) CatalogApplied() error { return nil }

// Accept implements Role.
func (Lone) Accept(_ string, _ mesh.Use, _ *Spool, conn net.Conn) { _ = conn.Close() }

// Report implements Role.
func (Lone) Report(h *Host, _ *metrics.Node) []string { return h.View().PlanProblems() }
