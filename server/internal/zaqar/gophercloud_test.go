package zaqar_test

import (
	"context"
	"net/http"
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/messaging/v2/claims"
	"github.com/gophercloud/gophercloud/v2/openstack/messaging/v2/messages"
	"github.com/gophercloud/gophercloud/v2/openstack/messaging/v2/queues"
	"github.com/gophercloud/gophercloud/v2/pagination"
	"github.com/stretchr/testify/require"
)

// gophercloud sends a token and no project, as it does behind Keystone.
func (r rig) gophercloud() *gophercloud.ServiceClient {
	transport := &http.Transport{}
	r.t.Cleanup(transport.CloseIdleConnections)
	return &gophercloud.ServiceClient{
		ProviderClient: &gophercloud.ProviderClient{TokenID: "any", HTTPClient: http.Client{Transport: transport}},
		Endpoint:       r.URL + "/",
		MoreHeaders:    map[string]string{"Client-ID": strings.TrimPrefix(producer, "Client-ID: ")},
	}
}

func everyPage[T any](t *testing.T, pager pagination.Pager, extract func(pagination.Page) ([]T, error)) (all []T) {
	require.NoError(t, pager.EachPage(t.Context(), func(_ context.Context, page pagination.Page) (bool, error) {
		items, err := extract(page)
		all = append(all, items...)
		return true, err
	}))
	return all
}

func TestGophercloudQueues(t *testing.T) {
	client, ctx := start(t, v2).gophercloud(), t.Context()
	require.NoError(t, queues.Create(ctx, client, queues.CreateOpts{
		QueueName: "jobs", DefaultMessageTTL: 120, MaxClaimCount: 3, DeadLetterQueue: "dead", EnableEncryptMessages: new(false), Extra: map[string]any{"team": "a"},
	}).ExtractErr())
	details, err := queues.Get(ctx, client, "jobs").Extract()
	require.NoError(t, err)
	require.Equal(t, []any{120, 3, "dead", 262144, "a"}, []any{details.DefaultMessageTTL, details.MaxClaimCount, details.DeadLetterQueue, details.MaxMessagesPostSize, details.Extra["team"]})

	details, err = queues.Update(ctx, client, "jobs", queues.BatchUpdateOpts{
		{Op: queues.ReplaceOp, Path: "/metadata/_max_claim_count", Value: 5}, {Op: queues.RemoveOp, Path: "/metadata/team", Value: "ignored"},
	}).Extract()
	require.NoError(t, err)
	require.Equal(t, 5, details.MaxClaimCount)
	require.NotContains(t, details.Extra, "team")

	listed := everyPage(t, queues.List(client, queues.ListOpts{Limit: 1, Detailed: true, WithCount: true}), queues.ExtractQueues)
	require.Len(t, listed, 2)
	require.Equal(t, []any{"jobs", 120, "q"}, []any{listed[0].Name, listed[0].Metadata.DefaultMessageTTL, listed[1].Name})
	shared, err := queues.Share(ctx, client, "jobs", queues.ShareOpts{}).Extract()
	require.NoError(t, err)
	require.Equal(t, []string{"/v2/queues/jobs/messages"}, shared.Paths)
	require.NoError(t, queues.Delete(ctx, client, "jobs").ExtractErr())
	require.Len(t, everyPage(t, queues.List(client, nil), queues.ExtractQueues), 1)
}

func TestGophercloudMessagesAndClaims(t *testing.T) {
	client, ctx := start(t, v2).gophercloud(), t.Context()
	wantStats := func(want queues.Stats) {
		stats, err := queues.GetStats(ctx, client, "jobs").Extract()
		require.NoError(t, err)
		require.Equal(t, want, stats)
	}
	var batch messages.BatchCreateOpts
	for n := range 7 {
		batch = append(batch, messages.CreateOpts{TTL: 60, Body: map[string]any{"n": n}})
	}
	posted, err := messages.Create(ctx, client, "jobs", batch).Extract()
	require.NoError(t, err)
	id := func(n int) string { return path.Base(posted.Resources[n]) }

	require.Empty(t, everyPage(t, messages.List(client, "jobs", nil), messages.ExtractMessages))
	listed := everyPage(t, messages.List(client, "jobs", messages.ListOpts{Limit: 3, Echo: true}), messages.ExtractMessages)
	require.Len(t, listed, 7)
	one, err := messages.Get(ctx, client, "jobs", id(6)).Extract()
	require.NoError(t, err)
	require.Equal(t, messages.Message{ID: id(6), Href: posted.Resources[6], TTL: 60, Body: map[string]any{"n": 6.0}}, one)
	some, err := messages.GetMessages(ctx, client, "jobs", messages.GetMessagesOpts{IDs: []string{id(0), id(1)}}).Extract()
	require.NoError(t, err)
	require.Equal(t, listed[:2], some)

	held, err := claims.Create(ctx, client, "jobs", claims.CreateOpts{Limit: 2}).Extract()
	require.NoError(t, err)
	href, err := url.Parse(held[0].Href)
	require.NoError(t, err)
	claimID := href.Query().Get("claim_id")
	wantStats(queues.Stats{Free: 5, Claimed: 2, Total: 7})
	require.True(t, gophercloud.ResponseCodeIs(messages.Delete(ctx, client, "jobs", id(0), messages.DeleteOpts{}).Err, 403))
	require.NoError(t, messages.Delete(ctx, client, "jobs", id(0), messages.DeleteOpts{ClaimID: claimID}).ExtractErr())
	require.NoError(t, claims.Update(ctx, client, "jobs", claimID, claims.UpdateOpts{TTL: 900, Grace: 100}).ExtractErr())
	claim, err := claims.Get(ctx, client, "jobs", claimID).Extract()
	require.NoError(t, err)
	require.Equal(t, 900, claim.TTL)
	require.Equal(t, []claims.Messages{{Href: held[1].Href, TTL: 1000, Body: map[string]any{"n": 1.0}}}, claim.Messages)
	require.NoError(t, claims.Delete(ctx, client, "jobs", claimID).ExtractErr())
	require.True(t, gophercloud.ResponseCodeIs(claims.Get(ctx, client, "jobs", claimID).Err, 404))

	popped, err := messages.PopMessages(ctx, client, "jobs", messages.PopMessagesOpts{Pop: 1}).Extract()
	require.NoError(t, err)
	require.Equal(t, []messages.PopMessage{{ID: id(1), TTL: 1000, ClaimCount: 1, Body: map[string]any{"n": 1.0}}}, popped)
	require.NoError(t, messages.DeleteMessages(ctx, client, "jobs", messages.DeleteMessagesOpts{IDs: []string{id(2), id(3)}}).ExtractErr())
	wantStats(queues.Stats{Free: 3, Total: 3})
	require.NoError(t, queues.Purge(ctx, client, "jobs", queues.PurgeOpts{ResourceTypes: []queues.PurgeResource{queues.ResourceMessages}}).ExtractErr())
	wantStats(queues.Stats{})
	require.NoError(t, claims.Create(ctx, client, "jobs", claims.CreateOpts{}).Err)
}
