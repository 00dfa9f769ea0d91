package client_test

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/client"
)

// newTickingRig has a server whose clock runs, as a worker's does, but is years ahead.
func newTickingRig(t *testing.T, settings client.Settings) rig {
	r := newRig(t, settings)
	stopped := make(chan struct{})
	t.Cleanup(func() { <-stopped })
	go func() {
		defer close(stopped)
		for last := time.Now(); t.Context().Err() == nil; {
			now := <-time.After(5 * time.Millisecond)
			r.server.Clock.Advance(now.Sub(last))
			last = now
		}
	}()
	return r
}

func (r rig) sendAll(payloads ...string) {
	for _, payload := range payloads {
		must(r.Send(ctx, "q", text(payload)))(r.t)
	}
}

// running is a call of Work, whose reports and result can be awaited.
type running struct {
	stop            context.CancelFunc
	reports, result chan error
}

func startWork(t *testing.T, c *client.Client, options client.WorkOptions, handle func(context.Context, client.Delivery) error) running {
	ctx, stop := context.WithCancel(t.Context())
	w := running{stop, make(chan error, 100), make(chan error, 1)}
	options.Report = func(_ string, err error) { w.reports <- err }
	go func() { w.result <- c.Work(ctx, "q", options, handle) }()
	return w
}

func TestWorkAcksSuccessAndNacksErrorsAndPanics(t *testing.T) {
	r := newTickingRig(t, client.Settings{MaxRetries: new(1)})
	r.sendAll("good", "error", "panic")
	must(r.Send(ctx, "q", client.Message{Payload: []byte("late"), Delay: 300 * time.Millisecond}))(t)
	var reports []string
	options := client.WorkOptions{UntilEmpty: true, Backoff: &client.Backoff{}, Report: func(_ string, err error) {
		if err != nil {
			reports = append(reports, err.Error())
		}
	}}
	require.NoError(t, r.Work(ctx, "q", options, func(_ context.Context, d client.Delivery) error {
		switch string(d.Payload) {
		case "error":
			return context.Canceled // With no stop under way, it is an error like any other.
		case "panic":
			panic("boom")
		}
		return nil
	}))
	require.ElementsMatch(t, []string{
		"nacked: context canceled", "nacked: context canceled", "nacked: the handler panicked: boom", "nacked: the handler panicked: boom",
	}, reports)
	stats := r.stats()
	require.Equal(t, []int64{2, 2, 2}, []int64{stats.AckedTotal, stats.Failed, stats.Total})
}

func TestWorkLeasesOnlyForFreeHandlersAndStopsCleanly(t *testing.T) {
	r := newTickingRig(t, client.Settings{})
	r.sendAll("finishes", "hangs", "waits")
	started, finish := make(chan struct{}), make(chan struct{})
	w := startWork(t, r.Client, client.WorkOptions{Concurrency: 2, Grace: 100 * time.Millisecond}, func(ctx context.Context, d client.Delivery) error {
		if started <- struct{}{}; string(d.Payload) == "finishes" {
			<-finish
			return nil
		}
		<-ctx.Done()
		return errors.New("cut short")
	})
	<-started
	<-started
	require.EqualValues(t, 2, r.stats().Pending)
	w.stop()
	close(finish)
	require.NoError(t, <-w.result)
	stats := r.stats()
	require.Equal(t, []int64{1, 1, 0, 2}, []int64{stats.AckedTotal, stats.ReleasedTotal, stats.NackedTotal, stats.Visible})
}

func TestWorkReleasesWhatArrivesDuringAStop(t *testing.T) {
	r := newTickingRig(t, client.Settings{})
	r.sendAll("a")
	stopped, stop := context.WithCancel(ctx)
	c, _ := r.proxied(1, pass, func(w http.ResponseWriter, forward func(http.ResponseWriter)) {
		stop()
		forward(w)
	})
	require.NoError(t, c.Work(stopped, "q", client.WorkOptions{}, func(context.Context, client.Delivery) error { return nil }))
	require.EqualValues(t, 1, r.stats().ReleasedTotal)
}

func pass(w http.ResponseWriter, forward func(http.ResponseWriter)) { forward(w) }

func TestWorkRenewsThroughAnOutageAndEndsTheHandlerOfALostLease(t *testing.T) {
	r := newTickingRig(t, client.Settings{LeaseTimeoutSeconds: new(2)})
	r.sendAll("a")
	discard := func(w http.ResponseWriter, forward func(http.ResponseWriter)) {
		require.NoError(t, r.DiscardByHandle(ctx, r.list()[0].Handle))
		forward(w)
	}
	// After the sample and the receive come renewals, the last of them past the first lease's end.
	c, requests := r.proxied(1, pass, pass, answer(http.StatusBadGateway, "away"), pass, pass, discard)
	w := startWork(t, c, client.WorkOptions{}, func(ctx context.Context, _ client.Delivery) error {
		<-ctx.Done()
		return ctx.Err()
	})
	require.ErrorContains(t, <-w.reports, "the lease was lost: 410 stale_token")
	require.GreaterOrEqual(t, requests.Load(), int64(6))
	require.Zero(t, r.stats().NackedTotal)
	require.NoError(t, r.DeleteQueue(ctx, "q", ""))
	require.Equal(t, "queue_not_found", client.KindOf(<-w.result))
}

func TestWorkOutlastsAFailedReceive(t *testing.T) {
	r := newTickingRig(t, client.Settings{})
	r.sendAll("a")
	c, _ := r.proxied(1, pass, answer(http.StatusServiceUnavailable, "away"))
	w := startWork(t, c, client.WorkOptions{UntilEmpty: true}, func(context.Context, client.Delivery) error { return nil })
	require.ErrorContains(t, <-w.reports, "503")
	require.NoError(t, <-w.reports)
	require.NoError(t, <-w.result)
}

func TestWorkRefusesBadOptionsAndAMissingQueue(t *testing.T) {
	r := newTickingRig(t, client.Settings{})
	require.ErrorContains(t, r.Work(ctx, "q", client.WorkOptions{Concurrency: 1001}, nil), "from 1 to 1000")
	require.ErrorContains(t, r.Work(ctx, "q", client.WorkOptions{Grace: -1}, nil), "negative")
	require.ErrorContains(t, r.Work(ctx, "q", client.WorkOptions{Backoff: &client.Backoff{InitialSeconds: 5}}, nil), "a backoff needs")
	requireRefused(t, "queue_not_found", r.Work(ctx, "absent", client.WorkOptions{}, nil))
}

func TestWorkAcksTogetherAndTellsEachItsOwnOutcome(t *testing.T) {
	r := newTickingRig(t, client.Settings{})
	r.sendAll("first", "good", "good", "stale")
	firstAcking, returning := make(chan struct{}), make(chan struct{}, 3)
	// After the sample and the receive comes the first ack. Its slot frees only after it, so no receive is in between.
	c, _ := r.proxied(1, pass, pass, func(w http.ResponseWriter, forward func(http.ResponseWriter)) {
		close(firstAcking)
		for range 3 {
			<-returning
		}
		forward(w)
	})
	var stale string
	outcomes := map[string]error{}
	options := client.WorkOptions{Concurrency: 4, UntilEmpty: true, Report: func(id string, err error) { outcomes[id] = err }}
	require.NoError(t, c.Work(ctx, "q", options, func(_ context.Context, d client.Delivery) (err error) {
		if string(d.Payload) == "first" {
			return nil
		}
		if <-firstAcking; string(d.Payload) == "stale" {
			stale = d.ID
			r.server.Do("POST /v1/spools/default/discard", "", "Spooler-Lease: "+d.Lease).Want(204) // As another program would.
		}
		returning <- struct{}{}
		return err
	}))
	requireRefused(t, "stale_token", outcomes[stale])
	delete(outcomes, stale)
	require.Equal(t, []error{nil, nil, nil}, slices.Collect(maps.Values(outcomes)))
	require.EqualValues(t, 3, r.stats().AckedTotal)
}

func TestWorkLeavesOpenAnAckWhoseReplyWasLost(t *testing.T) {
	r := newTickingRig(t, client.Settings{})
	r.sendAll("a")
	c, _ := r.proxied(2, pass, pass, loseReply)
	w := startWork(t, c, client.WorkOptions{UntilEmpty: true}, func(context.Context, client.Delivery) error { return nil })
	require.ErrorIs(t, <-w.reports, client.ErrUnconfirmed)
	require.NoError(t, <-w.result)
	require.EqualValues(t, 1, r.stats().AckedTotal)
}

func TestWorkKeepsALeaseWhenTheServersClockIsSet(t *testing.T) {
	for _, jump := range []time.Duration{24 * time.Hour, -24 * time.Hour} {
		t.Run(jump.String(), func(t *testing.T) {
			r := newTickingRig(t, client.Settings{LeaseTimeoutSeconds: new(3)})
			// The clock is set between the worker's sample and its receive.
			c, _ := r.proxied(1, pass, func(w http.ResponseWriter, forward func(http.ResponseWriter)) {
				r.server.Clock.Jump(jump)
				r.sendAll("a")
				forward(w)
			})
			leased, finish := make(chan client.Delivery, 2), make(chan struct{})
			w := startWork(t, c, client.WorkOptions{UntilEmpty: true}, func(ctx context.Context, d client.Delivery) error {
				leased <- d
				<-finish
				return ctx.Err()
			})
			first := <-leased
			r.awaitMessage(func(m client.MessageInfo) bool { return m.LeaseExpiresAt.After(first.LeaseExpiresAt) })
			close(finish)
			require.NoError(t, <-w.reports)
			require.NoError(t, <-w.result)
			require.Zero(t, r.stats().NackedTotal)
		})
	}
}
