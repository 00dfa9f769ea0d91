package recovery

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/admin"
	"github.com/bobbin-queue/bobbin/server/client"
)

// ForcedCluster makes a lone node of a stopped one, once its user has seen what it has.
type ForcedCluster struct {
	Force       func(dir admin.Directory, confirm func([]admin.RecoveryPoint) bool) error
	Consequence string
}

// Command gives a command its flags and its body.
func (forced ForcedCluster) Command(command *cobra.Command) *cobra.Command {
	s := new(cli.Session)
	return s.Destructive(onData(s, command, func(ctx context.Context, dir string, options engine.Options, _ []string) error {
		var refusal error
		err := forced.Force(options.Directory(dir), func(found []admin.RecoveryPoint) bool {
			refusal = PointsTable(s).All(shapesOf(found), nil)
			if refusal == nil {
				refusal = s.Confirm(ctx, "%s", forced.Consequence)
			}
			return refusal == nil
		})
		if err := cmp.Or(err, refusal); err != nil {
			return err
		}
		return sayServable(s, dir, options)
	}))
}

func promoteCommand() *cobra.Command {
	return ForcedCluster{
		Force:       admin.Directory.Promote,
		Consequence: "ends the following for good, and keeps the spools as they are above: later sends are not in them, and what was acked later is delivered again",
	}.Command(&cobra.Command{
		Use:   "promote",
		Short: "Turn a stopped follower's copy into one that serve opens",
		Long: `Turn a stopped follower's copy into one that serve opens.

It first says up to where the copy has each spool. Shut the old primary out
before clients come here. It takes the settings of serve.`,
		Example: "  bobbin promote --data ./copy",
	})
}

func statusCommand() *cobra.Command {
	s := new(cli.Session)
	return s.Command(&cobra.Command{
		Use: "status", Short: "Show a running follower's lag", Example: "  bobbin follow status --url http://127.0.0.1:9325",
	}, func(ctx context.Context, _ []string) error {
		follower, err := s.Admin().Follower(ctx)
		if err == nil && s.JSON {
			return s.PrintJSON(follower)
		}
		return cli.NewTable(s, "ACCOUNT SPOOL ENTRY BEHIND LAG STATE", func(f client.Following) []any {
			lag := time.Duration(f.LagSeconds * float64(time.Second)).Round(time.Millisecond)
			return []any{f.Account, f.Name, f.Entry, f.Behind, lag.String(), stateOf(f)}
		}).All(append([]client.Following{follower.Catalog}, follower.Spools...), err)
	})
}

func stateOf(f client.Following) string {
	switch {
	case f.Snapshot:
		return "taking a snapshot"
	case f.Problem != "":
		return f.Problem
	case f.Current:
		return "current"
	}
	return "catching up"
}
