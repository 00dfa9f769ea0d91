package past

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/server/client"
)

func publishHistoryCommand() *cobra.Command {
	s := new(cli.Session)
	return s.SpoolCommand(&cobra.Command{
		Use: "history TOPIC ID", Short: "Show where a published message went, and what filtered it out", Example: "  bobbin topic history orders 1-17",
	}, func(ctx context.Context, args []string) error {
		history, err := s.PublishHistory(ctx, args[0], args[1])
		if err != nil {
			return err
		} else if s.JSON {
			return s.PrintJSON(history)
		}
		if err := printEvents(s, history.Items); err != nil {
			return err
		}
		return s.PrintFields(cli.NewField("Filtered out by", strings.Join(history.FilteredBy, ", ")))
	})
}

func replayTopicCommand() *cobra.Command {
	r := &replayer{ofTopic: true}
	command := r.SpoolCommand(&cobra.Command{
		Use: "replay TOPIC SUBSCRIPTION", Short: "Give a subscription what was published before it began",
		Long:    "Pass old messages through one subscription's filter. It needs `bobbin spool history --keep-payloads` to have been set beforehand.",
		Example: "  bobbin topic replay orders billing --from 2h",
	}, func(ctx context.Context, args []string) error {
		return r.run(func(progress func(client.Replay)) (client.Replay, error) {
			terms := client.TopicReplayTerms{From: r.terms.From, To: r.terms.To, Key: r.terms.Key, After: r.terms.After, DryRun: r.terms.DryRun}
			return r.ReplayTopic(ctx, args[0], args[1], terms, progress)
		})
	})
	flags := command.Flags()
	flags.Var((*cli.Moment)(&r.terms.From), "from", "take what was published since this time: RFC 3339, or a duration ago (default: all that is kept)")
	flags.Var((*cli.Moment)(&r.terms.To), "to", "and before this time (default: when the subscription began)")
	flags.StringVar(&r.terms.Key, "key", "", keyUsage)
	flags.StringVar(&r.terms.After, "after", "", "leave out the messages up to this `id`")
	flags.BoolVar(&r.terms.DryRun, "dry-run", false, "count the messages, and change nothing")
	return command
}
