package recovery

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/past"
	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/admin"
	"github.com/bobbin-queue/bobbin/server"
	"github.com/bobbin-queue/bobbin/server/client"
)

func logCommand() *cobra.Command {
	return cli.Group("log", "Check, print or salvage the files of a stopped server", verifyCommand(), dumpCommand(), salvageCommand())
}

type finding struct {
	Spool string `json:"spool"`
	Text  string `json:"text"`
}

// report is the outcome of a look at every spool. People see each finding as it comes.
type report struct {
	Findings []finding              `json:"findings"`
	Spools   []client.RecoveryPoint `json:"spools"`

	session *cli.Session
}

func (r *report) note(found admin.Finding) {
	r.Findings = append(r.Findings, finding(found))
	if !r.session.JSON {
		fmt.Fprintln(r.session.Out, cli.Printable(found.Spool+": "+found.Text))
	}
}

func (r *report) finish(spools []admin.RecoveryPoint, err error) error {
	r.Spools = shapesOf(spools)
	if err == nil && r.session.JSON {
		return r.session.PrintJSON(r)
	}
	return PointsTable(r.session).All(r.Spools, err)
}

func verifyCommand() *cobra.Command {
	s := new(cli.Session)
	return onData(s, &cobra.Command{
		Use: "verify", Short: "Read every record and payload, and exit with 1 if any is damaged", Example: "  bobbin log verify --data ./bobbin-data",
	}, func(_ context.Context, dir string, options engine.Options, _ []string) error {
		r := report{session: s}
		if err := r.finish(options.Directory(dir).Verify(r.note)); err != nil {
			return err
		} else if len(r.Findings) > 0 {
			return errors.New("the directory is damaged; refill it from a replica, restore a backup, or run `bobbin log salvage`")
		}
		fmt.Fprintln(s.Err, "No damage was found.")
		return nil
	})
}

func dumpCommand() *cobra.Command {
	s := new(cli.Session)
	return onData(s, &cobra.Command{
		Use: "dump [SPOOL]", Short: "Print the events in a spool's log, without payloads or tokens",
		Example: "  bobbin log dump --data ./bobbin-data\n  bobbin log dump acme/orders --data ./bobbin-data --json",
	}, func(ctx context.Context, dir string, options engine.Options, args []string) error {
		output := bufio.NewWriter(s.Out)
		s.Out = output
		err := engine.Dump(options.Directory(dir), cmp.Or(append(args, engine.DefaultSpool)...), func(e engine.Event) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return past.PrintEvent(s, server.ShowEvent(e))
		}, func(found admin.Finding) {
			_ = output.Flush() // The last flush gives the same error.
			fmt.Fprintln(s.Err, cli.Printable(found.Text))
		})
		flushErr := output.Flush() // What was read before a failure is printed too.
		return cmp.Or(err, flushErr)
	})
}

func salvageCommand() *cobra.Command {
	s := new(cli.Session)
	var into string
	command := onData(s, &cobra.Command{
		Use: "salvage", Short: "Copy all that can be read into a new directory, and list what is dropped",
		Long: `Copy all that can be read into a new directory, and list what is dropped.

The original is never changed. It takes the settings of serve.`,
		Example: "  bobbin log salvage --data ./bobbin-data --into ./salvaged",
	}, func(_ context.Context, dir string, options engine.Options, _ []string) error {
		if into == "" {
			return cli.Misuse("give --into, with an empty or a new directory")
		}
		r := report{session: s}
		if err := r.finish(options.Directory(dir).Salvage(into, r.note)); err != nil {
			return err
		}
		return sayServable(s, into, options)
	})
	command.Flags().StringVar(&into, "into", "", "the empty `directory` to fill")
	return command
}
