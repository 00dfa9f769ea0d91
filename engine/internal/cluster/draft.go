package cluster

import (
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
)

// AccountDraft is an account as it would be after changes that have not been made.
type AccountDraft struct {
	catalog.Account
	// snapshot has the account in that form, and no other.
	snapshot *catalog.Snapshot
}

// DraftAccount returns the refusal that making or changing an account would meet, and
// then making so many more spools in it. It stores nothing.
func (c *Cluster) DraftAccount(account catalog.Account, newSpools int) (AccountDraft, error) {
	base := c.host.View().Snapshot
	plan, err := base.DefinedPlan(account.Plan)
	if err != nil {
		return AccountDraft{}, fault.New(fault.Invalid, "the server has no plan %.64q yet, and only a start defines one; first restart the nodes with a file that has it", account.Plan)
	}
	switch stored, exists := base.Accounts[account.Name]; {
	case !exists:
		err = catalog.NewChange(base).AddAccount(account)
	case stored != account:
		err = catalog.NewChange(base).PutAccount(account)
	}
	if err == nil && newSpools > 0 {
		err = plan.CheckSpools(max(1, len(base.SpoolsOf(account.Name))) + newSpools)
	}
	assumed := *base
	assumed.Accounts = map[string]catalog.Account{account.Name: account}
	return AccountDraft{account, &assumed}, err
}

// Caps returns those of the account's plan.
func (a AccountDraft) Caps() catalog.Caps { return a.snapshot.CapsOf(a.Name) }

// CheckReplicas refuses a number that a spool of the account could not ask for.
func (a AccountDraft) CheckReplicas(replicas int) error {
	return checkReplicas(a.snapshot, a.Name, replicas)
}
