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

var uninterrupted = context.Background()

// checkpoint is the node's own part of a checkpoint file: a block for the
// header and one for each source. The blocks of the state's Image follow, so
// the state and its place in the log are saved together or not at all.
type checkpoint struct {
	number   uint64
	progress consensus.Progress
	position wal.Position
	sources  []*source
}

func (c *checkpoint) codeHeader(codec *wire.Codec, sources *int) {
	codec.Flags()
	codeMark(codec, &c.progress.Applied)
	codeVote(codec, &c.progress.Vote)
	c.progress.Roster.Code(codec)
	wire.Uint(codec, &c.position.Segment)
	wire.Int(codec, &c.position.Offset)
	wire.Int(codec, sources)
}

func (s *source) code(c *wire.Codec) {
	isPack := s.isPack()
	c.Flags(&isPack)
	wire.Uint(c, &s.first)
	if isPack {
		wire.Uint(c, &s.packNumber)
		wire.Int(c, &s.packed)
		return
	}
	wire.Uint(c, &s.segment)
	wire.Count(c, &s.blocks)
	var previous block
	for i := range s.blocks {
		b := &s.blocks[i]
		wire.Delta(c, &b.first, previous.first)
		wire.Delta(c, &b.start, previous.start)
		wire.Delta(c, &b.offset, previous.offset)
		previous = *b
	}
}

func (s *Store) readCheckpoint(f file, into *state.State) (*checkpoint, error) {
	c, err := s.readImage(f, into)
	if err != nil {
		return c, err
	}
	return c, s.openPacks(c)
}

func (s *Store) readImage(f file, into *state.State) (*checkpoint, error) {
	c, loader, sources := &checkpoint{number: f.number}, state.NewLoader(into), -1
	err := snapshot.ReadCheckpoint(s.options.FS, s.path(f), func(block []byte) (err error) {
		switch codec := wire.Decoder(block); {
		case sources < 0:
			c.codeHeader(&codec, &sources)
			err = codec.Err()
		case len(c.sources) < sources:
			c.sources = append(c.sources, &source{})
			c.sources[len(c.sources)-1].code(&codec)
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

// openPacks opens all that it can, and returns the first failure.
func (s *Store) openPacks(c *checkpoint) (failure error) {
	for _, source := range c.sources {
		if source.isPack() {
			pack, err := s.openNeededPack(source.packNumber)
			failure = cmp.Or(failure, err)
			if err == nil {
				source.pack = pack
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
	return snapshot.WriteCheckpoint(s.options.FS, s.path(file{c.number, checkpointSuffix}), func(put func([]byte) error) error {
		codec := wire.Encoder(nil)
		c.codeHeader(&codec, new(len(c.sources)))
		for _, source := range c.sources {
			if err := put(codec.Bytes()); err != nil {
				return err
			}
			codec = wire.Encoder(codec.Bytes()[:0])
			source.code(&codec)
		}
		if err := put(codec.Bytes()); err != nil {
			return err
		}
		return image.Encode(func(block []byte) error { return errors.Join(ctx.Err(), put(block)) })
	})
}

// Cut is the material for a checkpoint.
type Cut struct {
	checkpoint
	image  *state.Image
	logged int64
}

// Cut pairs an image with the log, which must be synced, and committed exactly
// as far as the entries that made the image.
func (s *Store) Cut(image *state.Image) *Cut {
	position := s.log.End()
	if undecided, found := s.entries.find(s.progress.Applied.Index + 1); found {
		position = undecided.position()
	}
	return &Cut{
		checkpoint: checkpoint{progress: s.progress, position: position, sources: s.payloads.freeze()},
		image:      image,
		logged:     s.usage.logged.Load(),
	}
}

// Checkpoint packs the survivors of sparse files, saves a cut, and frees the
// files that are no longer needed. Room is the disk space that packs and pins may take.
// Unless thorough, it gives a file until the next checkpoint to empty by itself.
func (s *Store) Checkpoint(ctx context.Context, cut *Cut, room int64, thorough bool) error {
	firstNew := s.lastFile + 1
	closed := s.closedSources(cut)
	kept, leftSparse, err := s.compact(ctx, cut, closed, min(room, maxPackBytes), thorough)
	next := cut.checkpoint
	if err == nil {
		next.number, next.sources = s.newFile(checkpointSuffix).number, slices.Concat(kept, cut.sources[closed:])
		err = s.writeCheckpoint(ctx, &next, cut.image)
	}
	if err != nil {
		return errors.Join(err, s.removeFrom(firstNew))
	}

	s.payloads.replace(func(live []*source) []*source { return slices.Concat(kept, live[closed:]) })
	s.payloads.reading.Lock() // Reads that began with the old table end here.
	older := s.current
	s.current = &next
	s.payloads.reading.Unlock()

	s.usage.loggedAtCut.Store(cut.logged)
	s.usage.liveAtCut.Store(cut.image.StoredBytes)
	s.measureCheckpoint()
	if room < 2*s.CheckpointBytes() {
		// The older checkpoint and its log are only a spare, and the disk may
		// not hold them along with the next one.
		older = &next
	}
	err = s.removeUnneeded(older, &next, room)
	s.usage.reclaimable.Add(leftSparse)
	return err
}

// closedSources counts the sources of a cut that can gain no more payloads.
func (s *Store) closedSources(cut *Cut) int {
	n := len(cut.sources)
	if n > 0 && cut.sources[n-1].segment == cut.position.Segment {
		return n - 1
	}
	return n
}

// removeFrom undoes a checkpoint that failed.
func (s *Store) removeFrom(number uint64) error {
	files, err := s.listFiles()
	if err != nil {
		return err
	}
	earlier := needs{files: map[file]bool{}}
	for _, f := range files {
		earlier.files[f] = f.number < number
	}
	return s.removeFiles(earlier)
}
