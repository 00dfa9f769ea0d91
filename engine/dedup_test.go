package engine_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

func TestAMessagesOwnDedupWindowHoldsWhateverTheFIFOQueuesIs(t *testing.T) {
	r := withQueue(t, func(s *engine.Settings) { s.FIFO = true })
	own := engine.Message{DedupKey: "own", DedupWindow: 5 * time.Minute}
	plain := engine.Message{DedupKey: "plain"}
	requireKind(t, fault.DedupDisabled, errOf(r.Send(ctx, "q", own, plain)))
	requireKind(t, fault.Invalid, errOf(r.Send(ctx, "q", engine.Message{DedupKey: "k", DedupWindow: time.Hour})))
	require.Equal(t, []int{1}, r.put(own, own).Duplicates)

	require.NoError(t, r.UpdateQueue(ctx, "q", "", func(s *engine.Settings) { s.DedupWindow = time.Minute }))
	require.Equal(t, []int{0}, r.put(own, plain).Duplicates)
	r.clock.Advance(4*time.Minute + 30*time.Second)
	require.Equal(t, []int{0}, r.put(own, plain).Duplicates)
	r.checkpoint(1)
	r.crash()
	require.Equal(t, []int{0, 1}, r.put(own, plain).Duplicates)
	r.clock.Advance(40 * time.Second)
	require.Equal(t, []int{1}, r.put(own, plain).Duplicates)
}
