package mesh

import (
	"maps"
	"path/filepath"
	"sync"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

var identityFormat = disk.Format{Magic: "BOBBINND", Version: 1}

// Identity is what a data directory records about its node, outside any log. It is stored
// as JSON in the file "node".
type Identity struct {
	// Cluster is 0 until the node has bootstrapped or joined one. A lone node is a
	// cluster of its own.
	Cluster uint64 `json:"cluster"`
	// Name is empty on a lone node.
	Name string `json:"name,omitzero"`
	// Bootstrapped is set on the node that started the cluster, and so created the
	// catalog.
	Bootstrapped bool `json:"founder,omitzero"`
	// NextGeneration is the first generation of Raft groups that has never had a replica
	// here. If a replica of an earlier one has no files, it may have voted and forgotten,
	// so it must not start as an initial member.
	NextGeneration uint64 `json:"unborn"`
	// ForcingNewCluster is set from the decision to make this node a new cluster until
	// every spool has been converted. A start that finds it set finishes the job.
	ForcingNewCluster bool `json:"seceding,omitzero"`
	// Standby is set on a log-shipping standby, and SourceCluster is the cluster that it
	// copies.
	Standby       bool   `json:"follower,omitzero"`
	SourceCluster uint64 `json:"follows,omitzero"`
	// Format is what the cluster writes, once that is newer than format 1.
	Format event.Format `json:"format,omitzero"`

	Incarnation
	// Peers has the latest incarnation of each peer, by name.
	Peers map[string]Incarnation `json:"peers,omitzero"`
}

// Incarnation identifies one start of a node. DiskID is chosen at random when the
// directory is first used, Starts counts the starts since, and RunID is chosen at random
// for each.
type Incarnation struct {
	DiskID uint64 `json:"disk,omitzero"`
	Starts uint64 `json:"starts,omitzero"`
	RunID  uint64 `json:"run,omitzero"`
}

// precedes reports whether l is a different start from the known one, on the same disk,
// and yet does not count as a later one.
func (l Incarnation) precedes(known Incarnation) bool {
	return l.DiskID == known.DiskID && l.RunID != known.RunID && l.Starts <= known.Starts
}

// NewID returns a random number that is not 0. It has 53 bits, so JSON readers keep it
// exact.
func NewID() uint64 { return disk.RandomUint64()>>11 | 1 }

// IdentityFile holds an Identity. It is safe for concurrent use.
type IdentityFile struct {
	fs   disk.FS
	path string

	// saving is held for the whole of an Update. Mu guards identity and is never held
	// across disk work, so Get does not wait for the disk.
	saving   sync.Mutex
	mu       sync.Mutex
	identity Identity
}

// LoadIdentity reads the identity of a data directory. Even with an error it returns a
// file, which is empty and can be updated.
func LoadIdentity(fs disk.FS, dir string) (*IdentityFile, error) {
	f := &IdentityFile{fs: fs, path: filepath.Join(dir, "node")}
	return f, identityFormat.Load(fs, f.path, &f.identity)
}

// Path is for messages to an operator.
func (f *IdentityFile) Path() string { return f.path }

// Get returns the identity as it was last saved.
func (f *IdentityFile) Get() Identity {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.identity
}

// Update changes the identity, and returns once the change is durable.
func (f *IdentityFile) Update(edit func(*Identity)) error {
	f.saving.Lock()
	defer f.saving.Unlock()
	next := f.Get()
	next.Peers = maps.Clone(next.Peers)
	edit(&next)
	if err := identityFormat.Save(f.fs, f.path, next); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.identity = next
	return nil
}
