// Package space keeps a node from filling its disk, so that there is always
// room to record the acks and deletes that will free some.
package space

import (
	"context"
	"io"
	"path/filepath"
	"sync"
	"time"

	"github.com/bobbin-queue/bobbin/engine/clock"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

const (
	maxReserve   = 128 << 20
	maxBallast   = 4 << 20
	measureEvery = 50 * time.Millisecond
)

// The ballast is a file of zeros, given up when some other program fills the disk.
var ballastFormat = disk.Format{Magic: "BOBBINBL", Version: 1}

// Guard decides whether the disk has room for more payloads. It is safe for
// concurrent use.
type Guard struct {
	fs    disk.FS
	dir   string
	clock clock.Clock
	// turn is full while InTurn runs something.
	turn chan struct{}

	mu         sync.Mutex
	volume     disk.Space
	measuredAt time.Duration
	claimed    int64 // admitted, but perhaps not yet written
	hasBallast bool
	// rooms has the space that each large spool needs for its next checkpoint.
	rooms       map[string]int64
	largestRoom int64
}

// NewGuard watches the volume that holds dir. It changes nothing yet.
func NewGuard(fs disk.FS, dir string, c clock.Clock) (*Guard, error) {
	g := &Guard{fs: fs, dir: dir, clock: c, turn: make(chan struct{}, 1), rooms: map[string]int64{}}
	var err error
	g.volume, err = fs.Space(dir)
	if err != nil {
		return nil, err
	}
	if file, err := fs.Open(g.ballastPath()); err == nil {
		g.hasBallast = true
		_ = file.Close() // Nothing was written through it.
	}
	return g, nil
}

// MakeRoom removes the ballast from a disk that is too full for recovery.
func (g *Guard) MakeRoom() {
	if g.Volume().Free < g.ballastBytes() {
		g.DropBallast()
	}
}

func (g *Guard) ballastPath() string { return filepath.Join(g.dir, "ballast") }
func (g *Guard) ballastBytes() int64 { return min(maxBallast, g.volume.Total/64) }

// Volume measures the disk.
func (g *Guard) Volume() disk.Space {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.measure()
	return g.volume
}

// measure keeps the last figures if it fails: the writes will tell.
func (g *Guard) measure() {
	if volume, err := g.fs.Space(g.dir); err == nil {
		g.volume = volume
	}
	g.measuredAt = g.clock.Elapsed()
}

func (g *Guard) spare() int64 {
	return g.volume.Free - g.claimed - min(maxReserve, g.volume.Total/8)
}

// KeepRoom keeps all claims from the space that the spool in dir needs for its
// next checkpoint. A size of 0 forgets the spool.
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

// Claim reports whether bytes can be written and still leave the reserve, and
// room for a checkpoint of the given size or any spool's. If so, Settle must follow.
func (g *Guard) Claim(bytes, checkpointBytes int64) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	needed := bytes + max(checkpointBytes, g.largestRoom)
	if g.spare() < 2*needed+g.ballastBytes() || g.clock.Elapsed()-g.measuredAt >= measureEvery {
		g.measure()
	}
	if g.spare() < needed {
		return false
	}
	g.claimed += bytes
	return true
}

// Settle ends a claim, once its bytes are written or refused.
func (g *Guard) Settle(bytes int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.claimed -= bytes
	g.volume.Free -= bytes
}

// Low reports whether sends are being refused, or soon will be.
func (g *Guard) Low(checkpointBytes int64) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.measure()
	return g.spare() < max(checkpointBytes, g.largestRoom)+g.ballastBytes()
}

// InTurn runs a write that no commit waits for, one at a time, so that thousands
// of spools cannot take the disk from their commits with such writes.
func (g *Guard) InTurn(ctx context.Context, write func() error) error {
	select {
	case g.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { <-g.turn }()
	return write()
}

// DropBallast frees a little space, and reports whether there was any to free.
func (g *Guard) DropBallast() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	dropped := g.hasBallast && g.fs.Remove(g.ballastPath()) == nil
	g.hasBallast = false
	return dropped
}

// RestoreBallast writes the ballast if it is missing and there is room for it.
func (g *Guard) RestoreBallast() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.hasBallast {
		return nil
	}
	g.measure()
	if g.spare() < g.ballastBytes() {
		return nil
	}
	err := disk.Replace(g.fs, g.ballastPath(), func(w io.Writer) error {
		_, err := w.Write(append(ballastFormat.Append(nil), make([]byte, g.ballastBytes())...))
		return err
	})
	g.hasBallast = err == nil
	return err
}
