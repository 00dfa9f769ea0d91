package state

import (
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
)

// It is the race detector that can fail this.
func TestAnImageCanBeReadOnSeveralGoroutines(t *testing.T) {
	s := New(Caps{})
	s.Apply(&event.EpochStarted{Epoch: 1})
	s.Apply(&event.QueueCreated{QueueID: 1, Name: "a"})
	s.Apply(&event.QueueCreated{QueueID: 2, Name: "b"})
	image := s.Freeze()
	slices.Reverse(image.queues) // They come in the order of their timers.
	var readers sync.WaitGroup
	readers.Go(func() { assert(image.Encode(func([]byte) error { return nil }) == nil, "the image cannot be encoded") })
	require.Equal(t, map[event.QueueID]string{1: "a", 2: "b"}, image.DecodeContext().Queues)
	readers.Wait()
}
