// Package admin names the parts of an engine.Node that Bobbin's own server and
// command use to run clusters and standbys, and to recover data directories.
//
// It is unstable: any release may change it. A program that embeds queues needs
// only package engine.
package admin

import (
	"context"
	"io"

	"github.com/bobbin-queue/bobbin/engine/internal/cluster"
	"github.com/bobbin-queue/bobbin/engine/internal/host"
	"github.com/bobbin-queue/bobbin/engine/internal/recovery"
	"github.com/bobbin-queue/bobbin/engine/internal/standby"
)

type (
	// Cluster is a node's part in its cluster.
	Cluster = cluster.Cluster
	// Replicas manages those of one spool.
	Replicas = cluster.Replicas
	// SpoolStatus is how a spool's replicas stand.
	SpoolStatus = cluster.SpoolStatus
	// ReplicaStatus is one replica within a SpoolStatus.
	ReplicaStatus = cluster.ReplicaStatus
	// SpoolClock is how a spool's time relates to the wall clock.
	SpoolClock = cluster.SpoolClock
	// ScrubbedCopy is what a scrub has done for one copy of a spool.
	ScrubbedCopy = cluster.ScrubbedCopy
	// NodeEncryption is how far one node's data is encrypted.
	NodeEncryption = cluster.NodeEncryption
	// Relay carries clients' requests between nodes.
	Relay = cluster.Relay
	// Route is the way to a spool's primary.
	Route = cluster.Route

	// Shipper is the sending end of log shipping.
	Shipper = standby.Shipper
	// Standby is the receiving end of log shipping.
	Standby = standby.Standby
	// LogSource is how a standby or a backup reaches a Shipper.
	LogSource = standby.Source

	// Directory is the data directory of a stopped node.
	Directory = recovery.Directory
	// Finding is damage in a Directory, or a loss that follows from it.
	Finding = recovery.Finding
	// Rewind restores a backup to an earlier moment.
	Rewind = recovery.Rewind
	// RecoveryPoint is what one copy has of a spool.
	RecoveryPoint = host.RecoveryPoint
)

// ErrKeyRefused is how a LogSource says that the server no longer admits it.
var ErrKeyRefused = standby.ErrKeyRefused

// Backup writes a running server's catalog and spools to output, and returns what it has of each.
func Backup(ctx context.Context, source LogSource, output io.Writer) ([]RecoveryPoint, error) {
	return recovery.Backup(ctx, source, output)
}
