package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/bobbin-queue/bobbin/engine/clock"
	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/mesh"
	"github.com/bobbin-queue/bobbin/engine/internal/metrics"
	"github.com/bobbin-queue/bobbin/engine/internal/space"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// Open recovers the accounts and spools in dir, making it and the default ones
// if need be. If another process has dir open, the error wraps disk.ErrLocked.
// If stored data is damaged it is a *disk.DamageError, which names the file and offset.
//
// With Options.Cluster, call Join before anything else.
func Open(dir string, options Options) (*Node, error) {
	n, err := newNode(dir, options)
	if err != nil {
		return nil, err
	}
	if err = n.checkRole(); err == nil {
		err = n.run()
	}
	if err != nil {
		return nil, errors.Join(err, n.Close())
	}
	n.watchClock()
	return n, nil
}

// newNode locks a directory, and reads only what it says of itself.
func newNode(dir string, options Options) (n *Node, err error) {
	if options.Clock == nil {
		options.Clock = clock.System()
	}
	options.FS, options.Plans = options.files(), maps.Clone(options.Plans)
	n = &Node{options: options, dir: dir, changing: make(chan struct{}, 1), view: newView(), meter: metrics.NewMeter(), openedAt: options.Clock.Elapsed()}
	n.keeper.init(n)
	if err := options.Cluster.Validate(); err != nil {
		return nil, err
	}
	if err := options.FS.MakeDir(dir); err != nil {
		return nil, err
	}
	n.lock, err = options.FS.Lock(dir)
	if err != nil {
		return nil, err
	}
	n.space, err = space.NewGuard(options.FS, dir, options.Clock)
	if err == nil {
		err = n.loadSelf()
	}
	if err != nil {
		return nil, errors.Join(err, n.lock.Close())
	}
	n.joinMesh()
	n.catalog = n.newSpool(catalog.Spool{Name: catalogName, Number: catalog.Number})
	n.spools[catalog.Number] = n.catalog
	return n, nil
}

func (n *Node) loadSelf() (err error) {
	n.self, err = mesh.LoadSelf(n.options.FS, n.dir)
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	hasCatalog, err := store.Exists(n.options.FS, n.dirOf(catalog.Number))
	numbers, listErr := spoolDirs(n.options.FS, n.dir)
	if hasCatalog || len(numbers) > 0 {
		return &disk.DamageError{Path: n.self.Path(), Reason: "it is missing"}
	}
	return errors.Join(err, listErr)
}

func (n *Node) checkRole() error {
	switch self := n.self.Get(); {
	case n.options.Follower && n.clustered():
		return errors.New("a follower is a lone node, and takes no name or peers")
	case n.options.Follower && self.Cluster == 0:
		return checkEmpty(n.options.FS, n.dir, filepath.Base(n.self.Path())+disk.TempSuffix)
	case n.options.Follower && !self.Follower:
		return fmt.Errorf("%s holds a server's own data; a follower needs an empty directory", n.dir)
	case self.Follower && !n.options.Follower:
		return fmt.Errorf("%s belongs to a follower; promote it before it is served", n.dir)
	case self.Seceding && n.clustered():
		return fmt.Errorf("%s is part way through a recovery; run that again", n.dir)
	case self.Name != "" && !n.clustered():
		return fmt.Errorf("%s belongs to node %q of a cluster; start it with that name and its peers", n.dir, self.Name)
	case self.Name != "" && self.Name != n.name():
		return fmt.Errorf("%s belongs to node %q, not %q", n.dir, self.Name, n.name())
	}
	return nil
}

func (n *Node) run() error {
	recovering := n.self.Get().Seceding
	if recovering {
		if err := n.refoundCatalog(); err != nil {
			return err
		}
	}
	if err := n.load(); err != nil {
		return err
	}
	n.space.MakeRoom()
	if !n.clustered() && n.self.Get().Cluster == 0 {
		if err := n.self.Update(func(s *mesh.Self) { s.Cluster, s.Founder, s.Follower = mesh.NewID(), true, n.options.Follower }); err != nil {
			return err
		}
	}
	if err := n.mesh.Start(); err != nil {
		return err
	}
	if err := n.keeper.start(); err != nil {
		return err
	}
	if recovering {
		if err := n.finishSeceding(); err != nil {
			return err
		}
	}
	if !n.clustered() && !n.options.Follower {
		if err := n.tryJoin(context.Background()); err != nil {
			return err
		}
		// A restore, salvage, promotion or rescue keeps the plans that the data came with.
		if !recovering {
			if err := n.declarePlans(false); err != nil {
				return err
			}
		}
	}
	return n.space.RestoreBallast()
}

// load reads everything and changes nothing, so that a refusal leaves the directory as it was.
func (n *Node) load() error {
	if err := n.loadCatalog(); err != nil {
		return err
	}
	for _, account := range n.Accounts() {
		if _, err := n.definedPlan(account.Info().Plan); err != nil && !n.options.Follower {
			return fmt.Errorf("account %s: %w", account.Info().Name, err)
		}
	}
	numbers, err := spoolDirs(n.options.FS, n.dir)
	if err != nil {
		return err
	}
	for _, number := range numbers {
		if n.spools[number] == nil {
			n.keeper.unlisted = append(n.keeper.unlisted, number)
		}
		if n.spools[number] == nil && !n.deleted(number) && !n.clustered() {
			n.strays = append(n.strays, number)
			n.options.Logger.Warn().Str("dir", n.dirOf(number)).Msg("a directory belongs to no spool, and is left alone")
		}
	}
	return inParallel(n.allSpools(), (*Spool).survey)
}

func (n *Node) loadCatalog() error {
	if err := n.catalog.survey(); err != nil {
		return err
	}
	if loaded := n.catalog.loaded; loaded != nil {
		n.keeper.feed.Reset(loaded.State)
	}
	return n.keeper.absorb()
}

// deleted is for a number that no spool has. Only an event deletes messages, so
// a directory that the catalog has never known of is neither removed nor reused.
func (n *Node) deleted(number uint64) bool {
	return number <= n.counter.Last && !slices.Contains(n.counter.Skipped, number)
}

func spoolDirs(files disk.FS, dir string) (numbers []uint64, err error) {
	names, err := files.List(filepath.Join(dir, "spools"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, name := range names {
		if number, err := strconv.ParseUint(name, 10, 64); err == nil && number != catalog.Number {
			numbers = append(numbers, number)
		}
	}
	return numbers, err
}

func (n *Node) dirOf(number uint64) string { return spoolDir(n.dir, number) }

func spoolDir(dir string, number uint64) string {
	if number == catalog.Number {
		return filepath.Join(dir, "catalog")
	}
	return filepath.Join(dir, "spools", fmt.Sprintf("%06d", number))
}
