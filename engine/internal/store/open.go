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

// Recovery is what Recover found. Resume adds Tear and LostTail.
type Recovery struct {
	Birth Birth
	// State has the entries that are known to be committed.
	State *state.State
	// Checkpointed is the entry after which the log can be read, and Legend stands there.
	Checkpointed uint64
	Legend       state.Legend
	// Tear is the unfinished write that was dropped, if any.
	Tear *wal.TornWrite
	// LostTail is set if no event has been logged since an unclean stop, which
	// may have taken the last entries with it.
	LostTail bool
	// Skipped says why newer checkpoints than the one used were passed over.
	Skipped error

	store     *Store
	resumeLog func() (*wal.Log, error)
	// undecided are the entries that a later record may yet commit or replace.
	undecided []consensus.Entry
}

// Recover rebuilds a spool's state from its newest sound checkpoint and the log
// after it, and changes nothing.
func Recover(dir string, options Options) (r *Recovery, err error) {
	s := &Store{dir: dir, options: options}
	r = &Recovery{store: s}
	r.Birth, err = loadBirth(options.FS, dir)
	if err != nil {
		return nil, err
	}
	newest, err := r.loadNewest()
	if err != nil {
		return nil, err
	}
	s.goBy(newest, r.State)
	r.Checkpointed, r.Legend = newest.progress.Applied.Index, r.State.Legend()
	r.resumeLog, err = wal.Replay(dir, options.forLog(), newest.position, r.replay)
	if err != nil {
		return nil, errors.Join(r.Skipped, err)
	}
	r.undecided = nil
	return r, nil
}

// goBy makes a checkpoint the start of all that the store knows.
func (s *Store) goBy(c *checkpoint, loaded *state.State) {
	s.current, s.progress = c, c.progress
	s.payloads.replace(func([]*source) []*source { return c.sources })
	c.sources = s.payloads.freeze()
	s.entries.reset(c.progress.Applied)
	s.usage.liveAtCut.Store(loaded.Gauges().Bytes)
}

// Progress returns how far the replica had come.
func (r *Recovery) Progress() consensus.Progress { return r.store.progress }

// Undecided counts the entries at the end of the log that are not known to be committed.
func (r *Recovery) Undecided() uint64 {
	_, last := r.store.Span()
	return last - r.store.progress.Applied.Index
}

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
	r.Tear = s.log.TornWrite()
	r.LostTail = s.log.InterruptedSince(max(s.current.position.Segment, s.lastEventsIn))
	s.usage.reclaimable.Store(s.unneededBytes())
	s.measureCheckpoint()
	s.usage.shrunkAt = s.usage.logged.Load()
	return s, nil
}

// loadNewest ends with the empty state, which the log can follow only if none
// of it has been released.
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
		if !IsDamage(err) {
			return found, err
		}
		r.Skipped = errors.Join(r.Skipped, err)
	}
	r.State = state.New(state.Caps{})
	return &checkpoint{progress: consensus.Origin(r.Birth.Roster)}, nil
}

// IsDamage tells bytes that have changed from a disk that does not answer, or a later format.
func IsDamage(err error) bool {
	_, damaged := errors.AsType[*disk.DamageError](err)
	return damaged
}

func (r *Recovery) replay(at wal.Position, record []byte) error {
	s := r.store
	header, entry, err := parseRecord(record)
	applied := s.progress.Applied.Index
	switch last := applied + uint64(len(r.undecided)); {
	case err != nil:
		return err
	case header.kind == voteRecord:
		s.progress.Vote = header.vote
	case entry.Index <= applied || entry.Index > last+1:
		return &disk.DamageError{Path: s.dir, Reason: fmt.Sprintf("entry %d follows entry %d", entry.Index, last)}
	default:
		if entry.Index > header.committed {
			entry.Data = slices.Clone(entry.Data)
		}
		r.undecided = append(r.undecided[:entry.Index-applied-1], entry)
		s.noteAppended(entry, at, len(record))
	}
	decided := 0
	for ; decided < len(r.undecided) && r.undecided[decided].Index <= header.committed; decided++ {
		if err := s.apply(r.State, r.undecided[decided]); err != nil {
			return err
		}
	}
	r.undecided = slices.Delete(r.undecided, 0, decided)
	return nil
}

func (s *Store) apply(into *state.State, entry consensus.Entry) error {
	events, err := s.Commit(entry)
	if err != nil {
		return err
	}
	return ApplyEvents(entry.Index, events, into.Apply)
}

// Reload returns the state at the last committed entry, for a primary whose
// memory has run ahead for nothing. No checkpoint may be under way.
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

// Refound makes the replica the only member of a new group. It keeps every
// entry that it has, committed or not, and has amend change the state after them.
func (s *Store) Refound(current *state.State, roster consensus.Roster, amend func()) error {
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
	at := consensus.Mark{Index: s.progress.Applied.Index + 1, Term: max(s.progress.Vote.Term, s.progress.Applied.Term) + 1}
	return s.Install(&Received{At: at, Roster: roster, State: current, sources: s.payloads.freeze()})
}

func (s *Store) checkSegmentsListed() error {
	missing := needsOf(s.current).segments
	for _, segment := range s.log.Segments() {
		delete(missing, segment.ID)
	}
	for id := range missing {
		return &disk.DamageError{Path: s.log.Path(id), Reason: "a checkpoint needs it, but it is not part of the log"}
	}
	return nil
}
