package engine

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
)

// view is the catalog as far as this node has it.
type view struct {
	// viewing is held while news goes in, and while a change is worked out.
	// Whoever holds it may read what mu guards without mu.
	viewing sync.Mutex

	mu           sync.RWMutex
	counter      catalog.Counter
	members      map[string]catalog.Node
	plans        map[string]catalog.Plan
	declared     map[string]catalog.Declared
	accounts     map[string]*Account
	byNumber     map[string]*Account
	keys         map[string]*Key
	keysBySecret map[[32]byte]*Key
	hasKeys      atomic.Bool
	// spools are by number, with the catalog among them.
	spools map[uint64]*Spool
	// leftOut has what this node's configuration declares, and its start did not do.
	leftOut []string
}

func newView() *view {
	return &view{
		members: map[string]catalog.Node{}, accounts: map[string]*Account{}, byNumber: map[string]*Account{},
		plans: map[string]catalog.Plan{}, declared: map[string]catalog.Declared{},
		keys: map[string]*Key{}, keysBySecret: map[[32]byte]*Key{}, spools: map[uint64]*Spool{},
	}
}

// show writes news into the view, and returns the spools whose replicas it may
// affect. It is called under both mutexes.
func (n *Node) show(news catalog.News) (affected []*Spool) {
	switch record := news.Record.(type) {
	case catalog.Counter:
		n.counter = record
	case catalog.Key:
		n.showKey(record)
	case catalog.Declared:
		n.declared[record.Node] = record
		if news.Removed {
			delete(n.declared, record.Node)
		}
	case catalog.Plan:
		return n.showPlan(record, news.Removed)
	case catalog.Account:
		return n.showAccount(record, news.Removed)
	case catalog.Spool:
		return []*Spool{n.showSpool(record, news.Removed)}
	case catalog.Node:
		n.members[record.Name] = record
		if news.Removed {
			delete(n.members, record.Name)
		}
		own := *n.catalog.record.Load()
		own.Placement.Nodes = slices.Sorted(maps.Keys(n.members))
		n.catalog.record.Store(&own)
		return []*Spool{n.catalog}
	}
	return nil
}

func (n *Node) showPlan(record catalog.Plan, removed bool) (affected []*Spool) {
	n.plans[record.Name] = record
	if removed {
		delete(n.plans, record.Name)
	}
	for _, account := range n.accountsOnPlan(record.Name) {
		current := account.terms.Load()
		account.setTerms(current.Account, current.deleted)
		affected = slices.AppendSeq(affected, maps.Values(account.spools))
	}
	return affected
}

func (n *Node) showAccount(record catalog.Account, removed bool) []*Spool {
	account := n.accounts[record.Name]
	if account == nil {
		account = &Account{node: n, spools: map[string]*Spool{}}
	} else if number := account.Info().Number; n.byNumber[number] == account {
		delete(n.byNumber, number)
	}
	account.setTerms(record, removed)
	if removed {
		delete(n.accounts, record.Name)
		return nil
	}
	n.accounts[record.Name], n.byNumber[record.Number] = account, account
	return slices.Collect(maps.Values(account.spools))
}

func (n *Node) showSpool(record catalog.Spool, removed bool) *Spool {
	spool := n.spools[record.Number]
	if spool == nil {
		spool = n.newSpool(record)
	}
	spool.record.Store(&record)
	n.spools[record.Number] = spool
	if removed {
		delete(n.spools, record.Number)
		delete(spool.account.spools, record.Name)
	} else {
		spool.account.spools[record.Name] = spool
	}
	return spool
}

func (n *Node) showKey(record catalog.Key) {
	key := &Key{record: record, account: n.accounts[record.Account]}
	key.ended.Store(record.Secret == "" || key.account == nil)
	if old := n.keys[record.ID]; old != nil {
		old.ended.Store(true)
		// The record that keeps a replaced secret dead may have come first, and must stay.
		if n.keysBySecret[old.record.Digest] == old {
			delete(n.keysBySecret, old.record.Digest)
		}
	}
	n.keys[record.ID], n.keysBySecret[record.Digest] = key, key
	n.hasKeys.Store(true)
}

// spoolNumbered returns nil if there is none.
func (n *Node) spoolNumbered(number uint64) *Spool {
	n.mu.RLock()
	defer n.mu.RUnlock()
	return n.spools[number]
}

// everyGroup returns the catalog, and then the spools from the oldest.
func (n *Node) everyGroup() []*Spool {
	n.mu.RLock()
	defer n.mu.RUnlock()
	return sortedValues(n.spools)
}

func (n *Node) allSpools() []*Spool { return n.everyGroup()[1:] }

func sortedValues[K string | uint64, V any](m map[K]V) []V {
	values := make([]V, 0, len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[key])
	}
	return values
}
