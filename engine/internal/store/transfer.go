package store

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/wire"
	"github.com/bobbin-queue/bobbin/snapshot"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// A snapshot is a spool at one entry, as blocks that mean the same on any node:
// a header, the state's image, the live payloads in order, and an end. Each
// starts with its kind.
type blockKind = byte

// The numbers cross the network, and are stored in backups.
const (
	headerBlock blockKind = iota + 1
	imageBlock
	payloadsBlock
	endBlock
)

const payloadsBlockBytes = 256 << 10

func codeSnapshotHeader(c *wire.Codec, progress *consensus.Progress) {
	c.Flags()
	codeMark(c, &progress.Applied)
	progress.Roster.Code(c)
}

// Snapshot is a cut whose files are kept until it is released, along with the log after it.
type Snapshot struct {
	*Pin
	store *Store
	cut   *Cut
}

// Snapshot must follow its Cut at once, on the same goroutine.
func (s *Store) Snapshot(cut *Cut, logBudget int64) *Snapshot {
	return &Snapshot{s.pins.add(cut.progress.Applied.Index+1, logBudget, &cut.checkpoint), s, cut}
}

// At returns the last entry that it covers.
func (s *Snapshot) At() consensus.Mark { return s.cut.progress.Applied }

// Image returns its state.
func (s *Snapshot) Image() *state.Image { return s.cut.image }

// ReadPayloads is that of the Store, for the messages of the image.
func (s *Snapshot) ReadPayloads(refs []event.PayloadRef, buffer []byte, got func(i int, payload []byte, err error)) []byte {
	return s.store.readFrom(&table{sources: s.cut.sources}, refs, buffer, got)
}

// Contents is a snapshot from any source.
type Contents struct {
	At           consensus.Mark
	Roster       consensus.Roster
	Image        *state.Image
	ReadPayloads func(refs []event.PayloadRef, buffer []byte, got func(i int, payload []byte, err error)) []byte
}

// Contents is good until the snapshot is released.
func (s *Snapshot) Contents() Contents {
	return Contents{At: s.At(), Roster: s.cut.progress.Roster, Image: s.cut.image, ReadPayloads: s.ReadPayloads}
}

// Write hands the blocks to put. A payload that cannot be read is left out,
// unless unreadable returns an error or the cause is a passing shortage.
func (c Contents) Write(put func(block []byte) error, unreadable func(error) error) error {
	header := wire.Encoder([]byte{headerBlock})
	codeSnapshotHeader(&header, &consensus.Progress{Applied: c.At, Roster: c.Roster})
	if err := put(header.Bytes()); err != nil {
		return err
	}
	var tagged []byte
	err := c.Image.Encode(func(block []byte) error {
		tagged = append(append(tagged[:0], imageBlock), block...)
		return put(tagged)
	})
	if err == nil {
		err = c.writePayloads(put, unreadable)
	}
	if err != nil {
		return err
	}
	return put([]byte{endBlock})
}

func (c Contents) writePayloads(put func([]byte) error, unreadable func(error) error) (err error) {
	refs := slices.SortedFunc(c.Image.Payloads, func(a, b event.PayloadRef) int { return cmp.Compare(a.Seq, b.Seq) })
	var buffer, block []byte
	for len(refs) > 0 && err == nil {
		count := 0
		for bytes := 0; count < len(refs) && bytes < payloadsBlockBytes; count++ {
			bytes += event.PayloadOverhead + int(refs[count].Size)
		}
		codec, previous := wire.Encoder(append(block[:0], payloadsBlock)), event.Seq(0)
		buffer = c.ReadPayloads(refs[:count], buffer, func(i int, payload []byte, failure error) {
			if disk.IsShortage(failure) {
				err = failure
				return
			}
			if failure != nil {
				err = cmp.Or(err, unreadable(failure))
				return
			}
			wire.Delta(&codec, &refs[i].Seq, previous)
			codec.Blob(&payload)
			previous = refs[i].Seq
		})
		block, refs = codec.Bytes(), refs[count:]
		if err == nil {
			err = put(block)
		}
	}
	return err
}

// Received is a snapshot whose payloads are on disk, and which is yet to be installed.
type Received struct {
	At     consensus.Mark
	Roster consensus.Roster
	State  *state.State

	sources   []*source
	firstFile uint64
}

// Receive stores the blocks that next gives, and takes a checkpoint's turn to do
// so: none may start until the result has been installed or discarded.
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
	// kind and body are what is left of the block in hand.
	kind blockKind
	body wire.Codec
	seq  event.Seq
	// packedThrough is the latest payload, of any block.
	packedThrough event.Seq
}

// advance leaves a block in hand that has something left in it, or is the end.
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
			r.At, r.Roster = progress.Applied, progress.Roster
		case r.At.Index == 0 || max(r.At.Index, r.At.Term) > math.MaxInt64 || !r.Roster.Sound():
			err = wire.ErrMalformed
		case r.kind == imageBlock:
			err, r.body = loader.Load(r.body.Bytes()), wire.Decoder(nil)
		case r.kind == payloadsBlock && r.Store == nil: // Skim has nowhere to put them.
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

func (r *receiver) receivePack() error {
	f := r.newFile(packSuffix)
	packed, lastSent := &source{packNumber: f.number}, r.State.LastSeq()
	err := snapshot.WritePack(r.options.FS, r.path(f), func(put func(uint64, []byte) error) (err error) {
		for err == nil && r.kind == payloadsBlock && packed.packed < r.options.SegmentBytes {
			var payload []byte
			wire.Delta(&r.body, &r.seq, r.seq)
			r.body.Blob(&payload)
			if r.seq <= r.packedThrough || r.seq > lastSent { // It would hide later ones.
				r.body.Fail(fmt.Errorf("%w: payload %d is out of place", wire.ErrMalformed, r.seq))
			}
			if r.body.Err() == nil {
				r.packedThrough = r.seq
				packed.first, packed.packed = cmp.Or(packed.first, r.seq), packed.packed+event.PayloadOverhead+int64(len(payload))
				err = put(uint64(r.seq), payload)
			}
			err = cmp.Or(err, r.advance())
		}
		return err
	})
	if err == nil {
		packed.pack, err = snapshot.OpenPack(r.options.FS, r.path(f))
		r.sources = append(r.sources, packed)
	}
	return err
}

// Install puts a snapshot in the place of all that the store held. Its
// checkpoint decides the matter: a crash before that leaves the old replica.
func (s *Store) Install(r *Received) error {
	if err := s.Shrink(); err != nil {
		return err
	}
	progress := consensus.Progress{Applied: r.At, Roster: r.Roster, Vote: s.progress.Vote}
	if progress.Vote.Term < r.At.Term {
		progress.Vote = consensus.Vote{Term: r.At.Term}
	}
	next := &checkpoint{number: s.newFile(checkpointSuffix).number, progress: progress, position: s.log.End(), sources: r.sources}
	if err := s.writeCheckpoint(uninterrupted, next, r.State.Freeze()); err != nil {
		return err
	}
	s.payloads.reading.Lock()
	s.goBy(next, r.State)
	s.payloads.reading.Unlock()
	s.usage.loggedAtCut.Store(s.usage.logged.Load())
	s.measureCheckpoint()
	return s.removeUnneeded(next, next, math.MaxInt64)
}
