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
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// Examination reads all that it can of a replica, however damaged, and changes nothing.
type Examination struct {
	// Repairer has the state, which Run fills in, and hears of all that is lost.
	state.Repairer
	// FromOldest starts at the older checkpoint, to read as much log as there is.
	FromOldest bool
	// Visit, unless it is nil, sees each entry's events and moves the legend past them.
	Visit func(index uint64, data []byte, legend *state.Legend) error

	// Inconsistent has, by index, each entry that Run left out because it cannot
	// follow those before it.
	Inconsistent map[uint64]error

	recovery Recovery
	// visited is the last entry that Visit has seen, in any pass.
	visited uint64
	legend  state.Legend
	// mending is set once an entry is missing.
	mending bool
	// endsInDamage is set while no entry has followed the last damage to the log.
	endsInDamage bool
}

// Run takes in every entry that is there, committed or not. Close must follow, unless it fails.
//
// An inconsistent entry spoils the state, so each one that it meets costs
// another pass, which takes that entry for lost.
func (e *Examination) Run(files disk.FS, dir string) error {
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

func (e *Examination) pass(files disk.FS, dir string) error {
	s := &Store{dir: dir, options: Options{FS: files}}
	e.recovery, e.mending, e.endsInDamage = Recovery{store: s}, false, false
	start, err := e.loadCheckpoint()
	if err != nil {
		return err
	}
	s.goBy(start, e.State)
	e.legend = e.Legend()
	s.log, err = wal.Salvage(dir, s.options.forLog(), start.position, e.replay, e.noteSkipped)
	if err != nil {
		return err
	}
	if err := e.decide(^uint64(0)); err != nil {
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
		if errors.Is(err, disk.ErrUnknownFormat) {
			return nil, err
		} else if err != nil {
			e.noteDamage(err)
		}
		if found != nil {
			return found, nil
		}
	}
	e.State = state.New(state.Caps{})
	return &checkpoint{progress: consensus.Progress{Applied: consensus.Mark{Index: 1, Term: 1}}}, nil
}

func (e *Examination) replay(at wal.Position, record []byte) error {
	r, s := &e.recovery, e.recovery.store
	header, entry, err := parseRecord(record)
	if err != nil {
		return err
	}
	if cause := e.Inconsistent[entry.Index]; cause != nil {
		e.noteSkipped(cause)
	} else if header.kind == entryRecord && entry.Index > s.progress.Applied.Index {
		if last := s.progress.Applied.Index + uint64(len(r.undecided)); entry.Index > last+1 {
			if err := e.leap(last, entry.Mark); err != nil {
				return err
			}
		}
		entry.Data, e.endsInDamage = slices.Clone(entry.Data), false
		r.undecided = append(r.undecided[:entry.Index-s.progress.Applied.Index-1], entry)
		s.noteAppended(entry, at, len(record))
	}
	return e.decide(header.committed)
}

func (e *Examination) leap(last uint64, to consensus.Mark) error {
	if err := e.decide(last); err != nil {
		return err
	}
	lost := fmt.Sprintf("entries %d to %d are", last+1, to.Index-1)
	if to.Index == last+2 {
		lost = fmt.Sprintf("entry %d is", last+1)
	}
	e.Note("%s lost; messages settled there, or leased or failed since, are delivered again", lost)
	s := e.recovery.store
	s.progress.Applied = consensus.Mark{Index: to.Index - 1, Term: to.Term}
	s.entries.reset(s.progress.Applied)
	e.Begin()
	e.mending, e.legend = true, e.Legend()
	return nil
}

// decide applies the entries up to an index.
func (e *Examination) decide(through uint64) error {
	r := &e.recovery
	for ; len(r.undecided) > 0 && r.undecided[0].Index <= through; r.undecided = r.undecided[1:] {
		if err := e.take(r.undecided[0]); err != nil {
			return err
		}
	}
	return nil
}

func (e *Examination) take(entry consensus.Entry) error {
	events, err := e.recovery.store.Commit(entry)
	if err != nil {
		return err
	}
	apply := e.Apply
	if e.mending {
		apply = e.Repair
	}
	err = ApplyEvents(entry.Index, events, apply)
	if errors.Is(err, ErrInconsistent) {
		e.Inconsistent[entry.Index] = err
	}
	if err != nil || e.Visit == nil || entry.ChangesRoster {
		return err
	}
	if entry.Index <= e.visited {
		e.legend = e.Legend()
		return nil
	}
	e.visited = entry.Index
	return e.Visit(entry.Index, entry.Data, &e.legend)
}

// DropUnreadable reads every payload, and removes the messages that have none.
func (e *Examination) DropUnreadable() {
	lost := map[event.Seq]bool{}
	var buffer []byte
	for refs := range slices.Chunk(slices.Collect(e.Freeze().Payloads), packReadStep) {
		buffer = e.recovery.store.ReadPayloads(refs, buffer, func(i int, _ []byte, err error) {
			if err != nil && len(lost) == 0 {
				e.noteDamage(err)
			}
			if err != nil {
				lost[refs[i].Seq] = true
			}
		})
	}
	if len(lost) > 0 {
		e.Drop(lost)
	}
}

// Contents is good until Close.
func (e *Examination) Contents() Contents {
	s := e.recovery.store
	return Contents{At: s.progress.Applied, Image: e.Freeze(), ReadPayloads: s.ReadPayloads}
}

// Close closes the files.
func (e *Examination) Close() error { return e.recovery.store.Close() }
