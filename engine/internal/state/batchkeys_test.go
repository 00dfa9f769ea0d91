package state

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
)

func TestADuplicateWithinABatchOfAnySizeIsLeftOut(t *testing.T) {
	for _, count := range []int{4, fewKeys, fewKeys + 1} {
		s, send := newFormatOneSpool(t), &Send{Queue: "q"}
		for i := range count {
			send.Messages = append(send.Messages, event.Message{Size: uint32(i)})
			send.DedupKeys = append(send.DedupKeys, new(event.KeyOf(strconv.Itoa(i))))
			send.DedupWindows = append(send.DedupWindows, time.Minute)
		}
		send.DedupKeys[2] = send.DedupKeys[1]
		given := slices.Clone(send.Messages)
		s.do(func(d *Decision) error {
			receipt, err := d.Send(send)
			require.Equal(t, []event.Run{{First: 1, Count: 2}, {First: 2, Count: 1, Duplicate: true}, {First: 3, Count: uint16(count - 3)}}, receipt.Runs)
			require.Equal(t, slices.Concat(given[:2], given[3:]), d.sent.Messages)
			return err
		})
		require.Equal(t, given, send.Messages, "a command may be decided again")
	}
}
