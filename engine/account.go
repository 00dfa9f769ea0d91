package engine

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/cluster"
)

// AccountStatus says whether an account's requests are admitted.
type AccountStatus = catalog.AccountStatus

// The statuses. The last two differ only in the error that clients get, and keep all data.
const (
	AccountActive    = catalog.Active
	AccountSuspended = catalog.Suspended
	AccountBlocked   = catalog.Blocked
)

// AccountInfo describes an account.
type AccountInfo struct {
	// Name is 1 to 64 letters, digits, underscores, colons and hyphens, and never changes.
	Name string
	// Number is the 12 digits that SQS knows it by (default: random).
	Number string
	// Plan is a plan's name, or empty for the default plan, which Options.Plan sets.
	Plan string
	// Status is AccountActive by default.
	Status AccountStatus
}

// Account is a tenant, with spools, keys and a plan.
type Account struct {
	node  *Node
	ref   catalog.AccountRef
	terms atomic.Pointer[terms]
	// ended is set once the account is deleted, or may have been.
	ended atomic.Bool
	// admitting gives the limiter its times in order. Given an earlier time after a
	// later one, it would count the span between them twice.
	admitting sync.Mutex
}

// terms are replaced whole, so that a request reads them without a lock.
type terms struct {
	info    AccountInfo
	plan    Plan
	limiter *rate.Limiter // nil with no cap
}

func (a *Account) setTerms(record catalog.Account, plan Plan) {
	next := &terms{info: AccountInfo(record), plan: plan}
	if old := a.terms.Load(); old != nil && old.plan == plan {
		next.limiter = old.limiter
	} else if plan.RequestRate > 0 {
		next.limiter = rate.NewLimiter(rate.Limit(plan.RequestRate), plan.RequestRate)
	}
	a.terms.Store(next)
}

// Account returns the account of a name.
func (n *Node) Account(name string) (*Account, error) {
	return findAccount(n.index.Load().accounts, name)
}

// AccountNumbered returns the account that has the given 12 digits.
func (n *Node) AccountNumbered(number string) (*Account, error) {
	return findAccount(n.index.Load().accountsByNumber, number)
}

func findAccount(accounts map[string]*Account, key string) (*Account, error) {
	if account := accounts[key]; account != nil {
		return account, nil
	}
	return nil, fault.New(fault.AccountNotFound, "there is no account %.64q", key)
}

// Accounts returns all accounts, ordered by name.
func (n *Node) Accounts() []*Account { return catalog.Sorted(n.index.Load().accounts) }

// CreateAccount makes an account, with its default spool.
func (n *Node) CreateAccount(info AccountInfo) (*Account, error) {
	if err := n.cluster.CreateAccount(catalog.Account(info)); err != nil {
		return nil, err
	}
	return n.Account(info.Name)
}

// Info describes the account as it is now.
func (a *Account) Info() AccountInfo {
	info := a.terms.Load().info
	if a.ended.Load() {
		info.Status = AccountBlocked
	}
	return info
}

// Plan returns the caps that are in force.
func (a *Account) Plan() Plan { return a.terms.Load().plan }

// Update changes the account's number, plan or status. Edit runs again if another
// change comes between. A plan that would expire stored messages or delete copies
// of a spool is refused as fault.ConsentNeeded. Whatever else is over its caps stays.
func (a *Account) Update(edit func(*AccountInfo)) error { return a.update(edit, false) }

// ForceUpdate is Update with consent to what the new plan drops.
func (a *Account) ForceUpdate(edit func(*AccountInfo)) error { return a.update(edit, true) }

func (a *Account) update(edit func(*AccountInfo), force bool) error {
	return a.node.cluster.UpdateAccount(a.ref, force, func(record *catalog.Account) { edit((*AccountInfo)(record)) })
}

// Delete revokes the account's keys, and removes it with all its messages.
func (a *Account) Delete() error {
	return a.change(func(change *catalog.Change) error { return change.DeleteAccount(change.Base.Accounts[a.ref.Name]) })
}

// change makes one to the catalog, unless the account has been deleted.
func (a *Account) change(build func(*catalog.Change) error) error {
	var last *catalog.Change
	err := a.node.cluster.Change(func(change *catalog.Change) error {
		last = change
		if _, err := change.Base.Account(a.ref); err != nil {
			return err
		}
		return build(change)
	})
	// A cluster soon settles whether the change is stored. A lone node may not until it restarts.
	if fault.KindOf(err) == fault.Unconfirmed && last != nil && len(last.Base.Nodes) == 0 {
		a.node.index.Load().withdraw(last.Removed)
	}
	return err
}

// Spool returns the spool of a name.
func (a *Account) Spool(name string) (*Spool, error) {
	if spool := a.node.index.Load().spools[spoolName{a, name}]; spool != nil && !spool.withdrawn.Load() {
		return spool, nil
	}
	return nil, catalog.NoSpool(name)
}

// Spools returns the account's, ordered by name.
func (a *Account) Spools() []*Spool {
	own := map[string]*Spool{}
	for key, spool := range a.node.index.Load().spools {
		if key.account == a && !spool.withdrawn.Load() {
			own[key.name] = spool
		}
	}
	return catalog.Sorted(own)
}

// Replication is how many replicas a spool asks for. The zero value is as many as
// the plan and the nodes allow, up to 3.
type Replication = cluster.Replication

// CreateSpool makes a spool with no queues. A name is 1 to 64 letters, digits,
// underscores, colons and hyphens. A cluster holds at most 10,000 spools, or an
// eighth of a node's limit on open files.
func (a *Account) CreateSpool(name string) (*Spool, error) {
	return a.CreateReplicated(name, Replication{})
}

// CreateReplicated is CreateSpool with a choice of replicas.
func (a *Account) CreateReplicated(name string, replication Replication) (*Spool, error) {
	if err := a.node.cluster.CreateSpool(a.ref, name, replication); err != nil {
		return nil, err
	}
	return a.Spool(name)
}

// DeleteSpool removes a spool with all its messages, and revokes the keys that are bound to it.
func (a *Account) DeleteSpool(name string) error {
	return a.change(func(change *catalog.Change) error { return change.DeleteSpool(a.ref.Name, name) })
}

// Admit counts one request against the plan's rate, unless it refuses it. The
// engine's own calls do not ask: that is for whoever serves the account's clients.
func (a *Account) Admit() error {
	t := a.terms.Load()
	switch {
	case t.info.Status == AccountBlocked || a.ended.Load():
		return fault.New(fault.Blocked, "account %q is blocked", t.info.Name)
	case t.info.Status == AccountSuspended:
		return fault.New(fault.Suspended, "account %q is suspended", t.info.Name)
	case t.limiter == nil:
		return nil
	}
	a.admitting.Lock()
	defer a.admitting.Unlock()
	now := time.Unix(0, 0).Add(a.node.Clock().Elapsed())
	if t.limiter.AllowN(now, 1) {
		return nil
	}
	wait := max(1, math.Ceil((1-t.limiter.TokensAt(now))/float64(t.plan.RequestRate)))
	return fault.New(fault.RateLimited, "the account may make %d requests a second (plan limit, scope: account)", t.plan.RequestRate).WithMax(int64(wait))
}
