package engine

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/bobbin-queue/bobbin/engine/eventloop"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/replica"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/token"
)

// ReceiveOptions shape a receive. The zero value asks for one message, at once.
type ReceiveOptions struct {
	// Max is how many messages to lease at most: up to 1,000, 1 by default.
	Max int
	// MaxBytes bounds their payloads together, 16 MiB at most and by default.
	// It never excludes the first message.
	MaxBytes int
	// Wait is how long to wait for a first message, up to 20 seconds.
	Wait time.Duration
	// Alive, if set, is asked when a message turns up during the wait. If it
	// says no, the wait ends and nothing is leased. It must be quick, must not
	// call the spool, and may run on another goroutine.
	Alive func() bool
	// Buffer, if set, lends its memory to the result.
	Buffer *Buffer
	// Visibility, if set, delivers under a visibility timeout in place of a lease.
	Visibility *Visibility
}

// Buffer spares a busy receiver its allocations. Each receive into it
// overwrites the deliveries and payloads of the last, so it serves one
// goroutine at a time. The zero Buffer is ready to use.
type Buffer struct {
	granted    []state.MessageView
	reading    replica.Reading
	leases     []byte
	deliveries []Delivery
}

// Delivery is a message that one receiver has, until it is settled or its time runs out.
type Delivery struct {
	Lease    Lease
	ID       ID
	Payload  []byte
	Group    string
	Priority int
	// LastError is that of the latest attempt that gave one.
	LastError string
	// Attempt numbers the message's deliveries from 1, through every API. A lease
	// that was released is not counted.
	Attempt int
	// Retries counts only the leases that were nacked or timed out.
	Retries   int
	CreatedAt time.Time
	// LeaseExpiresAt is zero if the lease has no timeout.
	LeaseExpiresAt time.Time
	// Details is always set under a visibility timeout, and otherwise nil if there would be nothing in it.
	Details *Details
}

var errReceiveCount = fault.New(fault.Invalid, "a receive takes 1 to %d messages (fixed bound, scope: request)", state.MaxBatchMessages)

// Receive leases messages by priority, and then longest visible first within the order
// that groups impose. So a message that comes back goes behind those that were waiting. On a
// FIFO queue it stays first in its group, and the group goes behind the others.
//
// It returns as soon as there is one, or with none when the wait is over.
func (s *Spool) Receive(ctx context.Context, queue string, options ReceiveOptions) ([]Delivery, error) {
	switch {
	case options.Max < 0 || options.Max > state.MaxBatchMessages:
		return nil, errReceiveCount
	case options.MaxBytes < 0 || options.MaxBytes > state.MaxBatchBytes:
		return nil, fault.New(fault.Invalid, "a receive takes at most %d bytes (fixed bound, scope: request)", state.MaxBatchBytes)
	case options.Wait < 0 || options.Wait > state.MaxWait:
		return nil, fault.New(fault.Invalid, "the wait must be 0 to %s (fixed bound, scope: request)", state.MaxWait)
	}
	visibility, err := options.Visibility.command()
	if err != nil {
		return nil, err
	}
	buffer := options.Buffer
	if buffer == nil {
		buffer = new(Buffer)
	}
	poll := replica.Poll{
		Queue:   queue,
		Receive: state.Receive{Max: cmp.Or(options.Max, 1), MaxBytes: cmp.Or(options.MaxBytes, state.MaxBatchBytes), Visibility: visibility},
		Wait:    options.Wait,
		Alive:   options.Alive,
		Buffer:  buffer.granted,
	}
	delivered, err := s.receive(ctx, poll, buffer)
	if !delivered {
		return nil, err
	}
	return s.deliveries(buffer, visibility != nil), nil
}

// maxUnreadableGrants bounds how often one receive tries again because it could read
// none of the payloads that it was granted.
const maxUnreadableGrants = 32

// receive is the one way in which messages are delivered. The spool commits the
// deliveries, and then their payloads are read into the buffer. A message whose payload
// cannot be read is set aside, and if that leaves none, the receive is tried again.
func (s *Spool) receive(ctx context.Context, poll replica.Poll, buffer *Buffer) (delivered bool, err error) {
	r, err := s.local()
	if err != nil {
		return false, err
	}
	deadline := s.node.Clock().Elapsed() + poll.Wait
	for range maxUnreadableGrants {
		grant, err := r.Receive(ctx, poll)
		if err != nil || len(grant.Messages) == 0 {
			return false, err
		}
		buffer.granted = grant.Messages
		reserveRoom(ctx, buffer.granted)
		if !r.AreRecent(buffer.granted) {
			eventloop.Leave(ctx)
		}
		if err := buffer.load(ctx, r); err != nil {
			return false, err
		}
		if len(buffer.granted) > 0 {
			return true, nil
		}
		reserveRoom(ctx, nil) // The next round may wait, and must hold no room meanwhile.
		poll.Wait = deadline - s.node.Clock().Elapsed()
	}
	return false, replica.ErrUnreadable
}

// load reads the payloads of a grant, and takes out what cannot be delivered.
func (b *Buffer) load(ctx context.Context, r *replica.Replica) error {
	r.Read(b.granted, &b.reading)
	if b.reading.Err == nil {
		return nil
	}
	eventloop.Leave(ctx)
	deliver, err := r.Withdraw(b.granted, &b.reading)
	if err != nil {
		return err
	}
	kept := 0
	for i := range deliver {
		if deliver[i] {
			b.granted[kept], b.reading.Payloads[kept] = b.granted[i], b.reading.Payloads[i]
			kept++
		}
	}
	b.granted = b.granted[:kept]
	return nil
}

func (s *Spool) deliveries(b *Buffer, receiptHandles bool) []Delivery {
	kind := token.Lease
	if receiptHandles {
		kind = token.ReceiptHandle
	}
	codec := s.tokens.Codec(kind)
	b.leases = slices.Grow(b.leases[:0], len(b.granted)*token.Length)
	for i := range b.granted {
		ref := b.granted[i].Ref
		if receiptHandles {
			ref = b.granted[i].ReceiptRef()
		}
		b.leases = codec.Append(b.leases, ref)
	}
	leases := Lease(b.leases) // One string serves the whole batch.
	b.deliveries = slices.Grow(b.deliveries[:0], len(b.granted))
	for i := range b.granted {
		m := &b.granted[i]
		payload, details := s.unpack(m, b.reading.Payloads[i])
		b.deliveries = append(b.deliveries, Delivery{
			Lease:          leases[i*token.Length:][:token.Length],
			ID:             ID(m.ID),
			Payload:        payload,
			Details:        details,
			Group:          m.Group,
			Priority:       int(m.Priority),
			LastError:      noteOf(m).LastError,
			Attempt:        int(m.Attempts),
			Retries:        int(m.Retries),
			CreatedAt:      m.CreatedAt.Time(),
			LeaseExpiresAt: m.At.Time(),
		})
	}
	return b.deliveries
}
