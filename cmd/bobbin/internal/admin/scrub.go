package admin

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/client"
)

func (s *session) scrubCommand() *cobra.Command {
	var byFlag string
	command := s.inAccount("scrub [NAME]", "Remove from every replica's disk what is left of removed messages, and erase the history",
		"bobbin spool scrub --yes", func(ctx context.Context, name string) error {
			if name != "" && byFlag != "" && name != byFlag {
				return cli.Misuse("name the spool once")
			}
			return s.scrub(ctx, cmp.Or(name, byFlag, engine.DefaultSpool))
		})
	command.Flags().StringVar(&byFlag, "spool", "", "the spool's `name`, as for other commands (default: default)")
	return s.Destructive(command)
}

func (s *session) scrub(ctx context.Context, spool string) error {
	if err := s.Confirm(ctx, "erases the history of spool %s for good, so that nothing can be replayed and no purge undone", spool); err != nil {
		return err
	}
	scrub, err := s.Admin().Scrub(ctx, s.account, spool)
	if err != nil {
		return err
	}
	if s.JSON {
		err = s.PrintJSON(scrub)
	} else {
		err = cli.NewTable(&s.Session, "COPY STATE", func(copied client.ScrubbedCopy) []any {
			name := nodeTitle(copied.Node)
			if copied.Follower {
				name = "follower " + name
			}
			if copied.Problem != "" {
				return []any{name, "not scrubbed: " + copied.Problem}
			}
			return []any{name, "scrubbed"}
		}).All(scrub.Copies, nil)
	}
	if err == nil && !scrub.Complete {
		return errors.New("not every copy is scrubbed")
	}
	return err
}

func nodeTitle(name string) string { return cmp.Or(name, "this server") }
