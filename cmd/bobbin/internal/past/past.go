// Package past has the commands that read a spool's history, replay from it and configure it.
package past

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/server/client"
)

const timeLayout = "2006-01-02T15:04:05.000Z"

// AddTo adds `history`, `tail`, `purges` and `replay` to the root, and their like to its `spool` and `topic`.
func AddTo(root *cobra.Command) {
	for _, command := range root.Commands() {
		if command.Name() == "spool" {
			command.AddCommand(settingsCommand())
		} else if command.Name() == "topic" {
			command.AddCommand(publishHistoryCommand(), replayTopicCommand())
		}
	}
	heading := &cobra.Group{ID: "past", Title: "What has happened:"}
	root.AddGroup(heading)
	for _, command := range []*cobra.Command{historyCommand(), tailCommand(), purgesCommand(), replayCommand()} {
		command.GroupID = heading.ID
		root.AddCommand(command)
	}
}

func historyCommand() *cobra.Command {
	s := new(cli.Session)
	return s.SpoolCommand(&cobra.Command{
		Use: "history QUEUE ID", Short: "Show every event of one message, also after it has gone",
		Example: "  bobbin history jobs 1-17\n  bobbin history jobs 5f3a9c01-0000-4001-8000-000000000011   # as SQS spells it",
	}, func(ctx context.Context, args []string) error {
		history, err := s.MessageHistory(ctx, args[0], args[1], "")
		for page := history; err == nil && page.Next != ""; {
			page, err = s.MessageHistory(ctx, args[0], args[1], page.Next)
			history.Items, history.Next = append(history.Items, page.Items...), ""
		}
		if err != nil {
			return err
		} else if s.JSON {
			return s.PrintJSON(history)
		}
		if !history.Complete {
			defer fmt.Fprintln(s.Err, "History does not have all of this message's events; see `bobbin spool history`.")
		}
		return printEvents(s, history.Items)
	})
}

func printEvents(s *cli.Session, events []client.Event) error {
	return cli.NewTable(s, "TIME POSITION EVENT QUEUE DETAILS", func(e client.Event) []any {
		return []any{formatTime(e.Time), e.Position, e.Kind, e.Queue, details(e)}
	}).All(events, nil)
}

func tailCommand() *cobra.Command {
	s, query := new(cli.Session), client.EventQuery{}
	command := s.SpoolCommand(&cobra.Command{
		Use: "tail [QUEUE]", Short: "Print the spool's events as they are committed",
		Example: "  bobbin tail jobs\n  bobbin tail --kind failed,dead_lettered --from oldest --no-follow",
	}, func(ctx context.Context, args []string) error {
		if len(args) > 0 {
			query.Queue = args[0]
		}
		if query.NoFollow && query.From == "" && query.After == "" {
			query.From = "oldest"
		}
		if _, err := s.History(ctx); err != nil { // Fail at once if the server is down: only a feed that has begun waits for it.
			return err
		}
		err := s.Patient.Events(ctx, query, func(e client.Event) error { return PrintEvent(s, e) })
		if ctx.Err() != nil && !query.NoFollow { // Ctrl-C is how it ends.
			err = nil
		}
		return err
	})
	flags := command.Flags()
	flags.StringVar(&query.From, "from", "", "the first `position` to print, or oldest (default: what comes next)")
	flags.StringVar(&query.After, "after", "", "go on after this `position`")
	flags.StringVar(&query.Topic, "topic", "", "print only the events of this `topic`")
	flags.StringSliceVar(&query.Kinds, "kind", nil, "print only these `kinds` of event")
	flags.BoolVar(&query.NoFollow, "no-follow", false, "stop at the present, and start at the oldest by default")
	command.MarkFlagsMutuallyExclusive("from", "after")
	return command
}

// PrintEvent prints a line of a feed.
func PrintEvent(s *cli.Session, e client.Event) error {
	if s.JSON {
		return s.PrintJSONLine(e)
	}
	_, err := fmt.Fprintln(s.Out, cli.Printable(words(formatTime(e.Time), e.Position, e.Kind, e.Queue, e.ID, details(e))))
	return err
}

func formatTime(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.UTC().Format(timeLayout)
}

func words(all ...string) string {
	return strings.Join(slices.DeleteFunc(all, func(word string) bool { return word == "" }), " ")
}

func details(e client.Event) string {
	var all []string
	add := func(applies bool, format string, args ...any) {
		if applies {
			all = append(all, fmt.Sprintf(format, args...))
		}
	}
	if e.Size != nil {
		add(true, "size=%d", *e.Size)
	}
	add(e.Topic != "", "topic=%s", e.Topic)
	add(e.Subscription != "", "subscription=%s", e.Subscription)
	add(e.Original != "", "copyOf=%s", e.Original)
	add(e.Filtered != 0, "filtered=%d", e.Filtered)
	add(e.Replayed, "replayed")
	add(e.Group != "", "group=%q", e.Group)
	add(e.Priority != 0, "priority=%d", e.Priority)
	add(e.UniqueKey != "", "uniqueKey=%q", e.UniqueKey)
	add(e.Schedule != "", "schedule=%s", e.Schedule)
	add(e.State != "", "state=%s", e.State)
	add(!e.Until.IsZero(), "until=%s", formatTime(e.Until))
	add(e.OtherQueue != "" && e.NewID == "", "from=%s", e.OtherQueue)
	add(e.NewID != "", "to=%s as=%s", e.OtherQueue, e.NewID)
	add(e.Lost.Last != 0, "lost=%d..%d", e.Lost.First, e.Lost.Last)
	add(e.Error != "", "error=%q", e.Error)
	return words(all...)
}
