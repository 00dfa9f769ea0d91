package store

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/wire"
	"github.com/bobbin-queue/bobbin/wal"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// Recovery is what Recover found. Resume adds Tear and LostTail.
type Recovery struct {
	State *state.State
	// Tear is the unfinished write that was dropped, if any.
	Tear *wal.Tear
	// LostTail is set if no event has been logged since a write was dropped,
	// by this recovery or by one that was cut short.
	LostTail bool
	// Skipped says why newer checkpoints than the one used were passed over.
	Skipped error

	store     *Store
	resumeLog func() (*wal.Log, error)
}

// Recover rebuilds a spool's state from its newest sound checkpoint and the log
// after it, and changes nothing.
func Recover(dir string, options Options, caps state.Caps) (*Recovery, error) {
	s := &Store{dir: dir, options: options}
	r := &Recovery{store: s}
	if err := s.loadNewest(r, caps); err != nil {
		return nil, err
	}
	s.progress, s.payloads.sources = s.current.progress, s.current.sources
	s.current.sources = s.payloads.freeze()
	s.usage.liveAtCut.Store(r.State.Gauges().Bytes)

	var err error
	r.resumeLog, err = wal.Replay(dir, options.forLog(), s.current.position, func(at wal.Position, record []byte) error {
		return s.replay(r.State, at, record)
	})
	if err != nil {
		return nil, errors.Join(r.Skipped, err)
	}
	return r, nil
}

// Resume repairs the end of the log, and opens it for writing.
func (r *Recovery) Resume() (s *Store, err error) {
	s = r.store
	if s.log, err = r.resumeLog(); err != nil {
		return nil, err
	}
	if err = s.checkSegmentsListed(); err == nil {
		r.LostTail, err = s.tornSince(max(s.current.position.Segment, s.lastEventsIn))
	}
	if err != nil {
		return nil, errors.Join(r.Skipped, err, s.log.Close())
	}
	r.Tear = s.log.Tear()
	s.usage.reclaimable.Store(s.unneededBytes())
	s.usage.shrunkAt = s.usage.logged.Load()
	return s, nil
}

// loadNewest ends with the empty state, which the log can follow only if none
// of it has been released.
func (s *Store) loadNewest(r *Recovery, caps state.Caps) error {
	files, err := s.listFiles()
	if err != nil {
		return err
	}
	for _, f := range slices.Backward(files) {
		if s.lastFile = max(s.lastFile, f.number); f.suffix != checkpointSuffix {
			continue
		}
		r.State = state.New(caps)
		s.current, err = s.readCheckpoint(f, r.State)
		if _, damaged := errors.AsType[*disk.DamageError](err); !damaged {
			return err
		}
		r.Skipped = errors.Join(r.Skipped, err)
	}
	r.State, s.current = state.New(caps), &checkpoint{progress: consensus.Origin}
	return nil
}

func (s *Store) replay(into *state.State, at wal.Position, record []byte) error {
	var header recordHeader
	c := wire.Decoder(record)
	switch header.code(&c); {
	case c.Err() != nil:
		return c.Err()
	case header.kind == voteRecord:
		s.progress.Vote = header.vote
		return nil
	case header.mark.Index != s.progress.Last.Index+1:
		return fmt.Errorf("entry %d follows entry %d", header.mark.Index, s.progress.Last.Index)
	}
	at.Offset += int64(len(record))
	entry, err := s.noteEntry(header.mark, c.Bytes(), at)
	if err != nil {
		return err
	}
	return entry.EachEvent(into.Apply)
}

// tornSince goes by the copies that the log keeps of dropped writes. Each is
// named for its segment, and is durable before the tear is mended.
func (s *Store) tornSince(segment uint64) (bool, error) {
	names, err := s.options.FS.List(s.dir)
	first := filepath.Base(s.log.Path(segment))
	return slices.ContainsFunc(names, func(name string) bool { return strings.HasSuffix(name, tornSuffix) && name > first }), err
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
