package engine

import (
	"errors"
	"io"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/bobbin-queue/bobbin/engine/clock"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/space"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

const (
	// DefaultAccount is the name of the account that every node has.
	DefaultAccount = "default"
	// DefaultSpool is the name of the spool that every account has.
	DefaultSpool = "default"
)

// Options configure a Node. The zero value is ready to use.
type Options struct {
	// Plan is that of each account which names none (default: no caps).
	Plan Plan
	// Plans are those that an account can name. They come before PlanNamed's.
	Plans map[string]Plan
	// Logger hears of recoveries and disk faults (default: silent).
	Logger zerolog.Logger
	// Clock tells the time (default clock.System).
	Clock clock.Clock
	// FS holds the files (default disk.OS).
	FS disk.FS
}

// Node is an open data directory.
type Node struct {
	options Options
	dir     string
	lock    io.Closer
	space   *space.Guard
	catalog *catalog.Catalog

	// changing is held for the whole of a change to the catalog. Whoever holds
	// it may read what mu guards without mu.
	changing  sync.Mutex
	closed    bool
	lastSpool uint64

	mu           sync.RWMutex
	accounts     map[string]*Account
	byNumber     map[string]*Account
	spoolCount   int
	keys         map[string]*Key
	keysBySecret map[[32]byte]*Key
	hasKeys      atomic.Bool
}

// Open recovers the accounts and spools in dir, making it and the default ones
// if need be. If another process has dir open, the error wraps disk.ErrLocked.
// If stored data is damaged it is a *disk.DamageError, which names the file and offset.
func Open(dir string, options Options) (*Node, error) {
	if options.Clock == nil {
		options.Clock = clock.System()
	}
	if options.FS == nil {
		options.FS = disk.OS()
	}
	options.Plans = maps.Clone(options.Plans)
	if err := options.FS.MakeDir(dir); err != nil {
		return nil, err
	}
	lock, err := options.FS.Lock(dir)
	if err != nil {
		return nil, err
	}
	n := &Node{
		options: options, dir: dir, lock: lock,
		accounts: map[string]*Account{}, byNumber: map[string]*Account{}, keys: map[string]*Key{}, keysBySecret: map[[32]byte]*Key{},
	}
	if err := n.recover(); err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

// Clock returns the clock that the node goes by.
func (n *Node) Clock() clock.Clock { return n.options.Clock }

// change runs one change to the catalog.
func (n *Node) change(run func() error) error {
	n.changing.Lock()
	defer n.changing.Unlock()
	if n.closed {
		return fault.New(fault.Unavailable, "the node is closed")
	}
	return run()
}

// publish lets readers see a change.
func (n *Node) publish(update func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	update()
}

// Spool returns a spool of the default account.
func (n *Node) Spool(name string) (*Spool, error) { return n.defaultAccount().Spool(name) }

// Spools returns the spools of the default account, ordered by name.
func (n *Node) Spools() []*Spool { return n.defaultAccount().Spools() }

// CreateSpool makes a spool in the default account.
func (n *Node) CreateSpool(name string) (*Spool, error) { return n.defaultAccount().CreateSpool(name) }

func (n *Node) defaultAccount() *Account {
	account, _ := n.Account(DefaultAccount) // It cannot be deleted.
	return account
}

func (n *Node) allSpools() (all []*Spool) {
	for _, account := range n.Accounts() {
		all = append(all, account.Spools()...)
	}
	return all
}

func sortedValues[V any](m map[string]V) []V {
	values := make([]V, 0, len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[key])
	}
	return values
}

// Health is a node's account of itself.
type Health struct {
	// Serving is false while any spool refuses every call.
	Serving bool
	// Problems are for an operator to read. A node can have some and still serve.
	Problems []string
}

// Health reports on the disk, the clock, the catalog and every spool.
func (n *Node) Health() Health {
	health := Health{Serving: true}
	var checkpointRoom int64
	for _, spool := range n.allSpools() {
		report := spool.primary.Health()
		if report.Refusal != nil {
			health.Serving, report.Warnings = false, append(report.Warnings, report.Refusal.Error())
		}
		for _, warning := range report.Warnings {
			health.Problems = append(health.Problems, "spool "+titleOf(spool.record)+": "+warning)
		}
		checkpointRoom = max(checkpointRoom, report.CheckpointRoom)
	}
	if refusal := n.catalog.Health().Refusal; refusal != nil {
		health.Problems = append(health.Problems, "catalog: "+refusal.Error())
	}
	if n.space.Low(checkpointRoom) {
		health.Problems = append(health.Problems, "the disk is nearly full; sends are refused when they would eat into its reserve")
	}
	return health
}

// Close answers waiting receives with nothing, finishes pending commits and
// releases the directory. Later calls on its spools fail as fault.Unavailable.
func (n *Node) Close() (err error) {
	n.changing.Lock()
	defer n.changing.Unlock()
	if n.closed {
		return nil
	}
	n.closed = true
	for _, spool := range n.allSpools() {
		err = errors.Join(err, spool.primary.Close())
	}
	if n.catalog != nil {
		err = errors.Join(err, n.catalog.Close())
	}
	return errors.Join(err, n.lock.Close())
}
