package move

import (
	"context"
	"fmt"
	"time"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
)

const (
	maxConcurrency = 100
	maxVisibility  = 12 * time.Hour
)

type sqsOptions struct {
	queueURL         string
	concurrency      int
	visibility, wait time.Duration
}

func (o sqsOptions) check() error {
	switch {
	case o.concurrency < 1 || o.concurrency > maxConcurrency:
		return cli.Misuse("--concurrency must be from 1 to %d", maxConcurrency)
	case o.visibility < time.Second || o.visibility > maxVisibility || o.visibility%time.Second != 0:
		return cli.Misuse("--visibility-timeout must be whole seconds, from 1s to 12h")
	}
	return nil
}

// importFromSQS says what it will do, and changes nothing on either side until that is agreed.
func importFromSQS(ctx context.Context, s *cli.Session, args []string, options sqsOptions) error {
	if err := options.check(); err != nil {
		return err
	}
	from, err := openSource(ctx, options.queueURL)
	if err != nil {
		return err
	}
	queue := append(args, from.name)[0]
	tell(s, "Endpoint", "%s", from.endpoint)
	described, err := from.attributes(ctx, "All")
	if err != nil {
		return err
	}
	tell(s, "From", "%s, which has about %s", from.url, cli.Count(described.messages(), "message"))
	toMake, err := prepareQueue(ctx, s, queue, from, described)
	if err != nil {
		return err
	}
	if rule, isRule := deadLetterRule(described["RedrivePolicy"]); isRule {
		tell(s, "Note", "SQS counts the import's receives, and after %d gives a message to its queue %s; import that queue too", rule.MaxAttempts, rule.Queue)
	}
	if err := s.Confirm(ctx, "moves the messages to queue %s, and deletes them at %s", queue, from.endpoint); err != nil {
		return err
	}
	if toMake != nil {
		if err := toMake.apply(ctx, toMake.queue, false); err != nil {
			return err
		}
	}
	t := &transfer{sqsOptions: options, from: from, bookmark: bookmark{server: s.Patient, queue: queue}, shown: newProgress(s.Err), expected: described.messages()}
	err = t.run(ctx, described["QueueArn"])
	t.shown.clear()
	if err != nil {
		return fmt.Errorf("%w; imported so far: %s; the same command goes on from there", err, cli.Count(t.Imported, "message"))
	}
	return t.print(s)
}

func tell(s *cli.Session, label, format string, args ...any) {
	fmt.Fprintf(s.Err, "%-10s%s\n", label+":", cli.Printable(fmt.Sprintf(format, args...)))
}

// prepareQueue returns nil if the queue exists.
func prepareQueue(ctx context.Context, s *cli.Session, queue string, from *source, described attributes) (*blueprint, error) {
	existing, err := s.Queue(ctx, queue)
	switch {
	case err == nil && described.isFIFO() && !*existing.Settings.FIFO:
		return nil, fmt.Errorf("queue %s exists and is not FIFO, so it would not keep the groups in order; name another", queue)
	case err == nil:
		tell(s, "To", "queue %s, which exists and keeps its settings", queue)
		return nil, nil
	case !isMissing(err):
		return nil, err
	}
	b, err := newBlueprint(ctx, s, queue, described.isFIFO())
	if err != nil {
		return nil, err
	}
	tags, err := from.tags(ctx)
	if err != nil { // That takes a permission of its own, and the messages can move without it.
		b.leftOut = append(b.leftOut, "the tags: "+err.Error())
	}
	if err := b.draw(ctx, described, tags); err != nil {
		return nil, err
	}
	tell(s, "To", "queue %s, which will be made with the same settings", queue)
	for _, refused := range b.leftOut {
		tell(s, "Left out", "%s", refused)
	}
	if rule, isRule := deadLetterRule(described["RedrivePolicy"]); isRule && b.queue.Settings["deadLetter"] == nil {
		tell(s, "Later", "once queue %s is here, set the rule with: %s", rule.Queue, b.commandToSet(rule))
	}
	return b, nil
}
