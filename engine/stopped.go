package engine

import (
	"errors"

	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
)

// staysStopped reports whether an error keeps this one replica from running for
// good, while the node's other spools serve. The node cannot do without its
// catalog, and a rescue or a promotion needs every spool.
func (s *Spool) staysStopped(err error) bool {
	if !errors.Is(err, store.ErrInconsistent) || s.number == catalog.Number {
		return false
	}
	// Only a rescue or a promotion reads a directory that is not of the node's role.
	seceding := s.node.self.Get().Seceding || s.node.checkRole() != nil
	return !seceding
}

// reopenAfterFailedSync has the keeper load the replica anew, as a restart would,
// since no other node can stand in for it. That rewrites the end of the log,
// which a second sync alone would not store. The first call only returns the
// cause, so that the keeper pauses before it tries.
func (s *Spool) reopenAfterFailedSync(cause error) error {
	if s.failure.Load() == nil {
		return cause
	}
	return s.retire(keepFiles)
}
