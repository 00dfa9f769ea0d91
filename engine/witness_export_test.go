package engine

import "github.com/bobbin-queue/bobbin/engine/internal/catalog"

// RecordedWitness is the witness that the spool's record names, if any.
func (s *Spool) RecordedWitness() string { return s.hosted.Record().Placement.Witness }

// PlaceWithWitness places a spool of three copies as a node of the first release would.
func (s *Spool) PlaceWithWitness() error {
	return s.node.cluster.EditSpool(s.hosted, func(_ *catalog.Change, record *catalog.Spool) error {
		nodes := record.Placement.Nodes
		record.Placement.Nodes, record.Placement.Witness = nodes[:2], nodes[2]
		return nil
	})
}
