package queues

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/server/client"
)

func topicCommand() *cobra.Command {
	return cli.Group("topic", "Create topics, and subscribe queues to them",
		createTopicCommand(), listTopicsCommand(), describeTopicCommand(), updateTopicCommand(), deleteTopicCommand(),
		subscribeCommand(), unsubscribeCommand(), listSubscriptionsCommand())
}

func addTopicFlags(flags *pflag.FlagSet, settings *client.TopicSettings) {
	flags.Func("max-message-bytes", "`bytes` that a payload may have, up to 1048576", func(text string) error {
		size, err := strconv.Atoi(text)
		if err != nil {
			return errors.New("it must be a whole number")
		}
		settings.MaxMessageBytes = &size
		return nil
	})
}

func createTopicCommand() *cobra.Command {
	s, settings := new(cli.Session), client.TopicSettings{FIFO: new(false)}
	var existOK bool
	command := s.SpoolCommand(&cobra.Command{
		Use: "create NAME", Short: "Make a topic", Example: "  bobbin topic create orders",
	}, func(ctx context.Context, args []string) error {
		verb := "created"
		topic, err := s.CreateTopic(ctx, args[0], settings)
		if existOK && client.KindOf(err) == "topic_exists" {
			verb = "kept"
			topic, err = s.Topic(ctx, args[0])
		}
		switch {
		case err != nil:
			return err
		case isTrue(settings.FIFO) && !isTrue(topic.Settings.FIFO):
			return fmt.Errorf("topic %s exists and is not FIFO, which cannot be changed; use another name", topic.Name)
		case s.JSON:
			return s.PrintJSON(topic)
		}
		return s.Done(verb, topic.Name)
	})
	addTopicFlags(command.Flags(), &settings)
	command.Flags().BoolVar(settings.FIFO, "fifo", false, "keep each group in order, and let FIFO queues subscribe")
	command.Flags().BoolVar(&existOK, "if-missing", false, "succeed, and change nothing, if the topic exists")
	return command
}

func updateTopicCommand() *cobra.Command {
	s, change := new(cli.Session), new(client.TopicSettings)
	command := s.SpoolCommand(&cobra.Command{
		Use: "update TOPIC", Short: "Change a topic's settings", Example: "  bobbin topic update orders --max-message-bytes 262144",
	}, func(ctx context.Context, args []string) error {
		if *change == (client.TopicSettings{}) {
			return cli.Misuse("give at least one setting to change")
		}
		if err := s.UpdateTopic(ctx, args[0], *change); err != nil {
			return err
		}
		return describeTopic(ctx, s, args[0])
	})
	addTopicFlags(command.Flags(), change)
	return command
}

func listTopicsCommand() *cobra.Command {
	s := new(cli.Session)
	show := cli.NewTable(s, "NAME SUBSCRIPTIONS PUBLISHED DELIVERED FILTERED DROPPED", func(t client.Topic) []any {
		return []any{t.Name, t.Subscriptions, t.Stats.Published, t.Stats.Delivered, t.Stats.Filtered, t.Stats.Dropped}
	})
	return s.SpoolCommand(&cobra.Command{
		Use: "list", Short: "List the topics by name", Example: "  bobbin topic list",
	}, func(ctx context.Context, _ []string) error {
		return show.All(allPages(func(after string) (client.Page[client.Topic], error) { return s.Topics(ctx, after) }))
	})
}

func describeTopicCommand() *cobra.Command {
	s := new(cli.Session)
	return s.SpoolCommand(&cobra.Command{
		Use: "describe TOPIC", Short: "Show a topic's settings and counts", Example: "  bobbin topic describe orders",
	}, func(ctx context.Context, args []string) error { return describeTopic(ctx, s, args[0]) })
}

func describeTopic(ctx context.Context, s *cli.Session, name string) error {
	t, err := s.Topic(ctx, name)
	if err != nil {
		return err
	} else if s.JSON {
		return s.PrintJSON(t)
	}
	field, n := cli.NewField, t.Stats
	return s.PrintFields(field("Name", t.Name), field("Created", t.CreatedAt), field("FIFO", isTrue(t.Settings.FIFO)),
		field("Max message bytes", client.Settings{MaxMessageBytes: t.Settings.MaxMessageBytes}.PayloadLimit()),
		field("Subscriptions", t.Subscriptions), field("Archived", unlessZero(int(n.Archived))),
		field("So far", fmt.Sprintf("%d published, %d delivered, %d filtered, %d dead-lettered, %d dropped", n.Published, n.Delivered, n.Filtered, n.DeadLettered, n.Dropped)))
}

func deleteTopicCommand() *cobra.Command {
	s := new(cli.Session)
	return s.Destructive(s.SpoolCommand(&cobra.Command{
		Use: "delete TOPIC", Short: "Remove a topic and its subscriptions, and keep their queues", Example: "  bobbin topic delete orders",
	}, func(ctx context.Context, args []string) error {
		return untilAsSeen(s, func() error { return deleteTopic(ctx, s, args[0]) })
	}))
}

func deleteTopic(ctx context.Context, s *cli.Session, name string) error {
	topic, err := s.Topic(ctx, name)
	if err != nil {
		return err
	}
	if err := s.Confirm(ctx, "deletes topic %s with its %s, and any that are made meanwhile", topic.Name, cli.Count(topic.Subscriptions, "subscription")); err != nil {
		return err
	}
	if err := s.DeleteTopicAsSeen(ctx, topic.Name, topic.UID); err != nil {
		return err
	}
	return s.Done("deleted", topic.Name)
}

func subscriptionTable(s *cli.Session) cli.Table[client.Subscription] {
	return cli.NewTable(s, "NAME URL FORM DEAD-LETTERS FILTER", func(sub client.Subscription) []any {
		form, filter := "payload", string(sub.Filter)
		if sub.Envelope {
			form = "envelope"
		}
		if sub.Paused {
			form += ", paused"
		}
		if sub.FilterOnBody && filter != "" {
			filter = "body " + filter
		}
		return []any{cmp.Or(sub.Queue, sub.ID), sub.URL, form, sub.DeadLetterQueue, filter}
	})
}

func subscribeCommand() *cobra.Command {
	s, terms := new(cli.Session), new(client.SubscriptionTerms)
	command := s.SpoolCommand(&cobra.Command{
		Use: "subscribe TOPIC QUEUE", Short: "Have a queue get a topic's messages, or replace the terms on which it does",
		Example: `  bobbin topic subscribe orders billing
  bobbin topic subscribe orders refunds --filter '{"kind": ["refund"]}'`,
	}, func(ctx context.Context, args []string) error {
		for _, queue := range []string{args[1], cmp.Or(terms.DeadLetterQueue, args[1])} {
			if _, err := s.Queue(ctx, queue); err != nil { // A slip would otherwise drop every message.
				return err
			}
		}
		return subscriptionTable(s).One(s.Subscribe(ctx, args[0], args[1], *terms))
	})
	flags := command.Flags()
	flags.Func("filter", "`policy` in JSON that a message's headers must pass", func(text string) error {
		if terms.Filter = jsontext.Value(text); !terms.Filter.IsValid() {
			return errors.New(`it must be JSON, as in '{"kind": ["refund"]}'`)
		}
		return nil
	})
	flags.BoolVar(&terms.FilterOnBody, "filter-on-body", false, "apply the filter to the payload")
	flags.BoolVar(&terms.Envelope, "envelope", false, "wrap each message in the JSON that SNS delivers")
	flags.StringVar(&terms.DeadLetterQueue, "dead-letter-queue", "", "`queue` for what cannot be delivered")
	return command
}

func unsubscribeCommand() *cobra.Command {
	s := new(cli.Session)
	return s.SpoolCommand(&cobra.Command{
		Use: "unsubscribe TOPIC NAME", Short: "End a subscription, by its queue or its id", Example: "  bobbin topic unsubscribe orders billing",
	}, func(ctx context.Context, args []string) error {
		if err := s.Unsubscribe(ctx, args[0], args[1]); err != nil {
			return err
		}
		return s.Done("unsubscribed", args[1])
	})
}

func listSubscriptionsCommand() *cobra.Command {
	s := new(cli.Session)
	return s.SpoolCommand(&cobra.Command{
		Use: "subscriptions TOPIC", Short: "List a topic's subscriptions", Example: "  bobbin topic subscriptions orders",
	}, func(ctx context.Context, args []string) error {
		return subscriptionTable(s).All(allPages(func(after string) (client.Page[client.Subscription], error) {
			return s.Subscriptions(ctx, args[0], after)
		}))
	})
}
