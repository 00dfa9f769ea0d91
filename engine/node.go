package engine

import (
	"context"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/bobbin-queue/bobbin/engine/clock"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/cluster"
	"github.com/bobbin-queue/bobbin/engine/internal/host"
	"github.com/bobbin-queue/bobbin/engine/internal/standby"
	"github.com/bobbin-queue/bobbin/engine/memory"
)

const (
	// DefaultAccount is the name of the account that every node has.
	DefaultAccount = "default"
	// DefaultSpool is the name of the spool that every account has.
	DefaultSpool = "default"
)

// Node is an open data directory.
type Node struct {
	host    *host.Host
	cluster *cluster.Cluster
	shipper standby.Shipper
	memory  *memory.Limit
	index   atomic.Pointer[index]

	// join and close are those of a lone node, a member of a cluster or a standby.
	join   func(context.Context) error
	close  func() error
	joined atomic.Bool
	// leftOut is the set of NoteLeftOut.
	leftOut sync.Map
	pushes  pushWatch
	auditor auditor
	uses    keyUses
	// open ends at Close, and background work with it.
	open context.Context
	end  context.CancelFunc
}

// Clock returns the clock that the node goes by.
func (n *Node) Clock() clock.Clock { return n.host.Clock }

// Spool returns a spool of the default account.
func (n *Node) Spool(name string) (*Spool, error) { return n.defaultAccount().Spool(name) }

// Spools returns the spools of the default account, ordered by name.
func (n *Node) Spools() []*Spool { return n.defaultAccount().Spools() }

// CreateSpool makes a spool in the default account.
func (n *Node) CreateSpool(name string) (*Spool, error) { return n.defaultAccount().CreateSpool(name) }

// defaultAccount cannot be deleted. Before a node has joined, one that owns nothing stands in.
func (n *Node) defaultAccount() *Account {
	if account := n.index.Load().accounts[DefaultAccount]; account != nil {
		return account
	}
	return &Account{node: n}
}

// Join waits until the node is a member of its cluster, and has the latest
// accounts and keys. That takes a majority of the nodes, and for a new cluster
// all of them. A lone node has joined by the time Open returns, and a standby
// once it has any accounts and keys.
func (n *Node) Join(ctx context.Context) error {
	err := n.join(ctx)
	n.joined.Store(err == nil)
	return err
}

// Ready returns nil if a request for the default spool would be served now,
// here or through another node. It fails from the moment that the node drains.
func (n *Node) Ready(ctx context.Context) error {
	if !n.joined.Load() {
		return fault.New(fault.Unavailable, "the node has yet to join its cluster")
	}
	spool, err := n.Spool(DefaultSpool)
	if err != nil {
		return err
	}
	return cluster.Ready(ctx, spool.hosted)
}

// Health is a node's account of itself.
type Health struct {
	// Serving is false while any of its replicas of a spool has stopped or stalled.
	Serving bool
	// Problems are for an operator to read. A node can have some and still serve.
	Problems []string
}

// Health reports on the disk, the clock, the peers, the catalog and every spool.
func (n *Node) Health() Health {
	serving, problems := n.host.Health()
	var leftOut []string
	for what := range n.leftOut.Range {
		leftOut = append(leftOut, what.(string)+" was left out of this node's start, as it would drop data; see the log")
	}
	slices.Sort(leftOut)
	return Health{serving, append(problems, leftOut...)}
}

// WriteMetrics reports on the node, and on the spools that it is the primary
// of, in Prometheus's text format. It waits for no other node and no commit.
func (n *Node) WriteMetrics(w io.Writer) error { return n.host.WriteMetrics(w) }

// Close answers waiting receives with nothing, finishes pending commits and
// releases the directory. Later calls on its spools fail as fault.Unavailable.
// In a cluster it does not wait for other nodes: call Cluster().Drain first.
func (n *Node) Close() error {
	n.end()
	return n.close()
}
