package store

import (
	"errors"
	"fmt"
	"slices"

	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/wal"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// Recovery is what Recover found. Resume fills in TornWrite and LostTail.
type Recovery struct {
	Bootstrap Bootstrap
	LastScrub LastScrub
	// State has the entries that are known to be committed.
	State *state.State
	// Checkpointed is the last entry of the checkpoint that was loaded, and DecodeContext
	// is the one after that entry.
	Checkpointed  uint64
	DecodeContext state.DecodeContext
	// TornWrite is the unfinished write that was dropped, if any.
	TornWrite *wal.TornWrite
	// LostTail is set if the replica crashed and has logged no event since. Its last
	// entries may then be missing without a trace, so their message ids must not be
	// issued again.
	LostTail bool
	// Skipped says why newer checkpoints than the one used were passed over.
	Skipped error

	store     *Store
	resumeLog func() (*wal.Log, error)
	// uncommitted are the entries that a later record may yet commit or replace.
	uncommitted []consensus.Entry
}

// Recover rebuilds a spool's state from its newest undamaged checkpoint and the log after
// it. It changes nothing.
func Recover(dir string, options Options) (r *Recovery, err error) {
	s := &Store{dir: dir, options: options}
	r = &Recovery{store: s}
	r.Bootstrap, err = loadBootstrap(options.FS, dir)
	if err != nil {
		return nil, err
	}
	r.LastScrub, err = loadLastScrub(options.FS, dir)
	if err != nil {
		return nil, err
	}
	newest, err := r.loadNewest()
	if err != nil {
		return nil, err
	}
	s.startFrom(newest, r.State)
	r.Checkpointed, r.DecodeContext = newest.progress.Applied.Index, r.State.DecodeContext()
	r.resumeLog, err = wal.Replay(dir, options.forLog(), newest.position, r.replay)
	if err != nil {
		return nil, errors.Join(r.Skipped, err)
	}
	r.uncommitted = nil
	return r, nil
}

// startFrom resets the store's progress and indexes to those of a checkpoint. The
// checkpoint keeps a copy of the payload table, since the store's own will grow.
func (s *Store) startFrom(c *checkpoint, loaded *state.State) {
	s.current, s.progress = c, c.progress
	s.payloads.replace(func([]*payloadFile) []*payloadFile { return c.payloadFiles })
	c.payloadFiles = s.payloads.freeze()
	s.entries.reset(c.progress.Applied)
	s.usage.liveAtCheckpoint.Store(loaded.Gauges().Bytes)
}

// Progress returns how far the replica had come.
func (r *Recovery) Progress() consensus.Progress { return r.store.progress }

// Resume repairs the end of the log, and opens it for writing.
func (r *Recovery) Resume() (s *Store, err error) {
	s = r.store
	s.log, err = r.resumeLog()
	if err != nil {
		return nil, err
	}
	if err := s.checkSegmentsListed(); err != nil {
		return nil, errors.Join(r.Skipped, err, s.log.Close())
	}
	r.TornWrite = s.log.TornWrite()
	r.LostTail = s.log.InterruptedSince(max(s.current.position.Segment, s.lastEventsIn))
	s.usage.reclaimable.Store(s.unneededBytes())
	s.measureCheckpoint()
	s.usage.shrunkAt = s.usage.logged.Load()
	return s, nil
}

// loadNewest loads the newest undamaged checkpoint. If there is none it returns the empty
// state, and replay then fails unless the log is complete from its start.
func (r *Recovery) loadNewest() (*checkpoint, error) {
	s := r.store
	files, err := s.listFiles()
	if err != nil {
		return nil, err
	}
	for _, f := range slices.Backward(files) {
		s.lastFile = max(s.lastFile, f.number)
		if f.suffix != checkpointSuffix {
			continue
		}
		r.State = state.New(state.Caps{})
		found, err := s.readCheckpoint(f, r.State)
		if !disk.IsDamage(err) {
			return found, err
		}
		r.Skipped = errors.Join(r.Skipped, err)
	}
	r.State = state.New(state.Caps{})
	return &checkpoint{progress: consensus.Origin(r.Bootstrap.Membership)}, nil
}

// IsDamage is disk.IsDamage.
var IsDamage = disk.IsDamage

// replay takes one record of the log, and applies the entries that it shows to be
// committed.
func (r *Recovery) replay(at wal.Position, record []byte) error {
	s := r.store
	header, entry, err := s.parseRecord(at, record)
	applied := s.progress.Applied.Index
	switch last := applied + uint64(len(r.uncommitted)); {
	case err != nil:
		return err
	case header.kind == voteRecord:
		s.progress.Vote = header.vote
	case entry.Index <= applied || entry.Index > last+1:
		return &disk.DamageError{Path: s.dir, Reason: fmt.Sprintf("entry %d follows entry %d", entry.Index, last)}
	default:
		if entry.Index > header.committed {
			entry.Data = slices.Clone(entry.Data) // It has to outlive the record's buffer.
		}
		r.uncommitted = append(r.uncommitted[:entry.Index-applied-1], entry)
		s.noteAppended(header, entry, at, len(record))
	}
	committed := 0
	for ; committed < len(r.uncommitted) && r.uncommitted[committed].Index <= header.committed; committed++ {
		if err := s.apply(r.State, r.uncommitted[committed]); err != nil {
			return err
		}
	}
	r.uncommitted = slices.Delete(r.uncommitted, 0, committed)
	return nil
}

func (s *Store) apply(into *state.State, entry consensus.Entry) error {
	events, err := s.Commit(entry)
	if err != nil {
		return err
	}
	return ApplyEvents(entry.Index, events, into.Apply)
}

// Reload rebuilds the state as of the last committed entry. A deposed primary needs that,
// as its state in memory includes entries that may never commit. No checkpoint may be
// under way.
func (s *Store) Reload() (*state.State, error) {
	loaded := state.New(state.Caps{})
	if s.current.number != 0 {
		if _, err := s.readCheckpoint(file{s.current.number, checkpointSuffix}, loaded); err != nil {
			return nil, err
		}
	}
	for index := s.current.progress.Applied.Index + 1; index <= s.progress.Applied.Index; index++ {
		entry, err := s.Entry(index)
		if err != nil {
			return nil, err
		}
		events, err := EventsOf(entry)
		if err != nil {
			return nil, err
		}
		if err := ApplyEvents(index, events, loaded.Apply); err != nil {
			return nil, err
		}
	}
	return loaded, nil
}

// ForceNewGroup makes the replica the only member of a new Raft group. It applies every
// entry that it has to current, committed or not, calls amend to change that state
// further, and installs the result in a later term.
func (s *Store) ForceNewGroup(current *state.State, membership consensus.Membership, amend func()) error {
	for _, last := s.Span(); s.progress.Applied.Index < last; {
		entry, err := s.Entry(s.progress.Applied.Index + 1)
		if err == nil {
			err = s.apply(current, entry)
		}
		if err != nil {
			return err
		}
	}
	amend()
	at := consensus.EntryID{Index: s.progress.Applied.Index + 1, Term: max(s.progress.Vote.Term, s.progress.Applied.Term) + 1}
	return s.Install(&Received{At: at, Membership: membership, State: current, payloadFiles: s.payloads.freeze()})
}

// checkSegmentsListed fails if the checkpoint has payloads in a segment that the log has
// released.
func (s *Store) checkSegmentsListed() error {
	missing := filesNeededBy(s.current).segments
	for _, segment := range s.log.Segments() {
		delete(missing, segment.ID)
	}
	for id := range missing {
		return &disk.DamageError{Path: s.log.Path(id), Reason: "a checkpoint needs it, but it is not part of the log"}
	}
	return nil
}
