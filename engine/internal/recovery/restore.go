package recovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/history"
	"github.com/bobbin-queue/bobbin/engine/internal/host"
	"github.com/bobbin-queue/bobbin/engine/internal/shipping"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
	"github.com/bobbin-queue/bobbin/engine/internal/wire"
	"github.com/bobbin-queue/bobbin/wal/crypt"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// Rewind picks an earlier state than a backup's own, from the history that it
// holds. The zero value picks none. The catalog is never rewound.
type Rewind struct {
	// Spool is the only one to rewind, as "name" or "account/name". With Before
	// it defaults to the default spool, and with At to every one.
	Spool string
	// Before is the first entry to leave out.
	Before uint64
	// At is the last time to take in.
	At time.Time
}

func (r Rewind) covers(spool *catalog.Spool) bool {
	if r.Spool == "" && r.Before == 0 {
		return !r.At.IsZero()
	}
	return spool.IsNamed(cmp.Or(r.Spool, catalog.DefaultSpool))
}

// Restore makes a lone node of a backup, in a new epoch and with no history, and
// returns what it has of each spool. The directory must be empty or missing, and
// after an error it is left empty.
func (d Directory) Restore(ctx context.Context, backup io.Reader, rewind Rewind) (restored []host.RecoveryPoint, err error) {
	byPosition, byTime := rewind.Before != 0, !rewind.At.IsZero()
	if (byPosition && byTime) || (!byPosition && !byTime && rewind.Spool != "") {
		return nil, fault.New(fault.Invalid, "to rewind, give either a position or a time")
	}
	err = d.rebuild(func(target *rebuilding) error {
		target.amend = holdPushes
		r := &restoring{rebuilding: target, rewind: rewind, masterKeys: d.config.MasterKeys}
		err := shipping.ReadBackup(backup, r.masterKeys, func(part *shipping.Reader) error { return r.read(ctx, part) })
		if err == nil && (!r.hasCatalog || len(r.awaited) > 0) {
			err = &disk.DamageError{Path: "the backup", Reason: "it lacks a spool or its catalog"}
		}
		restored = r.restored
		return err
	})
	return restored, err
}

// holdPushes keeps a restore, which may be only a trial, from sending an old backlog to live receivers.
func holdPushes(s *state.State) {
	var d state.Decision
	d.Begin(s, s.Now())
	d.HoldPushes(true)
	for _, ev := range d.Events() {
		s.Apply(ev)
	}
}

type restoring struct {
	*rebuilding
	rewind     Rewind
	masterKeys crypt.MasterKeys
	hasCatalog bool
	awaited    []*catalog.Spool
	restored   []host.RecoveryPoint
}

func (r *restoring) read(ctx context.Context, part *shipping.Reader) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case !r.hasCatalog:
		return r.readCatalog(part)
	case len(r.awaited) == 0 || r.awaited[0].Number != part.Spool:
		return wire.ErrMalformed
	}
	spool := r.awaited[0]
	r.awaited = r.awaited[1:]
	found, err := r.install(spool.Number, spool.Generation(), part.Block)
	if err == nil && r.rewind.covers(spool) {
		found, err = r.rewindSpool(ctx, spool, found, part)
	} else if err == nil {
		err = part.Files(skipFile)
	}
	if err != nil {
		return fmt.Errorf("spool %s: %w", spool.Title(), err)
	}
	r.restored = append(r.restored, host.PointOf(spool, found.State.Freeze(), found.At.Index))
	return nil
}

func skipFile(_ string, copyTo func(io.Writer) error) error { return copyTo(io.Discard) }

func (r *restoring) readCatalog(part *shipping.Reader) error {
	r.hasCatalog = true
	if part.Spool != catalog.Number {
		return wire.ErrMalformed
	}
	found, err := r.install(catalog.Number, 0, part.Block)
	if err != nil {
		return err
	}
	snapshot, err := catalog.Read(found.State)
	if err != nil {
		return err
	}
	r.awaited = catalog.Sorted(snapshot.Spools)
	if r.rewind.Spool != "" && !slices.ContainsFunc(r.awaited, r.rewind.covers) {
		return fault.New(fault.SpoolNotFound, "the backup has no spool %.80q", r.rewind.Spool)
	}
	return part.Files(skipFile)
}

// rewindSpool unpacks the history beside the spools, and installs a past state over the latest.
func (r *restoring) rewindSpool(ctx context.Context, spool *catalog.Spool, latest *store.Received, part *shipping.Reader) (_ *store.Received, err error) {
	timeline, takenAt := latest.State.Timeline(), event.Instant(part.Time)
	at := timeline.Stamp(event.Instant(r.rewind.At.UnixMicro()))
	switch {
	case r.rewind.Before > latest.At.Index+1:
		return nil, fault.New(fault.NotKept, "the backup ends at position %d", latest.At.Index)
	case r.rewind.Before == 0 && at > max(timeline.Stamp(takenAt), latest.State.Now()):
		return nil, fault.New(fault.NotKept, "the backup was taken earlier than that, at %s", takenAt.Time().UTC().Format(time.RFC3339))
	case r.rewind.Before == latest.At.Index+1 || (r.rewind.Before == 0 && at >= latest.State.Now()):
		return latest, part.Files(skipFile)
	case r.rewind.Before == 0 && at < latest.State.CreatedAt():
		return &store.Received{State: state.New(state.Caps{})}, errors.Join(store.Remove(r.fs, host.SpoolDir(r.dir, spool.Number)), part.Files(skipFile))
	case !spool.History.Payloads || spool.History.Off:
		return nil, history.ErrNoPayloads
	}
	source := crypt.Files{FS: r.fs.FS}
	if part.Encrypted {
		source.Keys, err = r.masterKeys.Unwrap(part.Keyring)
		if err != nil {
			return nil, err
		}
	}
	unpacked := filepath.Join(r.dir, "rewind")
	defer func() { err = errors.Join(err, removeTree(r.fs, unpacked)) }()
	if err := r.fs.MakeDir(unpacked); err != nil {
		return nil, err
	}
	err = part.Files(func(name string, copyTo func(io.Writer) error) error {
		return disk.Replace(r.fs, filepath.Join(unpacked, name), copyTo)
	})
	if err != nil {
		return nil, err
	}
	reader, err := history.Open(unpacked, source)
	defer func() { err = errors.Join(err, reader.Close()) }()
	reader.Timeline = timeline
	index := r.rewind.Before - 1
	if err == nil && r.rewind.Before == 0 {
		index, err = reader.IndexAt(ctx, at)
	}
	var past *history.PastState
	if err == nil {
		past, err = reader.StateAt(ctx, index)
	}
	if fault.KindOf(err) == fault.NotKept {
		return nil, fault.New(fault.NotKept, "%v; the backup can rewind it to times from %s on, but for any gap", err, reader.Extent().PayloadsSince.Time().UTC().Format(time.RFC3339Nano))
	} else if err != nil {
		return nil, err
	}
	if err := store.Remove(r.fs, host.SpoolDir(r.dir, spool.Number)); err != nil {
		return nil, err
	}
	payloads, stop := past.AllPayloads(ctx)
	defer stop()
	contents := store.Contents{At: consensus.EntryID{Index: index, Term: latest.At.Term}, Image: past.State.Freeze(), ReadPayloads: payloads}
	return r.installContents(spool.Number, spool.Generation(), contents)
}
