package queues

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/server/client"
)

func purgeCommand() *cobra.Command {
	s := new(cli.Session)
	var options client.PurgeOptions
	command := s.SpoolCommand(&cobra.Command{
		Use: "purge QUEUE", Short: "Remove a queue's messages, and keep the queue",
		Example: "  bobbin queue purge jobs\n  bobbin queue purge jobs --keep-pending --yes",
	}, func(ctx context.Context, args []string) error {
		return onQueueAsSeen(ctx, s, args[0], func(q client.Queue) error { return purge(ctx, s, q, options) })
	})
	command.Flags().BoolVar(&options.KeepPending, "keep-pending", false, "spare the messages that receivers hold")
	return s.Destructive(command)
}

func purge(ctx context.Context, s *cli.Session, q client.Queue, options client.PurgeOptions) error {
	dropped, returning := q.Stats.Total, ""
	if options.KeepPending && q.Stats.Pending > 0 {
		dropped, returning = dropped-q.Stats.Pending, fmt.Sprintf(", and any of the %d pending that come back first", q.Stats.Pending)
	}
	if err := s.Confirm(ctx, "drops %s of queue %s%s", cli.Count(dropped, "message"), q.Name, returning); err != nil {
		return err
	}
	seen := client.Seen{UID: q.UID, AddedTotal: ifShown(s, q.Stats.AddedTotal)}
	if err := s.AsSeen(q.Name, seen).Purge(ctx, options); err != nil {
		return err
	}
	return s.Done("purged", q.Name)
}

func deleteCommand() *cobra.Command {
	s := new(cli.Session)
	var drain bool
	command := s.SpoolCommand(&cobra.Command{
		Use: "delete QUEUE", Short: "Remove a queue with its messages, or once it is empty",
		Example: "  bobbin queue delete jobs\n  bobbin queue delete jobs --drain --yes",
	}, func(ctx context.Context, args []string) error {
		return onQueueAsSeen(ctx, s, args[0], func(q client.Queue) error {
			if drain {
				return drainQueue(ctx, s, q)
			}
			return deleteQueue(ctx, s, q)
		})
	})
	command.Flags().BoolVar(&drain, "drain", false, "refuse sends, and keep the queue until it is empty")
	return s.Destructive(command)
}

func deleteQueue(ctx context.Context, s *cli.Session, q client.Queue) error {
	if err := s.Confirm(ctx, "deletes queue %s with %s", q.Name, cli.Count(q.Stats.Total, "message")); err != nil {
		return err
	}
	seen := client.Seen{UID: q.UID, AddedTotal: ifShown(s, q.Stats.AddedTotal)}
	if err := s.AsSeen(q.Name, seen).Delete(ctx); err != nil {
		return err
	}
	return s.Done("deleted", q.Name)
}

// drainQueue drops no message, so those that arrive while it asks do not matter.
func drainQueue(ctx context.Context, s *cli.Session, q client.Queue) error {
	if err := s.Confirm(ctx, "closes queue %s to sends, and deletes it once it is rid of %s", q.Name, cli.Count(q.Stats.Total, "message")); err != nil {
		return err
	}
	gone, err := s.DrainQueue(ctx, q.Name, q.UID)
	if err != nil {
		return err
	} else if !gone {
		return s.Done("draining", q.Name)
	}
	return s.Done("deleted", q.Name)
}
