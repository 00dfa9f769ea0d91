package engine

import (
	"context"
	"strings"

	"github.com/bobbin-queue/bobbin/engine/internal/cluster"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/history"
	"github.com/bobbin-queue/bobbin/engine/internal/replica"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

func (s *Spool) Image() *state.Image { return s.hosted.Running().Image() }

// Replica is nil on a node that runs none.
func (s *Spool) Replica() *replica.Replica { return s.hosted.Running() }

// Dir is the spool's within the data directory.
func (s *Spool) Dir() string { return strings.TrimPrefix(s.hosted.Dir(), s.node.host.Dir) }

// OwnHistory reads all of this node's, whether or not it is the primary.
func (s *Spool) OwnHistory(ctx context.Context) (from, to Position, events []Event, err error) {
	reader, err := s.hosted.Running().History().Reader(ctx)
	if err != nil {
		return from, to, nil, err
	}
	from = Position{Entry: reader.First}
	cursor := history.Cursor{Position: history.Position(from)}
	for err == nil && cursor.Position.Entry <= reader.Last {
		err = cursor.Read(ctx, reader, func(e history.Event) error {
			events = append(events, newEvent(e))
			return nil
		})
	}
	return from, Position(cursor.Position), events, err
}

func (n *Node) Format() event.Format { return n.host.Format() }

// Groups returns the catalog, and then the spools.
func (n *Node) Groups() (all []*Spool) {
	for _, hosted := range n.host.View().Groups {
		all = append(all, newSpool(n, hosted))
	}
	return all
}

func (n *Node) CheckpointCatalog(ctx context.Context) error { return n.Groups()[0].Checkpoint(ctx) }

// Own is the spool's status as this node has it, without asking another.
func (s *Spool) Own() cluster.SpoolStatus {
	var local replica.Status
	if r := s.hosted.Running(); r != nil {
		local = r.Status()
	}
	return cluster.StatusOf(s.hosted, local)
}
