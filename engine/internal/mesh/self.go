package mesh

import (
	"crypto/rand"
	"encoding/binary"
	"maps"
	"path/filepath"
	"sync"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

var selfFormat = disk.Format{Magic: "BOBBINND", Version: 1}

// Self is what a data directory knows of itself, apart from any log.
type Self struct {
	// Cluster is 0 until the node has founded or joined one. A lone node is a cluster of its own.
	Cluster uint64 `json:"cluster"`
	// Name is empty on a lone node.
	Name string `json:"name,omitzero"`
	// Founder is set if the catalog began here.
	Founder bool `json:"founder,omitzero"`
	// Unborn is the first generation that has never run here. For an earlier one,
	// missing files mean forgotten votes.
	Unborn uint64 `json:"unborn"`
	// Seceding is set from the decision to leave a cluster by force until that is done.
	Seceding bool `json:"seceding,omitzero"`
	// Follower is set on a log-shipping follower, and Follows to the cluster that it has heard from.
	Follower bool   `json:"follower,omitzero"`
	Follows  uint64 `json:"follows,omitzero"`
	// Format is what the cluster writes, once that is newer than format 1.
	Format event.Format `json:"format,omitzero"`

	Life
	// Peers has the latest start of each, which shows up one that comes back from an older copy.
	Peers map[string]Life `json:"peers,omitzero"`
}

// Life names one run of a process on one disk.
type Life struct {
	Disk   uint64 `json:"disk,omitzero"`
	Starts uint64 `json:"starts,omitzero"`
	Run    uint64 `json:"run,omitzero"`
}

// precedes reports whether a life should have been over before the known one began.
func (l Life) precedes(known Life) bool {
	return l.Disk == known.Disk && l.Run != known.Run && l.Starts <= known.Starts
}

// NewID returns a random number that is not 0, and that JSON readers keep exact.
func NewID() uint64 {
	var random [8]byte
	_, _ = rand.Read(random[:]) // It never fails.
	return binary.LittleEndian.Uint64(random[:])>>11 | 1
}

// SelfFile holds a Self. It is safe for concurrent use.
type SelfFile struct {
	fs   disk.FS
	path string

	// saving is held across the disk work, and mu never.
	saving sync.Mutex
	mu     sync.Mutex
	self   Self
}

// LoadSelf returns an empty one along with any error.
func LoadSelf(fs disk.FS, dir string) (*SelfFile, error) {
	f := &SelfFile{fs: fs, path: filepath.Join(dir, "node")}
	return f, selfFormat.Load(fs, f.path, &f.self)
}

// Path is for messages to an operator.
func (f *SelfFile) Path() string { return f.path }

// Get returns what is on disk.
func (f *SelfFile) Get() Self {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.self
}

// Update returns once a change is durable.
func (f *SelfFile) Update(edit func(*Self)) error {
	f.saving.Lock()
	defer f.saving.Unlock()
	next := f.Get()
	next.Peers = maps.Clone(next.Peers)
	edit(&next)
	if err := selfFormat.Save(f.fs, f.path, next); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.self = next
	return nil
}
