package host

import (
	"errors"
	"syscall"

	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/history"
	"github.com/bobbin-queue/bobbin/engine/internal/mesh"
	"github.com/bobbin-queue/bobbin/engine/internal/replica"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
	"github.com/bobbin-queue/bobbin/wal"
)

// A replica goes through these steps, all on the reconciler:
//
//	no files --create--> files --read--> loaded --start--> running --stop--> files
//
// Files that can no longer serve are removed if the catalog wants no replica here,
// and set aside if it wants one that the primary must send anew.

// load reads the files at the start of a node, and changes nothing.
func (s *Spool) load() error {
	err := s.read()
	if s.staysStopped(err) {
		return nil
	}
	return s.Wrap(s.Host.role.CheckLoaded(s, s.loaded != nil, err))
}

// staysStopped reports whether an error keeps this one replica from running for
// good, while the node's other spools serve. A node cannot do without its catalog.
// Nor can a rescue or a promotion leave a spool out, and only those open a directory
// in a role that is not its own.
func (s *Spool) staysStopped(err error) bool {
	if !errors.Is(err, store.ErrInconsistent) || s.IsCatalog() {
		return false
	}
	return !s.Host.Identity.Get().ForcingNewCluster && s.Host.CheckDirectory() == nil
}

// prepare brings the files in line with the catalog, and leaves them loaded if a replica is to start.
func (s *Spool) prepare() error {
	if !s.Listed() {
		if s.Host.View().WasDeleted(s.Number) {
			return s.remove()
		}
		s.stop()
		return nil
	}
	if err := s.reviewRunning(); err != nil || s.Running() != nil {
		return err
	}
	if err := s.reviewFiles(); err != nil {
		return err
	}
	if s.loaded == nil {
		if err := s.create(); err != nil {
			return err
		}
	}
	if s.loaded == nil || s.isCurrent() {
		return nil
	}
	// The files are older than the catalog's generation, and this node is the survivor that it names.
	if err := s.ForceNewGroup(s.Record().Generation()); err != nil {
		return err
	}
	return s.read()
}

// reviewRunning stops a replica that cannot go on, and tells any other of the catalog's latest.
func (s *Spool) reviewRunning() error {
	running, cause := s.Running(), errorIn(&s.stopErr)
	if running == nil {
		return nil
	}
	replaceable, syncFailed := s.Host.role.Replaceable(s), errors.Is(cause, wal.ErrFailed)
	switch {
	case errors.Is(cause, consensus.ErrRemoved):
		return s.remove()
	case replaceable && (store.IsDamage(cause) || errors.Is(cause, consensus.ErrLogLost)):
		return s.setAside(cause)
	case !s.isCurrent():
		s.stop()
	case syncFailed && !replaceable:
		// No other node can stand in, so the replica is loaded anew as at a restart. That
		// rewrites the end of the log, which a second sync alone would not store. The first
		// pass only fails, so that there is a pause before the disk is tried again.
		if s.StartErr() == nil {
			return cause
		}
		s.stop()
	case syncFailed:
		// Other nodes stand in. This disk is not trusted again until an operator restarts the node.
	case isShortage(cause): // A shortage passes, so it starts again.
		s.stop()
	default:
		running.Place(s.Placement())
		running.SetCaps(s.stateCaps())
		if recorder := running.History(); recorder != nil {
			recorder.Configure(s.Record().History.Settings())
		}
	}
	return nil
}

// isShortage reports whether an error is for want of disk space, or of open files.
func isShortage(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

// reviewFiles reads the files of a replica that is not running, and gets rid of any that it cannot start from.
func (s *Spool) reviewFiles() (err error) {
	if s.loaded == nil {
		err = s.read()
	}
	_, initial := s.initialMember()
	if store.IsDamage(err) && s.Host.role.Replaceable(s) && !initial {
		return s.setAside(err)
	}
	if err != nil || s.loaded == nil || s.isCurrent() {
		return err
	}
	// The files are of another generation: the spool has been recovered since they last ran.
	hasData := !s.member.Witness
	switch {
	case initial && hasData: // It was recovered from these files.
		return nil
	case s.generation > s.Record().Generation():
		s.loaded = nil
		return errors.New("its files are newer than the catalog")
	case s.Host.Identity.Get().ForcingNewCluster && hasData: // An old copy is all that there is.
		return nil
	case s.Placement().Wants(s.member):
		return s.setAside(errors.New("the spool has been recovered from another node"))
	}
	return s.remove()
}

func (s *Spool) isCurrent() bool { return s.Host.role.IsCurrent(s, s.generation) }

// hasRun reports whether this node has had its chance to begin the spool's present group.
func (s *Spool) hasRun() bool { return s.Record().Generation() < s.Host.Identity.Get().NextGeneration }

// initialMember returns the member as which this node is to begin the spool's group, if it is yet to.
func (s *Spool) initialMember() (consensus.Member, bool) {
	self := s.Host.Identity.Get()
	if s.hasRun() || self.Standby {
		return consensus.Member{}, false
	}
	if s.IsCatalog() {
		return consensus.Member{ID: mesh.NewID()}, self.Bootstrapped
	}
	member, found := s.Record().InitialMembers.Find(s.Host.Catalog.member.ID)
	return member, found && !member.Witness // In the place of a witness, the node joins with a full copy.
}

// create makes and loads empty files, if this node should have a replica.
func (s *Spool) create() error {
	member, initial := s.initialMember()
	bootstrap, wanted := store.Bootstrap{ID: member.ID, Membership: s.Record().InitialMembers}, true
	switch {
	case !initial:
		bootstrap, wanted = s.Host.role.Joiner(s)
	case s.IsCatalog():
		bootstrap.Membership.Members = []consensus.Member{member}
	case s.Record().Generation() != s.Number:
		// It is recovered from nothing. Files of no generation have prepare give it a new epoch, as for any recovery.
		bootstrap.Membership = consensus.Membership{}
	}
	if !wanted {
		return nil
	}
	if err := store.Create(s.Host.Files, s.Dir(), bootstrap); err != nil {
		return err
	}
	return s.read()
}

// read loads the files, if there are any.
func (s *Spool) read() error {
	exists, err := store.Exists(s.Host.FS, s.Dir())
	if err != nil || !exists {
		return err
	}
	s.loaded, err = replica.Load(s.replicaConfig())
	if err != nil {
		return err
	}
	s.member, s.generation = s.loaded.Member(), s.loaded.Progress().Membership.Generation
	return nil
}

func (s *Spool) replicaConfig() replica.Config {
	h, record := s.Host, s.Record()
	config := replica.Config{
		Dir: s.Dir(), FS: h.Files, Clock: h.Clock, Space: h.Space, Meter: h.meter, Memory: h.Memory,
		Log:        h.Log.With().Str("spool", record.Title()).Logger(),
		Node:       h.Name(),
		NotPrimary: s.NotPrimary,
		Identity:   event.Identity{SpoolID: record.ID, TokenKey: record.TokenKey},
		Caps:       s.stateCaps(),
		Ended: func(cause error) {
			s.stopErr.Store(&cause)
			h.reconciler.markDue(s)
			h.reconciler.wake()
		},
	}
	if h.PushesChanged != nil {
		config.PushesChanged = func() { h.PushesChanged(s) }
	}
	if s.IsCatalog() {
		config.Observers = []replica.Observer{&h.reconciler.feed}
	} else {
		config.CountMessages, config.TracksClock = h.meter.Count, true
	}
	return config
}

func (s *Spool) stateCaps() state.Caps {
	caps := s.caps
	caps.Format = s.Host.Format()
	return caps
}

func (s *Spool) start() error {
	if !s.hasRun() {
		return errors.New("it waits for an earlier spool to be made")
	}
	loaded := s.loaded
	s.loaded = nil
	var keep *history.Settings
	if !s.IsCatalog() {
		keep = new(s.Record().History.Settings())
	}
	running, err := loaded.Run(s.Host.role.Source(s), keep)
	s.running.Store(running)
	return err
}

// stop closes the replica if one runs, and leaves its files.
func (s *Spool) stop() {
	if running := s.running.Swap(nil); running != nil {
		_ = running.Close() // Its files are read from the start before they are used again.
	}
	s.stopErr.Store(nil)
	s.loaded = nil
}

func (s *Spool) remove() error {
	s.stop()
	return store.Remove(s.Host.FS, s.Dir())
}

func (s *Spool) setAside(cause error) error {
	s.Host.Log.Warn().Err(cause).Str("spool", s.Record().Title()).Msg("the replica's files are set aside; it will be refilled, and has no vote until then")
	s.stop()
	return store.SetAside(s.Host.FS, s.Dir())
}
