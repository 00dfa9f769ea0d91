package engine

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/primary"
	"github.com/bobbin-queue/bobbin/engine/internal/space"
)

func (n *Node) primaryConfig(dir, title string) primary.Config {
	return primary.Config{Dir: dir, FS: n.options.FS, Clock: n.options.Clock, Space: n.space, Log: n.options.Logger.With().Str("spool", title).Logger()}
}

// recover reads everything before it changes anything, so that a refusal leaves
// the directory as it was.
func (n *Node) recover() (err error) {
	dirs, err := n.options.FS.List(n.spoolsDir())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if n.space, err = space.NewGuard(n.options.FS, n.dir, n.options.Clock); err != nil {
		return err
	}
	contents, err := catalog.Load(n.primaryConfig(filepath.Join(n.dir, "catalog"), "(catalog)"), len(dirs) == 0)
	if err != nil {
		return err
	}
	for _, record := range contents.Accounts {
		plan, err := n.planNamed(record.Plan)
		if err != nil && !record.Deleted {
			return fmt.Errorf("account %s: %w", record.Name, err)
		}
		n.newAccount().install(record, plan)
	}
	for _, record := range contents.Keys {
		n.installKey(record)
	}
	n.noteSpoolDirs(dirs, contents.Spools)
	starts := make([]func() error, len(contents.Spools))
	err = inParallel(len(starts), func(i int) (err error) {
		starts[i], err = n.loadListed(contents.Spools[i])
		return err
	})
	if err != nil {
		return err
	}

	n.space.MakeRoom()
	if n.catalog, err = contents.Start(); err != nil {
		return err
	}
	for _, record := range contents.Spools {
		if account := n.accounts[record.Account]; record.Deleted && account != nil {
			if err := account.revokeKeysOf(record.Name); err != nil {
				return err
			}
		}
	}
	if err := inParallel(len(starts), func(i int) error { return starts[i]() }); err != nil {
		return err
	}
	if err := n.finishChanges(); err != nil {
		return err
	}
	return n.space.RestoreBallast()
}

// noteSpoolDirs makes sure that a directory which the catalog does not list is
// never reused. Nor is it removed: only an event deletes messages.
func (n *Node) noteSpoolDirs(dirs []string, spools []catalog.Spool) {
	listed := map[uint64]bool{}
	for _, record := range spools {
		listed[record.Number], n.lastSpool = true, max(n.lastSpool, record.Number)
	}
	for _, name := range dirs {
		if number, err := strconv.ParseUint(name, 10, 64); err == nil && !listed[number] {
			n.lastSpool = max(n.lastSpool, number)
			n.options.Logger.Warn().Str("dir", filepath.Join(n.spoolsDir(), name)).Msg("a directory belongs to no spool, and is left alone")
		}
	}
}

func inParallel(count int, run func(i int) error) error {
	var group errgroup.Group
	group.SetLimit(8) // Most of a small spool's recovery is waiting for syncs.
	for i := range count {
		group.Go(func() error { return run(i) })
	}
	return group.Wait()
}

// loadListed reads a spool, and returns what puts it in service.
func (n *Node) loadListed(record catalog.Spool) (start func() error, err error) {
	account := n.accounts[record.Account]
	if record.Deleted || account == nil {
		return func() error { return n.removeSpoolFiles(record) }, nil
	}
	loaded, err := account.loadSpool(record)
	return func() error {
		spool, err := startSpool(record, loaded)
		if err == nil {
			account.addSpool(spool)
		}
		return err
	}, err
}

// finishChanges completes those of several steps, which a stop may have cut short.
func (n *Node) finishChanges() (err error) {
	if n.accounts[DefaultAccount] == nil {
		_, err = n.CreateAccount(AccountInfo{Name: DefaultAccount, Number: "000000000000"})
	}
	for _, account := range n.Accounts() {
		if account.terms.Load().Deleted {
			err = cmp.Or(err, account.dismantle())
		} else if account.spools[DefaultSpool] == nil && err == nil {
			_, err = account.createSpool(DefaultSpool)
		}
	}
	return err
}
