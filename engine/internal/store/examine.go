package store

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/wal"
	"github.com/bobbin-queue/bobbin/wal/crypt"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// Examination reads all that it can of a replica, however damaged, and changes nothing.
type Examination struct {
	// Repairer holds the state, which Run fills in. Its Note is told of everything that
	// is lost.
	state.Repairer
	// FromOldest starts at the older checkpoint, to read as much log as there is.
	FromOldest bool
	// Visit, unless it is nil, is called once for each entry with events. It must advance
	// the decode context past them.
	Visit func(index uint64, data []byte, decoding *state.DecodeContext) error

	// Inconsistent has, by index, each entry that Run left out because it cannot
	// follow those before it.
	Inconsistent map[uint64]error

	recovery Recovery
	// visited is the last entry that Visit has seen, in any pass.
	visited  uint64
	decoding state.DecodeContext
	// repairing is set from the first missing entry on. Later events may refer to what
	// was lost, so they go through Repair instead of Apply.
	repairing bool
	// endsInDamage is set while no entry has followed the last damage to the log.
	endsInDamage bool
}

// Run applies every entry that it can read, committed or not. If it succeeds, Close must
// follow.
//
// An inconsistent entry leaves the state half changed. So Run starts again from the
// checkpoint, and treats that entry as lost in the next pass. Notes that an earlier pass
// has made are not repeated.
func (e *Examination) Run(files crypt.Files, dir string) error {
	note, noted := e.Note, map[string]bool{}
	defer func() { e.Note = note }()
	e.Note = func(format string, args ...any) {
		if text := fmt.Sprintf(format, args...); !noted[text] {
			noted[text] = true
			note("%s", text)
		}
	}
	e.Inconsistent = map[uint64]error{}
	for {
		err := e.pass(files, dir)
		if !errors.Is(err, ErrInconsistent) {
			return err
		}
	}
}

func (e *Examination) pass(files crypt.Files, dir string) error {
	s := &Store{dir: dir, options: Options{FS: files}}
	e.recovery, e.repairing, e.endsInDamage = Recovery{store: s}, false, false
	start, err := e.loadCheckpoint()
	if err != nil {
		return err
	}
	s.startFrom(start, e.State)
	e.decoding = e.DecodeContext()
	s.log, err = wal.Salvage(dir, s.options.forLog(), start.position, e.replay, e.noteSkipped)
	if err != nil {
		return err
	}
	if err := e.applyThrough(^uint64(0)); err != nil {
		return errors.Join(err, e.Close())
	}
	if e.endsInDamage {
		lastEventAt := e.Timeline().Wall(e.Now()).Time().UTC()
		e.Note("whatever came after entry %d, of %s, is lost; it may have sent messages", s.progress.Applied.Index, lastEventAt.Format(time.RFC3339))
	}
	return nil
}

func (e *Examination) noteSkipped(err error) {
	e.endsInDamage = true
	e.noteDamage(err)
}

func (e *Examination) noteDamage(err error) { e.Note("%v", err) }

// loadCheckpoint loads the first checkpoint that can be read, even if some of its packs
// cannot. If there is none, it returns an empty state.
func (e *Examination) loadCheckpoint() (*checkpoint, error) {
	s := e.recovery.store
	files, err := s.listFiles()
	if err != nil {
		return nil, err
	}
	if !e.FromOldest {
		slices.Reverse(files)
	}
	for _, f := range files {
		if f.suffix != checkpointSuffix {
			continue
		}
		e.State = state.New(state.Caps{})
		found, err := s.readImage(f, e.State)
		if err == nil {
			err = s.openPacks(found)
		} else {
			found = nil
		}
		if errors.Is(err, disk.ErrUnknownFormat) || errors.Is(err, crypt.ErrKey) {
			return nil, err
		} else if err != nil {
			e.noteDamage(err)
		}
		if found != nil {
			return found, nil
		}
	}
	e.State = state.New(state.Caps{})
	return &checkpoint{progress: consensus.Progress{Applied: consensus.EntryID{Index: 1, Term: 1}}}, nil
}

func (e *Examination) replay(at wal.Position, record []byte) error {
	r, s := &e.recovery, e.recovery.store
	header, entry, err := s.parseRecord(at, record)
	if err != nil {
		return err
	}
	if cause := e.Inconsistent[entry.Index]; cause != nil {
		e.noteSkipped(cause)
	} else if header.kind == entryRecord && entry.Index > s.progress.Applied.Index {
		if last := s.progress.Applied.Index + uint64(len(r.uncommitted)); entry.Index > last+1 {
			if err := e.skipGap(last, entry.EntryID); err != nil {
				return err
			}
		}
		entry.Data, e.endsInDamage = slices.Clone(entry.Data), false
		r.uncommitted = append(r.uncommitted[:entry.Index-s.progress.Applied.Index-1], entry)
		s.noteAppended(header, entry, at, len(record))
	}
	return e.applyThrough(header.committed)
}

// skipGap moves past the missing entries between last and to, and reports them.
func (e *Examination) skipGap(last uint64, to consensus.EntryID) error {
	if err := e.applyThrough(last); err != nil {
		return err
	}
	lost := fmt.Sprintf("entries %d to %d are", last+1, to.Index-1)
	if to.Index == last+2 {
		lost = fmt.Sprintf("entry %d is", last+1)
	}
	e.Note("%s lost; messages settled there, or leased or failed since, are delivered again", lost)
	s := e.recovery.store
	s.progress.Applied = consensus.EntryID{Index: to.Index - 1, Term: to.Term}
	s.entries.reset(s.progress.Applied)
	e.Begin()
	e.repairing, e.decoding = true, e.DecodeContext()
	return nil
}

// applyThrough applies the waiting entries up to an index.
func (e *Examination) applyThrough(through uint64) error {
	r := &e.recovery
	for ; len(r.uncommitted) > 0 && r.uncommitted[0].Index <= through; r.uncommitted = r.uncommitted[1:] {
		if err := e.applyEntry(r.uncommitted[0]); err != nil {
			return err
		}
	}
	return nil
}

func (e *Examination) applyEntry(entry consensus.Entry) error {
	events, err := e.recovery.store.Commit(entry)
	if err != nil {
		return err
	}
	apply := e.Apply
	if e.repairing {
		apply = e.Repair
	}
	err = ApplyEvents(entry.Index, events, apply)
	if errors.Is(err, ErrInconsistent) {
		e.Inconsistent[entry.Index] = err
	}
	if err != nil || e.Visit == nil || entry.ChangesMembership {
		return err
	}
	if entry.Index <= e.visited {
		e.decoding = e.DecodeContext()
		return nil
	}
	e.visited = entry.Index
	return e.Visit(entry.Index, entry.Data, &e.decoding)
}

// DropUnreadable reads every payload, and removes the messages whose payload is lost. It
// fails, and removes nothing, if the process runs out of files or memory.
func (e *Examination) DropUnreadable() error {
	lost, contents := map[event.Seq]bool{}, e.Contents()
	err := contents.ReadPayloads.Each(contents.Image.Payloads, func(seq event.Seq, _ []byte, unreadable error) error {
		if unreadable != nil {
			if len(lost) == 0 {
				e.noteDamage(unreadable)
			}
			lost[seq] = true
		}
		return nil
	})
	if err == nil && len(lost) > 0 {
		e.Drop(lost)
	}
	return err
}

// Contents returns the state as a snapshot, which is valid until Close.
func (e *Examination) Contents() Contents {
	s := e.recovery.store
	return Contents{At: s.progress.Applied, Image: e.Freeze(), ReadPayloads: s.ReadPayloads}
}

// Close closes the files.
func (e *Examination) Close() error { return e.recovery.store.Close() }
