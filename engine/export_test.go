package engine

import (
	"context"
	"strings"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/history"
	"github.com/bobbin-queue/bobbin/engine/internal/peer"
	"github.com/bobbin-queue/bobbin/engine/internal/replica"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

func (s *Spool) Image() *state.Image { return s.running.Load().Image() }

// Replica is nil on a node that runs none.
func (s *Spool) Replica() *replica.Replica { return s.running.Load() }

// Dir is the spool's within the data directory.
func (s *Spool) Dir() string { return strings.TrimPrefix(s.dir(), s.node.dir) }

// OwnHistory reads all of this node's, whether or not it is the primary.
func (s *Spool) OwnHistory(ctx context.Context) (from, to Position, events []Event, err error) {
	reader, err := s.running.Load().History().Reader(ctx)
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

func (n *Node) Format() event.Format { return n.format() }

// Groups returns the catalog, and then the spools.
func (n *Node) Groups() []*Spool { return n.everyGroup() }

func (n *Node) CheckpointCatalog(ctx context.Context) error { return n.catalog.Checkpoint(ctx) }

func (c *ClusterOptions) UseNetwork(network peer.Network) { c.network = network }

// Own is the spool's status as this node has it, without asking another.
func (s *Spool) Own() SpoolStatus {
	var local replica.Status
	if r := s.running.Load(); r != nil {
		local = r.Status()
	}
	return s.statusFrom(local)
}
