// Package load runs the same workloads against any queue server, and compares them.
//
// Every message is numbered, and a run fails unless each comes back once and
// unaltered. So a server cannot gain speed by losing what it acknowledged.
package load

import (
	"context"
	"time"

	"github.com/bobbin-queue/bobbin/bench/internal/fleet"
)

// System is a kind of server.
type System struct {
	Name string
	// Command is nil for a server that is running already.
	Command fleet.Program
	// Connect opens a queue, and makes it if need be, with a replica on each
	// node. It fails at once while the nodes are not ready.
	Connect func(ctx context.Context, addresses []string, queue string) (Queue, error)
	// Replicates is set if its nodes can form a cluster.
	Replicates bool
	// Ceiling is set if it stores nothing. It is then no peer, and is not audited.
	Ceiling bool

	// binary and url are set only for Bobbin, which some workloads need.
	binary string
	url    func(address string) string
}

// Queue is one queue of a System, and is safe for concurrent use.
type Queue interface {
	// Send returns once the payloads are durable.
	Send(ctx context.Context, payloads [][]byte) error
	// Receive leases up to count messages and returns their receipts. It waits a
	// moment for the first.
	Receive(ctx context.Context, count int, visit func(payload []byte)) (receipts []string, err error)
	// Ack returns once the messages are durably gone.
	Ack(ctx context.Context, receipts []string) error
	Delete(ctx context.Context) error
	Close()
}

// BulkQueue is a Queue with a quicker way to take back what a run has left
// over. That is only for the audit, and is never timed.
type BulkQueue interface {
	InBulk() Queue
}

// PollWait is how long a Receive waits, and so how long a run takes to wind down.
const PollWait = 100 * time.Millisecond

// MaxPayloadBytes is the largest payload of any workload.
const MaxPayloadBytes = 64 << 10
