package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
)

const (
	// usualPayloadBytes is what a queue takes unless it has a MaxMessageBytes.
	usualPayloadBytes = 64 << 10
	maxBatchMessages  = 1000
	// maxBatchPayloads leaves a request room to spare, even with long keys.
	maxBatchPayloads = 4 << 20
)

// Producer gathers messages for one queue into batches. It has one batch on its
// way while the next fills, so it keeps the order of Add and needs no timer: a
// lone message leaves at once, and batches grow with the load. It is safe for
// concurrent use, and holds no goroutine while idle.
//
// A batch is stored whole or not at all, so one bad message fails its neighbours.
// On a FIFO queue a failed batch also stops the Producer, as later messages must
// not overtake it: every later message fails unsent, until Flush has returned
// the error. The caller can then add them again, in order.
type Producer struct {
	client *Client
	queue  string
	// payloadLimit is the queue's, once a large message has made it matter.
	payloadLimit atomic.Int64

	mu               sync.Mutex
	filling, sending *batch
	// failure is the first since the last Flush.
	failure error
	// fifo is nil until a failure makes the kind of queue matter.
	fifo *bool
}

var errStopped = errors.New("not sent, as it would overtake a message that failed on a FIFO queue; call Flush, and add the failed messages again")

type batch struct {
	messages []Message
	bytes    int
	// behindFailure is set if a message was added before the caller had learnt of an earlier failure.
	behindFailure bool
	done          chan struct{}
	receipt       Receipt
	err           error
}

// Producer returns a new Producer for a queue.
func (c *Client) Producer(queue string) *Producer { return &Producer{client: c, queue: queue} }

// Pending is a message that a Producer has taken.
type Pending struct {
	batch *batch
	place int
}

// Add takes a message, whose payload must not change until it has been sent.
// It waits only while a full batch is ahead.
func (p *Producer) Add(ctx context.Context, message Message) (Pending, error) {
	if err := p.checkSize(ctx, len(message.Payload)); err != nil {
		return Pending{}, err
	}
	for ctx.Err() == nil {
		pending, ahead, err := p.tryAdd(message)
		if ahead == nil {
			return pending, err
		}
		select {
		case <-ahead.done:
		case <-ctx.Done():
		}
	}
	return Pending{}, ctx.Err()
}

// checkSize keeps a message that is too large from failing its whole batch.
func (p *Producer) checkSize(ctx context.Context, size int) error {
	if size <= usualPayloadBytes || int64(size) <= p.payloadLimit.Load() {
		return nil
	}
	queue, err := p.client.Queue(ctx, p.queue)
	if err != nil {
		return err
	}
	limit := queue.Settings.PayloadLimit()
	p.payloadLimit.Store(int64(limit))
	if size > limit {
		return fmt.Errorf("a payload of %d bytes is over the limit of %d", size, limit)
	}
	return nil
}

// size is an upper bound on what a message adds to a batch, beside its keys.
func (m *Message) size() int {
	size := len(m.Payload)
	for name, value := range m.Headers {
		size += 3 * (2*len(name) + len(value) + len(m.HeaderTypes[name]) + 8) // Escaping can treble it.
	}
	return size
}

// tryAdd returns the batch to wait for if there is no room.
func (p *Producer) tryAdd(message Message) (_ Pending, ahead *batch, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.failure != nil && p.fifo != nil && *p.fifo {
		return Pending{}, nil, errStopped
	}
	if p.filling == nil {
		p.filling = &batch{done: make(chan struct{}), behindFailure: p.failure != nil}
	}
	b := p.filling
	if len(b.messages) == maxBatchMessages || (len(b.messages) > 0 && b.bytes+message.size() > maxBatchPayloads) {
		return Pending{}, p.sending, nil
	}
	b.messages, b.bytes = append(b.messages, message), b.bytes+message.size()
	pending := Pending{b, len(b.messages) - 1}
	if p.sending == nil {
		p.sending, p.filling = b, nil
		go p.send(b)
	}
	return pending, nil, nil
}

// send outlives the contexts of those who added; the client's attempts bound it.
func (p *Producer) send(b *batch) {
	for b != nil {
		sent := b
		sent.receipt, sent.err = p.store(context.Background(), sent)
		p.mu.Lock()
		b, p.sending, p.filling = p.filling, p.filling, nil
		p.failure = cmp.Or(p.failure, sent.err)
		if sent.err != nil && b != nil {
			b.behindFailure = true
		}
		p.mu.Unlock()
		sent.messages = nil
		close(sent.done)
	}
}

func (p *Producer) store(ctx context.Context, b *batch) (Receipt, error) {
	if b.behindFailure {
		fifo, err := p.isFIFO(ctx)
		if err != nil {
			return Receipt{}, fmt.Errorf("not sent, as an earlier batch failed and the queue may be FIFO: %w", err)
		}
		if fifo {
			return Receipt{}, errStopped
		}
	}
	return p.client.SendBatch(ctx, p.queue, b.messages)
}

// isFIFO asks the server once. Only the sending goroutine calls it, and so writes p.fifo.
func (p *Producer) isFIFO(ctx context.Context) (bool, error) {
	if p.fifo == nil {
		queue, err := p.client.Queue(ctx, p.queue)
		if err != nil {
			return false, err
		}
		p.mu.Lock()
		p.fifo = new(queue.Settings.isFIFO())
		p.mu.Unlock()
	}
	return *p.fifo, nil
}

// Wait returns the message's id once it is stored.
func (m Pending) Wait(ctx context.Context) (id string, err error) {
	if err := m.batch.wait(ctx); err != nil {
		return "", err
	}
	if m.batch.err != nil {
		return "", m.batch.err
	}
	return m.batch.receipt.IDs[m.place], nil
}

func (b *batch) wait(ctx context.Context) error {
	select {
	case <-b.done:
	case <-ctx.Done():
	}
	select {
	case <-b.done: // A known outcome outranks an ended context.
		return nil
	default:
		return fmt.Errorf("%w: %w", ErrUnconfirmed, ctx.Err())
	}
}

// Flush waits for every message added so far, and returns the first error of
// any batch since the last Flush. A Producer that this error stopped goes on.
func (p *Producer) Flush(ctx context.Context) error {
	p.mu.Lock()
	last := cmp.Or(p.filling, p.sending)
	p.mu.Unlock()
	if last != nil {
		if err := last.wait(ctx); err != nil {
			return err
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	failure := p.failure
	p.failure = nil
	return failure
}
