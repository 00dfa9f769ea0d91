package queues

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/server/client"
)

const (
	maxBrowsed   = 100_000
	previewRunes = 60
	byErrorUsage = "only those whose last error has this `text`"
)

func browseCommand() *cobra.Command {
	s := new(cli.Session)
	var query client.SearchQuery
	var limit int
	show := cli.NewTable(s, "ID STATE RETRIES CREATED BYTES PAYLOAD", func(m client.StoredMessage) []any {
		return []any{m.ID, m.State, m.Retries, m.CreatedAt, m.Size, preview(m, query.Text)}
	})
	showErrors := cli.NewTable(s, "ID STATE RETRIES CREATED BYTES PAYLOAD ERROR", func(m client.StoredMessage) []any {
		return []any{m.ID, m.State, m.Retries, m.CreatedAt, m.Size, preview(m, query.Text), fmt.Sprintf("%.*s", previewRunes, m.LastError)}
	})
	command := s.SpoolCommand(&cobra.Command{
		Use: "browse QUEUE", Short: "List or search messages, oldest first, and lease none",
		Example: "  bobbin browse jobs --state failed --error timeout\n  bobbin browse jobs --contains order-1042 --json",
	}, func(ctx context.Context, args []string) error {
		if limit < 1 || limit > maxBrowsed {
			return cli.Misuse("--limit must be from 1 to %d", maxBrowsed)
		}
		var found []client.StoredMessage
		for more := true; more; more = query.After != "" && len(found) < limit {
			query.Limit = min(limit-len(found), maxPageItems)
			page, err := s.Search(ctx, args[0], query)
			if err != nil {
				return err
			}
			found, query.After = append(found, page.Items...), page.Next
		}
		for i := range found {
			found[i].Handle = "" // It is a credential, and listings get pasted into tickets.
		}
		if slices.ContainsFunc(found, func(m client.StoredMessage) bool { return m.LastError != "" }) {
			show = showErrors
		}
		err := show.All(found, nil)
		if query.After != "" {
			fmt.Fprintf(s.Err, "There may be more: give --after %s\n", cli.Printable(query.After))
		}
		return err
	})
	flags := command.Flags()
	flags.StringVar(&query.State, "state", "", "only those in a `state`: delayed, visible, pending, failed or unavailable")
	flags.StringVar(&query.Text, "contains", "", "only those whose payload or headers have this `text`, in either case")
	flags.StringVar(&query.Error, "error", "", byErrorUsage)
	flags.StringVar(&query.After, "after", "", "start after this message `id`")
	cli.NumberVar(flags, &limit, "limit", "n", 50, "most `messages` to list, up to 100000")
	offer(command, "state", "delayed", "visible", "pending", "failed", "unavailable")
	return command
}

// offer has a shell complete a flag from a list.
func offer(command *cobra.Command, flag string, choices ...string) {
	if err := command.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)); err != nil {
		panic(err)
	}
}

// preview is a short stretch of the payload that shows the text, if any was sought.
func preview(m client.StoredMessage, sought string) string {
	part, start := payloadOf(m), 0
	lower := func(text string) string { // Unlike strings.ToLower, it keeps each byte's place.
		folded := []byte(text)
		for i, b := range folded {
			if 'A' <= b && b <= 'Z' {
				folded[i] += 'a' - 'A'
			}
		}
		return string(folded)
	}
	if at := strings.Index(lower(part), lower(sought)); at+len(sought) > previewRunes {
		start = max(at, 0)
	}
	shown := fmt.Sprintf("%.*s", previewRunes, part[start:])
	if m.Offset+start+len(shown) < m.Size {
		shown += "…"
	}
	if m.Offset+start > 0 {
		shown = "…" + shown
	}
	return shown
}

func inspectCommand() *cobra.Command {
	s := new(cli.Session)
	var raw bool
	command := s.SpoolCommand(&cobra.Command{
		Use: "inspect QUEUE ID", Short: "Show one message with its whole payload, and change nothing",
		Example: "  bobbin inspect jobs 1-17\n  bobbin inspect jobs 1-17 --raw | ./handle-job",
	}, func(ctx context.Context, args []string) error {
		m, err := s.Message(ctx, args[0], args[1])
		if refusal, ok := errors.AsType[*client.Error](err); ok && refusal.Kind == "message_not_found" {
			return fmt.Errorf("%w; `bobbin history %s %s` tells what became of it", err, args[0], args[1])
		}
		m.Handle = ""
		switch {
		case err != nil:
			return err
		case raw:
			return printRaw(s, payloadOf(m))
		case s.JSON:
			return s.PrintJSON(m)
		}
		field := cli.NewField
		fields := []cli.Field{
			field("ID", m.ID), field("SQS MessageId", m.SQSMessageID), field("State", m.State), field("Group", m.Group),
			field("Priority", unlessZero(m.Priority)), field("Unique key", m.UniqueKey), field("Retries", m.Retries),
			field("Last error", m.LastError), field("Dead letter of", m.Origin),
			field("Created", m.CreatedAt), field("Visible", m.VisibleAt), field("Lease ends", m.LeaseExpiresAt), field("Expires", m.ExpiresAt),
		}
		return printMessage(s, payloadOf(m), append(fields, headerFields(m.Headers, m.HeaderTypes)...)...)
	})
	command.Flags().BoolVar(&raw, "raw", false, "print only the payload")
	command.MarkFlagsMutuallyExclusive("raw", "json")
	return command
}
