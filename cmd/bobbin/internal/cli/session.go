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
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bobbin-queue/bobbin/server/client"
)

// Session is one run of a command. Its fields are set by the time that the command runs.
type Session struct {
	// Client retries only once, so that a person soon learns that the server is down.
	*client.Client
	// Patient retries for long enough to outlast a restart or a rate limit. It is for
	// work that is under way, such as the later batches of a send.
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
		if err := checkEmptyFlags(command.Flags()); err != nil {
			return err
		}
		s.In, s.Out, s.Err = command.InOrStdin(), command.OutOrStdout(), command.ErrOrStderr()
		return run(command.Context(), args)
	}
	return command
}

// SpoolCommand is a Command that takes --spool. If its first argument is QUEUE,
// a shell completes that from the server.
func (s *Session) SpoolCommand(command *cobra.Command, run Run) *cobra.Command {
	s.Command(command, run)
	command.Flags().StringVar(&s.spool, "spool", "default", "the spool's `name`")
	if words := strings.Fields(command.Use); len(words) > 1 && strings.Trim(words[1], "[].") == "QUEUE" {
		command.ValidArgsFunction = s.completeQueue
	}
	return command
}

// SpoolName is that of --spool.
func (s *Session) SpoolName() string { return s.spool }

// Group is a command that only holds others.
func Group(name, short string, commands ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{
		Use: name, Short: short, Args: cobra.ArbitraryArgs, SuggestionsMinimumDistance: 2,
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 0 {
				return command.Help()
			}
			if near := command.SuggestionsFor(args[0]); len(near) > 0 {
				return Misuse("%v; did you mean %s?", cobra.NoArgs(command, args), strings.Join(near, " or "))
			}
			return Misuse("%v", cobra.NoArgs(command, args))
		},
	}
	group.AddCommand(commands...)
	return group
}

// mayBeEmpty are the flags that filter a listing, resume one, or have a documented meaning for "".
var mayBeEmpty = []string{"after", "ca-file", "config", "contains", "from", "label", "match", "plan", "state"}

// checkEmptyFlags refuses a flag that is given as "", which usually comes from an
// unset shell variable. Taking it for the default would aim a purge at another
// server, or make a key for the operator's account in place of a tenant's.
func checkEmptyFlags(flags *pflag.FlagSet) (err error) {
	flags.Visit(func(flag *pflag.Flag) {
		isEmpty := flag.Value.Type() == "string" && flag.Value.String() == ""
		if isEmpty && !flag.Hidden && !slices.Contains(mayBeEmpty, flag.Name) {
			err = Misuse("--%s is empty; give it a value or leave it out", flag.Name)
		}
	})
	return err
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
	if err != nil {
		return err
	}
	options.Spool = s.spool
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
