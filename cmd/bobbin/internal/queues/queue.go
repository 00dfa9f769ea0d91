// Package queues has the commands of daily use: those on a running server's
// queues, topics and messages. docs/cli.md is its reference.
package queues

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/server/client"
)

// maxPageItems is the server's own.
const maxPageItems = 1000

// AddTo adds the commands, under a heading of their own in the help.
func AddTo(root *cobra.Command) {
	heading := &cobra.Group{ID: "queues", Title: "Queues and messages:"}
	root.AddGroup(heading)
	for _, command := range commands() {
		command.GroupID = heading.ID
		root.AddCommand(command)
	}
}

func commands() []*cobra.Command {
	return append([]*cobra.Command{
		cli.Group("queue", "Create, list, describe, update, pause, purge and delete queues",
			createCommand(), listCommand(), describeCommand(), updateCommand(),
			pauseCommand("pause", "paused", "Deliver nothing from a queue, while sends go on", true),
			pauseCommand("resume", "resumed", "Deliver from a paused queue again", false),
			purgeCommand(), deleteCommand()),
		topicCommand(), pushCommand(), sendCommand(), publishCommand(), receiveCommand(), workCommand(), commitCommand(), scheduleCommand(), statsCommand(),
		browseCommand(), inspectCommand(), recoverCommand(), discardCommand(), redriveCommand(),
	}, settleCommands()...)
}

func allPages[T any](read func(after string) (client.Page[T], error)) (all []T, err error) {
	for after := ""; ; {
		page, err := read(after)
		all, after = append(all, page.Items...), page.Next
		if err != nil || after == "" {
			return all, err
		}
	}
}

func createCommand() *cobra.Command {
	s, settings := new(cli.Session), new(client.Settings)
	var existOK bool
	command := s.SpoolCommand(&cobra.Command{
		Use: "create NAME", Short: "Make a queue",
		Example: "  bobbin queue create jobs\n  bobbin queue create mail --lease-timeout 90s --max-retries 3 --backoff 5s,10m --retention 7d",
	}, func(ctx context.Context, args []string) error {
		verb := "created"
		queue, err := s.CreateQueue(ctx, args[0], *settings)
		if existOK && client.KindOf(err) == "queue_exists" {
			verb = "kept"
			queue, err = s.Queue(ctx, args[0])
		}
		if err != nil {
			return err
		}
		if isTrue(settings.FIFO) && !isTrue(queue.Settings.FIFO) {
			return fmt.Errorf("queue %s exists and is not FIFO, which cannot be changed; use another name", queue.Name)
		}
		if s.JSON {
			return s.PrintJSON(queue)
		}
		return s.Done(verb, queue.Name)
	})
	addSettingFlags(command.Flags(), settings, true)
	command.Flags().BoolVar(&existOK, "if-missing", false, "succeed, and change nothing, if the queue exists")
	return command
}

func isTrue(optional *bool) bool { return optional != nil && *optional }

func listCommand() *cobra.Command {
	s := new(cli.Session)
	query := client.QueueQuery{Limit: maxPageItems}
	show := cli.NewTable(s, "NAME VISIBLE PENDING DELAYED FAILED OLDEST STATE", func(q client.Queue) []any {
		return []any{q.Name, q.Stats.Visible, q.Stats.Pending, q.Stats.Delayed, q.Stats.Failed, oldestAge(q.Stats), stateOf(q)}
	})
	command := s.SpoolCommand(&cobra.Command{
		Use: "list", Short: "List the queues by name",
		Example: "  bobbin queue list\n  bobbin queue list --match '^mail-' --json",
	}, func(ctx context.Context, _ []string) error {
		return show.All(allPages(func(after string) (client.Page[client.Queue], error) {
			query.After = after
			return s.Queues(ctx, query)
		}))
	})
	command.Flags().StringVar(&query.Match, "match", "", "RE2 `expression` that a name must contain")
	return command
}

func stateOf(q client.Queue) string {
	if isTrue(q.Settings.Paused) {
		return q.State + ", paused"
	}
	return q.State
}

// oldestAge is blank if no message is visible.
func oldestAge(stats client.Stats) string {
	if stats.OldestVisibleAt.IsZero() {
		return ""
	}
	return cli.FormatDuration(max(0, stats.SampledAt.Sub(stats.OldestVisibleAt)).Truncate(time.Second))
}

func describeCommand() *cobra.Command {
	s := new(cli.Session)
	return s.SpoolCommand(&cobra.Command{
		Use: "describe QUEUE", Short: "Show a queue's settings and counts", Example: "  bobbin queue describe jobs",
	}, func(ctx context.Context, args []string) error { return describe(ctx, s, args[0]) })
}

func describe(ctx context.Context, s *cli.Session, name string) error {
	q, err := s.Queue(ctx, name)
	if err != nil {
		return err
	} else if s.JSON {
		return s.PrintJSON(q)
	}
	settings, err := settingFields(q)
	if err != nil {
		return err
	}
	field, n := cli.NewField, q.Stats
	fields := append([]cli.Field{field("Name", q.Name), field("State", q.State), field("Created", q.CreatedAt)}, settings...)
	return s.PrintFields(append(fields,
		field("Stored", cli.Count(n.Total, "message")+", "+cli.Count(n.DataBytes, "byte")),
		field("Now", fmt.Sprintf("%d visible, %d pending, %d delayed, %d failed, %d unavailable", n.Visible, n.Pending, n.Delayed, n.Failed, n.Unavailable)),
		field("Oldest visible", oldestAge(n)),
		field("So far", fmt.Sprintf("%d added, %d acked, %d nacked, %d released, %d failed, %d discarded, %d expired",
			n.AddedTotal, n.AckedTotal, n.NackedTotal, n.ReleasedTotal, n.FailedTotal, n.DiscardedTotal, n.ExpiredTotal)),
	)...)
}

func updateCommand() *cobra.Command {
	s, change := new(cli.Session), new(client.Settings)
	command := s.SpoolCommand(&cobra.Command{
		Use: "update QUEUE", Short: "Change the settings that are given, and keep the rest",
		Example: "  bobbin queue update jobs --max-retries 3\n  bobbin queue update jobs --rate-limit 20ms,10 --backoff off",
	}, func(ctx context.Context, args []string) error {
		if *change == (client.Settings{}) {
			return cli.Misuse("give at least one setting to change")
		}
		q, err := s.Queue(ctx, args[0])
		if err != nil {
			return err
		}
		if change.RetentionSeconds != nil {
			if err := confirmRetention(ctx, s, q, *change.RetentionSeconds); err != nil {
				return err
			}
		}
		if err := s.UpdateQueue(ctx, q.Name, q.UID, *change); err != nil {
			return err
		}
		return describe(ctx, s, q.Name)
	})
	addSettingFlags(command.Flags(), change, false)
	return s.Destructive(command)
}

func pauseCommand(name, done, short string, paused bool) *cobra.Command {
	s := new(cli.Session)
	return s.SpoolCommand(&cobra.Command{
		Use: name + " QUEUE", Short: short, Example: "  bobbin queue " + name + " jobs",
	}, func(ctx context.Context, args []string) error {
		if err := s.UpdateQueue(ctx, args[0], "", client.Settings{Paused: &paused}); err != nil {
			return err
		}
		return s.Done(done, args[0])
	})
}

// confirmRetention asks before a retention cuts short the life of stored messages.
func confirmRetention(ctx context.Context, s *cli.Session, q client.Queue, seconds int) error {
	if s.Agreed() {
		return nil
	}
	expiring, err := s.Expiring(ctx, q.Name, seconds)
	if err != nil {
		return err
	}
	current, stored := q.Settings.EffectiveRetentionSeconds, max(q.Stats.Total, expiring)
	shorter := current == 0 || seconds < current
	if expiring == 0 && (!shorter || stored == 0) {
		return nil
	}
	consequence := fmt.Sprintf("expires %d of the %s in queue %s at once", expiring, cli.Count(stored, "message"), q.Name)
	if expiring < stored {
		consequence += fmt.Sprintf(", and the others when they are %s old", secondsText(seconds))
	}
	return s.Confirm(ctx, "%s", consequence)
}
