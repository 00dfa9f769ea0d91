package queues

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/server/client"
)

// fullBatchBytes keeps a request well within the server's 8 MiB.
const fullBatchBytes = 4 << 20

var (
	errInterrupted = errors.New("interrupted")
	errEndOfInput  = errors.New("the input has ended")
)

type sender struct {
	cli.Session
	// name is that of a queue or, with toTopic, of a topic.
	name, file string
	toTopic    bool
	whole      bool
	// idempotencyKey is empty unless the user has chosen one.
	idempotencyKey string
	envelope       client.Message
	// maxBytes is the largest payload that it takes.
	maxBytes int
	tally    struct {
		Sent       int    `json:"sent"`
		Duplicates int    `json:"duplicates"`
		FirstID    string `json:"firstId,omitzero"`
		LastID     string `json:"lastId,omitzero"`
		// LastLine is that of the last message that was stored.
		LastLine int `json:"lastLine,omitzero"`
	}
}

func sendCommand() *cobra.Command {
	s := new(sender)
	return s.command(&cobra.Command{
		Use: "send QUEUE [PAYLOAD...]", Short: "Send arguments, or the lines of a file or of standard input",
		Long: `Send each argument as a message: all of them, or none.

With no payload, send each line of --file or of standard input, in order and in
batches. Blank lines are skipped. A bad line stops the command, which says how far it got.`,
		Example: `  bobbin send jobs hello world
  bobbin send jobs --file jobs.ndjson --delay 90s
  tail -f events.log | bobbin send events
  bobbin send images --whole --file logo.png`,
	})
}

func publishCommand() *cobra.Command {
	s := &sender{toTopic: true}
	command := s.command(&cobra.Command{
		Use: "publish TOPIC [PAYLOAD...]", Short: "Send to every queue that subscribes to a topic",
		Long: "Give messages to every subscription of a topic that wants them. They are read as `bobbin send` reads them.",
		Example: `  bobbin publish orders '{"id": 7}' -H kind=paid
  bobbin publish orders --file orders.ndjson`,
	})
	command.Flags().Lookup("unique-key").Hidden = true // A topic refuses it.
	return command
}

func (s *sender) command(command *cobra.Command) *cobra.Command {
	s.SpoolCommand(command, s.run)
	flags := command.Flags()
	flags.StringVarP(&s.file, "file", "f", "", "`file` to read in place of standard input")
	flags.BoolVar(&s.whole, "whole", false, "send the input as one message, byte for byte")
	addMessageFlags(flags, &s.envelope)
	flags.Func("deliver-at", "`time` to keep the messages from receivers until, as in 2030-01-31T09:30:00Z; up to 366 days ahead", func(text string) (err error) {
		s.envelope.DeliverAt, err = time.Parse(time.RFC3339, text)
		if err != nil {
			return errors.New("a time looks like 2030-01-31T09:30:00Z or 2030-01-31T09:30:00+01:00")
		}
		return nil
	})
	command.MarkFlagsMutuallyExclusive("delay", "deliver-at")
	flags.StringVar(&s.envelope.DedupKey, "dedup-key", "", "`key` that makes a single message a duplicate, within the queue's dedup window")
	flags.StringVar(&s.idempotencyKey, "idempotency-key", "", "`key` that makes it safe to run the same command again, for 5m")
	return command
}

func (s *sender) run(ctx context.Context, args []string) error {
	payloads := args[1:]
	s.name = args[0]
	if len(payloads) == 1 && payloads[0] == "-" {
		payloads = nil
	}
	switch {
	case len(payloads) > 0 && (s.file != "" || s.whole):
		return cli.Misuse("give payloads as arguments, or --file or --whole, but not both")
	case len(payloads) > maxPageItems:
		return cli.Misuse("give at most %d payloads as arguments; more can be lines of standard input", maxPageItems)
	case s.envelope.DedupKey != "" && len(payloads) != 1 && !s.whole:
		return cli.Misuse("--dedup-key is for a single message: one argument, or --whole")
	case s.envelope.UniqueKey != "" && len(payloads) != 1 && !s.whole:
		return cli.Misuse("--unique-key is for a single message: one argument, or --whole")
	case s.idempotencyKey != "" && len(payloads) == 0 && !s.whole: // Lines fall into batches by chance.
		return cli.Misuse("--idempotency-key is for arguments, or --whole")
	}
	// A wrong name or URL is reported before any input is used up.
	if err := s.learnLimit(ctx); err != nil {
		return err
	}
	if len(payloads) > 0 {
		return s.sendArguments(ctx, payloads)
	}
	if s.file != "" && s.file != "-" {
		file, err := os.Open(s.file)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		s.In = file
	}
	if cli.IsTerminal(s.In) {
		fmt.Fprintln(s.Err, "Reading from the terminal; Ctrl-D ends the input.")
	}
	if s.whole {
		return s.sendWhole(ctx)
	}
	return s.sendLines(ctx)
}

func (s *sender) learnLimit(ctx context.Context) error {
	if s.toTopic {
		topic, err := s.Topic(ctx, s.name)
		s.maxBytes = client.Settings{MaxMessageBytes: topic.Settings.MaxMessageBytes}.PayloadLimit()
		return err
	}
	queue, err := s.Queue(ctx, s.name)
	s.maxBytes = queue.Settings.PayloadLimit()
	return err
}

func (s *sender) sendArguments(ctx context.Context, payloads []string) error {
	batch := make([]line, len(payloads))
	for i, payload := range payloads {
		batch[i].payload = []byte(payload)
		if len(payload) > s.maxBytes {
			return fmt.Errorf("payload %d is over the limit of %d bytes for a message; nothing was sent", i+1, s.maxBytes)
		}
	}
	if err := s.store(ctx, batch); err != nil {
		return err
	}
	return s.printTally()
}

func (s *sender) sendWhole(ctx context.Context) error {
	read := make(chan line, 1)
	go func() { // A signal does not end a read.
		payload, err := io.ReadAll(io.LimitReader(s.In, int64(s.maxBytes)+1))
		read <- line{payload: payload, err: err}
	}()
	select {
	case input := <-read:
		if input.err != nil {
			return input.err
		} else if len(input.payload) > s.maxBytes {
			return fmt.Errorf("the input is over the limit of %d bytes for a message; nothing was sent", s.maxBytes)
		}
		return s.sendArguments(ctx, []string{string(input.payload)})
	case <-ctx.Done():
		return errInterrupted
	}
}

func (s *sender) sendLines(ctx context.Context) error {
	reading, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	lines, showProgress := streamLines(reading, s.In, s.maxBytes), cli.IsTerminal(s.Err) && !cli.IsTerminal(s.In)
	var end error
	for end == nil {
		var batch []line
		batch, end = gather(ctx, lines, s.headerBytes())
		if len(batch) == 0 {
			break
		}
		if err := s.store(ctx, batch); err != nil {
			end = fmt.Errorf("lines %d to %d: %w", batch[0].number, batch[len(batch)-1].number, err)
		} else if showProgress {
			fmt.Fprintf(s.Err, "\rsent %s", cli.Count(s.tally.Sent, "message"))
		}
	}
	if showProgress {
		fmt.Fprint(s.Err, "\r\x1b[K")
	}
	switch {
	case errors.Is(end, errEndOfInput):
		return s.printTally()
	case s.JSON:
		_ = s.printTally() // The error that ended the input matters more.
	}
	if s.tally.Sent == 0 {
		return fmt.Errorf("%w; nothing was sent before that", end)
	}
	return fmt.Errorf("%w; already sent: %s, up to line %d", end, cli.Count(s.tally.Sent, "message"), s.tally.LastLine)
}

// headerBytes is an upper bound on what the headers add to each message of a request.
func (s *sender) headerBytes() (bytes int) {
	for name, value := range s.envelope.Headers {
		bytes += 3 * (len(name) + len(value) + 4)
	}
	return bytes
}

// gather waits for one line and takes those that are ready behind it, so a slow
// pipe is not held up and a file goes in full batches. Its error is why no more will come.
func gather(ctx context.Context, lines <-chan line, perMessage int) (batch []line, end error) {
	for size := 0; ctx.Err() == nil; {
		if len(batch) == maxPageItems || size >= fullBatchBytes || (len(batch) > 0 && len(lines) == 0) {
			return batch, nil
		}
		select {
		case next, open := <-lines:
			if !open || next.err != nil {
				return batch, cmp.Or(next.err, errEndOfInput)
			}
			batch, size = append(batch, next), size+len(next.payload)+perMessage
		case <-ctx.Done():
		}
	}
	return nil, errInterrupted
}

// store lets a request outlast a signal, so that the tally is exact.
func (s *sender) store(ctx context.Context, batch []line) error {
	messages := make([]client.Message, len(batch))
	for i := range batch {
		messages[i] = s.envelope
		messages[i].Payload = batch[i].payload
	}
	send := s.Patient.SendBatchOnce
	if s.toTopic {
		send = s.Patient.PublishBatchOnce
	}
	receipt, err := send(context.WithoutCancel(ctx), s.name, cmp.Or(s.idempotencyKey, rand.Text()), messages)
	if err != nil {
		return err
	}
	t, last := &s.tally, len(batch)-1
	t.Sent, t.Duplicates = t.Sent+len(batch)-len(receipt.Duplicates), t.Duplicates+len(receipt.Duplicates)
	t.FirstID, t.LastID, t.LastLine = cmp.Or(t.FirstID, receipt.IDs[0]), receipt.IDs[last], batch[last].number
	return nil
}

func (s *sender) printTally() error {
	switch t := s.tally; {
	case s.JSON:
		return s.PrintJSON(t)
	case t.Duplicates > 0:
		return s.Done("sent nothing: it is a duplicate of", t.FirstID)
	case t.Sent == 0:
		return s.Done("sent", "0 messages")
	case t.Sent == 1:
		return s.Done("sent", "1 message, "+t.FirstID)
	default:
		return s.Done("sent", fmt.Sprintf("%d messages, %s to %s", t.Sent, t.FirstID, t.LastID))
	}
}
