package engine_test

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

// hangSyncs stops every sync of a log until the result is called.
func (r *rig) hangSyncs() (resume func()) {
	gate, resume := context.WithCancel(ctx)
	r.t.Cleanup(resume)
	r.disk.Intercept(func(op disktest.Op) error {
		if syncsLog(op) {
			<-gate.Done()
		}
		return nil
	})
	return resume
}

// startSend returns once the send has gone as far as it can. It needs a bubble.
func (r *rig) startSend(ctx context.Context, messages ...engine.Message) <-chan error {
	outcome := make(chan error, 1)
	go func() { outcome <- errOf(r.Send(ctx, "q", messages...)) }()
	r.pass(0)
	return outcome
}

var mebibyte = engine.Message{Payload: make([]byte, 1<<20)}

func mebibytes(count int) []engine.Message { return slices.Repeat([]engine.Message{mebibyte}, count) }

// withFullOpenEntry returns a rig whose disk hangs on one message, with 17 of a
// MiB behind it. Finish lets the disk go on, and waits for those sends.
func withFullOpenEntry(t *testing.T) (r *rig, finish func()) {
	r = withQueue(t, nil)
	r.disk.SetCapacity(96 << 20)
	r.restart()
	resume := r.hangSyncs()
	sends := []<-chan error{r.startSend(ctx, text("syncing")), r.startSend(ctx, mebibytes(15)...), r.startSend(ctx, mebibytes(2)...)}
	return r, func() {
		resume()
		for _, outcome := range sends {
			require.NoError(t, <-outcome)
		}
	}
}

func TestCommandsWaitOnceTheOpenEntryHolds16MiB(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		r, finish := withFullOpenEntry(t)
		require.EqualValues(t, 18, r.Image().Messages, "an entry below the bound takes a whole batch")

		waiting, giveUp := context.WithCancel(ctx)
		abandoned, patient := r.startSend(waiting, text("abandoned")), r.startSend(ctx, text("patient"))
		require.EqualValues(t, 18, r.Image().Messages)
		giveUp()
		require.ErrorIs(t, <-abandoned, context.Canceled)

		finish()
		require.NoError(t, <-patient)
		require.EqualValues(t, 19, r.stats().Total)
	})
}

func TestSendsAreRefusedOnce128MiBWaitForTheDisk(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		r, finish := withFullOpenEntry(t)
		waiting, giveUp := context.WithCancel(ctx)
		defer giveUp()
		var parked []<-chan error
		for range 11 { // With the open entry, that is 127 MiB and a little.
			parked = append(parked, r.startSend(waiting, mebibytes(10)...))
		}

		refused := r.startSend(waiting, mebibyte)
		require.Len(t, refused, 1, "the send waits")
		requireKind(t, fault.Unavailable, <-refused)

		giveUp()
		for _, outcome := range parked {
			require.ErrorIs(t, <-outcome, context.Canceled)
		}
		finish()
		r.put(mebibyte)
		require.EqualValues(t, 19, r.stats().Total)
	})
}
