package host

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

const (
	retryAfter = 5 * time.Second
	// spoolsAtOnce is more than the cores, as most of a small spool's recovery is waiting for syncs.
	spoolsAtOnce = 8
)

// reconciler is the goroutine that follows the catalog. Each pass publishes the
// catalog's updates, and then brings the replicas of the spools that are due in
// line with it. A spool is due when its record has changed, when its replica has
// stopped, and after a pass that failed for it.
type reconciler struct {
	host     *Host
	feed     catalog.Feed
	woken    chan struct{}
	stopping chan struct{}
	running  sync.WaitGroup
	// unlisted are the directories that had no spool in the catalog at the start.
	unlisted    []uint64
	cancelRetry func()

	mu  sync.Mutex
	due map[uint64]*Spool
	// staleRun is a run of this process that the peers have found to be from an old copy of the files.
	staleRun uint64
}

func (r *reconciler) init(h *Host) {
	r.host, r.feed.Wake, r.cancelRetry = h, r.wake, func() {}
	r.woken, r.stopping, r.due = make(chan struct{}, 1), make(chan struct{}), map[uint64]*Spool{}
}

func (r *reconciler) wake() {
	select {
	case r.woken <- struct{}{}:
	default:
	}
}

func (r *reconciler) markDue(spools ...*Spool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range spools {
		r.due[s.Number] = s
	}
}

// takeDue returns the spools in the order of their numbers, so the catalog comes first.
func (r *reconciler) takeDue() []*Spool {
	r.mu.Lock()
	defer r.mu.Unlock()
	due := catalog.Sorted(r.due)
	clear(r.due)
	return due
}

// start makes the first pass on the caller's goroutine.
func (r *reconciler) start() error {
	r.markDue(r.host.Catalog)
	if err := r.host.role.CheckStarted(r.pass()); err != nil {
		return err
	}
	r.running.Go(func() {
		for {
			select {
			case <-r.woken:
			case <-r.stopping:
				return
			}
			if err := r.pass(); err != nil {
				r.host.Log.Error().Err(err).Msg("could not bring this node's replicas in line with the catalog")
			}
		}
	})
	return nil
}

func (r *reconciler) stop() {
	close(r.stopping)
	r.running.Wait()
	r.cancelRetry()
	for _, s := range r.takeDue() {
		if !s.Listed() { // It is in no view, so Close would miss it. The next start removes its files.
			s.stop()
		}
	}
}

func (r *reconciler) pass() error {
	h := r.host
	for _, step := range []func() error{r.applyCatalog, h.role.CatalogApplied, r.discardStaleReplicas} {
		if err := step(); err != nil {
			return err
		}
	}
	var err error
	due, counter := r.takeDue(), h.View().Counter
	// The catalog goes first, as this node's id in its group is also its id as an initial member of the others.
	if len(due) > 0 && due[0].IsCatalog() {
		err = r.reconcile(due[:1], 1)
		due = due[1:]
	}
	if counter.Version > 0 {
		err = errors.Join(err, r.reconcile(due, counter.Last+1), r.removeDeleted())
	}
	if h.Mesh.Peer(h.Name()).Catalog != counter.Version {
		h.Mesh.SetCatalog(counter.Version)
	}
	if err != nil {
		r.cancelRetry()
		r.cancelRetry = h.Clock.At(h.Clock.Elapsed()+retryAfter, r.wake)
	}
	return err
}

// applyCatalog publishes the catalog's updates, whole entries at a time.
func (r *reconciler) applyCatalog() error {
	h := r.host
	updates, err := r.feed.Take()
	if len(updates) == 0 {
		return err
	}
	view, changed := h.nextView(h.View().With(updates))
	h.publish(view)
	r.markDue(changed...)

	addresses := map[string]string{}
	for name, node := range view.Nodes {
		addresses[name] = node.Address
	}
	h.Mesh.SetMembers(addresses)
	return nil
}

// Reconfigure has the next pass tell every replica of a new format. Only Role.CatalogApplied may call it.
func (h *Host) Reconfigure() { h.reconciler.markDue(h.View().Groups...) }

// reconcile prepares the spools' files, and then starts their replicas.
//
// In between it saves, in the node's own file, that every generation before next
// has run here. An initial member begins with empty files and a vote. If it could
// do so twice, by losing its files, it would vote again in terms that it has forgotten.
func (r *reconciler) reconcile(due []*Spool, next uint64) error {
	h := r.host
	defer func() {
		for _, s := range due {
			s.attempted.Store(true)
		}
	}()
	if h.Identity.Get().Cluster == 0 { // The node has yet to meet its peers.
		return nil
	}
	err := inParallel(due, func(s *Spool) error { return r.attempt(s, s.prepare) })

	for _, s := range due {
		if _, initial := s.initialMember(); initial && s.loaded == nil && s.StartErr() != nil {
			next = min(next, s.Record().Generation()) // Its files are not made yet, so it keeps its chance.
		}
	}
	if next > h.Identity.Get().NextGeneration {
		err = errors.Join(err, h.Identity.Update(func(self *mesh.Identity) { self.NextGeneration = next }))
	}

	return errors.Join(err, inParallel(due, func(s *Spool) error {
		if s.loaded == nil {
			return nil
		}
		return r.attempt(s, s.start)
	}))
}

// attempt runs a step for a spool, and has a later pass try again if it fails.
func (r *reconciler) attempt(s *Spool, step func() error) error {
	err := s.Wrap(step())
	if err == nil {
		s.startErr.Store(nil)
		return nil
	}
	s.startErr.Store(&err)
	if s.staysStopped(err) {
		r.host.Log.Error().Err(err).Msg("the replica stays stopped; stop the server and run `bobbin log verify`")
		return nil
	}
	r.markDue(s)
	return err
}

// removeDeleted removes the files of the spools that were deleted while this node was down.
func (r *reconciler) removeDeleted() (err error) {
	h, view := r.host, r.host.View()
	r.unlisted = slices.DeleteFunc(r.unlisted, func(number uint64) bool {
		if !view.WasDeleted(number) {
			return view.Spool(number) != nil
		}
		err = errors.Join(err, store.Remove(h.FS, SpoolDir(h.Dir, number)))
		return err == nil
	})
	return err
}

func (r *reconciler) noteStale() {
	r.mu.Lock()
	r.staleRun = r.host.Identity.Get().RunID
	r.mu.Unlock()
	r.wake()
}

// discardStaleReplicas sets aside the replicas of a node that has been put back
// from an old copy of its disk. They may have voted since, and no longer know it.
func (r *reconciler) discardStaleReplicas() error {
	h := r.host
	r.mu.Lock()
	stale := r.staleRun != 0 && r.staleRun == h.Identity.Get().RunID
	r.mu.Unlock()
	if !stale {
		return nil
	}
	h.Log.Warn().Msg("the data directory is older than the peers know it to be; its replicas are set aside, and will be refilled")
	for _, s := range h.View().Groups {
		r.markDue(s)
		if !h.role.Replaceable(s) {
			continue
		}
		s.stop()
		if err := store.SetAside(h.FS, s.Dir()); err != nil {
			return err
		}
	}
	return h.Mesh.ResetIncarnation()
}

func inParallel(spools []*Spool, run func(*Spool) error) error {
	var group errgroup.Group
	group.SetLimit(spoolsAtOnce)
	for _, s := range spools {
		group.Go(func() error { return run(s) })
	}
	return group.Wait()
}
