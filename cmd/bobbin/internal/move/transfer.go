package move

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"golang.org/x/sync/errgroup"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/server/client"
)

// transfer moves the messages of a queue in SQS. Each of several carriers receives ten,
// has them stored, and only then deletes them. One goroutine stores for them all, so that
// they share a request and a sync.
//
// A FIFO group keeps its order, because SQS gives out no more of it until the messages
// that a carrier holds have been deleted.
type transfer struct {
	sqsOptions
	from     *source
	shown    *progress
	expected int
	intoFIFO bool

	// loads go from the carriers to the goroutine that stores, which alone uses the bookmark and the tally.
	loads chan load
	bookmark
	tally
	ledger *ledger
	// lastMove is when SQS last agreed to a delete, as the time since start.
	start    time.Time
	lastMove atomic.Int64
}

// load is what one carrier has received.
type load struct {
	messages []types.Message
	stored   chan<- error
}

// shorten gives an id of any length 16 characters.
func shorten(id string) string {
	sum := sha256.Sum256([]byte(id))
	return base64.RawURLEncoding.EncodeToString(sum[:12])
}

func keyOf(m *types.Message) string { return shorten(aws.ToString(m.MessageId)) }

func (t *transfer) run(ctx context.Context, queueARN string) error {
	into, err := t.server.Queue(ctx, t.queue)
	if err != nil {
		return err
	}
	t.intoFIFO = *into.Settings.FIFO
	if err := t.open(ctx, "sqs-"+shorten(queueARN)); err != nil {
		return err
	}
	t.ledger, t.loads, t.start = openLedger(t.text), make(chan load, t.concurrency), time.Now()
	storing := make(chan struct{})
	go func() {
		defer close(storing)
		t.storeLoads(context.WithoutCancel(ctx))
	}()
	carriers, carrying := errgroup.WithContext(ctx)
	for range t.concurrency {
		carriers.Go(func() error { return t.carry(carrying) })
	}
	err = carriers.Wait()
	close(t.loads)
	<-storing
	if err != nil || t.text == "" {
		return err
	}
	return t.advance(context.WithoutCancel(ctx), "", nil) // SQS has nothing left that could come twice.
}

// carry returns nil once the queue is empty.
func (t *transfer) carry(ctx context.Context) error {
	stored := make(chan error)
	for ctx.Err() == nil {
		asked := time.Now()
		messages, err := t.from.receive(ctx, t.visibility)
		if err != nil {
			return err
		}
		if len(messages) == 0 {
			if empty, err := t.isEmpty(ctx); empty || err != nil {
				return err
			}
			continue
		}
		t.loads <- load{messages, stored}
		if err := <-stored; err != nil {
			return err
		}
		deleted, err := t.from.delete(ctx, messages)
		if err != nil {
			return err
		}
		if len(deleted) > 0 {
			t.lastMove.Store(int64(time.Since(t.start)))
		} else if t.idle() > t.wait+t.visibility {
			return errors.New("SQS refuses to delete the messages that are stored here; give a longer --visibility-timeout")
		}
		// After the timeout, SQS may agree to a delete and yet keep the message.
		if time.Since(asked) < t.visibility {
			t.ledger.noteDeleted(deleted)
		}
	}
	return errInterrupted
}

func (t *transfer) idle() time.Duration {
	return time.Since(t.start) - time.Duration(t.lastMove.Load())
}

// isEmpty follows a receive that got nothing. It fails once messages have stayed out of reach for too long.
func (t *transfer) isEmpty(ctx context.Context) (bool, error) {
	counts, err := t.from.attributes(ctx, countNames...)
	left := counts.messages()
	switch {
	case err != nil || left == 0:
		return err == nil, err
	case t.idle() > max(t.wait, 2*time.Second): // Other carriers need a moment for those that they hold.
		return false, fmt.Errorf("SQS still has about %s, delayed or in flight for longer than --wait", cli.Count(left, "message"))
	case t.idle() > time.Second:
		t.shown.show("waiting for about %s, delayed or in flight in SQS", cli.Count(left, "message"))
	}
	return false, nil
}

// storeLoads takes all the loads that are waiting at once. After a failure it stores no
// more, since the bookmark may then be unknown.
func (t *transfer) storeLoads(ctx context.Context) {
	var failure error
	for first := range t.loads {
		loads := []load{first}
		for len(t.loads) > 0 {
			loads = append(loads, <-t.loads)
		}
		if failure == nil && t.Imported == 0 {
			failure = t.checkApart(ctx, &first.messages[0])
		}
		if failure == nil {
			failure = t.store(ctx, loads)
		}
		for _, l := range loads {
			l.stored <- failure
		}
	}
}

// checkApart refuses to move a queue into itself, which would never end.
func (t *transfer) checkApart(ctx context.Context, m *types.Message) error {
	found, err := t.server.Message(ctx, t.queue, aws.ToString(m.MessageId))
	if err == nil && found.SQSMessageID == aws.ToString(m.MessageId) {
		return fmt.Errorf("the source is queue %s itself; name another server with --url or BOBBIN_URL", t.queue)
	}
	return nil
}

func (t *transfer) store(ctx context.Context, loads []load) error {
	var batch []client.PortableMessage
	batchBytes := 0
	flush := func() error {
		if len(batch) == 0 {
			return nil
		}
		if err := t.advance(ctx, t.ledger.text(), batch); err != nil {
			return err
		}
		t.Imported += len(batch)
		t.shown.show("imported %d of about %s", t.Imported, cli.Count(max(t.Imported, t.expected), "message"))
		batch, batchBytes = nil, 0
		return nil
	}
	for _, l := range loads {
		for i := range l.messages {
			if isNew := t.ledger.noteStored(keyOf(&l.messages[i])); !isNew {
				t.Skipped++
				continue
			}
			message, bytes := portable(&l.messages[i], t.intoFIFO)
			batch, batchBytes = append(batch, message), batchBytes+bytes
			if batchBytes < fullBatchBytes {
				continue
			}
			if err := flush(); err != nil {
				return err
			}
		}
	}
	return flush()
}
