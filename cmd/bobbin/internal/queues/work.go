package queues

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/engine/settings"
	"github.com/bobbin-queue/bobbin/server/client"
)

const maxConcurrency = 1000

type worker struct {
	cli.Session
	options client.WorkOptions
	timeout time.Duration
	tally   struct {
		Acked    int `json:"acked"`
		NotAcked int `json:"notAcked"`
	}
}

func workCommand() *cobra.Command {
	w := &worker{options: client.WorkOptions{Grace: 30 * time.Second}}
	command := &cobra.Command{
		Use: "work QUEUE... [flags] -- COMMAND [ARG...]", Short: "Run a command for each message",
		Long: `Run a command for each message, with the payload on its standard input, and renew
the lease while it runs. Exit 0 acks the message. Anything else nacks it, and the
exit status and the end of standard error become the message's last error.

The command gets BOBBIN_QUEUE, BOBBIN_MESSAGE_ID, BOBBIN_ATTEMPT, BOBBIN_RETRIES and
BOBBIN_GROUP, the headers as JSON in BOBBIN_HEADERS, and TRACEPARENT and TRACESTATE.

A retry waits for the queue's backoff or, if it has none, for --backoff. On a FIFO
queue each group runs one at a time and in order, and groups run side by side.

Ctrl-C or SIGTERM takes no more messages, and lets running commands finish. After
--grace, or a second signal, they are ended and their messages released.`,
		Example: `  bobbin work jobs -- ./resize.sh
  bobbin work mail --concurrency 8 --timeout 2m -- python3 send_mail.py
  bobbin work jobs --until-empty -- sh -c 'cat > "out/$BOBBIN_MESSAGE_ID"'`,
	}
	w.SpoolCommand(command, func(ctx context.Context, args []string) error {
		switch {
		case command.ArgsLenAtDash() < 1 || command.ArgsLenAtDash() == len(args): // Without it, the command's flags would be taken for ours.
			return cli.Misuse("put -- between the queue and the command")
		case w.options.Concurrency < 1 || w.options.Concurrency > maxConcurrency:
			return cli.Misuse("--concurrency must be from 1 to %d", maxConcurrency)
		}
		return w.run(ctx, args[:command.ArgsLenAtDash()], args[command.ArgsLenAtDash():])
	})
	flags := command.Flags()
	cli.NumberVar(flags, &w.options.Concurrency, "concurrency", "c", 1, "`number` of commands to run at once for each queue, up to 1000")
	cli.DurationVar(flags, &w.timeout, "timeout", "end a command that runs for longer, and nack its message")
	cli.DurationVar(flags, &w.options.Grace, "grace", "how long a stop waits for running commands")
	flags.Func("backoff", "`first,longest` delay of a retry, or off; a queue's own backoff comes first (default 1s,5m)", func(text string) error {
		var given client.Settings
		err := parseSetting(settings.Named("retryBackoff"), text, &given)
		w.options.Backoff = given.RetryBackoff
		return err
	})
	flags.BoolVar(&w.options.UntilEmpty, "until-empty", false, "exit once no message is visible or delayed")
	return command
}

func (w *worker) run(signalled context.Context, queues, argv []string) error {
	if _, err := exec.LookPath(argv[0]); err != nil {
		return err
	}
	for _, queue := range queues {
		if _, err := w.Queue(signalled, queue); err != nil { // The patient client would take long to give up.
			return err
		}
	}
	working, stop := context.WithCancelCause(signalled)
	defer stop(nil)
	aborted, release := onSecondSignal()
	defer release()
	j := job{argv: argv, timeout: w.timeout, stdout: w.Out, stderr: w.Err}
	w.Out = w.Err // Standard output belongs to the commands.
	defer context.AfterFunc(signalled, func() {
		if !w.JSON {
			fmt.Fprintln(w.Err, "bobbin: stopping once running commands finish; a second signal ends them")
		}
	})()

	w.options.Report, w.options.Grace = w.report, max(w.options.Grace, time.Nanosecond) // 0 would mean the default.
	handle := func(ctx context.Context, d client.Delivery) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(aborted, cancel)()
		err := j.run(ctx, d)
		// A command that cannot start would use up the retries of every message.
		if errors.Is(err, errNotStarted) {
			stop(err)
		}
		// A service manager may signal the commands along with us.
		if errors.Is(err, errNotStarted) || (working.Err() != nil && endedBySignal(err)) {
			return fmt.Errorf("%w: %w", context.Canceled, err)
		}
		return err
	}
	handlers := map[string]client.Handler{}
	for _, queue := range queues {
		handlers[queue] = handle
	}
	err := w.Patient.WorkQueues(working, w.options, handlers)
	if cause := context.Cause(working); errors.Is(cause, errNotStarted) {
		err = cause
	}
	return errors.Join(err, w.printTally())
}

// onSecondSignal takes over from main, which would die and leave the commands running.
func onSecondSignal() (context.Context, func()) {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		defer signal.Stop(signals)
		for range 2 {
			select {
			case <-signals:
			case <-ctx.Done():
			}
		}
		cancel()
	}()
	return ctx, cancel
}

func (w *worker) report(id string, err error) {
	if err == nil {
		w.tally.Acked++
		return
	}
	subject := "receiving"
	if id != "" {
		subject = "message " + id
		w.tally.NotAcked++
	}
	text := err.Error()
	if failure, ok := errors.AsType[*commandError](err); ok { // Its standard error has been printed already.
		text = strings.Replace(text, failure.Error(), failure.cause.Error(), 1)
	}
	if w.JSON {
		_ = w.PrintJSONLine(struct { // Work goes on without its log.
			ID    string `json:"id,omitzero"`
			Error string `json:"error"`
		}{id, cli.Printable(text)})
	} else {
		fmt.Fprintln(w.Err, "bobbin:", cli.Printable(subject+": "+text))
	}
}

func (w *worker) printTally() error {
	if w.JSON {
		return w.PrintJSONLine(w.tally)
	}
	return w.Done("bobbin:", fmt.Sprintf("%d acked, %d not acked", w.tally.Acked, w.tally.NotAcked))
}
