package admin

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/server/client"
)

func spoolCommand() *cobra.Command {
	s := new(session)
	show := cli.NewTable(&s.Session, "NAME QUEUES MESSAGES BYTES", func(spool client.Spool) []any {
		return []any{spool.Name, spool.QueueCount, spool.Stats.Total, spool.Stats.DataBytes}
	})
	list := s.inAccount("list", "List the spools", "bobbin spool list --account acme", func(ctx context.Context, _ string) error {
		return show.All(s.Admin().Spools(ctx, s.account))
	})
	var asked func() client.Replication
	create := s.inAccount("create NAME", "Make a spool with no queues", "bobbin spool create eu", func(ctx context.Context, name string) error {
		return show.One(s.Admin().CreateReplicated(ctx, s.account, name, asked()))
	})
	asked = replicationFlags(create)
	remove := s.inAccount("delete NAME", "Remove a spool with all its messages, and revoke the keys that are bound to it", "bobbin spool delete eu --yes",
		s.forGood("drops every queue and message of spool %s", "deleted", func(ctx context.Context, name string) error {
			return s.Admin().DeleteSpool(ctx, s.account, name)
		}))
	return group("spool", "Manage an account's spools", append(s.replicaCommands(), list, create, s.Destructive(remove), s.scrubCommand())...)
}
