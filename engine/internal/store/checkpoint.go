package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/wire"
	"github.com/bobbin-queue/bobbin/snapshot"
	"github.com/bobbin-queue/bobbin/wal"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// maxPackBytes bounds the copying that one checkpoint does.
const maxPackBytes = 256 << 20

// checkpoint is what a checkpoint file holds apart from the state. The file's blocks are:
//
//	header:       | flags | index | term | vote's term | candidate | membership | segment | offset | count of payload files |
//	payload file: | is pack = 1 | first seq | pack number | bytes |, or
//	              | is pack = 0, encrypted | first seq | segment | count | first seq | start | offset | ...
//	image:        the blocks of a state.Image
//
// The numbers are varints, and those of a segment's entries are differences from the
// entry before. Having it all in one file means that the state and its place in the log
// are saved together or not at all.
type checkpoint struct {
	number   uint64
	progress consensus.Progress
	// position is where the replay of the log starts.
	position     wal.Position
	payloadFiles []*payloadFile
}

func (c *checkpoint) codeHeader(codec *wire.Codec, payloadFiles *int) {
	codec.Flags()
	codeEntryID(codec, &c.progress.Applied)
	codeVote(codec, &c.progress.Vote)
	c.progress.Membership.Code(codec)
	wire.Uint(codec, &c.position.Segment)
	wire.Int(codec, &c.position.Offset)
	wire.Int(codec, payloadFiles)
}

func (s *payloadFile) code(c *wire.Codec) {
	isPack := s.isPack()
	c.Flags(&isPack, &s.encrypted)
	wire.Uint(c, &s.first)
	if isPack {
		wire.Uint(c, &s.packNumber)
		wire.Int(c, &s.packed)
		return
	}
	wire.Uint(c, &s.segment)
	wire.Count(c, &s.entries)
	var previous entryPayloads
	for i := range s.entries {
		b := &s.entries[i]
		wire.Delta(c, &b.first, previous.first)
		wire.Delta(c, &b.start, previous.start)
		wire.Delta(c, &b.offset, previous.offset)
		previous = *b
	}
}

// readCheckpoint loads a checkpoint's state into an empty one, and opens its packs.
func (s *Store) readCheckpoint(f file, into *state.State) (*checkpoint, error) {
	c, err := s.readImage(f, into)
	if err != nil {
		return c, err
	}
	return c, s.openPacks(c)
}

// readImage is readCheckpoint without opening the packs.
func (s *Store) readImage(f file, into *state.State) (*checkpoint, error) {
	c, loader, payloadFiles := &checkpoint{number: f.number}, state.NewLoader(into), -1
	err := snapshot.ReadCheckpoint(s.options.FS, s.path(f), func(block []byte) (err error) {
		switch codec := wire.Decoder(block); {
		case payloadFiles < 0:
			c.codeHeader(&codec, &payloadFiles)
			err = codec.Err()
		case len(c.payloadFiles) < payloadFiles:
			c.payloadFiles = append(c.payloadFiles, &payloadFile{})
			c.payloadFiles[len(c.payloadFiles)-1].code(&codec)
			err = codec.Err()
		default:
			err = loader.Load(block)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", s.path(f), err)
		}
		return nil
	})
	return c, err
}

// openPacks opens a checkpoint's packs, and returns the first failure. It goes on after
// one, so that a salvage can use the other packs.
func (s *Store) openPacks(c *checkpoint) (failure error) {
	for _, pf := range c.payloadFiles {
		if pf.isPack() {
			pack, err := s.openNeededPack(pf.packNumber)
			failure = cmp.Or(failure, err)
			if err == nil {
				pf.pack = pack
			}
		}
	}
	return failure
}

func (s *Store) openNeededPack(number uint64) (*snapshot.Pack, error) {
	path := s.path(file{number, packSuffix})
	pack, err := snapshot.OpenPack(s.options.FS, path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, &disk.DamageError{Path: path, Reason: "a checkpoint needs it, but it is missing"}
	}
	return pack, err
}

func (s *Store) writeCheckpoint(ctx context.Context, c *checkpoint, image *state.Image) error {
	return snapshot.WriteCheckpoint(ctx, s.options.FS, s.path(file{c.number, checkpointSuffix}), func(put func([]byte) error) error {
		codec := wire.Encoder(nil)
		c.codeHeader(&codec, new(len(c.payloadFiles)))
		if err := put(codec.Bytes()); err != nil {
			return err
		}
		for _, pf := range c.payloadFiles {
			codec = wire.Encoder(codec.Bytes()[:0])
			pf.code(&codec)
			if err := put(codec.Bytes()); err != nil {
				return err
			}
		}
		return image.Encode(put)
	})
}

// SnapshotPoint is a replica frozen after one committed entry: the image of its state,
// its payload table and its place in the log. A checkpoint or a snapshot is written from
// it.
type SnapshotPoint struct {
	checkpoint
	// Scrub, unless it is nil, makes the checkpoint one of its steps.
	Scrub *Scrub

	image  *state.Image
	logged int64
}

// SnapshotPoint pairs an image with the log. The log must be synced, and its last
// committed entry must be the last one that the image reflects.
func (s *Store) SnapshotPoint(image *state.Image) *SnapshotPoint {
	position := s.log.End()
	if uncommitted, found := s.entries.find(s.progress.Applied.Index + 1); found {
		position = uncommitted.position()
	}
	return &SnapshotPoint{
		checkpoint: checkpoint{progress: s.progress, position: position, payloadFiles: s.payloads.freeze()},
		image:      image,
		logged:     s.usage.logged.Load(),
	}
}

// Checkpoint compacts the store, in the steps that the package's documentation lists.
// Room is the disk space that new packs and pinned log may take. If thorough is set,
// sparse files are packed at once instead of getting time to empty.
func (s *Store) Checkpoint(ctx context.Context, point *SnapshotPoint, room int64, thorough bool) error {
	firstNew := s.lastFile + 1
	closed := s.closedFiles(point)
	kept, leftSparse, err := s.compact(ctx, point, closed, min(room, maxPackBytes), thorough)
	next := point.checkpoint
	if err == nil {
		next.number, next.payloadFiles = s.newFile(checkpointSuffix).number, slices.Concat(kept, point.payloadFiles[closed:])
		err = s.writeCheckpoint(ctx, &next, point.image)
	}
	if err != nil {
		return errors.Join(err, s.removeFrom(firstNew))
	}

	s.payloads.replace(func(live []*payloadFile) []*payloadFile { return slices.Concat(kept, live[closed:]) })
	s.payloads.reading.Lock() // Wait for the reads that began with the old table.
	older := s.current
	s.current = &next
	s.payloads.reading.Unlock()

	s.usage.loggedAtCheckpoint.Store(point.logged)
	s.usage.liveAtCheckpoint.Store(point.image.StoredBytes)
	s.measureCheckpoint()
	if room < 2*s.CheckpointBytes() {
		// The older checkpoint and its log are only a fallback, and this disk may not
		// hold them along with the next checkpoint.
		older = &next
	}
	if point.Scrub != nil && point.Scrub.DropPinnedLog {
		room = 0
	}
	err = s.removeUnneeded(older, &next, room)
	s.usage.reclaimable.Add(leftSparse)
	return err
}

// closedFiles counts the payload files that can gain no more payloads: all but the
// segment in which the log goes on.
func (s *Store) closedFiles(point *SnapshotPoint) int {
	n := len(point.payloadFiles)
	if n > 0 && point.payloadFiles[n-1].segment == point.position.Segment {
		return n - 1
	}
	return n
}

// removeFrom removes the checkpoints and packs from a number on. It cleans up after a
// checkpoint or a snapshot that failed.
func (s *Store) removeFrom(number uint64) error {
	return s.removeFiles(func(f file) bool { return f.number < number })
}
