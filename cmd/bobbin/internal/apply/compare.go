package apply

import (
	"context"
	"errors"
	"fmt"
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
	missing := missingSpools(declared, spools)
	assumed := client.Assumption{NewSpools: len(missing)}
	if len(change.Fields) > 0 {
		assumed.Number, assumed.Plan = declared.Terms.Number, declared.Terms.Plan
	}
	if isNew || assumed != (client.Assumption{}) { // A dry run that declares nothing checks the account alone.
		if _, err := admin.Apply(ctx, name, engine.DefaultSpool, client.Declarations{DryRun: true, Assume: &assumed}); err != nil {
			return err
		}
	}
	for _, spool := range declared.Spools {
		if slices.Contains(missing, spool.Name) {
			a.addStep(name, client.Change{Action: "create", Kind: "spool", Name: spool.Name}, func(ctx context.Context) error {
				_, err := admin.CreateSpool(ctx, name, spool.Name)
				return err
			})
		}
		if err := a.compareSpool(ctx, name, spool, assumed); err != nil {
			return fmt.Errorf("spool %s: %w", spool.Name, err)
		}
	}
	return nil
}

// missingSpools leaves out the default one, which comes with its account.
func missingSpools(declared config.RemoteAccount, stored []client.Spool) (names []string) {
	for _, spool := range declared.Spools {
		if spool.Name != engine.DefaultSpool && !slices.ContainsFunc(stored, func(s client.Spool) bool { return s.Name == spool.Name }) {
			names = append(names, spool.Name)
		}
	}
	return names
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

func (a *applier) compareSpool(ctx context.Context, account string, spool config.RemoteSpool, assumed client.Assumption) error {
	if spool.Declarations == nil {
		return nil
	}
	admin, declared := a.Patient.Admin(), *spool.Declarations
	declared.Prune = a.prune
	trial := declared
	trial.DryRun, trial.Assume = true, &assumed
	found, err := admin.Apply(ctx, account, spool.Name, trial)
	if err != nil || len(found.Changes) == 0 {
		return err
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
