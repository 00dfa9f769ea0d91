// Package admin has the commands that manage a running server's accounts, spools, keys and nodes.
package admin

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/engine"
)

// Commands returns `account`, `spool`, `key`, `audit`, `cluster`, `clock` and `encryption`.
func Commands() []*cobra.Command {
	return []*cobra.Command{accountCommand(), spoolCommand(), keyCommand(), auditCommand(), clusterCommand(), clockCommand(), encryptionCommand()}
}

type session struct {
	cli.Session
	account string
}

// run is given the command's one argument, if it has any.
type run func(ctx context.Context, argument string) error

func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	group := cli.Group(name, short, commands...)
	group.Long = short + ". A server that has keys needs an admin key, from BOBBIN_KEY or --key-file."
	return group
}

func (s *session) command(usage, short, example string, run run) *cobra.Command {
	return s.Command(&cobra.Command{Use: usage, Short: short, Example: "  " + example}, func(ctx context.Context, args []string) error {
		if len(args) == 0 {
			return run(ctx, "")
		}
		return run(ctx, args[0])
	})
}

// inAccount is a command that acts on one account.
func (s *session) inAccount(usage, short, example string, run run) *cobra.Command {
	command := s.command(usage, short, example, func(ctx context.Context, argument string) error {
		if err := s.chooseAccount(ctx); err != nil {
			return err
		}
		return run(ctx, argument)
	})
	command.Flags().StringVar(&s.account, "account", "", "the account's `name` (default: the key's own)")
	return command
}

// forGood asks before it runs. The consequence has a %s for the argument.
func (s *session) forGood(consequence, done string, run run) run {
	return func(ctx context.Context, name string) error {
		if err := s.Confirm(ctx, consequence+", for good", name); err != nil {
			return err
		}
		if err := run(ctx, name); err != nil {
			return err
		}
		return s.Done(done, name)
	}
}

// chooseAccount finds the key's own: only the default account's keys see any other.
func (s *session) chooseAccount(ctx context.Context) error {
	if s.account != "" {
		return nil
	}
	visible, err := s.Admin().Accounts(ctx)
	s.account = engine.DefaultAccount
	if len(visible) == 1 {
		s.account = visible[0].Name
	}
	return err
}
