package queues

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/textfile"
	"github.com/bobbin-queue/bobbin/server/client"
)

func pushCommand() *cobra.Command {
	return cli.Group("push", "Have the server post messages to a URL", setPushCommand(), endPushCommand(), listPushesCommand(), resumePushesCommand())
}

func setPushCommand() *cobra.Command {
	s := new(cli.Session)
	var push client.Push
	var timeout time.Duration
	var secretFile string
	command := s.SpoolCommand(&cobra.Command{
		Use: "set QUEUE URL", Short: "Post each of a queue's messages to a URL",
		Long:    "Post each of a queue's messages to a URL. It replaces all of an earlier push but its secret. A new push gets a secret, which is printed once.",
		Example: "  bobbin push set jobs https://example.com/hooks/jobs --concurrency 8",
	}, func(ctx context.Context, args []string) (err error) {
		if timeout%time.Second != 0 || args[1] == "" {
			return cli.Misuse("give a URL, and a --timeout of whole seconds")
		}
		push.URL, push.TimeoutSeconds = args[1], int(timeout/time.Second)
		if secretFile != "" {
			push.Secret, err = textfile.ReadSecret(secretFile)
			if err != nil {
				return fmt.Errorf("--secret-file: %w", err)
			}
		}
		secret, err := s.SetPush(ctx, args[0], push)
		switch {
		case err != nil:
			return err
		case secret == "":
			return s.Done("pushing", args[0])
		case s.JSON:
			return s.PrintJSON(map[string]string{"pushing": args[0], "secret": secret})
		}
		_, err = fmt.Fprintf(s.Out, "pushing %s\nSecret: %s\nIt is shown only this once. The receiver checks signatures with it.\n", cli.Printable(args[0]), cli.Printable(secret))
		return err
	})
	flags := command.Flags()
	flags.StringVar(&secretFile, "secret-file", "", "`file` that holds the secret to sign with: whsec_ and base64")
	cli.NumberVar(flags, &push.Concurrency, "concurrency", "", 0, "most `calls` under way at once, up to 1000 (default 32)")
	cli.DurationVar(flags, &timeout, "timeout", "how long the receiver has to answer, up to 15m (default 30s)")
	flags.FuncP("header", "H", "`name=value` that goes with every request; it can be repeated", addHeader(&push.Headers))
	return command
}

func endPushCommand() *cobra.Command {
	s := new(cli.Session)
	return s.SpoolCommand(&cobra.Command{
		Use: "off QUEUE", Short: "End a queue's push, and forget its secret", Example: "  bobbin push off jobs",
	}, func(ctx context.Context, args []string) error {
		if _, err := s.SetPush(ctx, args[0], client.Push{}); err != nil {
			return err
		}
		return s.Done("stopped", args[0])
	})
}

func listPushesCommand() *cobra.Command {
	s := new(cli.Session)
	show := cli.NewTable(s, "FROM URL BACKLOG FAILED STATUS CALLED ERROR", func(t client.PushTarget) []any {
		from, status := "queue "+t.Queue, unlessZero(t.LastStatus)
		if t.Topic != "" {
			from = "topic " + t.Topic
		}
		if t.Held {
			status = "held"
		} else if t.LastStatus == 0 && t.Failures > 0 {
			status = "no reply"
		}
		return []any{from, t.URL, t.Backlog, t.Failed, status, t.LastAt, t.LastError}
	})
	return s.SpoolCommand(&cobra.Command{
		Use: "list", Short: "Show each URL's backlog, last status and last error", Example: "  bobbin push list",
	}, func(ctx context.Context, _ []string) error {
		return show.All(allPages(func(after string) (client.Page[client.PushTarget], error) { return s.Pushes(ctx, after) }))
	})
}

func resumePushesCommand() *cobra.Command {
	s := new(cli.Session)
	return s.SpoolCommand(&cobra.Command{
		Use: "resume", Short: "Start the pushes that a restore has held", Example: "  bobbin push resume",
	}, func(ctx context.Context, _ []string) error {
		resumed, err := s.ResumePushes(ctx)
		if err != nil {
			return err
		}
		return s.Done("resumed", resumed)
	})
}
