// Package host runs the replicas that a node should have.
//
// A [Host] owns a data directory. Its reconciler, which is one goroutine, follows
// the catalog. For each change it publishes a new [View], and then creates, starts,
// replaces or removes this node's replicas to match. Only the reconciler changes a
// [Spool]; other goroutines read the view and the running replica without a lock.
//
// A lone node, a member of a cluster and a standby differ in where their replicas
// come from and in what they do when one is lost. Each is a [Role].
//
// Invariant: a replica's files are removed only because the catalog says so, and
// set aside only if another node can send them again.
package host

import (
	"errors"
	"io"
	"io/fs"
	"slices"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/bobbin-queue/bobbin/engine/clock"
	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/mesh"
	"github.com/bobbin-queue/bobbin/engine/internal/metrics"
	"github.com/bobbin-queue/bobbin/engine/internal/peer"
	"github.com/bobbin-queue/bobbin/engine/internal/space"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
	"github.com/bobbin-queue/bobbin/engine/memory"
	"github.com/bobbin-queue/bobbin/wal/crypt"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// Config is what a Host needs from its node.
type Config struct {
	Dir   string
	FS    disk.FS
	Clock clock.Clock
	Log   zerolog.Logger
	Plans catalog.Settings
	// MasterKeys are zero unless the directory is to be encrypted.
	MasterKeys crypt.MasterKeys
	// Memory is the limit that all spools keep to, or nil.
	Memory *memory.Limit
	// Observe, unless it is nil, sees each view just before it is published.
	Observe func(*View)
	// PushesChanged, unless it is nil, hears of a spool that may have more to push from. It must not block.
	PushesChanged func(*Spool)
}

// Peers are the other nodes of a cluster. The zero value is none.
type Peers struct {
	// Name is this node's, and Addresses has those that it was started with, by name.
	Name      string
	Addresses map[string]string
	Network   peer.Network
}

// Host is an open data directory.
type Host struct {
	Config
	// Files is FS with the directory's keys.
	Files    crypt.Files
	Identity *mesh.IdentityFile
	Mesh     *mesh.Mesh
	Space    *space.Guard
	// Catalog is this node's replica of the catalog.
	Catalog *Spool

	role       Role
	lock       io.Closer
	meter      *metrics.Meter
	view       atomic.Pointer[View]
	reconciler reconciler
	clockWatch clockWatch
	diskWatch  diskWatch
	closed     atomic.Bool
}

// Open locks a directory, and reads only what it says of the node. Load and Start follow.
func Open(config Config, role Role, peers Peers) (*Host, error) {
	if err := config.FS.MakeDir(config.Dir); err != nil {
		return nil, err
	}
	lock, err := config.FS.Lock(config.Dir)
	if err != nil {
		return nil, err
	}
	h := &Host{Config: config, role: role, lock: lock, meter: metrics.NewMeter()}
	h.Space, err = space.NewGuard(h.FS, h.Dir, h.Clock)
	if err == nil {
		h.Files, err = config.LoadKeys()
	}
	if err == nil {
		err = h.loadIdentity()
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}

	if peers.Network != nil {
		peers.Network = h.diskWatch.wrap(h, peers.Network)
	}
	h.Mesh = mesh.New(mesh.Config{Identity: h.Identity, Name: peers.Name, Addresses: peers.Addresses, Network: peers.Network, Clock: h.Clock, Log: h.Log, Host: meshHost{h}})
	h.reconciler.init(h)
	h.Catalog = h.newSpool(&catalog.Spool{Name: catalog.Title, Number: catalog.Number})
	h.Plans.Node = peers.Name
	h.publish(&View{Snapshot: catalog.NewSnapshot(h.Plans), Groups: []*Spool{h.Catalog}})
	return h, nil
}

// LoadKeys reads the directory's keyring, and changes nothing.
func (c Config) LoadKeys() (crypt.Files, error) {
	keys, err := c.MasterKeys.Load(c.FS, c.Dir)
	return crypt.Files{FS: c.FS, Keys: keys}, err
}

// saveKeys must precede the first write to a replica.
func (h *Host) saveKeys() error { return h.Files.Keys.Save(h.FS, h.Dir) }

// loadIdentity takes a missing file for a new node, unless the directory has replicas.
func (h *Host) loadIdentity() (err error) {
	h.Identity, err = mesh.LoadIdentity(h.FS, h.Dir)
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	hasCatalog, err := store.Exists(h.FS, SpoolDir(h.Dir, catalog.Number))
	numbers, listErr := SpoolDirs(h.FS, h.Dir)
	if hasCatalog || len(numbers) > 0 {
		return &disk.DamageError{Path: h.Identity.Path(), Reason: "it is missing"}
	}
	return errors.Join(err, listErr)
}

// CheckDirectory refuses one that belongs to a node of another kind or name.
func (h *Host) CheckDirectory() error { return h.role.CheckDirectory(h) }

// LoadCatalog is the part of Load that reads the catalog, and publishes the first view of it.
func (h *Host) LoadCatalog() error {
	if err := h.Catalog.load(); err != nil {
		return err
	}
	if loaded := h.Catalog.loaded; loaded != nil {
		h.reconciler.feed.Reset(loaded.State)
	}
	return h.reconciler.applyCatalog()
}

// Load reads every replica and changes nothing, so that a start which is refused
// leaves the directory as it was.
func (h *Host) Load() error {
	if err := h.LoadCatalog(); err != nil {
		return err
	}
	view := h.View()
	if err := h.role.CheckCatalog(view.Snapshot); err != nil {
		return err
	}
	numbers, err := SpoolDirs(h.FS, h.Dir)
	if err != nil {
		return err
	}
	h.reconciler.unlisted = slices.DeleteFunc(numbers, func(number uint64) bool { return view.Spool(number) != nil })
	return inParallel(view.Hosted(), (*Spool).load)
}

// Strays lists the directories that Load found, and that the catalog has never known of. Call it before Start.
func (h *Host) Strays() []uint64 {
	return slices.DeleteFunc(slices.Clone(h.reconciler.unlisted), h.View().WasDeleted)
}

// Start joins the mesh, and starts the replicas.
func (h *Host) Start() error {
	h.Space.MakeRoom()
	if err := h.role.Identify(h.Identity); err != nil {
		return err
	}
	if err := h.saveKeys(); err != nil {
		return err
	}
	if err := h.Mesh.Start(); err != nil {
		return err
	}
	if err := h.reconciler.start(); err != nil {
		return err
	}
	h.watchClock(zeroOf(h.Clock))
	return nil
}

// Name is empty unless the node is a member of a cluster.
func (h *Host) Name() string { return h.Mesh.Name }

// Closed reports whether Close has been called.
func (h *Host) Closed() bool { return h.closed.Load() }

// Format returns the newest format that this node may write.
func (h *Host) Format() event.Format {
	// The node's own file remembers the format while its replica of the catalog is being replaced.
	return h.role.Format(max(event.Format1, h.reconciler.feed.Format(), h.Identity.Get().Format))
}

// Close stops the replicas, and releases the directory.
func (h *Host) Close() (err error) {
	if h.closed.Swap(true) {
		return nil
	}
	h.reconciler.stop()
	h.clockWatch.stop()
	for _, s := range h.View().Groups {
		if r := s.Running(); r != nil {
			err = errors.Join(err, r.Close())
		}
	}
	h.Mesh.Close()
	return errors.Join(err, h.lock.Close())
}
