package history

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
)

// AllPayloads returns a ReadPayloads that must be asked for every payload of the
// state once, in the order of their seqs. That takes one pass over history.
func (p *Past) AllPayloads(ctx context.Context) (read func([]event.PayloadRef, []byte, func(int, []byte, error)) []byte, stop func()) {
	var seqs []event.Seq
	for ref := range p.State.Freeze().Payloads {
		seqs = append(seqs, ref.Seq)
	}
	slices.Sort(seqs)
	next, stop := iter.Pull2(func(yield func([]byte, error) bool) {
		unwanted := errors.New("no more are wanted")
		err := p.Payloads(ctx, seqs, func(_ event.Seq, payload []byte) error {
			if !yield(payload, nil) {
				return unwanted
			}
			return nil
		})
		for !errors.Is(err, unwanted) && yield(nil, err) { //nolint:revive // Each of the rest fails for the same reason.
		}
	})
	return func(refs []event.PayloadRef, buffer []byte, got func(int, []byte, error)) []byte {
		for i := range refs {
			payload, err, _ := next()
			got(i, payload, err)
		}
		return buffer
	}, stop
}
