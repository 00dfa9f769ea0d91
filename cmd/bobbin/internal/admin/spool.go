package admin

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/server/client"
)

func spoolCommand() *cobra.Command {
	s := new(session)
	show := view[client.Spool]{s, "NAME QUEUES MESSAGES BYTES", func(spool client.Spool) []any {
		return []any{spool.Name, spool.QueueCount, spool.Stats.Total, spool.Stats.DataBytes}
	}}
	return s.groupInAccount("spool", "Manage an account's spools",
		s.command("list", "List the spools", func(ctx context.Context, _ string) error { return show.all(s.Spools(ctx, s.account)) }),
		s.command("create NAME", "Make a spool with no queues", func(ctx context.Context, name string) error {
			return show.one(s.CreateSpool(ctx, s.account, name))
		}),
		s.deletion("Remove a spool with all its messages, and revoke the keys that are bound to it", func(ctx context.Context, name string) error {
			return s.DeleteSpool(ctx, s.account, name)
		}))
}
