// Package move has the commands that carry messages into a queue and out of it.
// docs/cli.md and docs/sqs.md are its reference.
//
// Invariant: an import that is ended at any moment, and run again, stores each
// message once. The server moves the import's bookmark in the same step as it
// stores a batch, and the next run starts from that bookmark.
package move

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
)

const (
	// maxBatchMessages is the server's own.
	maxBatchMessages = 1000
	// fullBatchBytes leaves room within the server's 8 MiB for one more message of any size.
	fullBatchBytes = 1 << 20
)

var errInterrupted = errors.New("interrupted")

// AddTo adds the commands, under a heading of their own in the help.
func AddTo(root *cobra.Command) {
	heading := &cobra.Group{ID: "move", Title: "Moving in and out:"}
	root.AddGroup(heading)
	for _, command := range []*cobra.Command{exportCommand(), importCommand()} {
		command.GroupID = heading.ID
		root.AddCommand(command)
	}
}

func importCommand() *cobra.Command {
	s := new(cli.Session)
	var again, create bool
	options := sqsOptions{visibility: 30 * time.Second, wait: 15 * time.Minute}
	var command *cobra.Command
	command = s.SpoolCommand(&cobra.Command{
		Use: "import [QUEUE]", Short: "Store the lines of an export, or move a queue here from SQS",
		Long: `Store the messages on standard input, one JSON object a line, as "bobbin export" writes them.

With --from-sqs, make the queue with the settings that it has in SQS, and move its
messages here. Each is deleted there once it is durable here. Credentials, region and
endpoint come from the AWS variables and files, as for any AWS SDK.

After an interruption, run the same command again: it goes on where it stopped.`,
		Example: `  bobbin import jobs < jobs.jsonl
  bobbin import --from-sqs https://sqs.eu-west-1.amazonaws.com/111122223333/jobs`,
	}, func(ctx context.Context, args []string) error {
		if options.queueURL != "" {
			return importFromSQS(ctx, s, args, options)
		}
		if slices.ContainsFunc([]string{"concurrency", "visibility-timeout", "wait"}, command.Flags().Changed) {
			return cli.Misuse("--concurrency, --visibility-timeout and --wait are for --from-sqs")
		}
		if len(args) == 0 {
			return cli.Misuse("name the queue to import into, or give --from-sqs")
		}
		if err := requireQueue(ctx, s, args[0], create); err != nil {
			return err
		}
		return importLines(ctx, s, args[0], again)
	})
	flags := command.Flags()
	flags.BoolVar(&again, "again", false, "start from the first line, even if the queue has had these lines before")
	flags.BoolVar(&create, "create", false, "make the queue if it is missing, with the default settings; it is FIFO if its name ends in .fifo")
	flags.StringVar(&options.queueURL, "from-sqs", "", "`URL` of the queue in SQS, whose name is the default for QUEUE")
	cli.NumberVar(flags, &options.concurrency, "concurrency", "", 16, "`number` of receives from SQS at once, up to 100")
	cli.DurationVar(flags, &options.visibility, "visibility-timeout", "how long SQS hides a message that is being moved")
	cli.DurationVar(flags, &options.wait, "wait", "how long to wait for messages that are delayed or in flight in SQS")
	command.MarkFlagsMutuallyExclusive("again", "from-sqs")
	command.MarkFlagsMutuallyExclusive("create", "from-sqs")
	return s.Destructive(command)
}

// tally is what an import prints at its end.
type tally struct {
	Imported int `json:"imported"`
	// Skipped counts the messages that had been stored before.
	Skipped int `json:"skipped"`
}

func (t tally) String() string {
	text := cli.Count(t.Imported, "message")
	if t.Skipped > 0 {
		text += ", and skipped " + cli.Count(t.Skipped, "message") + " imported before"
	}
	return text
}

func (t tally) print(s *cli.Session) error {
	if s.JSON {
		return s.PrintJSON(t)
	}
	return s.Done("imported", t)
}
