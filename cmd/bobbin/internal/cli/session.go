// Package cli has what the commands that call a running server share: the
// connection, output, confirmation, durations and exit codes.
//
// Invariant: text that goes through this package cannot control a terminal.
package cli

import (
	"cmp"
	"context"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/server/client"
)

// Session is one run of a command. Its fields are set by the time that the command runs.
type Session struct {
	// Client gives up at once on a server that is away, as a person would want.
	*client.Client
	// Patient rides out a restart or a rate limit, for work that is under way.
	Patient *client.Client
	JSON    bool
	In      io.Reader
	// Out is for results, and Err for questions, progress and hints.
	Out, Err io.Writer

	credentials Credentials
	url, spool  string
	yes         bool
}

// Run is the body of a command.
type Run func(ctx context.Context, args []string) error

// Command gives a command the connection flags and --json, and checks its
// arguments against its Use: NAME is one, [NAME] is optional and NAME... repeats.
func (s *Session) Command(command *cobra.Command, run Run) *cobra.Command {
	flags := command.Flags()
	flags.StringVar(&s.url, "url", "", "the server's `URL` (default: BOBBIN_URL, or http://127.0.0.1:9324)")
	s.credentials.AddFlags(flags)
	return s.Offline(command, func(ctx context.Context, args []string) error {
		if err := s.connect(); err != nil {
			return err
		}
		defer s.disconnect()
		return Explain(run(ctx, args))
	})
}

// Offline is a Command that calls no server.
func (s *Session) Offline(command *cobra.Command, run Run) *cobra.Command {
	command.Flags().BoolVar(&s.JSON, "json", false, "print JSON")
	command.Args, command.ValidArgsFunction = checkArguments, cobra.NoFileCompletions
	command.RunE = func(command *cobra.Command, args []string) error {
		s.In, s.Out, s.Err = command.InOrStdin(), command.OutOrStdout(), command.ErrOrStderr()
		return run(command.Context(), args)
	}
	return command
}

// SpoolCommand is a Command that takes --spool. If its first argument is QUEUE,
// a shell completes that from the server.
func (s *Session) SpoolCommand(command *cobra.Command, run Run) *cobra.Command {
	s.Command(command, func(ctx context.Context, args []string) error {
		if s.spool == "" { // An unset shell variable must not aim a purge at the default.
			return Misuse("--spool is empty")
		}
		return run(ctx, args)
	}).Flags().StringVar(&s.spool, "spool", "default", "the spool's `name`")
	if words := strings.Fields(command.Use); len(words) > 1 && strings.Trim(words[1], "[].") == "QUEUE" {
		command.ValidArgsFunction = s.completeQueue
	}
	return command
}

// Group is a command that only holds others.
func Group(name, short string, commands ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{
		Use: name, Short: short, Args: cobra.ArbitraryArgs, SuggestionsMinimumDistance: 2,
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 0 {
				return command.Help()
			} else if near := command.SuggestionsFor(args[0]); len(near) > 0 {
				return Misuse("%v; did you mean %s?", cobra.NoArgs(command, args), strings.Join(near, " or "))
			}
			return Misuse("%v", cobra.NoArgs(command, args))
		},
	}
	group.AddCommand(commands...)
	return group
}

func checkArguments(command *cobra.Command, args []string) error {
	var required, allowed int
	for _, word := range strings.Fields(command.Use)[1:] {
		if word == "--" || word == "[flags]" {
			continue
		}
		allowed++
		if strings.Contains(word, "...") {
			allowed += len(args)
		}
		if word[0] != '[' {
			required++
		}
	}
	if len(args) < required || len(args) > allowed || (len(args) > 0 && args[0] == "") {
		return Misuse("usage: %s", command.UseLine())
	}
	return nil
}

func (s *Session) connect() error {
	options, err := s.credentials.Options()
	options.Spool = s.spool
	if err != nil {
		return err
	}
	url := cmp.Or(s.url, os.Getenv("BOBBIN_URL"), "http://127.0.0.1:9324")
	s.Patient, err = client.New(url, options)
	if err != nil {
		return err
	}
	options.Attempts = 2
	s.Client, err = client.New(url, options)
	return err
}

func (s *Session) disconnect() {
	s.Close()
	s.Patient.Close()
}
