package client_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/client"
)

// delayAfterFailure has a worker fail the queue's one message, and returns how
// long that then waits. The server's clock stands still, until this moves it on
// by that delay.
func (r rig) delayAfterFailure(options client.WorkOptions, beforeFailing func()) time.Duration {
	r.t.Helper()
	working, stop := context.WithCancel(ctx)
	defer stop()
	require.NoError(r.t, r.Work(working, "q", options, func(context.Context, client.Delivery) error {
		beforeFailing()
		stop()
		return errors.New("it failed")
	}))
	message := r.list()[0]
	if message.State != "delayed" {
		return 0
	}
	delay := message.VisibleAt.Sub(r.stats().SampledAt)
	r.server.Clock.Advance(delay + time.Millisecond)
	return delay
}

func TestWorkBacksOffByDefault(t *testing.T) {
	r := newRig(t, client.Settings{MaxRetries: new(100)})
	r.sendAll("a")
	for _, seconds := range []time.Duration{1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300} {
		delay := r.delayAfterFailure(client.WorkOptions{}, func() {})
		require.LessOrEqual(t, delay, seconds*time.Second)
		require.GreaterOrEqual(t, delay, seconds*time.Second*3/4)
	}
}

func TestWorkLeavesTheBackoffToAQueueThatHasOne(t *testing.T) {
	r := newRig(t, client.Settings{})
	r.sendAll("a")
	delay := r.delayAfterFailure(client.WorkOptions{}, func() {
		hour := client.Settings{RetryBackoff: &client.Backoff{InitialSeconds: 3600, MaxSeconds: 3600}}
		require.NoError(t, r.UpdateQueue(ctx, "q", "", hour))
	})
	require.GreaterOrEqual(t, delay, 45*time.Minute)
}
