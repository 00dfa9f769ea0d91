package engine

import (
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/mesh"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
)

const retryKeepingAfter = 5 * time.Second

// keeper is the goroutine that follows the catalog: it shows its news to
// requests, and makes, starts, replaces and removes this node's replicas.
type keeper struct {
	node     *Node
	feed     catalog.Feed
	nudged   chan struct{}
	stopping chan struct{}
	stopped  chan struct{} // nil until the goroutine starts

	// unlisted are the directories that had no spool at the start.
	unlisted    []uint64
	cancelRetry func()

	mu  sync.Mutex
	due map[uint64]*Spool
	// restoredRun is the run that the peers have found to be from an old copy of the files.
	restoredRun uint64
}

func (k *keeper) init(n *Node) {
	k.node, k.feed.Nudge, k.cancelRetry = n, k.nudge, func() {}
	k.nudged, k.stopping, k.due = make(chan struct{}, 1), make(chan struct{}), map[uint64]*Spool{}
}

func (k *keeper) nudge() {
	select {
	case k.nudged <- struct{}{}:
	default:
	}
}

func (k *keeper) note(spools ...*Spool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, s := range spools {
		k.due[s.number] = s
	}
}

func (k *keeper) attend(spools ...*Spool) {
	k.note(spools...)
	k.nudge()
}

// start makes the first round itself. A lone node has nobody to stand in for a
// replica that fails it.
func (k *keeper) start() error {
	k.note(k.node.catalog)
	if err := k.round(); err != nil && !k.node.clustered() {
		return err
	}
	k.stopped = make(chan struct{})
	go func() {
		defer close(k.stopped)
		for {
			select {
			case <-k.nudged:
			case <-k.stopping:
				return
			}
			if err := k.round(); err != nil {
				k.node.options.Logger.Error().Err(err).Msg("could not bring this node's replicas in line with the catalog")
			}
		}
	}()
	return nil
}

func (k *keeper) stop() {
	close(k.stopping)
	if k.stopped != nil {
		<-k.stopped
	}
	k.cancelRetry()
	k.mu.Lock()
	due := sortedValues(k.due)
	k.mu.Unlock()
	for _, s := range due { // One that has been deleted is in no other list.
		if k.node.spools[s.number] != s {
			_ = s.retire(keepFiles) // The next start removes its files.
		}
	}
}

// absorb shows requests the catalog's news, whole entries at a time.
func (k *keeper) absorb() error {
	n := k.node
	all, err := k.feed.Take()
	if len(all) == 0 {
		return err
	}
	n.viewing.Lock()
	defer n.viewing.Unlock()
	n.mu.Lock()
	for _, news := range all {
		k.note(n.show(news)...)
	}
	n.mu.Unlock()
	addresses := map[string]string{}
	for name, member := range n.members {
		addresses[name] = member.Address
	}
	n.mesh.SetMembers(addresses)
	return nil
}

// adoptFormat passes a raised format on to the mesh, and to every replica.
func (k *keeper) adoptFormat() error {
	n := k.node
	format := n.counter.Format
	if !n.clustered() || format <= n.self.Get().Format {
		return nil
	}
	k.note(n.everyGroup()...)
	if err := n.mesh.SetFormat(format); err != nil {
		return err
	}
	n.options.Logger.Info().Uint64("format", uint64(format)).Msg("every node reads the format, so the cluster writes it")
	return nil
}

func (k *keeper) round() error {
	n := k.node
	for _, step := range []func() error{k.absorb, k.adoptFormat, k.startAfresh} {
		if err := step(); err != nil {
			return err
		}
	}
	k.mu.Lock()
	due := sortedValues(k.due)
	clear(k.due)
	k.mu.Unlock()

	var err error
	if len(due) > 0 && due[0] == n.catalog { // Its member's id is what founds the others.
		err, due = k.keep(due[:1], 1), due[1:]
	}
	if n.counter.Version > 0 {
		err = errors.Join(err, k.keep(due, n.counter.Last+1), k.removeDeleted())
	}
	if n.mesh.Sight(n.name()).Catalog != n.counter.Version {
		n.mesh.SetCatalog(n.counter.Version)
	}
	if err != nil {
		k.cancelRetry()
		k.cancelRetry = n.options.Clock.At(n.options.Clock.Elapsed()+retryKeepingAfter, k.nudge)
	}
	return err
}

// keep starts a replica only once the node's file says that its generation has
// run here, so that losing its files can never make it a founder again.
func (k *keeper) keep(due []*Spool, unborn uint64) error {
	n := k.node
	defer func() {
		for _, s := range due {
			s.attended.Store(true)
		}
	}()
	if n.self.Get().Cluster == 0 {
		return nil
	}
	err := inParallel(due, func(s *Spool) error { return k.try(s, s.prepare) })
	for _, s := range due {
		if _, founding := s.founder(); founding && s.loaded == nil && s.failure.Load() != nil {
			unborn = min(unborn, s.generation())
		}
	}
	if unborn > n.self.Get().Unborn {
		err = errors.Join(err, n.self.Update(func(self *mesh.Self) { self.Unborn = unborn }))
	}
	return errors.Join(err, inParallel(due, func(s *Spool) error {
		if s.loaded == nil {
			return nil
		}
		return k.try(s, s.startReplica)
	}))
}

func (k *keeper) try(s *Spool, step func() error) error {
	err := s.blame(step())
	if err == nil {
		s.failure.Store(nil)
		return nil
	}
	s.failure.Store(&err)
	if s.staysStopped(err) {
		k.node.options.Logger.Error().Err(err).Msg("the replica stays stopped; stop the server and run `bobbin log verify`")
		return nil
	}
	k.note(s)
	return err
}

func (k *keeper) removeDeleted() (err error) {
	n := k.node
	k.unlisted = slices.DeleteFunc(k.unlisted, func(number uint64) bool {
		if n.spools[number] != nil || !n.deleted(number) {
			return n.spools[number] != nil
		}
		err = errors.Join(err, store.Remove(n.options.FS, n.dirOf(number)))
		return err == nil
	})
	return err
}

func (k *keeper) noteRestored() {
	k.mu.Lock()
	k.restoredRun = k.node.self.Get().Run
	k.mu.Unlock()
	k.nudge()
}

// startAfresh ends the replicas of a node that has been put back from an old
// copy. They may have voted since, and no longer know it.
func (k *keeper) startAfresh() error {
	n := k.node
	k.mu.Lock()
	restored := k.restoredRun != 0 && k.restoredRun == n.self.Get().Run
	k.mu.Unlock()
	if !restored {
		return nil
	}
	n.options.Logger.Warn().Msg("the data directory is older than the peers know it to be; its replicas are set aside, and will be refilled")
	for _, s := range n.everyGroup() {
		k.note(s)
		if s.replaceable() {
			if err := s.retire(store.SetAside); err != nil {
				return err
			}
		}
	}
	return n.mesh.Reborn()
}

func inParallel(spools []*Spool, run func(*Spool) error) error {
	var group errgroup.Group
	group.SetLimit(8) // Most of a small spool's recovery is waiting for syncs.
	for _, s := range spools {
		group.Go(func() error { return run(s) })
	}
	return group.Wait()
}
