package catalog

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"regexp"

	"github.com/bobbin-queue/bobbin/engine/fault"
)

// The account that every node has, and the spool that every account has.
const (
	DefaultAccount       = "default"
	DefaultAccountNumber = "000000000000"
	DefaultSpool         = "default"
)

// AccountStatus says whether an account's requests are admitted.
type AccountStatus string

// The statuses are stored.
const (
	Active    AccountStatus = "active"
	Suspended AccountStatus = "suspended"
	Blocked   AccountStatus = "blocked"
)

var (
	namePattern   = regexp.MustCompile(`^[A-Za-z0-9_:-]{1,64}$`)
	numberPattern = regexp.MustCompile(`^[0-9]{12}$`)
)

// AccountRef names one account for good. If that is deleted and another takes its
// name, a change that was asked of the first must not reach the second.
type AccountRef struct {
	Name        string
	incarnation uint64
}

// RefOf returns a reference that holds for this node's later snapshots too.
func (s *Snapshot) RefOf(account string) AccountRef {
	return AccountRef{account, s.incarnations[account]}
}

// Account fails if the account has been deleted.
func (s *Snapshot) Account(ref AccountRef) (Account, error) {
	account, exists := s.Accounts[ref.Name]
	if !exists || s.RefOf(ref.Name) != ref {
		return Account{}, fault.New(fault.AccountNotFound, "account %q has been deleted", ref.Name)
	}
	return account, nil
}

// ownerOf returns the name of the account that has a number, or "".
func (s *Snapshot) ownerOf(number string) string {
	for _, account := range s.Accounts {
		if account.Number == number {
			return account.Name
		}
	}
	return ""
}

// AddAccount stores a new account. It gets a random number if it has none.
func (c *Change) AddAccount(account Account) error {
	if !namePattern.MatchString(account.Name) {
		return fault.New(fault.Invalid, "an account name must match %s (fixed bound, scope: name)", namePattern)
	}
	if _, exists := c.Base.Accounts[account.Name]; exists {
		return fault.New(fault.AccountExists, "account %q exists already", account.Name)
	}
	for account.Number == "" {
		if number := fmt.Sprint(1e11 + rand.Int64N(9e11)); c.Base.ownerOf(number) == "" {
			account.Number = number
		}
	}
	return c.PutAccount(account)
}

// PutAccount stores an account's number, plan and status, if they are valid.
func (c *Change) PutAccount(account Account) error {
	if _, err := c.Base.DefinedPlan(account.Plan); err != nil {
		return err
	}
	account.Status = cmp.Or(account.Status, Active)
	switch owner := c.Base.ownerOf(account.Number); {
	case !numberPattern.MatchString(account.Number):
		return fault.New(fault.Invalid, "an account's number must be 12 digits, not %.40q", account.Number)
	case owner != "" && owner != account.Name:
		return fault.New(fault.AccountExists, "another account has the number %s", account.Number)
	case account.Status != Active && account.Status != Suspended && account.Status != Blocked:
		return fault.New(fault.Invalid, "an account's status must be active, suspended or blocked, not %.40q", account.Status)
	}
	c.Put(account)
	return nil
}

// DeleteAccount removes an account and its spools, and revokes its keys.
func (c *Change) DeleteAccount(account Account) error {
	if account.Name == DefaultAccount {
		return fault.New(fault.Invalid, "the default account cannot be deleted")
	}
	c.Remove(account)
	for _, key := range c.Base.KeysOf(account.Name) {
		// The key leaves the account, so that a later one of this name does not list it.
		c.Revoke(Key{ID: key.ID, CreatedAt: key.CreatedAt, Digest: key.Digest})
	}
	for _, spool := range c.Base.SpoolsOf(account.Name) {
		c.Remove(*spool)
	}
	return nil
}
