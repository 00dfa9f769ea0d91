package cli

import (
	"context"
	"regexp"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/server/client"
)

// completionTimeout keeps a slow server from freezing a shell.
const completionTimeout = 2 * time.Second

// completeQueue offers the first page of names that fit, or none if anything fails.
func (s *Session) completeQueue(command *cobra.Command, args []string, typed string) (names []string, _ cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	if err := s.connect(); err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	defer s.disconnect()
	ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
	defer cancel()
	page, _ := s.Queues(ctx, client.QueueQuery{Match: "^" + regexp.QuoteMeta(typed)})
	for _, queue := range page.Items {
		names = append(names, Printable(queue.Name))
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
