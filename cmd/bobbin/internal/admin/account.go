package admin

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/server/client"
)

func accountCommand() *cobra.Command {
	s := new(session)
	show := cli.NewTable(&s.Session, "NAME NUMBER PLAN STATUS", func(a client.Account) []any {
		return []any{a.Name, a.Number, cmp.Or(a.Plan, "(server's)"), a.Status}
	})
	var change client.AccountChange
	list := s.command("list", "List the accounts", "bobbin account list", func(ctx context.Context, _ string) error {
		return show.All(s.Admin().Accounts(ctx))
	})
	create := s.command("create NAME", "Make an account, with its default spool and no key", "bobbin account create acme --plan pro", func(ctx context.Context, name string) error {
		return show.One(s.Admin().CreateAccount(ctx, name, change))
	})
	update := s.command("update NAME", "Change an account's plan, number or status", "bobbin account update acme --status suspended", func(ctx context.Context, name string) error {
		if change == (client.AccountChange{}) {
			return cli.Misuse("give --plan, --number or --status")
		}
		return show.One(s.updateAccount(ctx, name, change))
	})
	for _, command := range []*cobra.Command{create, update} {
		optional := func(into **string, name, usage string) {
			command.Flags().Func(name, usage, func(value string) error {
				*into = &value
				return nil
			})
		}
		optional(&change.Plan, "plan", "the plan's `name`, or \"\" to follow the server's")
		optional(&change.Number, "number", "12 `digits` that SQS knows it by (at first random)")
		optional(&change.Status, "status", "`status`: active, suspended or blocked")
	}
	remove := s.command("delete NAME", "Revoke an account's keys, and remove it with all its messages", "bobbin account delete acme --yes",
		s.forGood("drops every key, queue and message of account %s", "deleted", func(ctx context.Context, name string) error {
			return s.Admin().DeleteAccount(ctx, name)
		}))
	return group("account", "Manage a server's accounts", list, create, s.Destructive(update), s.Destructive(remove))
}

// updateAccount asks before a new plan expires messages or deletes copies.
func (s *session) updateAccount(ctx context.Context, name string, change client.AccountChange) (client.Account, error) {
	account, err := s.Admin().UpdateAccount(ctx, name, change)
	refusal, refused := errors.AsType[*client.Error](err)
	if !refused || refusal.Kind != "consent_needed" {
		return account, err
	}
	if err := s.Confirm(ctx, "drops %v", refusal.Details["drops"]); err != nil {
		return client.Account{}, err
	}
	return s.Admin().ForceUpdateAccount(ctx, name, change)
}
