package recovery

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"

	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/host"
	"github.com/bobbin-queue/bobbin/engine/internal/mesh"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
)

// Salvage makes a lone node in into, which must be empty or missing, of all that
// can be read in the directory. It tells found of all that it
// drops, returns what it has kept, and never changes the directory.
func (d Directory) Salvage(into string, found func(Finding)) (kept []host.RecoveryPoint, err error) {
	x, err := d.newExaminer(found)
	if err != nil {
		return nil, err
	}
	defer x.lock.Close()
	original, _ := filepath.Abs(x.dir) // It fails only where no file can be opened either.
	copied, _ := filepath.Abs(into)
	if within, err := filepath.Rel(original, copied); err == nil && filepath.IsLocal(within) {
		return nil, fmt.Errorf("%s is within %s, which a salvage leaves as it is", into, x.dir)
	}
	d.config.Dir = into
	err = d.rebuild(func(target *rebuilding) error {
		snapshot, err := x.salvageCatalog()
		if err != nil {
			return err
		}
		for _, spool := range catalog.Sorted(snapshot.Spools) {
			point, err := x.salvageSpool(spool, target)
			if err != nil {
				return fmt.Errorf("spool %s: %w", spool.Title(), err)
			}
			kept = append(kept, point)
		}
		rebuilt, err := catalog.Rebuild(snapshot, event.Instant(x.clock.Wall().UnixMicro()))
		if err == nil {
			_, err = target.installContents(catalog.Number, 0, store.Contents{At: consensus.EntryID{Index: 1, Term: 1}, Image: rebuilt.Freeze()})
		}
		return err
	})
	return kept, err
}

func (x *examiner) salvageSpool(spool *catalog.Spool, target *rebuilding) (point host.RecoveryPoint, err error) {
	e := x.examination(spool.Title())
	point = host.PointOf(spool, nil, 0)
	err = x.examine(spool.Number, e, func() error {
		if err := e.DropUnreadable(); err != nil {
			return err
		}
		contents := e.Contents()
		point = host.PointOf(spool, contents.Image, contents.At.Index)
		_, err := target.installContents(spool.Number, spool.Generation(), contents)
		return err
	})
	if err == nil && !point.HasCopy {
		x.note(spool.Title(), "nothing of it is here, so it starts with no queues")
	}
	return point, err
}

// salvageCatalog reads the catalog, and makes up the records without which some spool's files could not be reached.
func (x *examiner) salvageCatalog() (*catalog.Snapshot, error) {
	snapshot, whole, err := x.readCatalog(func(format string, args ...any) { x.note(catalog.Title, format, args...) })
	if err != nil {
		return nil, err
	}
	numbers, err := host.SpoolDirs(x.fs, x.dir)
	if err != nil {
		return nil, err
	}
	if !whole {
		x.note(catalog.Title, "part of it is lost; check the accounts and keys, as one that was revoked may work again")
	}
	add := func(record catalog.Record) { snapshot = snapshot.With([]catalog.Update{{Record: record}}) }

	// The first number is always that of the default account's default spool.
	for _, number := range append([]uint64{1}, numbers...) {
		deleted := whole && snapshot.WasDeleted(number)
		if snapshot.Spools[number] == nil && !deleted {
			add(x.newSpool(number))
		}
	}
	counter := snapshot.Counter
	counter.Version = max(counter.Version, 1)
	for _, spool := range catalog.Sorted(snapshot.Spools) {
		counter.Last = max(counter.Last, spool.Number, spool.Generation())
		if _, exists := snapshot.Accounts[spool.Account]; !exists {
			add(x.newAccount(spool.Account))
		}
	}
	add(counter)
	if !whole && len(snapshot.Keys) == 0 {
		add(x.newOperatorKey())
	}
	return snapshot, nil
}

// newOperatorKey is for a catalog that may have lost all its keys, since a node
// that has none lets every caller do everything.
func (x *examiner) newOperatorKey() catalog.Key {
	id, secret := catalog.NewCredentials()
	x.note(catalog.Title, "no key is left, so there is a new operator's key %s, whose secret is %s", id, secret)
	return catalog.Key{
		ID: id, Account: catalog.DefaultAccount, Role: catalog.RoleAdmin, Label: "made by a salvage",
		CreatedAt: x.clock.Wall().UTC(), Secret: secret, Digest: sha256.Sum256([]byte(secret)),
	}
}

func (x *examiner) newSpool(number uint64) catalog.Spool {
	spool := catalog.NewSpool(catalog.DefaultAccount, fmt.Sprintf("salvaged-%d", number), number)
	if number == 1 {
		spool.Name = catalog.DefaultSpool
	}
	x.note(catalog.Title, "it has no record of %s, which is now spool %s of the default account", host.SpoolDir(x.dir, number), spool.Name)
	return spool
}

func (x *examiner) newAccount(name string) catalog.Account {
	account := catalog.Account{Name: name, Number: catalog.DefaultAccountNumber, Status: catalog.Active}
	if name != catalog.DefaultAccount {
		account.Number = fmt.Sprintf("%012d", mesh.NewID()%1e12)
	}
	x.note(catalog.Title, "it has no record of account %s, which now has the number %s and the default plan", name, account.Number)
	return account
}
