package queues

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/server/client"
)

func redriveCommand() *cobra.Command {
	s := new(cli.Session)
	var terms client.RedriveTerms
	var list, cancel bool
	tasks := cli.NewTable(s, "STARTED STATUS MOVED TOTAL TO", func(task client.Redrive) []any {
		return []any{task.StartedAt, task.Status, task.Moved, task.Total, cmp.Or(task.Destination, "(origin)")}
	})
	command := &cobra.Command{
		Use: "redrive QUEUE", Short: "Move dead letters back where they came from, or a backlog to another queue",
		Example: "  bobbin redrive jobs-dead\n  bobbin redrive jobs-dead --to jobs --per-second 50\n  bobbin redrive jobs-dead --list",
	}
	flags := command.Flags()
	s.SpoolCommand(command, func(ctx context.Context, args []string) error {
		switch {
		case list:
			return tasks.All(s.Redrives(ctx, args[0]))
		case cancel:
			return tasks.One(s.CancelRedrive(ctx, args[0]))
		}
		return tasks.One(s.StartRedrive(ctx, args[0], terms))
	})
	flags.StringVar(&terms.Destination, "to", "", "the `queue` that gets every message (default: each goes to the queue that dead-lettered it)")
	cli.NumberVar(flags, &terms.PerSecond, "per-second", "", 0, "move at most `N` messages a second, up to 1000000 (default: no limit)")
	flags.StringVar(&terms.Error, "error", "", byErrorUsage)
	flags.BoolVar(&list, "list", false, "show the queue's last 10 tasks, and start none")
	flags.BoolVar(&cancel, "cancel", false, "stop the running task")
	command.MarkFlagsMutuallyExclusive("list", "cancel", "to")
	command.MarkFlagsMutuallyExclusive("list", "cancel", "per-second")
	command.MarkFlagsMutuallyExclusive("list", "cancel", "error")
	return command
}
