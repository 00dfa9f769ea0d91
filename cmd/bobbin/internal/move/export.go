package move

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/server/client"
)

type exporter struct {
	cli.Session
	// query has as its After the last message that has been written.
	query    client.ExportQuery
	exported int
	// resumed is the file of an earlier run, which takes the place of standard output.
	resumed string
}

func exportCommand() *cobra.Command {
	e := &exporter{query: client.ExportQuery{Limit: maxBatchMessages}}
	command := e.SpoolCommand(&cobra.Command{
		Use: "export QUEUE", Short: "Write a queue's messages as lines of JSON, and leave them there",
		Long: `Write the messages that a queue has now to standard output, in send order and one
JSON object a line. None is leased or removed. "bobbin import" reads the lines.`,
		Example: `  bobbin export jobs > jobs.jsonl
  bobbin export jobs --resume jobs.jsonl
  bobbin export jobs --state failed | bobbin import jobs-to-fix`,
	}, e.run)
	command.Flags().StringVar(&e.query.State, "state", "", "only the messages in this `state`: delayed, visible, pending or failed")
	command.Flags().StringVar(&e.query.After, "after", "", "only the messages after this `id`")
	command.Flags().StringVar(&e.resumed, "resume", "", "go on with the export in this `file`, from its last whole line")
	command.MarkFlagsMutuallyExclusive("after", "resume")
	return command
}

func (e *exporter) run(ctx context.Context, args []string) error {
	if e.query.After != "" && isFileWithText(e.Out) {
		return cli.Misuse("the file may end in an unfinished line; to go on with it, give --resume FILE in place of --after and >>")
	}
	queue, err := e.Queue(ctx, args[0])
	switch {
	case err != nil:
		return err
	case e.resumed != "":
		return e.resume(ctx, queue)
	}
	return e.write(ctx, queue)
}

func (e *exporter) resume(ctx context.Context, queue client.Queue) (err error) {
	file, err := os.OpenFile(e.resumed, os.O_RDWR|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	e.query.After, err = endAtWholeLine(file)
	if err != nil {
		return fmt.Errorf("%s: %w", e.resumed, err)
	}
	e.Out = file
	return e.write(ctx, queue)
}

func (e *exporter) write(ctx context.Context, queue client.Queue) error {
	shown := newProgress(e.Err)
	if cli.IsTerminal(e.Out) { // The lines are the progress.
		shown = newProgress(io.Discard)
	}
	err := e.writePages(ctx, queue, shown)
	shown.clear()
	if err != nil && e.exported > 0 {
		return fmt.Errorf("%w; exported so far: %s; to go on with a file, give --resume FILE", err, cli.Count(e.exported, "message"))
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
		shown.show("exported %d of the queue's %s", e.exported, cli.Count(queue.Stats.Total, "message"))
	}
	return errInterrupted
}
