package queues

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/server/client"
)

func scheduleCommand() *cobra.Command {
	return cli.Group("schedule", "Send messages by the clock",
		setScheduleCommand(), listSchedulesCommand(), describeScheduleCommand(), deleteScheduleCommand())
}

func setScheduleCommand() *cobra.Command {
	s := new(cli.Session)
	var asked client.Schedule
	var m client.Message
	command := s.SpoolCommand(&cobra.Command{
		Use: "set QUEUE NAME CRON [PAYLOAD]", Short: "Make a schedule, or replace the one of that name",
		Example: `  bobbin schedule set reports nightly '30 2 * * *' '{"kind": "sales"}' --time-zone Europe/Berlin
  bobbin schedule set jobs sync '@every 90s' --unique-key sync`,
	}, func(ctx context.Context, args []string) error {
		if m.Delay%time.Second != 0 {
			return cli.Misuse("--delay must be whole seconds")
		}
		asked.Name, asked.Cron = args[1], args[2]
		if len(args) == 4 {
			asked.BodyBase64 = []byte(args[3])
		}
		asked.Headers, asked.Group, asked.Priority, asked.UniqueKey = m.Headers, m.Group, m.Priority, m.UniqueKey
		asked.DelaySeconds = int64(m.Delay / time.Second)
		set, err := s.SetSchedule(ctx, args[0], asked)
		if err != nil {
			return err
		}
		return printSchedule(s, set)
	})
	flags := command.Flags()
	flags.StringVar(&asked.TimeZone, "time-zone", "", "`name` of the zone, such as Europe/Berlin (default UTC)")
	flags.BoolVar(&asked.Paused, "paused", false, "keep the schedule, but send nothing")
	addMessageFlags(flags, &m)
	return command
}

func listSchedulesCommand() *cobra.Command {
	s := new(cli.Session)
	show := cli.NewTable(s, "NAME CRON ZONE NEXT", func(schedule client.Schedule) []any {
		var next any = "paused"
		if len(schedule.Next) > 0 {
			next = schedule.Next[0]
		}
		return []any{schedule.Name, schedule.Cron, schedule.TimeZone, next}
	})
	return s.SpoolCommand(&cobra.Command{
		Use: "list QUEUE", Short: "List a queue's schedules by name", Example: "  bobbin schedule list reports",
	}, func(ctx context.Context, args []string) error {
		return show.All(allPages(func(after string) (client.Page[client.Schedule], error) { return s.Schedules(ctx, args[0], after) }))
	})
}

func describeScheduleCommand() *cobra.Command {
	s := new(cli.Session)
	return s.SpoolCommand(&cobra.Command{
		Use: "describe QUEUE NAME", Short: "Show a schedule, its message and its next ticks", Example: "  bobbin schedule describe reports nightly",
	}, func(ctx context.Context, args []string) error {
		found, err := s.Schedule(ctx, args[0], args[1])
		if err != nil {
			return err
		}
		return printSchedule(s, found)
	})
}

func deleteScheduleCommand() *cobra.Command {
	s := new(cli.Session)
	return s.Destructive(s.SpoolCommand(&cobra.Command{
		Use: "delete QUEUE NAME", Short: "Remove a schedule, and keep the messages that it has sent", Example: "  bobbin schedule delete reports nightly",
	}, func(ctx context.Context, args []string) error {
		return onQueueAsSeen(ctx, s, args[0], func(q client.Queue) error { return deleteSchedule(ctx, s, q, args[1]) })
	}))
}

func deleteSchedule(ctx context.Context, s *cli.Session, q client.Queue, name string) error {
	if _, err := s.Schedule(ctx, q.Name, name); err != nil {
		return err
	}
	if err := s.Confirm(ctx, "deletes schedule %s of queue %s", name, q.Name); err != nil {
		return err
	}
	if err := s.AsSeen(q.Name, client.Seen{UID: q.UID}).DeleteSchedule(ctx, name); err != nil {
		return err
	}
	return s.Done("deleted", name)
}

func printSchedule(s *cli.Session, schedule client.Schedule) error {
	if s.JSON {
		return s.PrintJSON(schedule)
	}
	field := cli.NewField
	fields := []cli.Field{
		field("Name", schedule.Name), field("Cron", schedule.Cron), field("Time zone", schedule.TimeZone), field("Paused", schedule.Paused),
	}
	for i, next := range schedule.Next {
		fields = append(fields, field(fmt.Sprint("Tick ", i+1), next))
	}
	fields = append(fields, field("Delay seconds", unlessZero(int(schedule.DelaySeconds))), field("Group", schedule.Group),
		field("Priority", unlessZero(schedule.Priority)), field("Unique key", schedule.UniqueKey))
	payload := payloadOf(client.StoredMessage{Body: schedule.Body, BodyBase64: schedule.BodyBase64})
	return printMessage(s, payload, append(fields, headerFields(schedule.Headers, schedule.HeaderTypes)...)...)
}
