package move

import (
	"bufio"
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/server/client"
)

type exporter struct {
	cli.Session
	// query has as its After the last message that has been written.
	query    client.ExportQuery
	exported int
}

func exportCommand() *cobra.Command {
	e := &exporter{query: client.ExportQuery{Limit: maxBatchMessages}}
	command := e.SpoolCommand(&cobra.Command{
		Use: "export QUEUE", Short: "Write a queue's messages as lines of JSON, and leave them there",
		Long: `Write the messages that a queue has now to standard output, in send order and one
JSON object a line. None is leased or removed. "bobbin import" reads the lines.`,
		Example: `  bobbin export jobs > jobs.jsonl
  bobbin export jobs --state failed | bobbin import jobs-to-fix`,
	}, e.run)
	command.Flags().StringVar(&e.query.State, "state", "", "only the messages in this `state`: delayed, visible, pending or failed")
	command.Flags().StringVar(&e.query.After, "after", "", "only the messages after this `id`, to go on with an export")
	return command
}

func (e *exporter) run(ctx context.Context, args []string) error {
	queue, err := e.Queue(ctx, args[0])
	if err != nil {
		return err
	}
	shown := newProgress(e.Err)
	if cli.IsTerminal(e.Out) { // The lines are the progress.
		shown = newProgress(io.Discard)
	}
	err = e.writePages(ctx, queue, shown)
	shown.clear()
	if err != nil && e.exported > 0 {
		return fmt.Errorf("%w; exported so far: %s; to go on, give --after %s", err, cli.Count(e.exported, "message"), e.query.After)
	} else if err != nil {
		return err
	}
	fmt.Fprintln(e.Err, "exported", cli.Count(e.exported, "message"))
	return nil
}

func (e *exporter) writePages(ctx context.Context, queue client.Queue, shown *progress) error {
	output := bufio.NewWriterSize(e.Out, 64<<10)
	e.Out = output
	for ctx.Err() == nil {
		page, err := e.Patient.Export(context.WithoutCancel(ctx), queue.Name, e.query)
		if err != nil || len(page.Items) == 0 {
			return err
		}
		for i := range page.Items {
			if err := e.PrintJSONLine(&page.Items[i]); err != nil {
				return err
			}
		}
		if err := output.Flush(); err != nil {
			return err
		}
		e.exported += len(page.Items)
		if page.Next == "" {
			return nil
		}
		e.query.After, e.query.Through = page.Next, page.Through
		shown.show("exported %d of the queue's %d messages", e.exported, queue.Stats.Total)
	}
	return errInterrupted
}
