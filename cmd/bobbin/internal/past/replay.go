package past

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/server/client"
)

type replayer struct {
	cli.Session
	terms client.ReplayTerms
	// ofTopic is set if the messages pass through a subscription's filter.
	ofTopic bool
}

func replayCommand() *cobra.Command {
	r := new(replayer)
	command := r.SpoolCommand(&cobra.Command{
		Use: "replay QUEUE", Short: "Send old messages again, or undo a purge or a deletion",
		Long:    "Send old messages again, under new ids. It needs `bobbin spool history --keep-payloads` to have been set beforehand.",
		Example: "  bobbin replay jobs --from 2h --to 90m --into retry --dry-run\n  bobbin replay jobs --undo",
	}, func(ctx context.Context, args []string) error {
		return r.run(func(progress func(client.Replay)) (client.Replay, error) {
			return r.Replay(ctx, args[0], r.terms, progress)
		})
	})
	flags := command.Flags()
	flags.Var((*cli.Moment)(&r.terms.From), "from", "take what was sent since this time: RFC 3339, or a duration ago")
	flags.Var((*cli.Moment)(&r.terms.To), "to", "and before this time (default: now)")
	flags.BoolVar(&r.terms.Undo, "undo", false, "take what the queue's last purge or deletion removed")
	flags.StringVar(&r.terms.Position, "position", "", "with --undo, the `position` of an earlier purge or deletion")
	flags.StringVar(&r.terms.Into, "into", "", "the `queue` to send to (default: the same)")
	flags.StringVar(&r.terms.After, "after", "", "resume after the message with this old `id`")
	flags.BoolVar(&r.terms.DryRun, "dry-run", false, "count the messages, and change nothing")
	command.MarkFlagsOneRequired("from", "undo")
	command.MarkFlagsMutuallyExclusive("from", "undo")
	command.MarkFlagsMutuallyExclusive("to", "undo")
	return command
}

func (r *replayer) run(replay func(progress func(client.Replay)) (client.Replay, error)) error {
	started := time.Now()
	var progress func(client.Replay)
	if cli.IsTerminal(r.Err) && !r.terms.DryRun {
		progress = func(now client.Replay) {
			fmt.Fprintf(r.Err, "\r%d of %d\x1b[K", now.Sent, now.Total)
			if now.Done {
				fmt.Fprint(r.Err, "\r\x1b[K")
			}
		}
	}
	outcome, err := replay(progress)
	switch {
	case err != nil && outcome.Sent > 0:
		return fmt.Errorf("%w; already sent: %s; to go on, give %s", err, cli.Count(outcome.Sent, "message"), r.resumption(outcome, started))
	case err != nil:
		return err
	case r.JSON:
		return r.PrintJSON(outcome)
	}
	verb, target := "sent", "queue"
	if r.terms.DryRun {
		verb = "would send"
	}
	if r.ofTopic {
		target = "the filter of subscription"
	} else if outcome.CreatesQueue {
		target = "a new queue"
	}
	line := fmt.Sprintf("%s %s (%s) to %s %s", verb, cli.Count(outcome.Total, "message"), cli.Count(outcome.Bytes, "byte"), target, outcome.Into)
	if e := outcome.Undoes; e != nil {
		line += fmt.Sprintf(", undoing %s at %s (position %s)", e.Kind, formatTime(e.Time), e.Position)
	}
	_, err = fmt.Fprintln(r.Out, cli.Printable(line))
	return err
}

// resumption returns the flags with which to resume a failed replay. It replaces "now"
// and "the last purge" with the values that they had, so that the resumed replay does not
// pick up the copies just sent.
func (r *replayer) resumption(outcome client.Replay, started time.Time) string {
	if outcome.Undoes != nil {
		return fmt.Sprintf("--undo --position %s --after %s", outcome.Undoes.Position, outcome.Last)
	}
	to := r.terms.To
	if r.ofTopic && to.IsZero() { // It ends where the subscription began, which stays the same.
		return "--after " + outcome.Last
	}
	if to.IsZero() || to.After(started) {
		to = started
	}
	return fmt.Sprintf("--from %s --to %s --after %s", r.terms.From.UTC().Format(time.RFC3339Nano), to.UTC().Format(time.RFC3339Nano), outcome.Last)
}
