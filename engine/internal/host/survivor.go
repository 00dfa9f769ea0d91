package host

import (
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// RecoveryPoint is what one node, or a backup, has of a spool. Going on from it
// loses whatever came after. It crosses the network as JSON.
type RecoveryPoint struct {
	Account, Spool string
	// HasCopy is false if the spool would start again with no queues.
	HasCopy bool
	// Entry is the last that is known to be committed, and At the time of its last event.
	Entry uint64
	At    time.Time
	// Messages is how many the spool stored then.
	Messages int64
}

// PointOf describes a spool's state as of an entry. The state is nil if there is no copy.
func PointOf(spool *catalog.Spool, image *state.Image, entry uint64) RecoveryPoint {
	point := RecoveryPoint{Account: spool.Account, Spool: spool.Name}
	if image != nil && image.Now() != 0 {
		point.HasCopy, point.Entry, point.Messages = true, entry, image.Messages
		point.At = image.DecodeContext().Timeline.Wall(image.Now()).Time()
	}
	return point
}

// RunningPoint describes the replica that runs on this node, if one does.
func (s *Spool) RunningPoint() RecoveryPoint {
	if r := s.Running(); r != nil {
		return PointOf(s.Record(), r.Image(), r.Status().Committed)
	}
	return PointOf(s.Record(), nil, 0)
}

// LoadedPoint describes the files that Load found. Call it before Start.
func (s *Spool) LoadedPoint() RecoveryPoint {
	if s.loaded != nil {
		return PointOf(s.Record(), s.loaded.State.Freeze(), s.loaded.Progress().Applied.Index)
	}
	return PointOf(s.Record(), nil, 0)
}

// ForceNewGroup rewrites this node's files, if it has any, as the only member of
// a group of the given generation. Outside the reconciler, call it before Load.
func (s *Spool) ForceNewGroup(generation uint64) error {
	if s.loaded == nil {
		if err := s.read(); err != nil || s.loaded == nil {
			return err
		}
	}
	if err := s.Host.saveKeys(); err != nil {
		return err
	}
	loaded := s.loaded
	s.loaded = nil
	return loaded.ForceNewGroup(generation)
}
