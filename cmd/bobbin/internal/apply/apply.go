// Package apply has the command that brings a running server up to what a
// configuration file declares. docs/configuration.md is its reference.
//
// The server compares each spool with its declarations. This package asks it
// twice: first for the difference, and then to make exactly that.
package apply

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/config"
	"github.com/bobbin-queue/bobbin/server/client"
)

type applier struct {
	cli.Session
	dryRun, prune bool
	steps         []*step
}

// step is one request, and the changes that it makes.
type step struct {
	Account string          `json:"account"`
	Spool   string          `json:"spool,omitzero"`
	Changes []client.Change `json:"changes"`
	// run marks the changes that it has made.
	run func(context.Context, *step) error
}

// Command returns `bobbin apply`.
func Command() *cobra.Command {
	a := new(applier)
	command := a.Command(&cobra.Command{
		Use: "apply FILE", Short: "Bring a running server up to what a configuration file declares",
		Long: `Show how a running server or cluster differs from the accounts, spools, queues, schedules,
topics and subscriptions that a file declares, and make those changes. It asks first if
any would lose something. What the file does not declare stays, unless --prune is given.`,
		Example: "  bobbin apply bobbin.toml --dry-run\n  bobbin apply bobbin.toml\n  bobbin apply bobbin.toml --prune --yes",
	}, a.run)
	command.ValidArgsFunction = nil // A shell then completes the names of files.
	command.Flags().BoolVar(&a.dryRun, "dry-run", false, "show the difference, and change nothing")
	command.Flags().BoolVar(&a.prune, "prune", false, "delete the queues, topics, schedules, subscriptions and tags that are not declared, in the spools that the file is about")
	return a.Destructive(command)
}

func (a *applier) run(ctx context.Context, args []string) error {
	declared, err := config.LoadRemote(args[0])
	if err != nil {
		return err
	}
	if err := a.compare(ctx, declared); err != nil {
		return err
	}
	if len(declared.ForNextStart) > 0 {
		fmt.Fprintf(a.Err, "Not compared, as only a node's start acts on them: %s.\n", strings.Join(declared.ForNextStart, ", "))
	}
	if !a.JSON {
		a.printDifference()
	}
	if !a.dryRun {
		err = a.makeChanges(ctx)
	}
	if a.JSON {
		return errors.Join(err, a.PrintJSON(a.steps))
	}
	if err == nil {
		a.printOutcome()
	}
	return err
}

func (a *applier) makeChanges(ctx context.Context) error {
	if losses := a.losses(); len(losses) > 0 {
		if err := a.Confirm(ctx, "cannot be undone: %s", strings.Join(losses, "; ")); err != nil {
			return err
		}
	}
	for _, s := range a.steps {
		err := s.run(ctx, s)
		if made, all := a.count(); err != nil && made > 0 {
			return fmt.Errorf("%w; %d of %d changes were made, and another run shows the rest", err, made, all)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (a *applier) count() (made, all int) {
	for _, s := range a.steps {
		for _, change := range s.Changes {
			all++
			if change.Made {
				made++
			}
		}
	}
	return made, all
}
