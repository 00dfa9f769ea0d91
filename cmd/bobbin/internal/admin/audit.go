package admin

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/server/client"
)

func auditCommand() *cobra.Command {
	s, query := new(session), client.AuditQuery{Limit: 1000}
	command := s.command("audit", "Show who changed what, oldest first", "bobbin audit --action queue.purge --since 7d\n  bobbin audit --outcome refused --json",
		func(ctx context.Context, _ string) error { return s.printActs(ctx, query) })
	flags := command.Flags()
	flags.StringVar(&query.Account, "account", "", "only the acts on the account of this `name`")
	flags.StringVar(&query.Spool, "spool", "", "only those in the spool of this `name`")
	flags.StringVar(&query.Target, "target", "", "only those on the queue, topic, key or node of this `name`")
	flags.StringVar(&query.Key, "key", "", "only those of the key with this `id`")
	flags.StringVar(&query.Action, "action", "", "only this `action`, such as queue.purge, or all of a kind, such as queue")
	flags.StringVar(&query.Outcome, "outcome", "", "only this `outcome`: done, refused or unknown")
	flags.Var((*cli.Moment)(&query.Since), "since", "only those since this time: RFC 3339, or a duration ago")
	flags.Var((*cli.Moment)(&query.Until), "until", "and before this time")
	return command
}

// printActs prints a page at a time, as the log can hold a million.
func (s *session) printActs(ctx context.Context, query client.AuditQuery) error {
	for {
		page, err := s.Admin().Audit(ctx, query)
		for i := 0; err == nil && i < len(page.Items); i++ {
			err = s.printAct(page.Items[i])
		}
		if err != nil || page.Next == "" {
			return err
		}
		query.After = page.Next
	}
}

func (s *session) printAct(act client.Act) error {
	if s.JSON {
		return s.PrintJSONLine(act)
	}
	line := act.Time.UTC().Format(time.RFC3339) + " " + act.Outcome + " " + quoteIfNeeded(act.Action)
	fields := [][2]string{
		{"account", act.Account}, {"spool", act.Spool}, {"target", act.Target}, {"key", act.Key}, {"from", act.From}, {"api", act.API}, {"detail", act.Detail},
	}
	for _, field := range fields {
		if field[1] != "" {
			line += " " + field[0] + "=" + quoteIfNeeded(field[1])
		}
	}
	if act.Skipped > 0 {
		line += fmt.Sprintf(" skipped=%d", act.Skipped)
	}
	_, err := fmt.Fprintln(s.Out, cli.Printable(line))
	return err
}

// quoteIfNeeded keeps a caller's text from passing for more fields.
func quoteIfNeeded(text string) string {
	if strings.ContainsAny(text, ` ="`) {
		return strconv.Quote(text)
	}
	return text
}
