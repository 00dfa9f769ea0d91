package server_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server"
	"github.com/bobbin-queue/bobbin/server/client"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

func newPastRig(t *testing.T) rig { return newRigWith(t, servertest.Options{Dir: t.TempDir()}, "") }

// positions returns a function that names a place some entries after the present.
func (r rig) positions() func(entries, ordinal int) string {
	last := int(r.call("GET /history", "").Want(200).JSON("last").(float64))
	return func(entries, ordinal int) string { return fmt.Sprint(last+entries, ".", ordinal) }
}

// follow returns a function that waits for a feed's next line, which is "" at its end.
func (r rig) follow(query, secret string) func() string {
	ctx, cancel := context.WithTimeout(r.t.Context(), longestWait)
	request := sure(http.NewRequestWithContext(ctx, "GET", r.URL+spool+"/events"+query, nil))(r.t)
	request.Header.Set("Authorization", "Bearer "+secret)
	response, err := http.DefaultClient.Do(request) //nolint:bodyclose // The cleanup closes it.
	require.NoError(r.t, err)
	r.t.Cleanup(func() { cancel(); _ = response.Body.Close() })
	require.Equal(r.t, "200 application/x-ndjson", fmt.Sprint(response.StatusCode, " ", response.Header.Get("Content-Type")))
	lines := bufio.NewScanner(response.Body)
	return func() string {
		lines.Scan()
		require.NoError(r.t, lines.Err())
		return lines.Text()
	}
}

func TestAMessageHistoryIsFoundByTheIDOfAnyAPI(t *testing.T) {
	r := newPastRig(t)
	position := r.positions()
	sqsID := user{r: r}.sqs("SendMessage", `"QueueUrl":"http://bobbin.test/000000000000/q","MessageBody":"hem"`).Want(200).Text("MessageId")
	r.Clock.Advance(time.Second)
	r.call("POST /ack", "", lease(r.recv())).Want(204)
	for _, id := range []string{"1-1", sqsID, strings.ToUpper(sqsID)} {
		r.call("GET /queues/q/messages/"+id+"/history", "").Want(200).Has("", `{"id":"1-1","sqsMessageId":"`+sqsID+`","complete":true,"items":[
			{"position":"`+position(1, 1)+`","time":"`+at(0)+`","kind":"sent","queue":"q","id":"1-1","state":"visible","size":3},
			{"position":"`+position(2, 1)+`","time":"`+at(time.Second)+`","kind":"leased","queue":"q","id":"1-1","state":"pending","until":"`+at(301*time.Second)+`"},
			{"position":"`+position(3, 1)+`","time":"`+at(time.Second)+`","kind":"acked","queue":"q","id":"1-1"}]}`)
	}
	r.refused("404 message_not_found", "GET /queues/q/messages/00000000"+sqsID[8:]+"/history", "")
	r.refused("404 message_not_found", "GET /queues/other/messages/1-1/history", "")
	r.refused("400 invalid_request", "GET /queues/q/messages/hem/history", "")
}

func TestALongMessageHistoryComesInPages(t *testing.T) {
	r := newPastRig(t)
	r.send("a")
	home := r.Node.Spools()[0]
	leased := sure(home.Receive(t.Context(), "q", engine.ReceiveOptions{}))(t)[0].Lease
	for range 1000 {
		r.Clock.Advance(time.Millisecond)
		sure(home.Renew(t.Context(), leased))(t)
	}
	first := r.call("GET /queues/q/messages/1-1/history", "").Want(200)
	rest := r.call("GET /queues/q/messages/1-1/history?after="+first.Text("next"), "").Want(200).Has("next", "null")
	require.Len(t, first.JSON("items"), 1000)
	require.Equal(t, []string{at(999 * time.Millisecond), at(time.Second)}, column(rest, "items", "time"))
}

func TestTheFeedIsLiveAndShowsNoCredential(t *testing.T) {
	r := newPastRig(t)
	position := r.positions()
	next := r.follow("?queue=q&kind=sent,leased", "")
	require.JSONEq(t, `{"position":"`+position(1, 0)+`","kind":"mark"}`, next())
	r.send("private", "Bobbin-Idempotency-Key: private", "Bobbin-Group: g")
	require.JSONEq(t, `{"position":"`+position(1, 1)+`","time":"`+at(0)+`","kind":"sent","queue":"q","id":"1-1","state":"visible","size":7,"group":"g"}`, next())
	leased := r.recv()
	require.Contains(t, next(), `"position":"`+position(2, 1)+`"`)
	r.Clock.AwaitTimers(1, 15*time.Second)
	r.Clock.Advance(15 * time.Second)
	require.JSONEq(t, `{"position":"`+position(3, 0)+`","kind":"mark"}`, next())

	all := r.call("GET /events?from=1&follow=false", "").Want(200).Body
	require.Regexp(t, `^[^\n]*"mark"}\n[^\n]*"epoch_started"}\n[^\n]*"queue_created"[^\n]*\n[^\n]*"sent"[^\n]*\n[^\n]*"leased"[^\n]*\n{"position":"`+position(3, 0)+`","kind":"end"}\n$`, all)
	require.NotContains(t, all, leased.Header.Get("Spooler-Lease"))
	require.NotContains(t, all, "private")
	require.Contains(t, r.call("GET /events?follow=false&from="+position(1, 1), "").Body, "sent")
	require.NotContains(t, r.call("GET /events?follow=false&after="+position(1, 1), "").Body, "sent")

	r.Shutdown()
	require.JSONEq(t, `{"error":{"message":"the server is stopping"},"status":503}`, next())
	require.Empty(t, next())
}

func TestAFeedEndsWithItsKey(t *testing.T) {
	r := newPastRig(t)
	u := r.user("default", engine.RoleReadOnly, "")
	next := r.follow("", u.secret)
	next()
	require.NoError(t, sure(r.Node.Account("default"))(t).RevokeKey(u.id))
	sure(r.Node.Spools()[0].Send(t.Context(), "q", engine.Message{}))(t)
	require.Contains(t, next(), `"unauthenticated"`)
	require.Empty(t, next())
}

func TestFeedsLeaveConnectionsForSenders(t *testing.T) {
	r := newRigWith(t, servertest.Options{Dir: t.TempDir(), Server: server.Options{MaxConnections: 4}}, "")
	r.follow("", "")
	r.follow("", "")
	require.Contains(t, r.call("GET /events", "").Want(503).Body, "maximum of 2")
	r.send("a")
}

func TestHistoryRefusesBadInput(t *testing.T) {
	r := newRigWith(t, servertest.Options{Dir: t.TempDir(), Plan: engine.Plan{StoredBytes: 2 << 30}}, "")
	for _, query := range []string{"from=0", "from=x", "from=", "from=1.x", "from=99", "from=1&after=1", "kind=sent,eaten", "kind=", "queue=", "follow=1"} {
		r.refused("400 invalid_request", "GET /events?"+query, "")
	}
	for _, body := range []string{`{"maxAgeSeconds":59}`, `{"maxAgeSeconds":999999999999999999}`, `{"maxBytes":0}`, `{"maxBytes":3000000000}`, `{"enabled":0}`, `{"keepPayloads":true,"x":1}`} {
		r.refused("400 invalid_request", "PATCH /history", body)
	}
	r.call("GET /history", "").Has("settings", `{"enabled":true,"keepPayloads":false,"maxAgeSeconds":86400,"maxBytes":1073741824}`)
	for _, body := range []string{``, `{"from":"noon"}`, `{"undo":true,"position":"x"}`, `{"undo":true,"after":"x"}`, `{"undo":true,"to":"` + at(0) + `"}`} {
		r.refused("400 invalid_request", "POST /queues/q/replay", body)
	}
	require.Contains(t, r.refused("409 history_disabled", "POST /queues/q/replay", `{"undo":true}`).Body, "keepPayloads")
	r.call("PATCH /history", `{"keepPayloads":true}`).Want(204)
	r.refused("410 not_kept", "POST /queues/q/replay", `{"undo":true}`)
	r.call("PATCH /history", `{"enabled":false}`).Want(204)
	r.refused("409 history_disabled", "GET /events", "")
}

func TestTheClientReplaysAndFollows(t *testing.T) {
	r := newPastRig(t)
	c, ctx := sure(client.New(r.URL, client.Options{}))(t), t.Context()
	defer c.Close()
	require.NoError(t, c.ConfigureHistory(ctx, client.HistorySettings{KeepPayloads: new(true)}))
	sure(r.Node.Spools()[0].Send(ctx, "q", make([]engine.Message, 6000)...))(t)
	require.NoError(t, c.DeleteQueue(ctx, "q", ""))

	dry := sure(c.Replay(ctx, "q", client.ReplayTerms{Undo: true, DryRun: true}, nil))(t)
	require.Equal(t, client.Replay{Into: "q", CreatesQueue: true, Undoes: dry.Undoes, Total: 6000, Done: true}, dry)
	r.call("GET /queues/q", "").Want(404)
	var sent []int64
	done := sure(c.Replay(ctx, "q", client.ReplayTerms{Undo: true}, func(now client.Replay) { sent = append(sent, now.Sent) }))(t)
	require.Equal(t, []int64{0, 5000, 6000, 6000}, sent)
	require.Equal(t, "1-6000 queue_deleted", done.Last+" "+done.Undoes.Kind)
	r.queue().Has("stats.visible", "6000")

	count, enough := 0, errors.New("enough")
	require.NoError(t, c.Events(ctx, client.EventQuery{From: "oldest", Kinds: []string{"sent"}, NoFollow: true}, func(client.Event) error { count++; return nil }))
	require.Equal(t, 12_000, count)
	require.ErrorIs(t, c.Events(ctx, client.EventQuery{From: "oldest"}, func(client.Event) error { return enough }), enough)
	require.Equal(t, "invalid_request", client.KindOf(c.Events(ctx, client.EventQuery{From: "x"}, nil)))
}
