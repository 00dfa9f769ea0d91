package engine

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/mesh"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
)

// Salvage makes a lone node in into, which must be empty or missing, of all that
// can be read in the directory of a stopped one. It tells found of all that it
// drops, returns what it has kept, and never changes dir.
func Salvage(dir, into string, options Options, found func(Finding)) (kept []Remnant, err error) {
	x, err := newExaminer(dir, options, found)
	if err != nil {
		return nil, err
	}
	defer x.lock.Close()
	original, _ := filepath.Abs(dir) // It fails only where no file can be opened either.
	copied, _ := filepath.Abs(into)
	if within, err := filepath.Rel(original, copied); err == nil && filepath.IsLocal(within) {
		return nil, fmt.Errorf("%s is within %s, which a salvage leaves as it is", into, dir)
	}
	err = rebuild(into, options, func(target *rebuilding) error {
		records, err := x.salvageCatalog()
		if err != nil {
			return err
		}
		for _, spool := range spoolsAmong(records) {
			remnant, err := x.salvageSpool(&spool, target)
			if err != nil {
				return fmt.Errorf("spool %s: %w", titleOf(&spool), err)
			}
			kept = append(kept, remnant)
		}
		rebuilt, err := catalog.Rebuild(records, event.Instant(x.clock.Wall().UnixMicro()))
		if err == nil {
			_, err = target.plantContents(catalog.Number, 0, store.Contents{At: consensus.Mark{Index: 1, Term: 1}, Image: rebuilt.Freeze()})
		}
		return err
	})
	return kept, err
}

func (x *examiner) salvageSpool(spool *catalog.Spool, target *rebuilding) (remnant Remnant, err error) {
	e := x.examination(titleOf(spool))
	remnant = remnantOf(spool, nil, 0)
	err = x.examine(spool.Number, e, func() error {
		e.DropUnreadable()
		contents := e.Contents()
		remnant = remnantOf(spool, contents.Image, contents.At.Index)
		_, err := target.plantContents(spool.Number, spool.Founders.Generation, contents)
		return err
	})
	if err == nil && !remnant.HasCopy {
		x.note(titleOf(spool), "nothing of it is here, so it starts with no queues")
	}
	return remnant, err
}

// salvageCatalog makes up the records without which some spool's files could not be reached.
func (x *examiner) salvageCatalog() ([]catalog.Record, error) {
	records, whole, err := x.records(func(format string, args ...any) { x.note(catalogName, format, args...) })
	numbers, listErr := spoolDirs(x.fs, x.dir)
	if err = cmp.Or(err, listErr); err != nil {
		return nil, err
	}
	if !whole {
		x.note(catalogName, "part of it is lost; check the accounts and keys, as one that was revoked may work again")
	}
	counter, accounts, spools := catalog.Counter{Version: 1}, map[string]bool{}, spoolsAmong(records)
	for _, record := range records {
		switch record := record.(type) {
		case catalog.Counter:
			counter = record
		case catalog.Account:
			accounts[record.Name] = true
		}
	}
	// The first number is always that of the default account's default spool.
	for _, number := range slices.Compact(append([]uint64{1}, numbers...)) {
		deleted := whole && number <= counter.Last && !slices.Contains(counter.Skipped, number)
		if !deleted && !slices.ContainsFunc(spools, func(s catalog.Spool) bool { return s.Number == number }) {
			spools = append(spools, x.adopt(number))
			records = append(records, spools[len(spools)-1])
		}
	}
	for _, spool := range spools {
		counter.Last = max(counter.Last, spool.Number, spool.Founders.Generation)
		if !accounts[spool.Account] {
			accounts[spool.Account] = true
			records = append(records, x.remake(spool.Account))
		}
	}
	if !whole && !slices.ContainsFunc(records, isKey) {
		records = append(records, x.newOperatorKey())
	}
	return append(records, counter), nil
}

func isKey(record catalog.Record) bool {
	_, ok := record.(catalog.Key)
	return ok
}

// newOperatorKey is for a catalog that may have lost all its keys, since a node
// that has none lets every caller do everything.
func (x *examiner) newOperatorKey() catalog.Key {
	id, secret := newKeyCredentials()
	x.note(catalogName, "no key is left, so there is a new operator's key %s, whose secret is %s", id, secret)
	return catalog.Key{
		ID: id, Account: DefaultAccount, Role: string(RoleAdmin), Label: "made by a salvage",
		CreatedAt: x.clock.Wall().UTC(), Secret: secret, Digest: sha256.Sum256([]byte(secret)),
	}
}

// newKeyCredentials returns the id and the secret of a new key.
func newKeyCredentials() (id, secret string) {
	return "BK" + rand.Text()[:18], "bobbin_" + rand.Text() + rand.Text()[:7]
}

func (x *examiner) adopt(number uint64) catalog.Spool {
	spool := catalog.Spool{Account: DefaultAccount, Name: fmt.Sprintf("salvaged-%d", number), Number: number, Founders: consensus.Roster{Generation: number}}
	if number == 1 {
		spool.Name = DefaultSpool
	}
	_, _ = rand.Read(spool.ID[:]) // It never fails.
	_, _ = rand.Read(spool.TokenKey[:])
	x.note(catalogName, "it has no record of %s, which is now spool %s of the default account", spoolDir(x.dir, number), spool.Name)
	return spool
}

func (x *examiner) remake(name string) catalog.Account {
	account := catalog.Account{Name: name, Number: defaultAccountNumber, Status: string(AccountActive)}
	if name != DefaultAccount {
		account.Number = fmt.Sprintf("%012d", mesh.NewID()%1e12)
	}
	x.note(catalogName, "it has no record of account %s, which now has the number %s and the default plan", name, account.Number)
	return account
}
