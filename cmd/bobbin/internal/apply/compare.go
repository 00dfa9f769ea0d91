package apply

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/config"
	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/client"
)

// compare gathers the steps, and changes nothing.
func (a *applier) compare(ctx context.Context, declared config.Remote) error {
	caller, err := a.WhoAmI(ctx)
	if err != nil {
		return err
	}
	if caller.Role != string(engine.RoleAdmin) {
		return fmt.Errorf("apply needs an admin key, and this one's role is %s", caller.Role)
	}
	for _, account := range declared.Accounts {
		if account.Name == engine.DefaultAccount && caller.Account.Name != engine.DefaultAccount {
			if len(declared.Accounts) == 1 { // A tenant's own file need not name its account.
				account.Name = caller.Account.Name
			} else if isUnmentioned(account) {
				continue
			}
		}
		if err := a.compareAccount(ctx, account); err != nil {
			return fmt.Errorf("account %s: %w", account.Name, err)
		}
	}
	return nil
}

func isUnmentioned(account config.RemoteAccount) bool {
	return account.Terms == client.AccountChange{} && len(account.Spools) == 1 && account.Spools[0].Declarations == nil
}

// addStep adds one that makes a single change.
func (a *applier) addStep(account string, change client.Change, run func(context.Context) error) {
	a.steps = append(a.steps, &step{Account: account, Changes: []client.Change{change}, run: func(ctx context.Context, s *step) error {
		err := run(ctx)
		s.Changes[0].Made = err == nil
		if err != nil {
			return fmt.Errorf("%s %s: %w", change.Kind, change.Name, err)
		}
		return nil
	}})
}

func (a *applier) compareAccount(ctx context.Context, declared config.RemoteAccount) error {
	admin, name := a.Patient.Admin(), declared.Name
	stored, err := admin.Account(ctx, name)
	isNew := client.KindOf(err) == "account_not_found"
	var spools []client.Spool
	if err == nil {
		spools, err = admin.Spools(ctx, name)
	}
	change := client.Change{Action: "update", Kind: "account", Name: name, Fields: accountFields(stored, declared.Terms)}
	switch {
	case isNew:
		change.Action = "create"
		a.addStep(name, change, func(ctx context.Context) error {
			_, err := admin.CreateAccount(ctx, name, declared.Terms)
			return err
		})
	case err != nil:
		return err
	case len(change.Fields) > 0:
		a.addStep(name, change, func(ctx context.Context) error { return a.updateAccount(ctx, name, declared.Terms) })
	}
	for _, spool := range declared.Spools {
		exists := slices.ContainsFunc(spools, func(s client.Spool) bool { return s.Name == spool.Name })
		if !exists && spool.Name != engine.DefaultSpool { // That one comes with its account.
			a.addStep(name, client.Change{Action: "create", Kind: "spool", Name: spool.Name}, func(ctx context.Context) error {
				_, err := admin.CreateSpool(ctx, name, spool.Name)
				return err
			})
		}
		if err := a.compareSpool(ctx, name, spool, exists); err != nil {
			return fmt.Errorf("spool %s: %w", spool.Name, err)
		}
	}
	return nil
}

func accountFields(stored client.Account, terms client.AccountChange) (fields []client.FieldChange) {
	compare := func(name, from string, to *string) {
		if to != nil && *to != from {
			fields = append(fields, client.FieldChange{Name: name, From: strconv.Quote(from), To: strconv.Quote(*to)})
		}
	}
	compare("number", stored.Number, terms.Number)
	compare("plan", stored.Plan, terms.Plan)
	return fields
}

// updateAccount asks a question of its own, since what a plan would drop is known only from its refusal.
func (a *applier) updateAccount(ctx context.Context, name string, terms client.AccountChange) error {
	_, err := a.Patient.Admin().UpdateAccount(ctx, name, terms)
	refusal, refused := errors.AsType[*client.Error](err)
	if !refused || refusal.Kind != "consent_needed" {
		return err
	}
	if err := a.Confirm(ctx, "drops %v", refusal.Details["drops"]); err != nil {
		return err
	}
	_, err = a.Patient.Admin().ForceUpdateAccount(ctx, name, terms)
	return err
}

func (a *applier) compareSpool(ctx context.Context, account string, spool config.RemoteSpool, exists bool) error {
	if spool.Declarations == nil {
		return nil
	}
	admin, declared := a.Patient.Admin(), *spool.Declarations
	declared.Prune = a.prune
	// A spool that has yet to be made cannot be asked, and has nothing to lose.
	found := client.Difference{Changes: creationsOf(spool.Name, declared)}
	if exists {
		trial := declared
		trial.DryRun = true
		var err error
		if found, err = admin.Apply(ctx, account, spool.Name, trial); err != nil {
			return err
		}
	}
	if len(found.Changes) == 0 {
		return nil
	}
	declared.Digest = found.Digest
	a.steps = append(a.steps, &step{Account: account, Spool: spool.Name, Changes: found.Changes, run: func(ctx context.Context, s *step) error {
		made, err := admin.Apply(context.WithoutCancel(ctx), account, spool.Name, declared)
		if client.KindOf(err) == "difference_changed" {
			return fmt.Errorf("spool %s/%s has changed since the difference was shown, and is left as it is; run the command again", account, spool.Name)
		} else if err != nil {
			return err
		}
		s.Changes = made.Changes
		if made.StoppedBy != "" {
			return errors.New(made.StoppedBy)
		}
		return nil
	}})
	return nil
}

func creationsOf(spool string, declared client.Declarations) (changes []client.Change) {
	create := func(kind, name string) {
		changes = append(changes, client.Change{Action: "create", Kind: kind, Name: name})
	}
	if declared.History != nil {
		changes = append(changes, client.Change{Action: "update", Kind: "spool", Name: spool})
	}
	for _, q := range declared.Queues {
		create("queue", q.Name)
		for _, schedule := range q.Schedules {
			create("schedule", q.Name+"/"+schedule.Name)
		}
	}
	for _, t := range declared.Topics {
		create("topic", t.Name)
		for _, subscriber := range slices.Sorted(maps.Keys(t.Subscriptions)) {
			create("subscription", t.Name+"/"+config.ShowSubscriber(subscriber))
		}
	}
	return changes
}
