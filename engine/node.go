package engine

import (
	"cmp"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/bobbin-queue/bobbin/engine/clock"
	"github.com/bobbin-queue/bobbin/engine/internal/mesh"
	"github.com/bobbin-queue/bobbin/engine/internal/metrics"
	"github.com/bobbin-queue/bobbin/engine/internal/space"
	"github.com/bobbin-queue/bobbin/engine/memory"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

const (
	// DefaultAccount is the name of the account that every node has.
	DefaultAccount = "default"
	// DefaultSpool is the name of the spool that every account has.
	DefaultSpool = "default"

	defaultAccountNumber = "000000000000"
	catalogName          = "(catalog)"
)

// Options configure a Node. The zero value is ready to use.
type Options struct {
	// Plan is that of each account which names none (default: no caps).
	Plan Plan
	// Plans are those that an account can name. They come before PlanNamed's.
	// Plan and Plans are stored in the catalog, where they change once every node
	// is opened with the same. A change that drops data waits for ForcePlans.
	Plans map[string]Plan
	// Logger hears of recoveries and disk faults (default: silent).
	Logger zerolog.Logger
	// Clock tells the time (default clock.System).
	Clock clock.Clock
	// FS holds the files (default disk.OS).
	FS disk.FS
	// Cluster is nil for a lone node.
	Cluster *ClusterOptions
	// Follower opens a read-only copy of another server, which Follow keeps in step.
	Follower bool
	// FollowerLogBytes is the log that each spool keeps for a follower that is behind (default 1 GiB).
	FollowerLogBytes int64
	// Memory bounds the sends that wait, and refuses sends while it is full (default: no limit).
	Memory *memory.Limit
}

func (o Options) files() disk.FS { return cmp.Or(o.FS, disk.OS()) }

// Node is an open data directory.
type Node struct {
	options    Options
	dir        string
	lock       io.Closer
	space      *space.Guard
	meter      *metrics.Meter
	self       *mesh.SelfFile
	mesh       *mesh.Mesh
	relay      *Relay
	keeper     keeper
	clockWatch clockWatch
	// diskWatch is idle on a lone node.
	diskWatch diskWatch
	// openedAt is by the clock's Elapsed.
	openedAt time.Duration

	*view
	catalog *Spool
	// strays are the directories that the catalog knows nothing of.
	strays []uint64
	// changing holds a value for the whole of a change to the catalog.
	changing       chan struct{}
	joined, closed atomic.Bool
}

// Clock returns the clock that the node goes by.
func (n *Node) Clock() clock.Clock { return n.options.Clock }

// Spool returns a spool of the default account.
func (n *Node) Spool(name string) (*Spool, error) { return n.defaultAccount().Spool(name) }

// Spools returns the spools of the default account, ordered by name.
func (n *Node) Spools() []*Spool { return n.defaultAccount().Spools() }

// CreateSpool makes a spool in the default account.
func (n *Node) CreateSpool(name string) (*Spool, error) { return n.defaultAccount().CreateSpool(name) }

// defaultAccount cannot be deleted. Before a node has joined, an empty one stands in.
func (n *Node) defaultAccount() *Account {
	account, _ := n.Account(DefaultAccount)
	return cmp.Or(account, n.nobody())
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
	if n.diskWatch.hung.Load() { // The rest would wait for the disk.
		return Health{Problems: []string{errDiskHung.Error()}}
	}
	health := Health{Serving: true}
	var checkpointRoom int64
	for _, spool := range n.everyGroup() {
		report := spool.health()
		if report.Trouble != nil {
			health.Serving, report.Warnings = health.Serving && spool == n.catalog, append(report.Warnings, report.Trouble.Error())
		}
		for _, warning := range report.Warnings {
			health.Problems = append(health.Problems, spool.blame(errors.New(warning)).Error())
		}
		checkpointRoom = max(checkpointRoom, report.CheckpointRoom)
	}
	for _, name := range n.memberNames() {
		if n.clustered() && !n.mesh.Sight(name).Up {
			health.Problems = append(health.Problems, "node "+name+" cannot be reached")
		}
	}
	health.Problems = append(health.Problems, n.settingsProblems()...)
	if n.space.Low(checkpointRoom) {
		health.Problems = append(health.Problems, "the disk is nearly full; sends are refused when they would eat into its reserve")
	}
	return health
}

// Close answers waiting receives with nothing, finishes pending commits and
// releases the directory. Later calls on its spools fail as fault.Unavailable.
// In a cluster it does not wait for other nodes: call Drain first.
func (n *Node) Close() (err error) {
	if n.closed.Swap(true) {
		return nil
	}
	n.keeper.stop()
	n.clockWatch.stop()
	for _, spool := range n.everyGroup() {
		if r := spool.running.Load(); r != nil {
			err = errors.Join(err, r.Close())
		}
	}
	n.mesh.Close()
	if n.relay != nil {
		n.relay.close()
	}
	return errors.Join(err, n.lock.Close())
}
