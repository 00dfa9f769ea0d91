package engine

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/bobbin-queue/bobbin/engine/clock"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/primary"
	"github.com/bobbin-queue/bobbin/engine/internal/roster"
	"github.com/bobbin-queue/bobbin/engine/internal/space"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
	"github.com/bobbin-queue/bobbin/engine/internal/token"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// DefaultSpool is the name of the spool that every node has.
const DefaultSpool = "default"

// maxSpools keeps spools, which each have a file or two open, to their share of
// the process's files.
func maxSpools() int {
	files := syscall.Rlimit{Cur: math.MaxInt32}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) // Without it, the fixed bound stands.
	return int(min(10_000, files.Cur/8))
}

var spoolName = regexp.MustCompile(`^[A-Za-z0-9_:-]{1,64}$`)

// Options configure a Node. The zero value is ready to use.
type Options struct {
	// Plan caps each spool (default: no caps).
	Plan Plan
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
	lock    io.Closer
	space   *space.Guard

	// changing is held while a spool is made or the node closes.
	changing sync.Mutex
	roster   *roster.Roster // nil once closed

	mu     sync.RWMutex
	spools map[string]*Spool
}

// Open recovers the spools in dir, making it and the default spool if need be.
// If another process has dir open, the error wraps disk.ErrLocked. If stored
// data is damaged it is a *disk.DamageError, which names the file and offset.
func Open(dir string, options Options) (*Node, error) {
	if options.Clock == nil {
		options.Clock = clock.System()
	}
	if options.FS == nil {
		options.FS = disk.OS()
	}
	if err := options.FS.MakeDir(dir); err != nil {
		return nil, err
	}
	lock, err := options.FS.Lock(dir)
	if err != nil {
		return nil, err
	}
	n := &Node{options: options, lock: lock, spools: map[string]*Spool{}}
	if err := n.recover(dir); err != nil {
		return nil, errors.Join(err, n.close())
	}
	return n, nil
}

func (n *Node) recover(dir string) (err error) {
	if n.roster, err = roster.Load(n.options.FS, dir); err != nil {
		return err
	}
	if n.space, err = space.NewGuard(n.options.FS, dir, n.options.Clock); err != nil {
		return err
	}
	for _, unlisted := range n.roster.Unlisted {
		n.options.Logger.Warn().Str("dir", unlisted).Msg("a directory belongs to no spool, and is left alone")
	}
	var opening errgroup.Group
	opening.SetLimit(8) // Most of a small spool's recovery is waiting for syncs.
	for _, entry := range n.roster.Spools {
		opening.Go(func() error {
			spool, err := n.openSpool(entry.Name, n.roster.Dir(entry))
			if err == nil {
				n.add(spool)
			}
			return err
		})
	}
	if err := opening.Wait(); err != nil {
		return err
	}
	if n.spools[DefaultSpool] == nil {
		if _, err := n.CreateSpool(DefaultSpool); err != nil {
			return err
		}
	}
	return n.space.RestoreBallast()
}

func (n *Node) openSpool(name, dir string) (*Spool, error) {
	p, err := primary.Open(primary.Config{
		Dir: dir, FS: n.options.FS, Clock: n.options.Clock, Caps: n.options.Plan.caps(), Space: n.space,
		Log: n.options.Logger.With().Str("spool", name).Logger(),
	})
	if err != nil {
		return nil, fmt.Errorf("spool %s: %w", name, err)
	}
	identity := p.Identity()
	return &Spool{name: name, uid: hex.EncodeToString(identity.SpoolID[:]), primary: p, tokens: token.NewKey(identity)}, nil
}

// Spool returns the spool of a name.
func (n *Node) Spool(name string) (*Spool, error) {
	n.mu.RLock()
	defer n.mu.RUnlock()
	if spool := n.spools[name]; spool != nil {
		return spool, nil
	}
	return nil, fault.New(fault.SpoolNotFound, "there is no spool %.64q", name)
}

// Spools returns all spools, ordered by name.
func (n *Node) Spools() []*Spool {
	n.mu.RLock()
	defer n.mu.RUnlock()
	return slices.SortedFunc(maps.Values(n.spools), func(a, b *Spool) int { return strings.Compare(a.name, b.name) })
}

// CreateSpool makes a spool with no queues. A name is 1 to 64 letters, digits,
// underscores, colons and hyphens, and a node holds at most 10,000 spools, or
// an eighth of its limit on open files.
func (n *Node) CreateSpool(name string) (*Spool, error) {
	n.changing.Lock()
	defer n.changing.Unlock()
	switch planned := n.options.Plan.Spools; {
	case n.roster == nil:
		return nil, fault.New(fault.Unavailable, "the node is closed")
	case !spoolName.MatchString(name):
		return nil, fault.New(fault.Invalid, "a spool name must match %s (fixed bound, scope: name)", spoolName)
	case n.spools[name] != nil:
		return nil, fault.New(fault.SpoolExists, "spool %q exists already", name)
	case len(n.spools) >= maxSpools():
		return nil, fault.New(fault.SpoolLimit, "the node has its maximum of %d spools (fixed bound, scope: node)", maxSpools()).WithMax(int64(maxSpools()))
	case planned > 0 && len(n.spools) >= planned:
		return nil, fault.New(fault.SpoolLimit, "the plan allows %d spools, counting the default one (plan limit, scope: node)", planned).WithMax(int64(planned))
	case name != DefaultSpool && n.space.Low(0):
		return nil, fault.New(fault.DiskFull, "the server's disk is too full for another spool (scope: node)")
	}
	name = strings.Clone(name)
	var spool *Spool
	err := n.roster.Add(name, func(dir string) (err error) {
		if err = store.Create(dir, store.Options{FS: n.options.FS}); err == nil {
			spool, err = n.openSpool(name, dir)
		}
		return err
	})
	if err != nil {
		if spool != nil {
			err = errors.Join(err, spool.primary.Close())
		}
		return nil, fault.New(fault.Unconfirmed, "spool %q may or may not have been made: %v", name, err)
	}
	n.add(spool)
	return spool, nil
}

func (n *Node) add(spool *Spool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.spools[spool.name] = spool
}

// Health is a node's account of itself.
type Health struct {
	// Serving is false while any spool refuses every call.
	Serving bool
	// Problems are for an operator to read. A node can have some and still serve.
	Problems []string
}

// Health reports on the disk, the clock and every spool.
func (n *Node) Health() Health {
	health := Health{Serving: true}
	var checkpointRoom int64
	for _, spool := range n.Spools() {
		report := spool.primary.Health()
		if report.Refusal != nil {
			health.Serving, report.Warnings = false, append(report.Warnings, report.Refusal.Error())
		}
		for _, warning := range report.Warnings {
			health.Problems = append(health.Problems, "spool "+spool.name+": "+warning)
		}
		checkpointRoom = max(checkpointRoom, report.CheckpointRoom)
	}
	if n.space.Low(checkpointRoom) {
		health.Problems = append(health.Problems, "the disk is nearly full; sends are refused when they would eat into its reserve")
	}
	return health
}

// Close answers waiting receives with nothing, finishes pending commits and
// releases the directory. Later calls on its spools fail as fault.Unavailable.
func (n *Node) Close() error {
	n.changing.Lock()
	defer n.changing.Unlock()
	if n.roster == nil {
		return nil
	}
	return n.close()
}

func (n *Node) close() (err error) {
	n.roster = nil
	for _, spool := range n.Spools() {
		err = errors.Join(err, spool.primary.Close())
	}
	return errors.Join(err, n.lock.Close())
}
