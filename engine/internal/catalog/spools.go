package catalog

import (
	"cmp"
	"crypto/rand"
	"slices"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/history"
)

// Title is how the catalog is named among the spools.
const Title = "(catalog)"

// What a spool keeps of its past, unless it says otherwise.
const (
	DefaultHistoryAge   = 24 * time.Hour
	DefaultHistoryBytes = 1 << 30
)

// History is what a spool keeps of its past. A bound of 0 is the default.
type History struct {
	Off        bool  `json:"off,omitzero"`
	Payloads   bool  `json:"payloads,omitzero"`
	MaxSeconds int64 `json:"maxSeconds,omitzero"`
	MaxBytes   int64 `json:"maxBytes,omitzero"`
}

// Settings fills in the defaults.
func (h History) Settings() history.Settings {
	return history.Settings{
		Off:      h.Off,
		Payloads: h.Payloads,
		MaxAge:   cmp.Or(time.Duration(h.MaxSeconds)*time.Second, DefaultHistoryAge),
		MaxBytes: cmp.Or(h.MaxBytes, DefaultHistoryBytes),
	}
}

// NewSpool returns a record with a random id and token key.
func NewSpool(account, name string, number uint64) Spool {
	spool := Spool{Account: account, Name: name, Number: number, InitialMembers: consensus.Membership{Generation: number}}
	_, _ = rand.Read(spool.ID[:]) // It never fails.
	_, _ = rand.Read(spool.TokenKey[:])
	return spool
}

// Generation is that of the spool's present Raft group.
func (s *Spool) Generation() uint64 { return s.InitialMembers.Generation }

// Title names a spool for an operator: "account/name", or the name alone in the default account.
func (s *Spool) Title() string {
	if s.Account == DefaultAccount || s.Number == Number {
		return s.Name
	}
	return s.Account + "/" + s.Name
}

// IsNamed accepts "account/name" as well as the title.
func (s *Spool) IsNamed(name string) bool { return name == s.Title() || name == s.Account+"/"+s.Name }

// SpoolsOf lists an account's spools, in no order.
func (s *Snapshot) SpoolsOf(account string) (spools []*Spool) {
	for _, spool := range s.Spools {
		if spool.Account == account {
			spools = append(spools, spool)
		}
	}
	return spools
}

// Spool finds one of an account by name.
func (s *Snapshot) Spool(account, name string) (*Spool, error) {
	for _, spool := range s.Spools {
		if spool.Account == account && spool.Name == name {
			return spool, nil
		}
	}
	return nil, NoSpool(name)
}

// NoSpool is the error for a name that an account does not have.
func NoSpool(name string) error {
	return fault.New(fault.SpoolNotFound, "there is no spool %.64q", name)
}

// CheckNewSpool refuses a name, or one more spool than the account's plan allows.
func (s *Snapshot) CheckNewSpool(account, name string) error {
	spools := s.SpoolsOf(account)
	switch {
	case !namePattern.MatchString(name):
		return fault.New(fault.Invalid, "a spool name must match %s (fixed bound, scope: name)", namePattern)
	case slices.ContainsFunc(spools, func(spool *Spool) bool { return spool.Name == name }):
		return fault.New(fault.SpoolExists, "spool %q exists already", name)
	}
	return s.CapsOf(account).CheckSpools(len(spools) + 1)
}

// CheckSpools refuses a number of spools that one account may not have.
func (c Caps) CheckSpools(spools int) error {
	if c.Spools > 0 && spools > c.Spools {
		return fault.New(fault.SpoolLimit, "the account may have %d spools, counting the default one (plan limit, scope: account)", c.Spools).WithMax(int64(c.Spools))
	}
	return nil
}

// DeleteSpool removes a spool, and revokes the keys that are bound to it.
func (c *Change) DeleteSpool(account, name string) error {
	if name == DefaultSpool {
		return fault.New(fault.Invalid, "an account's default spool cannot be deleted")
	}
	spool, err := c.Base.Spool(account, name)
	if err != nil {
		return err
	}
	c.Remove(*spool)
	for _, key := range c.Base.KeysOf(account) {
		if key.Spool == name && !key.Revoked() {
			c.Revoke(*key)
		}
	}
	return nil
}
