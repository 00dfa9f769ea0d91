package queues

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/server/client"
)

func settleCommands() []*cobra.Command {
	var delay time.Duration
	release := settleCommand("release", "released", "Give a leased message back, and count no retry",
		func(c *client.Client, ctx context.Context, lease string) error { return c.Release(ctx, lease, delay) }) //nolint:revive // It has the shape of a method.
	cli.DurationVar(release.Flags(), &delay, "delay", "keep it from receivers for so long, up to 7d")
	return []*cobra.Command{
		settleCommand("ack", "acked", "Remove a leased message as done", (*client.Client).Ack),
		nackCommand(),
		release,
		failCommand(),
		renewCommand(),
	}
}

func nackCommand() *cobra.Command {
	var delay time.Duration
	var failure client.Failure
	var command *cobra.Command
	command = settleCommand("nack", "nacked", "Give a leased message back, and count a retry",
		func(c *client.Client, ctx context.Context, lease string) error { //nolint:revive // It has the shape of a method.
			if delay%time.Second != 0 {
				return cli.Misuse("--delay must be whole seconds")
			}
			if command.Flags().Changed("delay") {
				failure.Delay = &delay
			}
			return c.NackWith(ctx, lease, failure)
		})
	cli.DurationVar(command.Flags(), &delay, "delay", "keep it from receivers for so long, up to 7d (default: the queue's backoff)")
	command.Flags().StringVar(&failure.Error, "error", "", errorUsage)
	return command
}

const errorUsage = "`text` that says why, which is kept with the message"

func failCommand() *cobra.Command {
	var reason string
	command := settleCommand("fail", "failed", "Set a leased message aside as failed",
		func(c *client.Client, ctx context.Context, lease string) error { //nolint:revive // It has the shape of a method.
			return c.FailWith(ctx, lease, reason)
		})
	command.Flags().StringVar(&reason, "error", "", errorUsage)
	return command
}

func settleCommand(name, done, short string, settle func(*client.Client, context.Context, string) error) *cobra.Command {
	s := new(cli.Session)
	return s.SpoolCommand(&cobra.Command{
		Use: name + " LEASE", Short: short,
		Example: "  lease=$(bobbin receive jobs --json | jq -r .lease)\n  bobbin " + name + ` "$lease"`,
	}, func(ctx context.Context, args []string) error {
		if err := settle(s.Client, ctx, args[0]); err != nil {
			return err
		}
		return printCount(s, done, 1)
	})
}

func renewCommand() *cobra.Command {
	s := new(cli.Session)
	return s.SpoolCommand(&cobra.Command{
		Use: "renew LEASE", Short: "Restart a lease's timeout", Example: `  bobbin renew "$lease"`,
	}, func(ctx context.Context, args []string) error {
		until, err := s.Renew(ctx, args[0])
		switch {
		case err != nil:
			return err
		case s.JSON:
			return s.PrintJSON(struct {
				LeaseExpiresAt time.Time `json:"leaseExpiresAt,omitzero"`
			}{until})
		case until.IsZero():
			return s.Done("renewed", "with no end")
		}
		return s.Done("renewed until", until)
	})
}

// printCount prints "acked 1 message", or {"acked": 1}.
func printCount(s *cli.Session, done string, count int) error {
	if s.JSON {
		return s.Done(done, count)
	}
	return s.Done(done, cli.Count(count, "message"))
}
