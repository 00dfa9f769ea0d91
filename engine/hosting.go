package engine

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"syscall"

	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/mesh"
	"github.com/bobbin-queue/bobbin/engine/internal/replica"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
	"github.com/bobbin-queue/bobbin/wal"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// hosting is this node's replica of a spool, if it has one. Only the keeper changes it.
type hosting struct {
	running atomic.Pointer[replica.Replica]
	// ended is why the running replica has stopped, and failure why none could be started.
	ended, failure atomic.Pointer[error]
	// attended is set once the keeper has had its first try.
	attended atomic.Bool
	// replacingWitness is set while replaceWitness runs.
	replacingWitness atomic.Bool

	loaded *replica.Loaded
	// member and roster are as the files had them when they were loaded.
	member consensus.Member
	roster consensus.Roster
}

func (s *Spool) dir() string        { return s.node.dirOf(s.number) }
func (s *Spool) generation() uint64 { return s.record.Load().Founders.Generation }

// placement is where the spool's group is to be. A spool that was rescued from one
// node has lost its other copies, so it waits for a second before it serves.
func (s *Spool) placement() consensus.Placement {
	record := s.record.Load()
	placement := record.Placement.WithoutWitness()
	rescued := record.Founders.Generation != record.Number && len(record.Founders.Members) == 1 && record.Founders.Members[0].Node != ""
	placement.RefuseSingleCopy = placement.RefuseSingleCopy || rescued
	return placement
}

func (s *Spool) blame(err error) error {
	if err == nil {
		return nil
	} else if s.number == catalog.Number {
		return fmt.Errorf("catalog: %w", err)
	}
	return fmt.Errorf("spool %s: %w", s.title(), err)
}

func (s *Spool) replicaConfig() replica.Config {
	n, record := s.node, s.record.Load()
	config := replica.Config{
		Dir: s.dir(), FS: n.options.FS, Clock: n.options.Clock, Space: n.space, Meter: n.meter, Log: n.options.Logger.With().Str("spool", s.title()).Logger(),
		Copy: n.options.Follower, Node: n.name(), Peers: peersOf{n.mesh, s.number, record.Founders.Generation}, NotPrimary: s.notPrimary,
		Identity: event.Identity{SpoolID: record.ID, TokenKey: record.TokenKey}, Caps: s.caps(),
		Ended: func(cause error) {
			s.ended.Store(&cause)
			n.keeper.attend(s)
		},
	}
	if s.number == catalog.Number {
		config.Watcher = &n.keeper.feed
	}
	return config
}

// replaceable reports whether another node should have all that this one's replica has.
func (s *Spool) replaceable() bool {
	nodes := s.placement().Nodes
	if s.number == catalog.Number && len(nodes) == 0 {
		return s.node.clustered() && len(s.node.self.Get().Peers) > 0
	}
	return s.node.clustered() && len(nodes) > 0 && (len(nodes) > 1 || nodes[0] != s.node.name())
}

// founder returns the member that this node is to found the spool's group as, unless it has had that chance.
func (s *Spool) founder() (consensus.Member, bool) {
	self := s.node.self.Get()
	if s.generation() < self.Unborn || self.Follower {
		return consensus.Member{}, false
	} else if s.number == catalog.Number {
		return consensus.Member{ID: mesh.NewID()}, self.Founder || !s.node.clustered()
	}
	member, found := s.record.Load().Founders.Find(s.node.catalog.member.ID)
	return member, found && !member.Witness // In the place of a witness, the node joins with a full copy.
}

// survey is for the start of a node, and only reads. Damage that a refill can mend is left for later.
func (s *Spool) survey() error {
	n := s.node
	err := s.readFiles()
	if self := n.self.Get(); err == nil && s.loaded == nil && !n.clustered() && !self.Seceding && !self.Follower && self.Name == "" && s.generation() < self.Unborn {
		err = &disk.DamageError{Path: filepath.Join(s.dir(), "manifest"), Reason: "it is missing"}
	}
	if s.staysStopped(err) {
		return nil
	}
	if store.IsDamage(err) && n.clustered() && (s.number != catalog.Number || s.replaceable()) {
		return nil
	}
	return s.blame(err)
}

func (s *Spool) readFiles() error {
	exists, err := store.Exists(s.node.options.FS, s.dir())
	if err != nil || !exists {
		return err
	}
	s.loaded, err = replica.Load(s.replicaConfig())
	if err == nil {
		s.member, s.roster = s.loaded.Self(), s.loaded.Progress().Roster
	}
	return err
}

// retire closes the replica, and has dispose deal with its files.
func (s *Spool) retire(dispose func(disk.FS, string) error) error {
	if running := s.running.Swap(nil); running != nil {
		_ = running.Close() // Whatever its files hold, they are read again or never.
	}
	s.ended.Store(nil)
	s.loaded = nil
	return dispose(s.node.options.FS, s.dir())
}

func keepFiles(disk.FS, string) error { return nil }

// prepare brings the files in line with the catalog, and leaves them loaded if a replica is to start.
func (s *Spool) prepare() error {
	if n := s.node; n.spools[s.number] != s && n.deleted(s.number) {
		return s.retire(store.Remove)
	} else if n.spools[s.number] != s {
		return s.retire(keepFiles)
	}
	s.replaceWitness()
	if err := s.reviewRunning(); err != nil || s.running.Load() != nil {
		return err
	}
	if err := s.reviewFiles(); err != nil {
		return err
	}
	if s.loaded == nil {
		if err := s.createFiles(); err != nil {
			return err
		}
	}
	if s.loaded == nil || s.ofItsGeneration() {
		return nil
	}
	err := s.loaded.Refound(s.generation())
	s.loaded = nil
	return cmp.Or(err, s.readFiles())
}

// ofItsGeneration always holds on a follower, which keeps what it has until it has better.
func (s *Spool) ofItsGeneration() bool {
	return s.roster.Generation == s.generation() || s.node.options.Follower
}

func (s *Spool) reviewRunning() error {
	running, ended := s.running.Load(), *cmp.Or(s.ended.Load(), new(error))
	switch {
	case running == nil:
	case errors.Is(ended, consensus.ErrDismissed):
		return s.retire(store.Remove)
	case (store.IsDamage(ended) || errors.Is(ended, consensus.ErrForgotten)) && s.replaceable():
		return s.setAside(ended)
	case !s.ofItsGeneration():
		return s.retire(keepFiles)
	case errors.Is(ended, wal.ErrFailed) && !s.replaceable():
		return s.reopenAfterFailedSync(ended)
	case isShortage(ended) && !errors.Is(ended, wal.ErrFailed): // Unlike a failed sync, this passes.
		return s.retire(keepFiles)
	default:
		running.Place(s.placement())
		running.SetCaps(s.caps())
		if recorder := running.History(); recorder != nil {
			recorder.Configure(historyOf(s.record.Load().History))
		}
	}
	return nil
}

// isShortage reports whether an error is for want of disk space, or of open files.
func isShortage(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

func (s *Spool) setAside(cause error) error {
	s.node.options.Logger.Warn().Err(cause).Str("spool", s.title()).Msg("the replica's files are set aside; it will be refilled, and has no vote until then")
	return s.retire(store.SetAside)
}

func (s *Spool) reviewFiles() (err error) {
	if s.loaded == nil {
		err = s.readFiles()
	}
	_, founding := s.founder()
	switch {
	case store.IsDamage(err) && s.replaceable() && !founding:
		return s.setAside(err)
	case err != nil || s.loaded == nil || s.ofItsGeneration() || (founding && !s.member.Witness):
		return err
	case s.roster.Generation > s.generation():
		s.loaded = nil
		return errors.New("its files are newer than the catalog")
	case s.node.self.Get().Seceding && !s.member.Witness: // An old copy is all that there is.
		return nil
	case s.placement().Wants(s.member):
		return s.setAside(errors.New("the spool has been recovered from another node"))
	}
	return s.retire(store.Remove)
}

func (s *Spool) createFiles() error {
	n, record := s.node, s.record.Load()
	member, founding := s.founder()
	birth := store.Birth{ID: member.ID, Roster: record.Founders}
	joiner := consensus.Member{ID: mesh.NewID(), Node: n.name()}
	switch {
	case founding && s.number == catalog.Number:
		birth.Roster.Members = []consensus.Member{member}
	case founding && s.generation() != s.number: // It is recovered from nothing, and needs a new epoch like any other.
		birth.Roster = consensus.Roster{}
	case founding:
	case n.options.Follower:
		birth = store.Birth{ID: joiner.ID}
	case n.clustered() && s.placement().Wants(joiner):
		birth = store.Birth{ID: joiner.ID, Roster: consensus.Roster{Generation: s.generation()}}
	default:
		return nil
	}
	if err := store.Create(n.options.FS, s.dir(), birth); err != nil {
		return err
	}
	return s.readFiles()
}

func (s *Spool) startReplica() error {
	if s.generation() >= s.node.self.Get().Unborn {
		return errors.New("it waits for an earlier spool to be made")
	}
	loaded := s.loaded
	s.loaded = nil
	running, err := loaded.Start(s.placement(), historyOf(s.record.Load().History))
	s.running.Store(running)
	return err
}
