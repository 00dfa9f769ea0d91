package engine

import (
	"context"

	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/mesh"
)

// replaceWitness gives the spool a third copy in the catalog, if its record names
// a witness. It does so in the background, as a change waits for the keeper.
//
// Nodes of the first release follow such a placement too, so a spool gets its
// third copy once the first node is upgraded, in time for the restart of the next.
// They put the witness back whenever they place the spool, and this runs again.
func (s *Spool) replaceWitness() {
	n := s.node
	needed := func() bool {
		return s.record.Load().Placement.Witness != "" && n.spoolNumbered(s.number) == s && !n.closed.Load()
	}
	if !n.clustered() || !needed() || s.replacingWitness.Swap(true) {
		return
	}
	go func() {
		for needed() {
			err := s.edit(func(_ *catalog.Change, record *catalog.Spool) error {
				record.Placement = record.Placement.WithoutWitness()
				return nil
			})
			if err != nil {
				n.pause(context.Background(), mesh.PingEvery)
			}
		}
		s.replacingWitness.Store(false)
		s.replaceWitness() // The witness may have come back since the last look.
	}()
}
