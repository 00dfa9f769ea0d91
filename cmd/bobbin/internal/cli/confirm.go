package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// Destructive gives --yes to a command that calls Confirm.
func (s *Session) Destructive(command *cobra.Command) *cobra.Command {
	command.Flags().BoolVarP(&s.yes, "yes", "y", false, "go ahead without asking; it cannot be undone")
	return command
}

// Agreed reports whether --yes was given, so that Confirm will ask nothing.
func (s *Session) Agreed() bool { return s.yes }

// Confirm returns nil if --yes was given, or if a person agrees. The format
// completes a sentence that starts with "This", as in "deletes queue %s".
func (s *Session) Confirm(ctx context.Context, format string, args ...any) error {
	consequence := Printable(fmt.Sprintf(format, args...))
	if s.yes {
		return nil
	}
	if !IsTerminal(s.In) {
		return Misuse("this %s; give --yes to go ahead", consequence)
	}
	fmt.Fprintf(s.Err, "This %s. Go ahead? [y/N] ", consequence)
	answers := make(chan string, 1)
	go func() { // The read has its own goroutine, as Ctrl-C does not interrupt it.
		line, _ := bufio.NewReader(s.In).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		if answer == "y" || answer == "yes" {
			return nil
		}
	case <-ctx.Done():
		fmt.Fprintln(s.Err)
	}
	return errors.New("nothing was changed")
}
