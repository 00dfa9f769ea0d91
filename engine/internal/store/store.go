// Package store keeps one spool on one node's disk: its log, its checkpoints and
// its packs, and the table that says where each payload lies among them.
//
// Invariant: either of the last two checkpoints, with the log after it, gives
// the whole state and every live payload. A file goes only once neither needs it.
//
// One goroutine appends, syncs, cuts and shrinks. A second may be writing a
// checkpoint meanwhile, and any number may read payloads.
package store

import (
	"errors"

	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/wire"
	"github.com/bobbin-queue/bobbin/wal"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// Options configure a Store.
type Options struct {
	FS disk.FS
	// SegmentBytes scales everything: segments, packs and the log between checkpoints.
	SegmentBytes int64
	// RetryWrite is asked after a write that failed and may yet succeed, such
	// as one to a full disk. It may block.
	RetryWrite func(error) bool
}

func (o Options) forLog() wal.Options { return wal.Options{FS: o.FS, SegmentBytes: o.SegmentBytes} }

// Store is an open spool directory.
type Store struct {
	dir      string
	options  Options
	log      *wal.Log
	payloads table
	usage    usage

	// These belong to the goroutine that appends.
	progress consensus.Progress
	header   []byte
	// lastEventsIn is the segment of the last entry that was not empty.
	lastEventsIn uint64

	// These belong to the goroutine that writes a checkpoint.
	current  *checkpoint
	lastFile uint64
}

// Create makes an empty spool in dir.
func Create(dir string, options Options) error { return wal.Create(dir, options.forLog()) }

// A log record is its kind, flags and two numbers. An entry's are its index and
// term, and its data follows; a vote's are the term and the candidate.
type recordKind uint8

// The numbers are stored.
const (
	entryRecord recordKind = iota + 1
	voteRecord
)

type recordHeader struct {
	kind recordKind
	mark consensus.Mark
	vote consensus.Vote
}

func (h *recordHeader) code(c *wire.Codec) {
	wire.Uint(c, &h.kind)
	c.Flags()
	switch h.kind {
	case entryRecord:
		codeMark(c, &h.mark)
	case voteRecord:
		codeVote(c, &h.vote)
	default:
		c.Unknown("record kind", uint64(h.kind))
	}
}

func codeMark(c *wire.Codec, mark *consensus.Mark) {
	wire.Uint(c, &mark.Index)
	wire.Uint(c, &mark.Term)
}

func codeVote(c *wire.Codec, vote *consensus.Vote) {
	wire.Uint(c, &vote.Term)
	wire.Uint(c, &vote.For)
}

// AppendEntry implements consensus.Log. The entry's payloads become readable.
func (s *Store) AppendEntry(at consensus.Mark, data []byte) error {
	end, err := s.append(recordHeader{kind: entryRecord, mark: at}, data)
	if err != nil {
		return err
	}
	_, err = s.noteEntry(at, data, end)
	return err
}

// AppendVote implements consensus.Log.
func (s *Store) AppendVote(vote consensus.Vote) error {
	_, err := s.append(recordHeader{kind: voteRecord, vote: vote}, nil)
	if err == nil {
		s.progress.Vote = vote
	}
	return err
}

// append returns the position just past the record.
func (s *Store) append(header recordHeader, data []byte) (wal.Position, error) {
	c := wire.Encoder(s.header[:0])
	header.code(&c)
	s.header = c.Bytes()
	for {
		at, err := s.log.Append(s.header, data)
		if err == nil || errors.Is(err, wal.ErrFailed) || !s.options.RetryWrite(err) {
			at.Offset += int64(len(s.header) + len(data))
			return at, err
		}
	}
}

// noteEntry accounts for an entry whose data ends at the given position.
func (s *Store) noteEntry(at consensus.Mark, data []byte, end wal.Position) (entry event.Entry, err error) {
	s.progress.Last = at
	s.usage.logged.Add(int64(len(data)) + recordOverhead)
	if len(data) == 0 { // Raft opens each term with an empty entry.
		return entry, nil
	}
	s.lastEventsIn = end.Segment
	if entry, err = event.ParseEntry(data); len(entry.Payloads) > 0 {
		s.payloads.add(end.Segment, block{first: entry.First, start: entry.Start, offset: uint32(end.Offset) - uint32(len(entry.Payloads))})
	}
	return entry, err
}

// Sync implements consensus.Log.
func (s *Store) Sync() error { return s.log.Sync() }

// Progress returns the last entry and vote.
func (s *Store) Progress() consensus.Progress { return s.progress }

// Close closes the log. No checkpoint may be under way.
func (s *Store) Close() error {
	s.payloads.reading.Lock()
	defer s.payloads.reading.Unlock()
	s.payloads.replace(func([]*source) []*source { return nil })
	return s.log.Close()
}
