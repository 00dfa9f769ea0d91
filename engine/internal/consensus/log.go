package consensus

import (
	"errors"
	"fmt"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

// EntryID names an entry. Two logs that have the same one agree up to it.
type EntryID struct{ Index, Term uint64 }

// Vote is the latest term that a member knows of, and whom it voted for in that term.
type Vote struct{ Term, For uint64 }

// Entry is one entry of the log.
type Entry struct {
	EntryID
	// ChangesMembership tells a change of members from a group commit of events.
	ChangesMembership bool
	// Data is empty for the entry that opens a term, and for a witness's events.
	Data []byte
}

// Progress is how far a member has come.
type Progress struct {
	Applied    EntryID
	Vote       Vote
	Membership Membership
}

// Origin is the Progress of a new member. The initial members share a membership, which
// counts as entry 1. A member that joins later has none, and waits for a snapshot.
func Origin(membership Membership) Progress {
	if len(membership.Members) == 0 {
		return Progress{Membership: membership}
	}
	return Progress{Applied: EntryID{Index: 1, Term: 1}, Vote: Vote{Term: 1}, Membership: membership}
}

// ErrReleased reports an entry that the log has let go.
var ErrReleased = errors.New("the log no longer holds the entry")

// Log is a member's disk. Each write also notes an index that is known to be committed.
type Log interface {
	// Append takes the place of any entries from this one's index on.
	Append(entry Entry, committed uint64) error
	SaveVote(vote Vote, committed uint64) error
	Sync() error

	// Span returns the indexes of the first and the last entry.
	Span() (first, last uint64)
	// Term also knows the entry before the first.
	Term(index uint64) (term uint64, known bool)
	// Entry is for any goroutine, if the entry is committed.
	Entry(index uint64) (Entry, error)
}

func entryOf(e *pb.Entry) Entry {
	return Entry{EntryID: EntryID{Index: e.GetIndex(), Term: e.GetTerm()}, ChangesMembership: e.GetType() == pb.EntryConfChange, Data: e.GetData()}
}

func (e Entry) forRaft() *pb.Entry {
	kind := pb.EntryNormal
	if e.ChangesMembership {
		kind = pb.EntryConfChange
	}
	return &pb.Entry{Index: new(e.Index), Term: new(e.Term), Type: &kind, Data: e.Data}
}

// storage shows a Log to Raft. It keeps the latest entries in memory, as they
// are about to be applied, and sent to any follower that is a little behind.
type storage struct {
	*Group
	recent      []*pb.Entry
	recentBytes int
}

// unreadable carries a read error out through Raft as a panic, since Raft itself would
// panic at the error. Each method that calls into Raft turns it back with catchUnreadable.
type unreadable struct{ error }

func catchUnreadable(err *error) {
	switch cause := recover().(type) {
	case nil:
	case unreadable:
		*err = cause.error
	default:
		panic(cause)
	}
}

func (s *storage) remember(entries []*pb.Entry) {
	for len(s.recent) > 0 && s.recent[len(s.recent)-1].GetIndex() >= entries[0].GetIndex() {
		s.recentBytes -= len(s.recent[len(s.recent)-1].GetData())
		s.recent = s.recent[:len(s.recent)-1]
	}
	for _, e := range entries {
		s.recent, s.recentBytes = append(s.recent, e), s.recentBytes+len(e.GetData())
	}
}

// forget drops applied entries that nobody is waiting for, or that take too much room.
func (s *storage) forget(neededFrom uint64) {
	const maxBytes, maxEntries = 8 << 20, 4096
	for len(s.recent) > 0 {
		index := s.recent[0].GetIndex()
		if index > s.applied.Index || (index >= neededFrom && s.recentBytes <= maxBytes && len(s.recent) <= maxEntries) {
			return
		}
		s.recentBytes -= len(s.recent[0].GetData())
		s.recent[0], s.recent = nil, s.recent[1:]
	}
}

func (s *storage) InitialState() (*pb.HardState, *pb.ConfState, error) {
	return &pb.HardState{Term: new(s.vote.Term), Vote: new(s.vote.For), Commit: new(s.applied.Index)}, s.membership.forRaft(), nil
}

// lastOnDiskOnly returns the last applied entry that has left memory.
func (s *storage) lastOnDiskOnly() uint64 {
	if len(s.recent) == 0 {
		return s.applied.Index
	}
	return min(s.applied.Index, s.recent[0].GetIndex()-1)
}

// Entries reads the disk only for entries that have yet to be applied, as after a start.
func (s *storage) Entries(from, to, maxBytes uint64) (entries []*pb.Entry, err error) {
	get := s.entry
	if from <= s.lastOnDiskOnly() { // They are for a follower.
		batch := s.batchFor(from)
		if batch == nil {
			return nil, nil // Raft asks again once the batch has been read; see catchup.go.
		}
		if len(batch.entries) == 0 {
			return nil, raft.ErrCompacted // They cannot be read, so Raft sends a snapshot.
		}
		to = min(to, batch.from+uint64(len(batch.entries)))
		get = func(index uint64) (*pb.Entry, error) { return batch.entries[index-batch.from], nil }
	}
	var bytes uint64
	for index := from; index < to; index++ {
		e, err := get(index)
		if err != nil {
			panic(unreadable{fmt.Errorf("entry %d: %w", index, err)})
		}
		bytes += uint64(len(e.GetData())) + entryOverhead
		if bytes > maxBytes && len(entries) > 0 {
			break
		}
		entries = append(entries, e)
	}
	return entries, nil
}

func (s *storage) entry(index uint64) (*pb.Entry, error) {
	if len(s.recent) > 0 && index >= s.recent[0].GetIndex() {
		return s.recent[index-s.recent[0].GetIndex()], nil
	}
	e, err := s.Log.Entry(index)
	return e.forRaft(), err
}

func (s *storage) Term(index uint64) (uint64, error) {
	if term, known := s.Log.Term(index); known {
		return term, nil
	}
	if _, last := s.Log.Span(); index > last {
		return 0, raft.ErrUnavailable
	}
	return 0, raft.ErrCompacted
}

func (s *storage) FirstIndex() (uint64, error) {
	first, _ := s.Log.Span()
	return first, nil
}

func (s *storage) LastIndex() (uint64, error) { return s.last(), nil }

// Snapshot returns no data, and only lets Raft emit a MsgSnap. The Host takes the real
// snapshot afterwards, at this index or a later one.
func (s *storage) Snapshot() (*pb.Snapshot, error) { return snapshotAt(s.applied, s.membership), nil }

func snapshotAt(at EntryID, membership Membership) *pb.Snapshot {
	return &pb.Snapshot{Metadata: &pb.SnapshotMetadata{Index: new(at.Index), Term: new(at.Term), ConfState: membership.forRaft()}}
}
