package past

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/server/client"
)

func purgesCommand() *cobra.Command {
	s := new(cli.Session)
	return s.SpoolCommand(&cobra.Command{
		Use: "purges QUEUE", Short: "List a queue's purges and deletions, and whether each can be undone",
		Example: "  bobbin purges jobs\n  bobbin replay jobs --undo --position 10.1",
	}, func(ctx context.Context, args []string) error {
		page, err := s.Purges(ctx, args[0], "")
		all := page.Items
		for err == nil && page.Next != "" {
			page, err = s.Purges(ctx, args[0], page.Next)
			all = append(all, page.Items...)
		}
		return cli.NewTable(s, "TIME POSITION EVENT MESSAGES UNDO", func(p client.PastPurge) []any {
			var messages any = ""
			if p.Messages != nil {
				messages = *p.Messages
			}
			return []any{formatTime(p.Time), p.Position, p.Kind, messages, undoState(p)}
		}).All(all, err)
	})
}

func undoState(p client.PastPurge) string {
	switch {
	case p.Undone:
		return fmt.Sprintf("done: %d sent to %s", p.SentBack, p.Into)
	case p.SentBack > 0:
		return fmt.Sprintf("stopped: %d sent to %s", p.SentBack, p.Into)
	case p.Kept:
		return "possible"
	}
	return "not possible: no payloads are kept"
}
