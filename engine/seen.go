package engine

import (
	"context"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// Seen is what a caller has seen of a queue, from its QueueInfo. A field that is zero is not checked.
type Seen struct {
	UID string
	// These are from its Stats. While all three stay the same, no message gets a new LastError.
	AddedTotal, FailedTotal, NackedTotal *int64
}

// SeenQueue acts on a queue only while it is as the caller saw it, so that a change which
// someone has agreed to takes no message that they were not shown. It refuses as
// fault.QueueReplaced if the UID differs, and as fault.StaleToken if a count does.
type SeenQueue struct {
	spool *Spool
	name  string
	seen  state.Seen
}

// AsSeen returns a queue to act on.
func (s *Spool) AsSeen(queue string, seen Seen) SeenQueue {
	return SeenQueue{s, queue, state.Seen(seen)}
}

// decideIfSeen runs a command in the same turn as the check.
func decideIfSeen[T any](ctx context.Context, q SeenQueue, command func(*state.Decision) (T, error)) (T, error) {
	return decide(ctx, q.spool, func(d *state.Decision) (nothing T, _ error) {
		if err := d.CheckSeen(q.name, q.seen); err != nil {
			return nothing, err
		}
		return command(d)
	})
}

// Purge is Spool.Purge.
func (q SeenQueue) Purge(ctx context.Context, options PurgeOptions) error {
	_, err := decideIfSeen(ctx, q, func(d *state.Decision) (struct{}, error) {
		return struct{}{}, d.Purge(q.name, options.KeepPending, options.CoolDown)
	})
	return err
}

// Delete is Spool.DeleteQueue or, with drain, Spool.DrainQueue.
func (q SeenQueue) Delete(ctx context.Context, drain bool) (gone bool, err error) {
	return decideIfSeen(ctx, q, func(d *state.Decision) (bool, error) { return d.DeleteQueue(q.name, "", drain) })
}

// RecoverFailed is Spool.RecoverFailed or, with a text, Spool.RecoverByError.
func (q SeenQueue) RecoverFailed(ctx context.Context, text string) (int, error) {
	return q.spool.passFailed(ctx, q.name, &state.FailedPass{Seen: q.seen, Error: text}, text != "")
}

// DiscardFailed is Spool.DiscardFailed or, with a text, Spool.DiscardByError.
func (q SeenQueue) DiscardFailed(ctx context.Context, text string) (int, error) {
	return q.spool.passFailed(ctx, q.name, &state.FailedPass{Seen: q.seen, Error: text, Discard: true}, text != "")
}

// StartRedrive is Spool.StartRedrive.
func (q SeenQueue) StartRedrive(ctx context.Context, destination string, perSecond int) (Redrive, error) {
	return q.startRedrive(ctx, event.Redrive{Destination: destination, PerSecond: perSecond})
}

// RedriveByError is Spool.RedriveByError.
func (q SeenQueue) RedriveByError(ctx context.Context, destination string, perSecond int, text string) (Redrive, error) {
	total, err := q.spool.countWithError(ctx, q.name, text)
	if err != nil {
		return Redrive{}, err
	}
	return q.startRedrive(ctx, event.Redrive{Destination: destination, PerSecond: perSecond, Error: text, Total: total})
}

func (q SeenQueue) startRedrive(ctx context.Context, terms event.Redrive) (Redrive, error) {
	return decideIfSeen(ctx, q, func(d *state.Decision) (Redrive, error) {
		task, err := d.StartRedrive(q.name, terms)
		return newRedrive(d, task), err
	})
}

// Configure is Spool.Configure.
func (q SeenQueue) Configure(ctx context.Context, edit func(*Config) error) error {
	// If the queue is replaced after the check, Configure runs this again.
	return q.spool.Configure(ctx, q.name, func(config *Config) error {
		if err := q.spool.transact(ctx, func(d *state.Decision) error { return d.CheckSeen(q.name, q.seen) }); err != nil {
			return err
		}
		return edit(config)
	})
}
