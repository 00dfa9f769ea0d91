// Package load runs the same workloads against any queue server, and compares them.
package load

import (
	"context"
	"fmt"
	"os/exec"
	"time"
)

// System is a kind of server.
type System struct {
	Name string
	// Command returns what serves one node. It is nil for a server that is running already.
	Command func(Node) (*exec.Cmd, error)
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

// Node is where one process keeps its data and listens, always on loopback.
type Node struct {
	Dir, Address string
	// Peers has the address at which each node of a cluster hears the others, and
	// Place is this node's among them. A lone node has none.
	Peers []string
	Place int
}

// Name is the same for a node's successor on the same address.
func (n Node) Name() string { return nodeName(n.Place) }

func nodeName(place int) string { return fmt.Sprint("n", place+1) }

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
