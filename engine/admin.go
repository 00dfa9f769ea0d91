package engine

import (
	"context"

	"github.com/bobbin-queue/bobbin/engine/admin"
	"github.com/bobbin-queue/bobbin/engine/internal/history"
	"github.com/bobbin-queue/bobbin/engine/internal/recovery"
	"github.com/bobbin-queue/bobbin/engine/internal/shipping"
)

// These lead to package admin, and are as unstable as it is.

// Cluster returns the node's part in its cluster, which may be of one.
func (n *Node) Cluster() *admin.Cluster { return n.cluster }

// Replicas manages the spool's, from any node.
func (s *Spool) Replicas() admin.Replicas { return s.node.cluster.ReplicasOf(s.hosted) }

// Scrub removes from every replica's disk what is left of the messages that are gone by now,
// and erases the spool's history. It says how that went for each copy.
func (s *Spool) Scrub(ctx context.Context) ([]admin.ScrubbedCopy, error) {
	const catchUpWait = 3 * shipping.HeartbeatEvery
	standby := s.node.Standby()
	current := standby == nil || standby.AwaitCurrent(ctx, s.hosted, catchUpWait)
	copies, err := s.node.cluster.Scrub(ctx, s.hosted)
	for i := range copies {
		if !current && copies[i].Problem == "" {
			copies[i].Problem = "it has not caught up with the server, and so keeps what was removed there since"
		}
	}
	return copies, err
}

// Standby returns nil unless the node was opened with Options.Standby.
func (n *Node) Standby() *admin.Standby { return n.shipper.Standby }

// Shipper returns what serves the node's log to standbys and backups.
func (n *Node) Shipper() admin.Shipper { return n.shipper }

// Directory returns the data directory of a stopped node, to verify or recover.
func (o Options) Directory(dir string) admin.Directory { return recovery.At(o.hostConfig(dir)) }

// Dump visits the events that a directory's log has of one spool, which is a name
// or "account/name". It reads on past damage, and tells found of it.
func Dump(dir admin.Directory, spool string, visit func(Event) error, found func(admin.Finding)) error {
	return dir.Dump(spool, func(e history.Event) error { return visit(newEvent(e)) }, found)
}

// NoteLeftOut has Health say, until the node is closed, that something which its
// configuration declares was left out of its start for want of consent.
func (n *Node) NoteLeftOut(what string) { n.leftOut.Store(what, nil) }
