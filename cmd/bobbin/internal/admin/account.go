package admin

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/server/client"
)

func accountCommand() *cobra.Command {
	s := new(session)
	show := view[client.Account]{s, "NAME NUMBER PLAN STATUS", func(a client.Account) []any {
		return []any{a.Name, a.Number, cmp.Or(a.Plan, "(server's)"), a.Status}
	}}
	var change client.AccountChange
	list := s.command("list", "List the accounts", func(ctx context.Context, _ string) error { return show.all(s.Accounts(ctx)) })
	create := s.command("create NAME", "Make an account, with its default spool and no key", func(ctx context.Context, name string) error {
		return show.one(s.CreateAccount(ctx, name, change))
	})
	update := s.command("update NAME", "Change an account's plan, number or status", func(ctx context.Context, name string) error {
		if change == (client.AccountChange{}) {
			return errors.New("give --plan, --number or --status")
		}
		return show.one(s.UpdateAccount(ctx, name, change))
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
	remove := s.deletion("Revoke an account's keys, and remove it with all its messages", func(ctx context.Context, name string) error {
		return s.DeleteAccount(ctx, name)
	})
	return s.group("account", "Manage a server's accounts", list, create, update, remove)
}
