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

// The cluster, which engine.Node.Cluster and engine.Spool.Replicas return.
type (
	Cluster       = cluster.Cluster
	Replicas      = cluster.Replicas
	SpoolStatus   = cluster.SpoolStatus
	ReplicaStatus = cluster.ReplicaStatus
	SpoolClock    = cluster.SpoolClock
	Relay         = cluster.Relay
	Route         = cluster.Route
)

// Log shipping, whose two ends engine.Node.Standby and engine.Node.Shipper return.
type (
	Standby   = standby.Standby
	Shipper   = standby.Shipper
	LogSource = standby.Source
)

// ErrKeyRefused is how a LogSource says that the server no longer admits it.
var ErrKeyRefused = standby.ErrKeyRefused

// A stopped node's directory, which engine.Options.Directory returns.
type (
	Directory     = recovery.Directory
	Finding       = recovery.Finding
	Rewind        = recovery.Rewind
	RecoveryPoint = host.RecoveryPoint
)

// Backup writes a running server's catalog and spools to output, and returns what it has of each.
func Backup(ctx context.Context, source LogSource, output io.Writer) ([]RecoveryPoint, error) {
	return recovery.Backup(ctx, source, output)
}
