package engine

import (
	"crypto/sha256"

	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/host"
)

// index finds the Account, Key or Spool of each record in one version of the
// catalog. It never changes, so a request looks things up without a lock.
type index struct {
	accounts, accountsByNumber map[string]*Account
	keys                       map[string]*Key
	keysByDigest               map[[32]byte]*Key
	keysByTag                  map[KeyTag]*Key
	spools                     map[spoolName]*Spool
}

type spoolName struct {
	account *Account
	name    string
}

// reindex publishes the index of a new view. An Account, Key or Spool lasts as long
// as its record does, and is marked as ended for whoever still holds it afterwards.
func (n *Node) reindex(view *host.View) {
	old := n.index.Load()
	next := &index{
		accounts: map[string]*Account{}, accountsByNumber: map[string]*Account{},
		keys: map[string]*Key{}, keysByDigest: map[[32]byte]*Key{}, keysByTag: map[KeyTag]*Key{}, spools: map[spoolName]*Spool{},
	}
	for name, record := range view.Accounts {
		account := old.accounts[name]
		if ref := view.RefOf(name); account == nil || account.ref != ref {
			account = &Account{node: n, ref: ref}
		}
		account.setTerms(record, Plan(view.CapsOf(name)))
		next.accounts[name], next.accountsByNumber[record.Number] = account, account
	}
	for id, record := range view.Keys {
		key, account := old.keys[id], next.accounts[record.Account]
		if key == nil || key.record != record || key.account != account {
			key = &Key{record: record, info: newKeyInfo(record), account: account}
			key.ended.Store(record.Revoked() || account == nil)
		}
		next.keys[id] = key
		if !record.Revoked() {
			next.keysByDigest[record.Digest], next.keysByTag[tagOf(id)] = key, key
		}
		if record.OldSecret != "" {
			next.keysByDigest[sha256.Sum256([]byte(record.OldSecret))] = key
		}
	}
	for _, hosted := range view.Hosted() {
		record := hosted.Record()
		name := spoolName{next.accounts[record.Account], record.Name}
		spool := old.spools[name]
		if spool == nil || spool.hosted != hosted {
			spool = newSpool(n, hosted)
		}
		next.spools[name] = spool
	}
	n.index.Store(next)

	for name, account := range old.accounts {
		if next.accounts[name] != account {
			account.ended.Store(true)
		}
	}
	for id, key := range old.keys {
		if next.keys[id] != key {
			key.ended.Store(true)
		}
	}
}

// withdraw stops serving what a change has removed, when it is not known whether the
// change is stored. A restart may find it deleted, along with any new message.
func (x *index) withdraw(removed []catalog.Record) {
	for _, record := range removed {
		switch record := record.(type) {
		case catalog.Key:
			if key := x.keys[record.ID]; key != nil {
				key.ended.Store(true)
			}
		case catalog.Spool:
			if spool := x.spools[spoolName{x.accounts[record.Account], record.Name}]; spool != nil {
				spool.withdrawn.Store(true)
			}
		case catalog.Account:
			if account := x.accounts[record.Name]; account != nil {
				account.ended.Store(true)
			}
		}
	}
}
