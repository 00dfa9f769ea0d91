package engine_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
)

func (r *rig) hold(queue string, hold engine.Visibility) []engine.Delivery {
	r.t.Helper()
	deliveries, err := r.Receive(ctx, queue, engine.ReceiveOptions{Max: 10, Visibility: &hold})
	require.NoError(r.t, err)
	return deliveries
}

func TestAnUnreadablePayloadDoesNotSpinAHoldOfNoLength(t *testing.T) {
	r := withQueue(t, nil)
	r.put(text("rotted"), text("sound"))
	r.flip(r.locate(".seg", "rotted"))
	require.Equal(t, []string{"sound"}, payloads(r.hold("q", engine.Visibility{})))
	require.EqualValues(t, 1, r.stats().Unavailable)
}
