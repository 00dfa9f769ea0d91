package engine

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
)

// AccountStatus says whether an account's requests are admitted.
type AccountStatus string

// The statuses. The last two differ only in the error that clients get, and keep all data.
const (
	AccountActive    AccountStatus = "active"
	AccountSuspended AccountStatus = "suspended"
	AccountBlocked   AccountStatus = "blocked"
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
	node   *Node
	terms  atomic.Pointer[terms]
	spools map[string]*Spool // guarded by the node
	// admitting gives the limiter its times in order. It would count the span
	// back to an earlier one twice.
	admitting sync.Mutex
}

// terms are replaced whole, so that a request reads them without a lock.
type terms struct {
	catalog.Account
	plan    Plan
	limiter *rate.Limiter // nil with no cap
	deleted bool
}

var (
	namePattern   = regexp.MustCompile(`^[A-Za-z0-9_:-]{1,64}$`)
	numberPattern = regexp.MustCompile(`^[0-9]{12}$`)
)

// nobody is an account that owns nothing, and can be given nothing.
func (n *Node) nobody() *Account {
	a := &Account{node: n, spools: map[string]*Spool{}}
	a.terms.Store(&terms{Account: catalog.Account{Status: string(AccountBlocked)}, deleted: true})
	return a
}

func (a *Account) setTerms(record catalog.Account, deleted bool) {
	plan := a.node.planInForce(record.Plan)
	next := &terms{Account: record, plan: plan, deleted: deleted}
	if deleted {
		next.Status = string(AccountBlocked)
	}
	if old := a.terms.Load(); old != nil && old.plan == plan {
		next.limiter = old.limiter
	} else if plan.RequestRate > 0 {
		next.limiter = rate.NewLimiter(rate.Limit(plan.RequestRate), plan.RequestRate)
	}
	a.terms.Store(next)
}

// Account returns the account of a name.
func (n *Node) Account(name string) (*Account, error) { return n.findAccount(n.accounts, name) }

// AccountNumbered returns the account that has the given 12 digits.
func (n *Node) AccountNumbered(number string) (*Account, error) {
	return n.findAccount(n.byNumber, number)
}

func (n *Node) findAccount(index map[string]*Account, key string) (*Account, error) {
	n.mu.RLock()
	defer n.mu.RUnlock()
	if account := index[key]; account != nil {
		return account, nil
	}
	return nil, fault.New(fault.AccountNotFound, "there is no account %.64q", key)
}

// Accounts returns all accounts, ordered by name.
func (n *Node) Accounts() []*Account {
	n.mu.RLock()
	defer n.mu.RUnlock()
	return sortedValues(n.accounts)
}

// CreateAccount makes an account, with its default spool.
func (n *Node) CreateAccount(info AccountInfo) (*Account, error) {
	err := n.change(func(change *catalog.Change) error {
		switch {
		case !namePattern.MatchString(info.Name):
			return fault.New(fault.Invalid, "an account name must match %s (fixed bound, scope: name)", namePattern)
		case n.accounts[info.Name] != nil:
			return fault.New(fault.AccountExists, "account %q exists already", info.Name)
		}
		for info.Number == "" {
			if number := fmt.Sprint(1e11 + rand.Int64N(9e11)); n.byNumber[number] == nil {
				info.Number = number
			}
		}
		plan, err := n.putAccount(change, info)
		if err == nil && info.Name != DefaultAccount {
			err = n.checkRoomForSpool()
		}
		if err != nil {
			return err
		}
		return n.addSpool(change, info.Name, plan, DefaultSpool, Replication{})
	})
	if err != nil {
		return nil, err
	}
	account, err := n.Account(info.Name)
	if err == nil {
		_, err = account.awaitSpool(DefaultSpool)
	}
	if err != nil {
		return nil, err
	}
	return account, nil
}

func (n *Node) putAccount(change *catalog.Change, info AccountInfo) (Plan, error) {
	info.Status = cmp.Or(info.Status, AccountActive)
	plan, err := n.definedPlan(info.Plan)
	switch holder := n.byNumber[info.Number]; {
	case err != nil:
	case !numberPattern.MatchString(info.Number):
		err = fault.New(fault.Invalid, "an account's number must be 12 digits, not %.40q", info.Number)
	case holder != nil && holder != n.accounts[info.Name]:
		err = fault.New(fault.AccountExists, "another account has the number %s", info.Number)
	case info.Status != AccountActive && info.Status != AccountSuspended && info.Status != AccountBlocked:
		err = fault.New(fault.Invalid, "an account's status must be active, suspended or blocked, not %.40q", info.Status)
	default:
		change.Put(catalog.Account{Name: info.Name, Number: info.Number, Plan: info.Plan, Status: string(info.Status)})
	}
	return plan, err
}

// Info describes the account as it is now.
func (a *Account) Info() AccountInfo {
	t := a.terms.Load()
	return AccountInfo{Name: t.Name, Number: t.Number, Plan: t.Plan, Status: AccountStatus(t.Status)}
}

// Plan returns the caps that are in force.
func (a *Account) Plan() Plan { return a.terms.Load().plan }

// change makes one to the catalog, unless the account has been deleted.
func (a *Account) change(build func(*catalog.Change) error) error {
	return a.node.change(func(change *catalog.Change) error {
		if err := a.checkNotDeleted(); err != nil {
			return err
		}
		return build(change)
	})
}

func (a *Account) checkNotDeleted() error {
	if t := a.terms.Load(); t.deleted {
		return fault.New(fault.AccountNotFound, "account %q has been deleted", t.Name)
	}
	return nil
}

// Update changes the account's number, plan or status. Edit runs again if another
// change comes between. A plan that would expire stored messages or delete copies
// of a spool is refused as fault.ConsentNeeded. Whatever else is over its caps stays.
func (a *Account) Update(edit func(*AccountInfo)) error { return a.update(edit, false) }

// ForceUpdate is Update with consent to what the new plan drops.
func (a *Account) ForceUpdate(edit func(*AccountInfo)) error { return a.update(edit, true) }

func (a *Account) update(edit func(*AccountInfo), force bool) error {
	return a.node.changeUnlessLossy(force, func(change *catalog.Change) ([]shrinkage, error) {
		if err := a.checkNotDeleted(); err != nil {
			return nil, err
		}
		before := a.Info()
		info := before
		edit(&info)
		if info.Name != before.Name {
			return nil, fault.New(fault.Invalid, "an account cannot be renamed")
		}
		plan, err := a.node.putAccount(change, info)
		if err != nil || info.Plan == before.Plan {
			return nil, err
		}
		return a.node.applyPlan(change, plan, a), nil
	})
}

// Delete revokes the account's keys, and removes it with all its messages.
func (a *Account) Delete() error {
	return a.change(func(change *catalog.Change) error {
		if a.Info().Name == DefaultAccount {
			return fault.New(fault.Invalid, "the default account cannot be deleted")
		}
		change.Remove(a.terms.Load().Account)
		for _, key := range a.Keys() {
			// It leaves the account, so that a later one of this name does not list it.
			record := a.node.keys[key.ID].record
			change.Revoke(catalog.Key{ID: record.ID, CreatedAt: record.CreatedAt, Digest: record.Digest})
		}
		for _, spool := range a.spools {
			change.Remove(*spool.record.Load())
		}
		return nil
	})
}

// Admit counts one request against the plan's rate, unless it refuses it. The
// engine's own calls do not ask: that is for whoever serves the account's clients.
func (a *Account) Admit() error {
	t := a.terms.Load()
	switch {
	case t.Status == string(AccountSuspended):
		return fault.New(fault.Suspended, "account %q is suspended", t.Name)
	case t.Status == string(AccountBlocked):
		return fault.New(fault.Blocked, "account %q is blocked", t.Name)
	case t.limiter == nil:
		return nil
	}
	a.admitting.Lock()
	defer a.admitting.Unlock()
	now := time.Unix(0, 0).Add(a.node.options.Clock.Elapsed())
	if t.limiter.AllowN(now, 1) {
		return nil
	}
	wait := max(1, math.Ceil((1-t.limiter.TokensAt(now))/float64(t.plan.RequestRate)))
	return fault.New(fault.RateLimited, "the account may make %d requests a second (plan limit, scope: account)", t.plan.RequestRate).WithMax(int64(wait))
}
