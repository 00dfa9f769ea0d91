package host

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/replica"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

var errNotRunning = fault.New(fault.Unavailable, "the spool is not running on this node; see the server's log")

// Spool is one spool of the catalog as this node has it, with a replica or without.
type Spool struct {
	Host   *Host
	Number uint64
	// NotPrimary is the refusal of a call that this node cannot serve.
	NotPrimary error

	record  atomic.Pointer[catalog.Spool]
	running atomic.Pointer[replica.Replica]
	// stopErr is why the running replica has stopped, and startErr why none could be started.
	stopErr, startErr atomic.Pointer[error]
	// attempted is set once the reconciler has tried to start it.
	attempted atomic.Bool

	// The rest belongs to the reconciler.

	// caps lack the format, which is the node's.
	caps state.Caps
	// loaded is set between the reading of the files and the start of the replica.
	loaded *replica.Loaded
	// member and generation are as the files had them when they were read.
	member     consensus.Member
	generation uint64
}

func (h *Host) newSpool(record *catalog.Spool) *Spool {
	s := &Spool{Host: h, Number: record.Number, NotPrimary: h.role.NotPrimary(record.Number)}
	s.record.Store(record)
	return s
}

// Record returns the catalog's latest, which must not be changed.
func (s *Spool) Record() *catalog.Spool { return s.record.Load() }

// IsCatalog reports whether the spool is the one that holds the catalog.
func (s *Spool) IsCatalog() bool { return s.Number == catalog.Number }

// Listed reports whether the catalog still has the spool.
func (s *Spool) Listed() bool { return s.Host.View().Spool(s.Number) == s }

// Dir is where its files are, if this node has any.
func (s *Spool) Dir() string { return SpoolDir(s.Host.Dir, s.Number) }

// Wrap names the spool in an error, unless that is nil.
func (s *Spool) Wrap(err error) error {
	switch {
	case err == nil:
		return nil
	case s.IsCatalog():
		return fmt.Errorf("catalog: %w", err)
	}
	return fmt.Errorf("spool %s: %w", s.Record().Title(), err)
}

// Placement is where the spool's group is to be.
func (s *Spool) Placement() consensus.Placement {
	record := s.Record()
	placement := record.Placement.WithoutWitness()
	// A spool that was rescued from one node has lost its other copies, so it waits for a second before it serves.
	initial := record.InitialMembers.Members
	if record.Generation() != record.Number && len(initial) == 1 && initial[0].Node != "" {
		placement.RefuseSingleCopy = true
	}
	return placement
}

// Running returns this node's replica, or nil if none runs.
func (s *Spool) Running() *replica.Replica { return s.running.Load() }

// StartErr returns why the replica could not be started, or nil.
func (s *Spool) StartErr() error { return errorIn(&s.startErr) }

func errorIn(slot *atomic.Pointer[error]) error {
	if err := slot.Load(); err != nil {
		return *err
	}
	return nil
}

// Replica returns this node's replica, which refuses commands unless it is the primary.
func (s *Spool) Replica() (*replica.Replica, error) {
	// A new spool is listed before it runs. A call that can be passed to another node waits there instead.
	if !s.attempted.Load() && fault.KindOf(s.NotPrimary) != fault.NotPrimary {
		s.Host.Await(context.Background(), PrimaryWait, s.attempted.Load)
	}
	if r := s.Running(); r != nil {
		return r, nil
	}
	return nil, s.NotPrimary
}

// Transact runs a command on this node, and returns once its outcome is committed.
func (s *Spool) Transact(ctx context.Context, command func(*state.Decision) error) error {
	r, err := s.Replica()
	if err != nil {
		return err
	}
	return r.Transact(ctx, command)
}

// Primary returns this node's replica once a majority has confirmed that it is the
// primary. It has then committed all that was answered before the call.
func (s *Spool) Primary(ctx context.Context) (*replica.Replica, error) {
	r, err := s.Replica()
	if err != nil {
		return nil, err
	}
	return r, r.Transact(ctx, func(*state.Decision) error { return nil })
}

// Decide is Transact for a command with a result, which it returns only once that is committed.
func Decide[T any](ctx context.Context, s *Spool, command func(*state.Decision) (T, error)) (T, error) {
	var result, nothing T
	err := s.Transact(ctx, func(d *state.Decision) (err error) {
		result, err = command(d)
		return err
	})
	if err != nil {
		return nothing, err
	}
	return result, nil
}
