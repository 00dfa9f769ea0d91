package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/mesh"
	"github.com/bobbin-queue/bobbin/engine/internal/replica"
	"github.com/bobbin-queue/bobbin/engine/internal/shipping"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

const (
	firstFollowPause = 50 * time.Millisecond
	warnAtPause      = 8 * firstFollowPause
	maxFollowPause   = 2 * time.Second
)

// ErrKeyRefused is how a LogSource says that the server no longer admits it. A
// follower that went on serving would honour keys that have been revoked since.
var ErrKeyRefused = errors.New("the server refuses this follower's key")

// Follow keeps a node that was opened with Options.Follower in step with a
// server, until ctx ends. It rides out any outage, and fails only if going on
// would overwrite the copy with something else, or if the source's error wraps
// ErrKeyRefused. It must return before Close.
func (n *Node) Follow(ctx context.Context, source LogSource) error {
	if !n.options.Follower {
		return errors.New("the node was not opened as a follower")
	}
	following, stop := context.WithCancelCause(ctx)
	var spools sync.WaitGroup
	defer spools.Wait()
	defer stop(nil)
	for started := map[*Spool]bool{}; following.Err() == nil; {
		version, listed := n.mesh.Sight(n.name()).Catalog, map[*Spool]bool{}
		for _, s := range n.everyGroup() {
			listed[s] = true
			if !started[s] {
				spools.Go(func() {
					if err := s.follow(following, source); err != nil {
						stop(s.blame(err))
					}
				})
			}
		}
		started = listed
		if err := n.mesh.Await(following, func() bool { return n.mesh.Sight(n.name()).Catalog != version }); errors.Is(err, mesh.ErrClosed) {
			return err
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	return context.Cause(following)
}

func (s *Spool) follow(ctx context.Context, source LogSource) error {
	n, pause := s.node, firstFollowPause
	for ctx.Err() == nil && n.spoolNumbered(s.number) == s {
		r, err := s.local()
		if err == nil {
			err = s.followOnce(ctx, r, source)
		}
		if failure, ok := errors.AsType[*shipping.Failure](err); (ok && failure.Final) || errors.Is(err, disk.ErrUnknownFormat) || errors.Is(err, ErrKeyRefused) {
			return err
		}
		if err == nil || ctx.Err() != nil {
			pause = firstFollowPause
			continue
		}
		if isNews := s.lag.noteProblem(err); isNews {
			pause = firstFollowPause
		}
		// A spool that is being made or deleted fails for a moment. When the server is away, the catalog speaks for all.
		if pause == warnAtPause && (s == n.catalog || n.catalog.lag.read().problem == nil) {
			n.options.Logger.Warn().Err(s.blame(err)).Msg("cannot follow the server, and will keep trying")
		}
		n.pause(ctx, pause)
		pause = min(2*pause, maxFollowPause)
	}
	return nil
}

func (s *Spool) followOnce(ctx context.Context, r *replica.Replica, source LogSource) error {
	self, status, askedAt := s.node.self.Get(), r.Status(), s.node.options.Clock.Elapsed()
	request := shipping.Request{Follower: self.Cluster, Cluster: self.Follows, Generation: status.Roster.Generation}
	request.Index = status.Committed
	request.Term, _ = r.Term(status.Committed)
	return withStream(ctx, s.node.options.Clock, source, s.number, request, func(stream *shipping.Reader, abort func()) error {
		if self.Follows == 0 {
			if err := s.node.self.Update(func(self *mesh.Self) { self.Follows = stream.Cluster }); err != nil {
				return err
			}
		}
		if stream.Snapshot {
			s.lag.noteSnapshot(true)
			defer s.lag.noteSnapshot(false)
			return r.Replace(stream.Block, abort, s.checkGeneration)
		}
		for {
			batch, err := stream.Batch()
			if err == nil && len(batch.Entries) > 0 {
				err = r.Extend(batch.Entries)
			}
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			s.lag.noteBatch(batch, askedAt, s.node.options.Clock.Elapsed())
		}
	})
}

// checkGeneration keeps the files from being newer than the catalog, which a promotion would refuse.
func (s *Spool) checkGeneration(generation uint64) error {
	if s.number != catalog.Number && generation > s.generation() {
		return errors.New("it has been recovered on the server, and the catalog has yet to say so")
	}
	return nil
}

// Promote makes a lone node of a stopped follower, in a new epoch, if confirm
// agrees to what it has. Whatever the followed server took after that is not in it.
func Promote(dir string, options Options, confirm func([]Remnant) bool) error {
	return secede(dir, options, confirm, func(self mesh.Self) error {
		if !self.Follower {
			return fmt.Errorf("%s does not belong to a follower, so there is nothing to promote", dir)
		}
		return nil
	})
}
