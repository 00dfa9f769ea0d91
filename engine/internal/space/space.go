// Package space keeps a node from filling its disk, so that there is always room to log
// the acks and deletes that will free some.
//
// It has two defences. Writes that can be refused, such as sends, must first Reserve
// their bytes, which fails unless they leave some headroom and the room for a checkpoint.
// And in case another program fills the disk anyway, an emergency file of zeros can be
// deleted to make a little space.
package space

import (
	"context"
	"io"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bobbin-queue/bobbin/engine/clock"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

const (
	maxHeadroom       = 128 << 20
	maxEmergencyBytes = 4 << 20
	// tightBelow is more than all the entries that a spool can have open and in flight.
	tightBelow   = 64 << 20
	measureEvery = 50 * time.Millisecond
)

// The emergency file is | Format | zeros |.
var emergencyFormat = disk.Format{Magic: "BOBBINBL", Version: 1}

// Guard decides whether the disk has room for more payloads. It is safe for
// concurrent use.
type Guard struct {
	fs    disk.FS
	dir   string
	clock clock.Clock
	// background is held while Throttle runs a write, and rewriting while Rewrite does.
	background, rewriting turn
	tight                 atomic.Bool

	mu         sync.Mutex
	volume     disk.Space
	measuredAt time.Duration
	reserved   int64 // admitted, but perhaps not yet written
	// restoring is set while the emergency file is being written.
	hasEmergencyFile, restoring bool
	// rooms has, by directory, the space that each large spool needs for its next
	// checkpoint.
	rooms       map[string]int64
	largestRoom int64
}

// NewGuard watches the volume that holds dir. It changes nothing yet.
func NewGuard(fs disk.FS, dir string, c clock.Clock) (*Guard, error) {
	g := &Guard{fs: fs, dir: dir, clock: c, background: make(turn, 1), rewriting: make(turn, 1), rooms: map[string]int64{}}
	var err error
	g.volume, err = fs.Space(dir)
	if err != nil {
		return nil, err
	}
	g.hasEmergencyFile = disk.FileSize(fs, g.emergencyPath()) > 0
	return g, nil
}

// MakeRoom deletes the emergency file if the disk is too full for a start.
func (g *Guard) MakeRoom() {
	if g.Volume().Free < g.emergencyBytes() {
		g.DeleteEmergencyFile()
	}
}

func (g *Guard) emergencyPath() string { return filepath.Join(g.dir, "ballast") }
func (g *Guard) emergencyBytes() int64 { return min(maxEmergencyBytes, g.volume.Total/64) }

// Volume measures the disk.
func (g *Guard) Volume() disk.Space {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.measure()
	return g.volume
}

// measure updates volume. If that fails it keeps the last figures, and leaves it to the
// writes to report a broken disk.
func (g *Guard) measure() {
	if volume, err := g.fs.Space(g.dir); err == nil {
		g.volume = volume
	}
	g.measuredAt = g.clock.Elapsed()
}

// spare returns the free space that is neither reserved nor headroom.
func (g *Guard) spare() int64 {
	return g.volume.Free - g.reserved - min(maxHeadroom, g.volume.Total/8)
}

// KeepRoom sets the space that the spool in dir needs for its next checkpoint.
// Reservations leave room for the largest such need. A size of 0 forgets the spool.
func (g *Guard) KeepRoom(dir string, bytes int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.rooms[dir] = bytes
	if bytes == 0 {
		delete(g.rooms, dir)
	}
	g.largestRoom = 0
	for _, room := range g.rooms {
		g.largestRoom = max(g.largestRoom, room)
	}
}

// Reserve reports whether bytes can be written and still leave the headroom, and room for
// a checkpoint: one of checkpointBytes or that of any spool, whichever is larger. If it
// returns true, Release must follow.
func (g *Guard) Reserve(bytes, checkpointBytes int64) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	needed := bytes + max(checkpointBytes, g.largestRoom)
	// Measuring is a system call, so trust recent figures while space is plentiful.
	if g.spare() < 2*needed+g.emergencyBytes() || g.clock.Elapsed()-g.measuredAt >= measureEvery {
		g.measure()
	}
	g.tight.Store(g.spare() < needed+tightBelow)
	if g.spare() < needed {
		return false
	}
	g.reserved += bytes
	return true
}

// Release ends a reservation, once its bytes are written or refused. They count as used
// until the disk is next measured.
func (g *Guard) Release(bytes int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.reserved -= bytes
	g.volume.Free -= bytes
}

// Tight reports, without a lock, whether the last Reserve found so little room that every byte must be counted.
func (g *Guard) Tight() bool { return g.tight.Load() }

// Low reports whether sends are being refused, or soon will be.
func (g *Guard) Low(checkpointBytes int64) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.measure()
	return g.spare() < max(checkpointBytes, g.largestRoom)+g.emergencyBytes()
}

// Throttle runs a write that no commit waits for. Such writes run one at a time, so that
// thousands of spools cannot keep the disk too busy for commits.
func (g *Guard) Throttle(ctx context.Context, write func() error) error {
	return g.background.take(ctx, write)
}

// Rewrite runs a job that copies a spool's files. Such jobs run one at a time, as each needs room.
func (g *Guard) Rewrite(ctx context.Context, job func() error) error {
	return g.rewriting.take(ctx, job)
}

// turn is a mutex whose waiter can give up.
type turn chan struct{}

func (t turn) take(ctx context.Context, run func() error) error {
	select {
	case t <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { <-t }()
	return run()
}

// DeleteEmergencyFile frees a little space, and reports whether there was any to free.
func (g *Guard) DeleteEmergencyFile() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	dropped := g.hasEmergencyFile && g.fs.Remove(g.emergencyPath()) == nil
	g.hasEmergencyFile = false
	return dropped
}

// RestoreEmergencyFile writes the emergency file if it is missing and there is room for
// it.
func (g *Guard) RestoreEmergencyFile() error {
	g.mu.Lock()
	if !g.hasEmergencyFile {
		g.measure()
	}
	size := g.emergencyBytes()
	if g.hasEmergencyFile || g.restoring || g.spare() < size {
		g.mu.Unlock()
		return nil
	}
	g.restoring = true
	g.mu.Unlock() // Every send takes the mutex, and must not wait for this write.

	err := disk.Replace(g.fs, g.emergencyPath(), func(w io.Writer) error {
		_, err := w.Write(append(emergencyFormat.Append(nil), make([]byte, size)...))
		return err
	})
	g.mu.Lock()
	defer g.mu.Unlock()
	g.hasEmergencyFile, g.restoring = err == nil, false
	return err
}
