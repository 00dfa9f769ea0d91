package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/wire"
	"github.com/bobbin-queue/bobbin/snapshot"
)

// A snapshot is a series of blocks, each of which starts with its kind:
//
//	header:   | 1 | flags | index | term | membership |
//	image:    | 2 | a block of the state.Image |
//	payloads: | 3 | seq less the previous in this block | length | payload | ...
//	end:      | 4 |
//
// The kinds come in that order, and so do the payloads' seqs.
type blockKind = byte

// The numbers cross the network, and are stored in backups.
const (
	headerBlock blockKind = iota + 1
	imageBlock
	payloadsBlock
	endBlock
)

// payloadsBlockBytes is the size at which a block of payloads is sent.
const payloadsBlockBytes = 256 << 10

func codeSnapshotHeader(c *wire.Codec, progress *consensus.Progress) {
	c.Flags()
	codeEntryID(c, &progress.Applied)
	progress.Membership.Code(c)
}

// Snapshot is a snapshot point that can be read. Its Pin keeps its payload files, and the
// log after it, until it is released.
type Snapshot struct {
	*Pin
	store *Store
	point *SnapshotPoint
}

// Snapshot pins a snapshot point. Call it straight after SnapshotPoint, on the same
// goroutine, so that no checkpoint can free the point's files in between.
func (s *Store) Snapshot(point *SnapshotPoint, logBudget int64) *Snapshot {
	return &Snapshot{s.pins.add(point.progress.Applied.Index+1, logBudget, &point.checkpoint), s, point}
}

// At returns the last entry that it covers.
func (s *Snapshot) At() consensus.EntryID { return s.point.progress.Applied }

// Image returns its state.
func (s *Snapshot) Image() *state.Image { return s.point.image }

// ReadPayloads is Store.ReadPayloads for the messages of the image, including those that
// have been removed since.
func (s *Snapshot) ReadPayloads(refs []event.PayloadRef, buffer []byte, got func(i int, payload []byte, err error)) []byte {
	return s.store.readFrom(&payloadTable{payloadFiles: s.point.payloadFiles}, refs, buffer, got)
}

// Contents is what a snapshot's blocks are written from: a Snapshot, a salvaged state, or
// a state rebuilt from history.
type Contents struct {
	At           consensus.EntryID
	Membership   consensus.Membership
	Image        *state.Image
	ReadPayloads PayloadReader
}

// Contents is valid until the snapshot is released.
func (s *Snapshot) Contents() Contents {
	return Contents{At: s.At(), Membership: s.point.progress.Membership, Image: s.point.image, ReadPayloads: s.ReadPayloads}
}

// Write calls put with each block of the snapshot. For a payload that cannot be read it
// calls unreadable, and leaves the payload out if that returns nil.
func (c Contents) Write(put func(block []byte) error, unreadable func(error) error) error {
	header := wire.Encoder([]byte{headerBlock})
	codeSnapshotHeader(&header, &consensus.Progress{Applied: c.At, Membership: c.Membership})
	if err := put(header.Bytes()); err != nil {
		return err
	}
	var tagged []byte
	err := c.Image.Encode(func(block []byte) error {
		tagged = append(append(tagged[:0], imageBlock), block...)
		return put(tagged)
	})
	if err != nil {
		return err
	}
	if err := c.writePayloads(put, unreadable); err != nil {
		return err
	}
	return put([]byte{endBlock})
}

func (c Contents) writePayloads(put func([]byte) error, unreadable func(error) error) error {
	block, previous := wire.Encoder([]byte{payloadsBlock}), event.Seq(0)
	err := c.ReadPayloads.Each(c.Image.Payloads, func(seq event.Seq, payload []byte, failure error) error {
		if failure != nil {
			return unreadable(failure)
		}
		wire.Delta(&block, &seq, previous)
		block.Blob(&payload)
		previous = seq
		full := block.Bytes()
		if len(full) < payloadsBlockBytes {
			return nil
		}
		block, previous = wire.Encoder(full[:1]), 0
		return put(full)
	})
	if err != nil || previous == 0 {
		return err
	}
	return put(block.Bytes())
}

// Received is a snapshot whose payloads are on disk, and which is yet to be installed.
type Received struct {
	At         consensus.EntryID
	Membership consensus.Membership
	State      *state.State

	payloadFiles []*payloadFile
	firstFile    uint64
}

// Receive reads a snapshot from next, loading its state and writing its payloads to
// packs. The replica is unchanged until Install. No checkpoint may run from this call
// until Install or Discard, as it would remove the packs.
func (s *Store) Receive(next func() ([]byte, error)) (*Received, error) {
	r := &receiver{Store: s, next: next, Received: Received{State: state.New(state.Caps{}), firstFile: s.lastFile + 1}}
	if err := r.run(); err != nil {
		return nil, errors.Join(err, s.Discard(&r.Received))
	}
	return &r.Received, nil
}

// Discard removes the files of a snapshot that is not wanted after all.
func (s *Store) Discard(r *Received) error { return s.removeFrom(r.firstFile) }

type receiver struct {
	*Store
	Received
	next func() ([]byte, error)
	// kind and body are the current block's, and body holds only its unread part. Seq is
	// the last payload read from it.
	kind blockKind
	body wire.Codec
	seq  event.Seq
	// packedThrough is the last payload read from any block.
	packedThrough event.Seq
}

// advance reads blocks until the current one has unread bytes, or is the end.
func (r *receiver) advance() error {
	for r.body.Err() == nil && len(r.body.Bytes()) == 0 && r.kind != endBlock {
		block, err := r.next()
		if err != nil {
			return err
		}
		if len(block) == 0 || block[0] < r.kind {
			return wire.ErrMalformed
		}
		r.kind, r.body, r.seq = block[0], wire.Decoder(block[1:]), 0
	}
	return r.body.Err()
}

func (r *receiver) run() error {
	loader := state.NewLoader(r.State)
	for {
		err := r.advance()
		switch {
		case err != nil:
		case r.kind == headerBlock:
			var progress consensus.Progress
			codeSnapshotHeader(&r.body, &progress)
			r.At, r.Membership = progress.Applied, progress.Membership
		case r.At.Index == 0 || max(r.At.Index, r.At.Term) > math.MaxInt64 || !r.Membership.Valid():
			err = wire.ErrMalformed
		case r.kind == imageBlock:
			err, r.body = loader.Load(r.body.Bytes()), wire.Decoder(nil)
		case r.kind == payloadsBlock && r.Store == nil: // SkimSnapshot has nowhere to put them.
			r.body = wire.Decoder(nil)
		case r.kind == payloadsBlock:
			err = r.receivePack()
		case r.kind == endBlock:
			return nil
		default:
			r.body.Unknown("snapshot block", uint64(r.kind))
		}
		if err != nil {
			return err
		}
	}
}

// receivePack writes payloads to one new pack, until that is as large as a segment or the
// payloads end.
func (r *receiver) receivePack() error {
	f := r.newFile(packSuffix)
	packed, lastSent := &payloadFile{packNumber: f.number}, r.State.LastSeq()
	err := snapshot.WritePack(context.Background(), r.options.FS, r.path(f), func(put func(uint64, []byte) error) error {
		for r.kind == payloadsBlock && packed.packed < r.options.SegmentBytes {
			var payload []byte
			wire.Delta(&r.body, &r.seq, r.seq)
			r.body.Blob(&payload)
			if r.seq <= r.packedThrough || r.seq > lastSent { // The payload table needs rising seqs.
				r.body.Fail(fmt.Errorf("%w: payload %d is out of place", wire.ErrMalformed, r.seq))
			}
			if err := r.body.Err(); err != nil {
				return err
			}
			r.packedThrough, packed.first = r.seq, cmp.Or(packed.first, r.seq)
			packed.packed += event.PayloadOverhead + int64(len(payload))
			if err := put(uint64(r.seq), payload); err != nil {
				return err
			}
			if err := r.advance(); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		packed.pack, err = snapshot.OpenPack(r.options.FS, r.path(f))
		r.payloadFiles = append(r.payloadFiles, packed)
	}
	return err
}

// Install replaces all that the store held with a received snapshot. Writing the
// checkpoint is the commit point: a crash before it leaves the old replica. The vote is
// kept unless the snapshot's term is later, since forgetting a vote could elect two
// primaries.
func (s *Store) Install(r *Received) error {
	if err := s.Shrink(); err != nil {
		return err
	}
	progress := consensus.Progress{Applied: r.At, Membership: r.Membership, Vote: s.progress.Vote}
	if progress.Vote.Term < r.At.Term {
		progress.Vote = consensus.Vote{Term: r.At.Term}
	}
	next := &checkpoint{number: s.newFile(checkpointSuffix).number, progress: progress, position: s.log.End(), payloadFiles: r.payloadFiles}
	if err := s.writeCheckpoint(context.Background(), next, r.State.Freeze()); err != nil {
		return err
	}
	s.payloads.reading.Lock()
	s.startFrom(next, r.State)
	s.payloads.reading.Unlock()
	s.usage.loggedAtCheckpoint.Store(s.usage.logged.Load())
	s.measureCheckpoint()
	return s.removeUnneeded(next, next, math.MaxInt64)
}
