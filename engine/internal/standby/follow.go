package standby

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/host"
	"github.com/bobbin-queue/bobbin/engine/internal/mesh"
	"github.com/bobbin-queue/bobbin/engine/internal/shipping"
	"github.com/bobbin-queue/bobbin/wal/crypt"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

const (
	firstPause  = 50 * time.Millisecond
	warnAtPause = 8 * firstPause
	maxPause    = 2 * time.Second
)

// ErrKeyRefused is how a Source says that the server no longer admits it. A
// standby that went on serving would honour keys that have been revoked since.
var ErrKeyRefused = errors.New("the server refuses this follower's key")

var errNeedsKey = fmt.Errorf("%w on the server, so this follower needs a master key too", crypt.ErrKey)

// Follow keeps the standby in step with a server, until ctx ends. It rides out any
// outage, and fails only if going on would overwrite the copy with something else,
// or if the source's error wraps ErrKeyRefused. It must return before the node is closed.
func (s *Standby) Follow(ctx context.Context, source Source) error {
	following, stop := context.WithCancelCause(ctx)
	var streams sync.WaitGroup
	defer streams.Wait()
	defer stop(nil)

	// Each version of the catalog may list new spools. The stream of a deleted one ends by itself.
	started := new(host.View)
	for following.Err() == nil {
		version, view := s.catalogVersion(), s.host.View()
		for _, spool := range view.Groups {
			if started.Spool(spool.Number) == spool {
				continue
			}
			streams.Go(func() {
				if err := s.followSpool(following, spool, source); err != nil {
					stop(spool.Wrap(err))
				}
			})
		}
		started = view
		err := s.host.Mesh.Await(following, func() bool { return s.catalogVersion() != version })
		if errors.Is(err, mesh.ErrClosed) {
			return err
		}
	}
	if ctx.Err() != nil {
		return nil
	}
	return context.Cause(following)
}

// followSpool opens one stream after another, with a growing pause after those that fail.
func (s *Standby) followSpool(ctx context.Context, spool *host.Spool, source Source) error {
	h, pause := s.host, firstPause
	for spool.Listed() && ctx.Err() == nil {
		err := s.followStream(ctx, spool, source)
		if isFinal(err) {
			return err
		}
		if err == nil || ctx.Err() != nil {
			pause = firstPause
			continue
		}
		s.record(spool, func(p *progress) {
			if p.problem == nil {
				pause = firstPause
			}
			p.problem, p.caughtUp = err, false
		})
		// A spool that is being made or deleted fails for a moment, so the warning waits. When
		// the server is away every stream fails, and only the catalog's is logged.
		if pause == warnAtPause && (spool.IsCatalog() || s.progressOf(h.Catalog).problem == nil) {
			h.Log.Warn().Err(spool.Wrap(err)).Msg("cannot follow the server, and will keep trying")
		}
		h.Sleep(ctx, pause)
		pause = min(2*pause, maxPause)
	}
	if !spool.Listed() {
		s.forget(spool)
	}
	return nil
}

func isFinal(err error) bool {
	failure, fromServer := errors.AsType[*shipping.Failure](err)
	return (fromServer && failure.Final) || errors.Is(err, disk.ErrUnknownFormat) || errors.Is(err, ErrKeyRefused) || errors.Is(err, crypt.ErrKey)
}

// followStream asks for what comes after the replica's last entry, and takes either a snapshot or entries.
func (s *Standby) followStream(ctx context.Context, spool *host.Spool, source Source) error {
	r, err := spool.Replica()
	if err != nil {
		return err
	}
	h := s.host
	self, status, askedAt := h.Identity.Get(), r.Status(), h.Clock.Elapsed()
	request := shipping.Request{Standby: self.Cluster, Cluster: self.SourceCluster, Generation: status.Membership.Generation}
	request.Index = status.Committed
	request.Term, _ = r.Term(status.Committed)

	return WithStream(ctx, h.Clock, source, spool.Number, request, func(stream *shipping.Reader, abort func()) error {
		if stream.Encrypted && h.Files.Keys == nil {
			return errNeedsKey
		}
		if self.SourceCluster == 0 {
			if err := h.Identity.Update(func(self *mesh.Identity) { self.SourceCluster = stream.Cluster }); err != nil {
				return err
			}
		}
		if stream.Snapshot {
			s.record(spool, func(p *progress) { p.inSnapshot, p.caughtUp = true, false })
			defer s.record(spool, func(p *progress) { p.inSnapshot = false })
			return r.Replace(stream.Block, abort, func(generation uint64) error { return checkGeneration(spool, generation) })
		}
		for {
			batch, err := stream.Batch()
			if err == nil && len(batch.Entries) > 0 {
				err = r.Extend(batch.Entries)
			}
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err != nil {
				return err
			}
			now := h.Clock.Elapsed()
			s.record(spool, func(p *progress) { p.noteBatch(batch, askedAt, now) })
		}
	})
}

// checkGeneration keeps a spool's files from being newer than the catalog, which a promotion would refuse.
func checkGeneration(spool *host.Spool, generation uint64) error {
	if !spool.IsCatalog() && generation > spool.Record().Generation() {
		return errors.New("it has been recovered on the server, and the catalog has yet to say so")
	}
	return nil
}
