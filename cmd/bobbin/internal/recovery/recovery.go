// Package recovery has the commands that copy a server's data, bring a copy
// into service, and examine the files of a server that is stopped.
package recovery

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/config"
	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/admin"
	"github.com/bobbin-queue/bobbin/server/client"
)

// AddTo adds `follow`, `promote`, `backup`, `restore` and `log` to the root.
func AddTo(root, follow *cobra.Command) {
	heading := &cobra.Group{ID: "recovery", Title: "Copies and recovery:"}
	root.AddGroup(heading)
	follow.AddCommand(statusCommand())
	for _, command := range []*cobra.Command{follow, promoteCommand(), backupCommand(), restoreCommand(), logCommand()} {
		command.GroupID = heading.ID
		root.AddCommand(command)
	}
}

// onData makes a command that works on the directory of a stopped server.
func onData(s *cli.Session, command *cobra.Command, run func(ctx context.Context, dir string, options engine.Options, args []string) error) *cobra.Command {
	config.AddOfflineFlags(command.Flags())
	return s.Offline(command, func(ctx context.Context, args []string) error {
		dir, options, err := config.LoadOffline(command.Flags())
		if err != nil {
			return err
		}
		return run(ctx, dir, options, args)
	})
}

// PointsTable shows up to where a copy has each spool.
func PointsTable(s *cli.Session) cli.Table[client.RecoveryPoint] {
	return cli.NewTable(s, "ACCOUNT SPOOL MESSAGES ENTRY LAST-EVENT", func(r client.RecoveryPoint) []any {
		if !r.HasCopy {
			return []any{r.Account, r.Spool, "no copy", "", ""}
		}
		return []any{r.Account, r.Spool, r.Messages, r.Entry, r.At}
	})
}

func shapesOf(found []admin.RecoveryPoint) []client.RecoveryPoint {
	shapes := make([]client.RecoveryPoint, len(found))
	for i := range found {
		shapes[i] = client.RecoveryPoint(found[i])
	}
	return shapes
}

func sayServable(s *cli.Session, dir string, options engine.Options) error {
	fmt.Fprintln(s.Err, "The directory is now that of a lone node, in a new epoch. Serve it alone, or with --node and peers that are empty.")
	return ListKeys(s, dir, options)
}
