// Package cluster is what the nodes decide together: who the members are, where
// each spool's replicas go, and which format and plans are in force. It also
// carries calls and clients' requests to a spool's primary.
//
// Every decision is a change to the catalog, which any node can make with
// [Cluster.Change]. This package never touches a replica's files. Each node's host
// sees the change, and acts on it.
//
// A lone node is a cluster of one, whose catalog lists no members.
package cluster

import (
	"context"
	"errors"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/host"
	"github.com/bobbin-queue/bobbin/engine/internal/replica"
)

// readyWait is long enough to ask the peers, and too short to hide an election.
const readyWait = 300 * time.Millisecond

// Cluster is the cluster as one node takes part in it. It is safe for concurrent use.
type Cluster struct {
	host *host.Host
	// relay is nil on a node that has no peers.
	relay *Relay
	// readOnly refuses every change on a standby.
	readOnly error
	// strays are the numbers of the directories that the catalog has never known of. No spool is given one.
	strays []uint64
	// changing holds a value for the whole of a change to the catalog.
	changing chan struct{}
}

func newCluster(h *host.Host) *Cluster { return &Cluster{host: h, changing: make(chan struct{}, 1)} }

// ReadOnly returns the cluster of a standby, which can be asked but not changed.
func ReadOnly(h *host.Host) *Cluster {
	c := newCluster(h)
	c.readOnly = replica.ErrReadOnly
	return c
}

// OpenLone starts a node that has no peers, with the default account.
func OpenLone(config host.Config) (*Cluster, error) {
	h, err := host.Open(config, host.Lone{}, host.Peers{})
	if err != nil {
		return nil, err
	}
	c := newCluster(h)
	if err := c.startLone(); err != nil {
		return nil, errors.Join(err, h.Close())
	}
	return c, nil
}

func (c *Cluster) startLone() error {
	h := c.host
	if err := h.CheckDirectory(); err != nil {
		return err
	}
	forced := h.Identity.Get().ForcingNewCluster
	if forced {
		if err := h.Catalog.ForceNewGroup(0); err != nil {
			return h.Catalog.Wrap(err)
		}
	}
	if err := h.Load(); err != nil {
		return err
	}
	c.strays = h.Strays()
	for _, number := range c.strays {
		h.Log.Warn().Str("dir", host.SpoolDir(h.Dir, number)).Msg("a directory belongs to no spool, and is left alone")
	}
	if err := h.Start(); err != nil {
		return err
	}

	steps := []func() error{c.raiseFormat, c.createDefaultAccount, func() error { return c.declarePlans(false) }}
	if forced { // A restore, salvage, promotion or rescue keeps the plans that the data came with.
		steps = []func() error{c.finishForcing, c.raiseFormat, c.createDefaultAccount}
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return h.Space.RestoreEmergencyFile()
}

// Host returns this node's.
func (c *Cluster) Host() *host.Host { return c.host }

// Ready returns nil if a request for a spool would be served now, here or through another node.
func Ready(ctx context.Context, s *host.Spool) error {
	h := s.Host
	self, isMember := h.View().Nodes[h.Name()]
	switch {
	case h.Mesh.Peer(h.Name()).Leaving || h.Closed():
		return fault.New(fault.Unavailable, "the node is stopping")
	case h.DiskHung():
		return host.ErrDiskHung
	case h.Name() != "" && (!isMember || self.Leaving):
		return fault.New(fault.Unavailable, "the node is being removed from its cluster")
	}
	ctx, cancel := h.WithTimeout(ctx, readyWait)
	defer cancel()
	_, err := probe.OnPrimary(ctx, s, struct{}{})
	if errors.Is(err, context.Canceled) {
		return errNoPrimary
	}
	return err
}

var probe = NewRead("probe", func(ctx context.Context, s *host.Spool, none struct{}) (struct{}, error) {
	_, err := s.Primary(ctx)
	return none, err
})
