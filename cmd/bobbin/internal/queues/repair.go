package queues

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/client"
)

func recoverCommand() *cobra.Command {
	s := new(cli.Session)
	var failed bool
	var errorText string
	var delay time.Duration
	command := s.SpoolCommand(&cobra.Command{
		Use: "recover QUEUE [ID...]", Short: "Send failed messages again, with their retries back",
		Example: "  bobbin recover jobs 1-17 1-20 --delay 5m\n  bobbin recover jobs --failed\n  bobbin recover jobs --error 'connection refused'",
	}, func(ctx context.Context, args []string) error {
		queue, ids := args[0], args[1:]
		switch {
		case (failed || errorText != "") == (len(ids) > 0):
			return cli.Misuse("give the ids of messages, or --failed for all that failed, or --error for some of those")
		case errorText != "":
			return counted(s, "recovered")(s.RecoverByError(ctx, queue, errorText))
		case failed:
			return counted(s, "recovered")(s.RecoverFailed(ctx, queue))
		}
		messages, err := findAll(ctx, s, queue, ids)
		if err != nil {
			return err
		}
		for _, m := range messages {
			if m.State != "failed" {
				return fmt.Errorf("message %s is %s, not failed; nothing was recovered", m.ID, m.State)
			}
		}
		return changeEach(s, messages, "recovered", func(handle string) error { return s.Patient.Recover(ctx, handle, delay) })
	})
	command.Flags().BoolVar(&failed, "failed", false, "every failed message of the queue")
	cli.DurationVar(command.Flags(), &delay, "delay", "keep the named messages from receivers for so long, up to 7d")
	command.Flags().StringVar(&errorText, "error", "", failedByErrorUsage)
	command.MarkFlagsMutuallyExclusive("failed", "delay")
	command.MarkFlagsMutuallyExclusive("error", "delay")
	return command
}

const failedByErrorUsage = "the failed messages whose last error has this `text`"

// counted prints the count that a call returns, unless the call has failed.
func counted(s *cli.Session, done string) func(int, error) error {
	return func(count int, err error) error {
		if err != nil {
			return err
		}
		return printCount(s, done, count)
	}
}

type discarder struct {
	cli.Session
	failed           bool
	lease, errorText string
}

func discardCommand() *cobra.Command {
	d := new(discarder)
	command := d.SpoolCommand(&cobra.Command{
		Use: "discard [QUEUE] [ID...]", Short: "Remove messages as unwanted: by id, by lease, or all that failed",
		Example: "  bobbin discard jobs 1-17\n  bobbin discard jobs --failed --yes\n" + `  bobbin discard --lease "$lease" --yes`,
	}, func(ctx context.Context, args []string) error {
		d.failed = d.failed || d.errorText != ""
		switch {
		case d.lease != "" && len(args) == 0 && !d.failed:
			return d.byLease(ctx)
		case d.lease == "" && len(args) == 1 && d.failed:
			return onQueueAsSeen(ctx, &d.Session, args[0], func(q client.Queue) error { return d.allFailed(ctx, q) })
		case d.lease == "" && len(args) > 1 && !d.failed:
			return d.byID(ctx, args[0], args[1:])
		}
		return cli.Misuse("give a queue and the ids of messages, or a queue and --failed, or only --lease")
	})
	command.Flags().BoolVar(&d.failed, "failed", false, "every failed message of the queue")
	command.Flags().StringVar(&d.lease, "lease", "", "the message that this `lease` holds")
	command.Flags().StringVar(&d.errorText, "error", "", failedByErrorUsage)
	return d.Destructive(command)
}

func (d *discarder) byLease(ctx context.Context) error {
	if err := d.Confirm(ctx, "drops the leased message"); err != nil {
		return err
	}
	if err := d.Discard(ctx, d.lease); err != nil {
		return err
	}
	return printCount(&d.Session, "discarded", 1)
}

func (d *discarder) allFailed(ctx context.Context, q client.Queue) error {
	which := cli.Count(q.Stats.Failed, "failed message")
	if d.errorText != "" {
		which = "those with that error among the " + which
	}
	if err := d.Confirm(ctx, "drops %s of queue %s", which, q.Name); err != nil {
		return err
	}
	seen := client.Seen{UID: q.UID, FailedTotal: ifShown(&d.Session, q.Stats.FailedTotal)}
	return counted(&d.Session, "discarded")(d.AsSeen(q.Name, seen).DiscardFailed(ctx, d.errorText))
}

func (d *discarder) byID(ctx context.Context, queue string, ids []string) error {
	messages, err := findAll(ctx, &d.Session, queue, ids)
	if err != nil {
		return err
	}
	if err := d.Confirm(ctx, "drops %s of queue %s", cli.Count(len(messages), "message"), queue); err != nil {
		return err
	}
	return changeEach(&d.Session, messages, "discarded", func(handle string) error { return d.Patient.DiscardByHandle(ctx, handle) })
}

// findAll looks every id up before anything changes. It goes by the listing,
// which also has the messages whose payloads cannot be read.
func findAll(ctx context.Context, s *cli.Session, queue string, ids []string) (messages []client.MessageInfo, err error) {
	if len(ids) > maxPageItems {
		return nil, cli.Misuse("give at most %d ids", maxPageItems)
	}
	for _, text := range ids {
		id, err := engine.ParseID(text)
		if err != nil {
			return nil, cli.Misuse("%v", err)
		}
		before := engine.ID{Epoch: id.Epoch, Seq: max(id.Seq, 1) - 1}
		page, err := s.Messages(ctx, queue, client.MessageQuery{After: before.String(), Limit: 1})
		if err != nil {
			return nil, err
		} else if len(page.Items) == 0 || page.Items[0].ID != id.String() {
			return nil, fmt.Errorf("queue %q has no message %s; nothing was changed", queue, id)
		}
		if !slices.ContainsFunc(messages, func(m client.MessageInfo) bool { return m.ID == page.Items[0].ID }) {
			messages = append(messages, page.Items[0])
		}
	}
	return messages, nil
}

func changeEach(s *cli.Session, messages []client.MessageInfo, done string, change func(handle string) error) error {
	for i, m := range messages {
		if err := change(m.Handle); err != nil {
			return fmt.Errorf("message %s: %w; %s before it: %s", m.ID, err, done, cli.Count(i, "message"))
		}
	}
	return printCount(s, done, len(messages))
}
