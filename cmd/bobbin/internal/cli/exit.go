package cli

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/server/client"
)

// The exit codes, which docs/cli.md promises.
const (
	exitFailed = iota + 1
	exitMisuse
	exitNoMessage
	exitUnavailable
	exitUnconfirmed
)

// ErrNoMessage ends a command that waited for a message in vain.
var ErrNoMessage error = exitError{exitNoMessage, "no message came"}

type exitError struct {
	code    int
	message string
}

func (e exitError) Error() string { return e.message }

// Misuse is an error in the command line itself.
func Misuse(format string, args ...any) error {
	return exitError{exitMisuse, fmt.Sprintf(format, args...)}
}

// Execute runs the command line, reports any error, and returns the exit code.
func Execute(ctx context.Context, root *cobra.Command) int {
	// Cobra's errors about the command line have no type of their own. But they all
	// come before this hook, so an error is a misuse unless the hook has passed.
	var understood bool
	root.PersistentPreRunE = func(command *cobra.Command, _ []string) error {
		err := errors.Join(command.ValidateRequiredFlags(), command.ValidateFlagGroups())
		understood = err == nil
		return err
	}
	root.SilenceUsage, root.SilenceErrors = true, true
	command, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintln(root.ErrOrStderr(), "bobbin:", PrintableLines(err.Error()))
	code := exitFailed
	if exit, ok := errors.AsType[exitError](err); ok {
		code = exit.code
	} else if !understood {
		code = exitMisuse
	}
	if code == exitMisuse {
		fmt.Fprintf(root.ErrOrStderr(), "See `%s --help`.\n", command.CommandPath())
	}
	return code
}

var nextSteps = map[string]string{
	"queue_not_found":  ", or see `bobbin queue list`",
	"history_disabled": "; see `bobbin spool history --help`",
}

// Explain gives the error of a call its exit code and, where there is one, the next step.
func Explain(err error) error {
	if err == nil {
		return nil
	}
	code, hint := exitFailed, ""
	if exit, ok := errors.AsType[exitError](err); ok {
		code = exit.code
	} else if refusal, ok := errors.AsType[*client.Error](err); ok {
		hint = nextSteps[refusal.Kind]
		switch status := refusal.Status; {
		case refusal.FromProxy:
			code = exitUnavailable
		case status == http.StatusUnauthorized:
			hint = "; put a key's secret in BOBBIN_KEY, or give --key-file"
		case status == http.StatusServiceUnavailable, status == http.StatusTooManyRequests:
			code = exitUnavailable
		}
	} else if _, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		hint = "; name the authority with --ca-file or BOBBIN_CA_FILE"
	} else if _, ok := errors.AsType[*net.OpError](err); ok {
		code, hint = exitUnavailable, "; start `bobbin serve`, or name the server with --url or BOBBIN_URL"
	}
	if errors.Is(err, client.ErrUnconfirmed) {
		code = exitUnconfirmed
	}
	return exitError{code, Printable(err.Error()) + hint}
}
