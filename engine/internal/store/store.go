package store

import (
	"errors"

	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/wire"
	"github.com/bobbin-queue/bobbin/wal"
	"github.com/bobbin-queue/bobbin/wal/crypt"
)

// MaxSegmentBytes is the largest value for Options.SegmentBytes.
const MaxSegmentBytes = 32 << 20

// Options configure a Store.
type Options struct {
	FS crypt.Files
	// SegmentBytes scales everything: segments, packs and the log between checkpoints.
	SegmentBytes int64
	// RetryWrite is asked after a write that failed and may yet succeed, such
	// as one to a full disk. It may block.
	RetryWrite func(error) bool
}

func (o Options) forLog() wal.Options { return wal.Options{FS: o.FS.FS, SegmentBytes: o.SegmentBytes} }

// Store is an open spool directory. It implements consensus.Log.
type Store struct {
	dir      string
	options  Options
	log      *wal.Log
	entries  entryIndex
	payloads payloadTable
	pins     pins
	usage    usage

	// These belong to the goroutine that appends.
	progress consensus.Progress
	header   []byte
	// lastEventsIn is the segment that holds the last entry with events.
	lastEventsIn uint64
	// encryptedFrom is the first segment that is known to have encrypted entries, or 0.
	encryptedFrom uint64

	// These belong to the goroutine that writes a checkpoint.
	current  *checkpoint
	lastFile uint64
}

// The log holds two kinds of record, whose numbers are varints:
//
//	entry: | kind | flags | index | term | committed less index | data |
//	vote:  | kind | flags | term | candidate | committed |
//
// Committed is the commit index when the record was written. The first flag marks an
// entry that changes the group's members. The data of any other is an event.Entry, which
// ends with its payloads. The second marks data that is encrypted; see encrypted.go.
type recordKind uint8

// The numbers are stored.
const (
	entryRecord recordKind = iota + 1
	voteRecord
)

type recordHeader struct {
	kind              recordKind
	changesMembership bool
	encrypted         bool
	id                consensus.EntryID
	vote              consensus.Vote
	committed         uint64
}

func (h *recordHeader) code(c *wire.Codec) {
	wire.Uint(c, &h.kind)
	c.Flags(&h.changesMembership, &h.encrypted)
	switch h.kind {
	case entryRecord:
		codeEntryID(c, &h.id)
	case voteRecord:
		codeVote(c, &h.vote)
	default:
		c.Unknown("record kind", uint64(h.kind))
	}
	wire.Delta(c, &h.committed, h.id.Index)
}

// parseRecord decodes a record. The entry's data may point into it. For a vote, the entry
// is empty.
func (s *Store) parseRecord(at wal.Position, record []byte) (header recordHeader, entry consensus.Entry, err error) {
	c := wire.Decoder(record)
	header.code(&c)
	entry = consensus.Entry{EntryID: header.id, ChangesMembership: header.changesMembership, Data: c.Bytes()}
	if c.Err() != nil || !header.encrypted {
		return header, entry, c.Err()
	}
	entry.Data, err = s.options.FS.Keys.Decrypt(entry.Data)
	if err != nil {
		err = crypt.Locate(err, wal.SegmentPath(s.dir, at.Segment), at.Offset)
	}
	return header, entry, err
}

func codeEntryID(c *wire.Codec, id *consensus.EntryID) {
	wire.Uint(c, &id.Index)
	wire.Uint(c, &id.Term)
}

func codeVote(c *wire.Codec, vote *consensus.Vote) {
	wire.Uint(c, &vote.Term)
	wire.Uint(c, &vote.For)
}

// Append implements consensus.Log. The entries that it replaces stay in the
// file, and a replay passes over them.
func (s *Store) Append(entry consensus.Entry, committed uint64) error {
	header, data := recordHeader{kind: entryRecord, changesMembership: entry.ChangesMembership, id: entry.EntryID, committed: committed}, entry.Data
	if keys := s.options.FS.Keys; keys != nil {
		buffer := encryptionBuffers.Get().(*[]byte)
		defer encryptionBuffers.Put(buffer)
		*buffer = encryptEntry(keys, (*buffer)[:0], entry)
		header.encrypted, data = true, *buffer
	}
	at, err := s.append(header, data)
	if err == nil {
		s.noteAppended(header, entry, at, len(s.header)+len(data))
	}
	return err
}

// SaveVote implements consensus.Log.
func (s *Store) SaveVote(vote consensus.Vote, committed uint64) error {
	_, err := s.append(recordHeader{kind: voteRecord, vote: vote, committed: committed}, nil)
	if err == nil {
		s.progress.Vote = vote
	}
	return err
}

func (s *Store) append(header recordHeader, data []byte) (wal.Position, error) {
	c := wire.Encoder(s.header[:0])
	header.code(&c)
	s.header = c.Bytes()
	for {
		at, err := s.log.Append(s.header, data)
		if err == nil || errors.Is(err, wal.ErrFailed) || !s.options.RetryWrite(err) {
			return at, err
		}
	}
}

func (s *Store) noteAppended(header recordHeader, entry consensus.Entry, at wal.Position, recordBytes int) {
	if header.encrypted && s.encryptedFrom == 0 {
		s.encryptedFrom = at.Segment
	}
	s.entries.add(entry.EntryID, location{segment: at.Segment, offset: uint32(at.Offset), size: uint32(recordBytes)})
	if len(entry.Data) > 0 && !entry.ChangesMembership {
		s.lastEventsIn = at.Segment
	}
}

// Commit notes that the next entry is committed, which makes its payloads
// readable, and returns its events.
func (s *Store) Commit(entry consensus.Entry) (events event.Entry, err error) {
	s.progress.Applied = entry.EntryID
	s.usage.logged.Add(max(minEntryCost, int64(len(entry.Data))+recordOverhead))
	if entry.ChangesMembership {
		s.progress.Membership, err = entry.Membership()
		return events, err
	}
	events, err = EventsOf(entry)
	if len(events.Payloads) > 0 {
		r, _ := s.entries.find(entry.Index)
		encrypted, stored := s.isEncrypted(r.segment), len(events.Payloads)
		if encrypted {
			stored = crypt.EncryptedSize(stored)
		}
		s.payloads.add(r.segment, encrypted, entryPayloads{first: events.First, start: events.Start, offset: r.offset + r.size - uint32(stored)})
	}
	return events, err
}

// EventsOf returns an entry's events. An entry that concerns only Raft has none.
func EventsOf(entry consensus.Entry) (event.Entry, error) {
	if len(entry.Data) == 0 || entry.ChangesMembership {
		return event.Entry{}, nil
	}
	return event.ParseEntry(entry.Data)
}

// Sync implements consensus.Log.
func (s *Store) Sync() error { return s.log.Sync() }

// Synced returns where the durable log ends, for RecordSynced. It is the zero
// Position if closing a segment has recorded that already.
func (s *Store) Synced() wal.Position { return s.log.Synced() }

// RecordSynced makes the loss of any entry before end count as damage. Any goroutine may call it.
func (s *Store) RecordSynced(end wal.Position) error { return s.log.RecordSynced(end) }

// Progress returns the last committed entry, the membership at that entry, and the vote.
func (s *Store) Progress() consensus.Progress { return s.progress }

// Close closes the log. No checkpoint may be under way.
func (s *Store) Close() error {
	s.payloads.reading.Lock()
	defer s.payloads.reading.Unlock()
	s.payloads.replace(func([]*payloadFile) []*payloadFile { return nil })
	s.entries.reset(consensus.EntryID{})
	s.payloads.closed = true
	return s.log.Close()
}
