package server_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/client"
)

func TestAnActOnAWholeQueueIsRefusedOnceThatIsNotAsSeen(t *testing.T) {
	r := newRig(t, "")
	r.call("PUT /queues/out", "").Want(201)
	const toOut = `{"destination":"out"}`
	acts := map[string]string{
		"POST /queues/q/purge?addedTotal=1": "", "DELETE /queues/q?mode=force&addedTotal=1": "", "POST /queues/q/redrive?addedTotal=1": toOut,
		"POST /queues/q/recover-failed?failedTotal=1": "", "POST /queues/q/discard-failed?error=boom&failedTotal=1": "",
	}
	seen := "&uid=" + r.queue().Text("uid")
	for range 2 {
		r.call("POST /fail", "boom", r.leased("a")).Want(204)
	}
	for line, body := range acts {
		r.refused("412 queue_changed", line+seen, body)
		r.refused("400 invalid_request", line+"x"+seen, body)
	}
	r.call("POST /queues/q/recover-failed?failedTotal=2"+seen, "").Want(200).Has("count", "2")
	r.call("DELETE /queues/q?mode=force&addedTotal=2"+seen, "").Want(204)

	r.call("PUT /queues/q", "").Want(201)
	r.call("POST /fail", "boom", r.leased("a")).Want(204)
	for line, body := range acts {
		r.refused("412 queue_replaced", line+seen, body)
	}
}

func TestARedriveByErrorTakesWhatWasCounted(t *testing.T) {
	r := newRig(t, "")
	r.call("PUT /queues/out", "").Want(201)
	leases := []string{r.leased("a"), r.leased("b"), r.leased("c")}
	r.call("POST /fail", "boom", leases[0]).Want(204)
	r.call("GET /queues/q/errors?error=boom", "").Has("matches", "1")
	c := sure(client.New(r.URL, client.Options{}))(t)
	defer c.Close()
	look := func() client.SeenQueue {
		q := sure(c.Queue(t.Context(), "q"))(t)
		return c.AsSeen("q", client.Seen{UID: q.UID, AddedTotal: &q.Stats.AddedTotal, FailedTotal: &q.Stats.FailedTotal, NackedTotal: &q.Stats.NackedTotal})
	}
	terms := client.RedriveTerms{Destination: "out", Error: "boom"}
	for i, settle := range []string{"POST /fail", "POST /nack"} {
		seen := look()
		r.call(settle, "boom", leases[1+i]).Want(204)
		_, err := seen.StartRedrive(t.Context(), terms)
		require.Equal(t, "queue_changed", client.KindOf(err), settle)
	}
	r.call("GET /queues/q/errors?error=boom", "").Has("failed", "2").Has("deadLetters", "0").Has("matches", "3")
	require.EqualValues(t, 3, sure(look().StartRedrive(t.Context(), terms))(t).Total)
}

func TestAChangeSparesAQueueOrATopicThatWasMadeAgain(t *testing.T) {
	r := newRig(t, "")
	r.call("PUT /topics/t", "").Want(201)
	type change struct {
		line, body string
		status     int
	}
	const tags, policy = `{"tags":{"a":"b"}}`, `{"policy":""}`
	for _, owner := range []struct {
		kind, path, mode string
		changes          []change
	}{
		{"queue", "/queues/q", "?mode=force", []change{
			{"PATCH /queues/q/tags", tags, 204}, {"PUT /queues/q/policy", policy, 204},
			{"PUT /queues/q/schedules/s", `{"cron":"@daily"}`, 201}, {"DELETE /queues/q/schedules/s", "", 204},
		}},
		{"topic", "/topics/t", "", []change{
			{"PATCH /topics/t/tags", tags, 204}, {"PUT /topics/t/policy", policy, 204},
			{"PATCH /topics/t", `{"archiveSeconds":60}`, 204}, {"DELETE /topics/t", "", 204},
		}},
	} {
		old := r.call("GET "+owner.path, "").Text("uid")
		r.call("DELETE "+owner.path+owner.mode, "").Want(204)
		current := r.call("PUT "+owner.path, "").Want(201).Text("uid")
		for _, c := range owner.changes {
			r.refused("412 "+owner.kind+"_replaced", c.line+"?uid="+old, c.body)
			r.refused("400 invalid_request", c.line+"?uid=", c.body)
			r.call(c.line+"?uid="+current, c.body).Want(c.status)
		}
	}
}

func TestOnlyTheRedriveThatWasSeenIsCancelled(t *testing.T) {
	r := newRig(t, "")
	r.call("PUT /queues/out", "").Want(201)
	r.leased("keeps the task waiting")
	r.Clock.Advance(time.Second)
	r.call("POST /queues/q/redrive", `{"destination":"out"}`).Want(202)
	r.refused("409 no_redrive", "DELETE /queues/q/redrive?startedAt="+at(0), "")
	r.call("DELETE /queues/q/redrive?startedAt="+at(time.Second), "").Want(200).Has("status", `"cancelled"`)
}

func TestFailuresAreGroupedByErrorAndOrigin(t *testing.T) {
	r := newRig(t, "")
	r.call("PUT /queues/source", `{"deadLetter":{"queue":"q","maxAttempts":2}}`).Want(201)
	for _, reason := range []string{"", "boom\r\n at line 1", "boom\n at line 2"} {
		r.call("POST /fail", reason, r.leased("fails")).Want(204)
	}
	r.call("POST /queues/source/send", "dies").Want(201)
	for range 2 {
		r.call("POST /nack", "boom"+strings.Repeat("!", 300), lease(r.call("POST /queues/source/recv", ""))).Want(204)
	}
	sure(r.Node.Spools()[0].Send(t.Context(), "q", make([]engine.Message, 5000)...))(t) // More than one step's worth of others.
	c := sure(client.New(r.URL, client.Options{}))(t)
	defer c.Close()

	require.Equal(t, client.ErrorGroups{Failed: 3, DeadLetters: 1, Items: []client.ErrorGroup{
		{Error: "boom", Failed: true, Messages: 2, FewestAttempts: 1, MostAttempts: 1, First: "1-2"},
		{Failed: true, Messages: 1, FewestAttempts: 1, MostAttempts: 1, First: "1-1"},
		{Error: "boom" + strings.Repeat("!", 196), Origin: "source", Messages: 1, FewestAttempts: 2, MostAttempts: 2, First: "1-4"},
	}}, sure(c.ErrorGroups(t.Context(), "q", ""))(t))
	r.call("GET /queues/q/errors?error=line+2", "").Want(200).Has("failed", "1").Has("deadLetters", "0")
	r.refused("400 invalid_request", "GET /queues/q/errors?error="+xs(1025), "")
}

func TestADeletedFIFOQueueIsMissingAndHasAPast(t *testing.T) {
	r := newPastRig(t)
	r.call("PATCH /history", `{"keepPayloads":true}`).Want(204)
	sure(r.Node.Spools()[0].CreateQueue(t.Context(), "jobs.fifo", engine.Settings{FIFO: true}))(t)
	r.call("POST /queues/jobs.fifo/send", "a").Want(201)
	r.call("DELETE /queues/jobs.fifo?mode=force", "").Want(204)
	r.refused("404 queue_not_found", "GET /queues/jobs.fifo", "")
	r.refused("404 queue_not_found", "GET /queues/jobs.fifo/messages/1-1", "")
	r.refused("400 invalid_request", "PUT /queues/jobs.fifo", "")
	r.call("GET /queues/jobs.fifo/purges", "").Want(200).Has("items.0.kind", `"queue_deleted"`).Has("items.0.messages", "1").Has("items.0.kept", "true")

	r.call("POST /queues/jobs.fifo/replay", `{"undo":true}`).Want(200)
	require.Contains(t, r.call("POST /queues/jobs.fifo/replay", `{"undo":true}`).Want(200).Body, `"alreadyUndone":true,"sentBefore":1,"total":0`)
	r.call("GET /queues/jobs.fifo", "").Want(200).Has("stats.total", "1")
	r.call("GET /queues/jobs.fifo/purges", "").Has("items.0.undone", "true").Has("items.0.into", `"jobs.fifo"`)
}

func TestASearchTakesSQSMessageIDs(t *testing.T) {
	r := newRig(t, "")
	r.send("first")
	r.send("second")
	id := r.messages().Text("items.0.sqsMessageId")
	r.call("POST /queues/q/search", `{"text":"`+id+`"}`).Want(200).Has("items.0.id", `"1-1"`)
	r.call("POST /queues/q/search", `{"after":"`+id+`"}`).Want(200).Has("items.0.id", `"1-2"`)
}

func TestATopicsReplayUnderAKeyIsSentOnce(t *testing.T) {
	r := newPastRig(t)
	r.call("PATCH /history", `{"keepPayloads":true}`).Want(204)
	r.call("PUT /topics/t", "").Want(201)
	r.call("POST /topics/t/publish", "old").Want(201)
	r.call("PUT /topics/t/subscriptions/q", "").Want(201)
	for range 2 {
		r.call("POST /topics/t/subscriptions/q/replay", `{"key":"k"}`).Want(200)
	}
	require.Equal(t, []string{"old"}, r.drain())
}
