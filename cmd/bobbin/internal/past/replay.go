package past

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/server/client"
)

const keyUsage = "send only what an earlier run with this `key` has not (default: a new one)"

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
	flags.StringVar(&r.terms.Position, "position", "", "with --undo, the `position` of an earlier purge or deletion, from 'bobbin purges'")
	flags.BoolVar(&r.terms.Again, "again", false, "with --undo, also send what an earlier undo has sent")
	flags.StringVar(&r.terms.Key, "key", "", keyUsage)
	flags.StringVar(&r.terms.Into, "into", "", "the `queue` to send to (default: the same)")
	flags.StringVar(&r.terms.After, "after", "", "leave out the messages up to this old `id`; an undo skips any only with --again")
	flags.BoolVar(&r.terms.DryRun, "dry-run", false, "count the messages, and change nothing")
	command.MarkFlagsOneRequired("from", "undo")
	command.MarkFlagsMutuallyExclusive("from", "undo")
	command.MarkFlagsMutuallyExclusive("to", "undo")
	command.MarkFlagsMutuallyExclusive("key", "undo")
	command.MarkFlagsMutuallyExclusive("from", "again")
	return command
}

func (r *replayer) run(replay func(progress func(client.Replay)) (client.Replay, error)) error {
	started := time.Now()
	if !r.terms.Undo && r.terms.Key == "" {
		r.terms.Key = rand.Text()
	}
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
	case err != nil && (outcome.Sent > 0 || errors.Is(err, client.ErrUnconfirmed)):
		return fmt.Errorf("%w; already sent: at least %s; to go on, give %s", err, cli.Count(outcome.SentBefore+outcome.Sent, "message"), r.resumption(outcome, started))
	case err != nil:
		return err
	case r.JSON:
		return r.PrintJSON(outcome)
	}
	_, err = fmt.Fprintln(r.Out, cli.Printable(r.summary(outcome)))
	return err
}

func (r *replayer) summary(outcome client.Replay) string {
	var removal string
	if e := outcome.Undoes; e != nil {
		removal = fmt.Sprintf("%s at %s (position %s)", e.Kind, formatTime(e.Time), e.Position)
	}
	if outcome.AlreadyUndone {
		return fmt.Sprintf("nothing to send: %s has been undone already, with %s to queue %s", removal, cli.Count(outcome.SentBefore, "message"), outcome.Into)
	}
	verb, target := "sent", "queue"
	if r.terms.DryRun {
		verb = "would send"
	} else if outcome.Sent < outcome.Total { // Another run took the rest, or their unique keys are held.
		verb = fmt.Sprintf("sent %d of", outcome.Sent)
	}
	if r.ofTopic {
		target = "the filter of subscription"
	} else if outcome.CreatesQueue {
		target = "a new queue"
	}
	line := fmt.Sprintf("%s %s (%s) to %s %s", verb, cli.Count(outcome.Total, "message"), cli.Count(outcome.Bytes, "byte"), target, outcome.Into)
	if outcome.Schedules > 0 {
		line += " with " + cli.Count(int64(outcome.Schedules), "schedule")
	}
	if removal != "" {
		line += ", undoing " + removal
	}
	if outcome.SentBefore > 0 {
		line += fmt.Sprintf("; %d had been sent before", outcome.SentBefore)
	}
	return line
}

// resumption returns the flags with which to resume a failed replay, with the values that
// "now" and "the last purge" had. The server knows how far it came, except while a cluster
// is being upgraded from format 1; --after and --to are for that case.
func (r *replayer) resumption(outcome client.Replay, started time.Time) string {
	var flags []string
	add := func(flag, value string) {
		if value != "" {
			flags = append(flags, flag, value)
		}
	}
	addTime := func(flag string, t time.Time) {
		if !t.IsZero() {
			add(flag, t.UTC().Format(time.RFC3339Nano))
		}
	}
	if r.terms.Undo {
		position := r.terms.Position
		if outcome.Undoes != nil {
			position = outcome.Undoes.Position
		}
		flags = append(flags, "--undo")
		add("--position", position)
		if r.terms.Again && r.terms.After != "" { // The server saves no progress of an undo that skips.
			flags = append(flags, "--again")
		}
	} else {
		to := r.terms.To
		if to.After(started) || (to.IsZero() && !r.ofTopic) { // A topic's ends where the subscription began, which stays the same.
			to = started
		}
		addTime("--from", r.terms.From)
		addTime("--to", to)
		add("--key", r.terms.Key)
	}
	add("--into", r.terms.Into)
	add("--after", cmp.Or(outcome.Last, r.terms.After))
	return words(flags...)
}
