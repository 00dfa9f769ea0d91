// Package standby keeps a read-only copy of another server in step, by log
// shipping. The docs and the command line call such a node a follower.
//
// A standby's replicas belong to no Raft group. For the catalog and for each spool
// it asks the server for a stream, which brings a snapshot if the standby needs one
// and then each entry that the server commits. The standby stores and applies those
// by the same code as any replica. The server never waits for it.
package standby

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/host"
	"github.com/bobbin-queue/bobbin/engine/internal/mesh"
	"github.com/bobbin-queue/bobbin/engine/internal/metrics"
	"github.com/bobbin-queue/bobbin/engine/internal/replica"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// Standby is the role of a node that follows a server.
type Standby struct {
	host.Lone
	host *host.Host
	// openedAt is by the clock's Elapsed.
	openedAt time.Duration

	mu sync.Mutex
	// progress is by the spool's number.
	progress map[uint64]progress
}

// Open starts a standby on its copy, which is empty at first. Follow brings it up to date.
func Open(config host.Config) (*Standby, error) {
	config.Plans.Passive = true
	s := &Standby{openedAt: config.Clock.Elapsed(), progress: map[uint64]progress{}}
	h, err := host.Open(config, s, host.Peers{})
	if err != nil {
		return nil, err
	}
	s.host = h
	for _, step := range []func() error{h.CheckDirectory, h.Load, h.Start, h.Space.RestoreEmergencyFile} {
		if err := step(); err != nil {
			return nil, errors.Join(err, h.Close())
		}
	}
	return s, nil
}

// Host returns the standby's.
func (s *Standby) Host() *host.Host { return s.host }

// Join waits until the standby has any accounts and keys.
func (s *Standby) Join(ctx context.Context) error {
	return s.host.Mesh.Await(ctx, func() bool { return s.catalogVersion() > 0 })
}

// catalogVersion is the one that the host has acted on.
func (s *Standby) catalogVersion() uint64 { return s.host.Mesh.Peer(s.host.Name()).Catalog }

// CheckDirectory implements host.Role.
func (*Standby) CheckDirectory(h *host.Host) error {
	switch self := h.Identity.Get(); {
	case self.Cluster == 0:
		return host.CheckEmpty(h.FS, h.Dir, filepath.Base(h.Identity.Path())+disk.TempSuffix)
	case !self.Standby:
		return fmt.Errorf("%s holds a server's own data; a follower needs an empty directory", h.Dir)
	}
	return nil
}

// CheckCatalog implements host.Role. A standby enforces no plan, so it need not know them.
func (*Standby) CheckCatalog(*catalog.Snapshot) error { return nil }

// Identify implements host.Role. The cluster's id is what the server knows the standby by.
func (*Standby) Identify(file *mesh.IdentityFile) error {
	if file.Get().Cluster != 0 {
		return nil
	}
	return file.Update(func(self *mesh.Identity) { self.Cluster, self.Bootstrapped, self.Standby = mesh.NewID(), true, true })
}

// Format implements host.Role.
func (*Standby) Format(recorded event.Format) event.Format { return recorded }

// NotPrimary implements host.Role.
func (*Standby) NotPrimary(uint64) error {
	return fault.New(fault.Unavailable, "this follower has no copy of the spool yet")
}

// Joiner implements host.Role. A standby has a replica of every spool.
func (*Standby) Joiner(*host.Spool) (store.Bootstrap, bool) {
	return store.Bootstrap{ID: mesh.NewID()}, true
}

// Source implements host.Role.
func (*Standby) Source(*host.Spool) replica.Source { return replica.Stream{} }

// IsCurrent implements host.Role. When the server recovers a spool, the standby
// keeps its copy of the old generation until a snapshot of the new one is whole.
func (*Standby) IsCurrent(*host.Spool, uint64) bool { return true }

// Report implements host.Role.
func (s *Standby) Report(h *host.Host, node *metrics.Node) (problems []string) {
	node.Standby = true
	for _, spool := range h.View().Groups {
		following := s.following(spool)
		node.StandbyLag = max(node.StandbyLag, following.Lag)
		if following.Problem != "" && spool.Running() != nil {
			problems = append(problems, spool.Wrap(errors.New("cannot follow the server: "+following.Problem)).Error())
		}
	}
	return problems
}
