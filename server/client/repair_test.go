package client_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/client"
)

func TestFindAndRepairFailedMessages(t *testing.T) {
	r := newRig(t, client.Settings{})
	must(r.CreateQueue(ctx, "calm", client.Settings{}))(t)
	for _, payload := range []string{"order 17", "order \xff18", ""} {
		must(r.Send(ctx, "q", text(payload)))(t)
		require.NoError(t, r.Fail(ctx, must(r.Receive(ctx, "q", 0))(t).Lease))
	}
	must(r.Send(ctx, "q", text("order 19")))(t)
	require.Equal(t, "q", must(r.Queues(ctx, client.QueueQuery{Order: "failed", Limit: 1}))(t).Items[0].Name)

	first := must(r.Search(ctx, "q", client.SearchQuery{Text: "ORDER", State: "failed", Limit: 1}))(t)
	require.Equal(t, "order 17", *first.Items[0].Body)
	rest := must(r.Search(ctx, "q", client.SearchQuery{Text: "ORDER", State: "failed", After: first.Next}))(t)
	require.Len(t, rest.Items, 1)
	require.Equal(t, []any{"order \xff18", 2, ""}, []any{string(rest.Items[0].BodyBase64), rest.Searched, rest.Next})
	require.Equal(t, rest.Items[0], must(r.Message(ctx, "q", rest.Items[0].ID))(t))
	require.Equal(t, new(""), must(r.Message(ctx, "q", "1-3"))(t).Body)

	require.Equal(t, 3, must(r.RecoverFailed(ctx, "q"))(t))
	failedAgain := must(r.Receive(ctx, "q", 0))(t)
	require.NoError(t, r.Fail(ctx, failedAgain.Lease))
	require.Equal(t, 1, must(r.DiscardFailed(ctx, "q"))(t))
	_, err := r.Message(ctx, "q", failedAgain.ID)
	requireRefused(t, "message_not_found", err)

	must(r.Receive(ctx, "q", 0))(t)
	require.NoError(t, r.Purge(ctx, "q", client.PurgeOptions{KeepPending: true}))
	require.EqualValues(t, 1, r.stats().Total)
	require.NoError(t, r.Purge(ctx, "q", client.PurgeOptions{}))
	require.Zero(t, r.stats().Total)
}

func TestBadSearchesAndListingsNameTheCause(t *testing.T) {
	r := newRig(t, client.Settings{})
	for cause, query := range map[string]client.SearchQuery{"state must be": {State: "dead"}, "not a message id": {After: "7"}, "1 to 1000": {Limit: 1001}} {
		_, err := r.Search(ctx, "q", query)
		require.ErrorContains(t, err, cause)
	}
	for cause, query := range map[string]client.QueueQuery{"order must be": {Order: "size"}, "takes no after": {Order: "age", After: "a"}} {
		_, err := r.Queues(ctx, query)
		require.ErrorContains(t, err, cause)
	}
	_, err := r.StartRedrive(ctx, "q", client.RedriveTerms{PerSecond: -1})
	require.ErrorContains(t, err, "perSecond must be")
}

func TestAPurgeWhoseReplyIsLostIsNotRepeated(t *testing.T) {
	r := newRig(t, client.Settings{})
	c, requests := r.proxied(3, loseReply)
	require.ErrorIs(t, c.Purge(ctx, "q", client.PurgeOptions{}), client.ErrUnconfirmed)
	require.EqualValues(t, 1, requests.Load())
}

func TestRedriveSendsDeadLettersBack(t *testing.T) {
	r := newRig(t, client.Settings{})
	spool := must(r.server.Node.Spool(engine.DefaultSpool))(t)
	must(spool.CreateQueue(ctx, "feeder", engine.Settings{DeadLetter: engine.DeadLetter{Queue: "q", MaxAttempts: 1}}))(t)
	must(spool.Send(ctx, "feeder", make([]engine.Message, 3)...))(t)
	for range 2 {
		must(spool.Receive(ctx, "feeder", engine.ReceiveOptions{Max: 3, Visibility: &engine.Visibility{}}))(t)
	}
	feeders := must(r.Queues(ctx, client.QueueQuery{DeadLettersTo: "q"}))(t).Items
	require.Len(t, feeders, 1)
	require.Equal(t, client.DeadLetter{Queue: "q", MaxAttempts: 1}, feeders[0].DeadLetter)
	dead := must(r.Message(ctx, "q", "1-1"))(t)
	require.Equal(t, []any{"feeder", 1}, []any{dead.Origin, dead.Holds})

	await := func(status string, moved int64) {
		require.Eventually(t, func() bool {
			r.server.Clock.Advance(0)
			latest := must(r.Redrives(ctx, "q"))(t)[0]
			return latest.Status == status && latest.Moved == moved
		}, 10*time.Second, time.Millisecond)
	}
	require.EqualValues(t, 3, must(r.StartRedrive(ctx, "q", client.RedriveTerms{PerSecond: 1}))(t).Total)
	await("running", 1)
	require.Equal(t, "cancelled", must(r.CancelRedrive(ctx, "q"))(t).Status)
	_, err := r.CancelRedrive(ctx, "q")
	requireRefused(t, "no_redrive", err)

	must(r.Send(ctx, "q", text("no dead letter")))(t)
	must(r.StartRedrive(ctx, "q", client.RedriveTerms{}))(t)
	await("unknown_origin", 2)
	must(r.StartRedrive(ctx, "q", client.RedriveTerms{Destination: "feeder"}))(t)
	await("completed", 1)
	require.EqualValues(t, 4, must(r.Queue(ctx, "feeder"))(t).Stats.Visible)
}

func TestWhoAmI(t *testing.T) {
	r := newRig(t, client.Settings{})
	open := must(r.WhoAmI(ctx))(t)
	require.Equal(t, []any{"", "admin", 6}, []any{open.KeyID, open.Role, len(open.Rights)})

	operator := must(r.Admin().CreateKey(ctx, "default", client.KeyTerms{Role: "admin"}))(t)
	admin := connect(t, r.server.URL, client.Options{Key: operator.Secret}).Admin()
	shop := must(admin.CreateAccount(ctx, "shop", client.AccountChange{Plan: new("pro")}))(t)
	must(admin.CreateSpool(ctx, "shop", "side"))(t)
	for boundTo, spools := range map[string][]string{"": {"default", "side"}, "side": {"side"}} {
		key := must(admin.CreateKey(ctx, "shop", client.KeyTerms{Role: "read-only", Spool: boundTo}))(t)
		want := client.Identity{Account: shop, KeyID: key.ID, Role: "read-only", Rights: []string{"describe", "read"}, Spools: spools, Time: r.server.Clock.Wall()}
		require.Equal(t, want, must(connect(t, r.server.URL, client.Options{Key: key.Secret}).WhoAmI(ctx))(t))
	}
}
