//go:build clients

package console_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/go-json-experiment/json"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/client"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

const steps = ".timeline strong"

// newShopWithHistory has an empty queue "jobs". History needs real files.
func newShopWithHistory(t *testing.T, keepPayloads bool) shop {
	return newShop(t, servertest.Options{Dir: t.TempDir()}).withHistory(keepPayloads)
}

func (s shop) withHistory(keepPayloads bool) shop {
	require.NoError(s.t, s.spool.ConfigureHistory(s.t.Context(), func(h *engine.HistorySettings) { h.KeepPayloads = keepPayloads }))
	s.create("jobs", engine.Settings{LeaseTimeout: time.Minute, MaxRetries: 1})
	s.server.Clock.Advance(time.Minute)
	return s
}

func (s shop) receive() engine.Delivery {
	return must(s.spool.Receive(s.t.Context(), "jobs", engine.ReceiveOptions{}))(s.t)[0]
}

// setTime stands in for typing, as the order of a date's parts depends on the locale.
func (s shop) setTime(name, value string) {
	s.eval(fmt.Sprintf(`Object.assign(document.querySelector("input[name=%s]"), {value: %q}).dispatchEvent(new Event("input", {bubbles: true}))`, name, value))
}

// replayOneBatch serves a replay of "jobs" as the server does, but stalls after its first batch until
// the browser hangs up. The server itself would finish before a mouse could reach Stop.
func replayOneBatch(spool *engine.Spool, w http.ResponseWriter, request *http.Request) error {
	var terms client.ReplayTerms
	if err := json.UnmarshalRead(request.Body, &terms); err != nil {
		return err
	}
	options := engine.ReplayOptions{From: terms.From, To: terms.To, Key: terms.Key, Undo: terms.Undo, Into: terms.Into}
	plan, err := spool.PlanReplay(request.Context(), "jobs", options)
	if err != nil {
		return err
	}
	defer plan.Close()
	_, err = plan.Run(request.Context(), func(progress engine.ReplayProgress) error {
		fmt.Fprintf(w, `{"sent":%d,"last":%q}`+"\n", progress.Sent, progress.Last)
		if err := http.NewResponseController(w).Flush(); err != nil {
			return err
		}
		<-request.Context().Done()
		return request.Context().Err()
	})
	return err
}

func (s shop) undo(queue string) {
	plan := must(s.spool.PlanReplay(s.t.Context(), queue, engine.ReplayOptions{Undo: true}))(s.t)
	defer plan.Close()
	must(plan.Run(s.t.Context(), func(engine.ReplayProgress) error { return nil }))(s.t)
}

func TestClientATimelineFollowsAMessageAndOutlivesIt(t *testing.T) {
	s, ctx := newShopWithHistory(t, false), t.Context()
	s.send("jobs", "work")
	lease := s.receive().Lease
	for range 3 {
		s.server.Clock.Advance(20 * time.Second)
		must(s.spool.Renew(ctx, lease))(t)
	}
	s.server.Clock.Advance(time.Minute)
	require.NoError(t, s.spool.Nack(ctx, s.receive().Lease))
	expected := []string{"Sent", "Received", "Lease renewed 3 times", "Its lease ran out", "Received", "Nacked"}

	s.open(home + "/queues/jobs/messages/1-1")
	s.expect(steps, expected...)
	s.expect(".interval", "", "+0ms", "+1m", "+1m", "+0ms", "+0ms")
	s.see(".timeline li:last-child", "with no retries left")
	require.NoError(t, s.spool.UpdateQueue(ctx, "jobs", "", func(q *engine.Settings) { q.MaxRetries = 5 }))
	s.open(home + "/queues/jobs/messages/1-1")
	s.see(".callout", "A worker nacked it, with no retries left. It was tried 2 times.")
	s.click("Recover")
	s.click("Recover")
	s.expect(steps, append(expected, "Recovered")...)
	require.NoError(t, s.spool.Ack(ctx, s.receive().Lease))
	expected = append(expected, "Recovered", "Received", "Acked")
	s.expect(steps, expected...)
	s.see("pre", "work")

	s.open(home + "/queues/jobs")
	s.click("Find by id")
	s.fillIn("Id", "1-1"+kb.Enter)
	s.see(".callout", "A worker acked it at 2030-01-01 00:03:00 UTC")
	s.look("acked")
	require.NoError(t, s.spool.DeleteQueue(ctx, "jobs", ""))
	s.open(home + "/queues/jobs/messages/1-1")
	s.expect(steps, expected...)
	s.visit(home + "/queues/jobs/messages/1-99")
	s.see(".footer", "1-99")
	s.expect(steps)

	require.NoError(t, s.spool.ConfigureHistory(ctx, func(h *engine.HistorySettings) { h.Enabled = false }))
	s.visit(home + "/queues/jobs/messages/1-1")
	s.see(".footer", "istory")
	s.expect(steps)
}

func TestClientALongTimelineIsFolded(t *testing.T) {
	s := newShopWithHistory(t, false)
	s.send("jobs", "work")
	for range 510 { // More events than one page of the API has.
		require.NoError(t, s.spool.Release(t.Context(), s.receive().Lease, 0))
	}
	s.open(home + "/queues/jobs/messages/1-1")
	s.click("Show 991 more")
	s.see(".timeline li:nth-child(1021):last-child", "Released")
}

func TestClientATimelineLeadsToWhereAMessageWent(t *testing.T) {
	s := newTroubledShop(t, servertest.Options{Dir: t.TempDir()})
	s.open(home + "/queues/emails/messages/1-1")
	s.see(".callout", "It is a dead letter in emails-dead")
	s.click("emails-dead")
	s.see("pre", "ada@")
	must(s.spool.StartRedrive(t.Context(), "emails-dead", "", 0))(t)
	s.see(".callout", "A redrive sent it anew")
	s.click("1-123")
	s.see("h1", "1-123")
	s.expect(steps, "Sent")
}

func TestClientReplayOfARangeOfTime(t *testing.T) {
	s := newShopWithHistory(t, true)
	for _, payload := range []string{"early", "wanted", "late"} {
		s.send("jobs", payload)
		require.NoError(t, s.spool.Ack(t.Context(), s.receive().Lease))
		s.server.Clock.Advance(time.Minute)
	}
	s.open(home + "/queues/jobs")
	s.click("Replay")
	s.click("Dry run")
	s.see("dialog .callout", "This would send 3 messages (15 B) to jobs")
	s.look("replay")
	s.setTime("from", "2030-01-01T00:03:30")
	s.click("Dry run")
	s.see("dialog .callout", "No message matches")
	s.setTime("from", "2030-01-01T00:02:00")
	s.setTime("to", "2030-01-01T00:03:00")
	s.fillIn("Into queue", "absent"+kb.Enter)
	s.see("dialog .problem", "absent")
	s.fillIn("Into queue", "jobs"+kb.Enter)
	s.see("dialog .callout", "This would send 1 message")
	require.Zero(t, s.queue("jobs").Stats.Total, "a dry run sent something")
	s.click("Send 1 message")
	s.see(".notice", "Sent 1 message to jobs.")
	s.expect("td.excerpt", "wanted")

	s.replayATopic()
}

// replayATopic gives a late subscriber what it has missed, by keyboard.
func (s shop) replayATopic() {
	api := func(line, body string) *servertest.Reply {
		method, path, _ := strings.Cut(line, " ")
		return s.server.Do(method+" /v1"+home+"/topics/orders"+path, body)
	}
	s.create("late", engine.DefaultSettings())
	api("PUT", "").Want(201)
	api("POST /publish", `{"kind":"refund"}`).Want(201)
	api("POST /publish", `{"kind":"paid"}`).Want(201)
	api("PUT /subscriptions/late", `{"filter":{"kind":["refund"]},"filterOnBody":true}`).Want(201)
	api("POST /publish", `{"kind":"refund","live":true}`).Want(201)

	s.open(home + "/topics/orders")
	s.use("Replay to late")
	s.use("Dry run")
	s.see("dialog .callout", "This would send 2 messages (32 B) to the filter of late.")
	s.look("replay-topic")
	require.EqualValues(s.t, 1, s.queue("late").Stats.Total, "a dry run sent something")
	s.use("Send 2 messages")
	s.done("Sent 2 messages to the filter of late.")
	s.visit(home + "/queues/late")
	s.expect("td.excerpt", `{"kind":"refund","live":true}`, `{"kind":"refund"}`)
}

func TestClientALongReplayShowsProgressAndCanBeContinued(t *testing.T) {
	const total, batch = 12_000, 5000
	var stallIn atomic.Pointer[engine.Spool]
	stopped := make(chan error, 1)
	s := newProxiedShop(t, servertest.Options{Dir: t.TempDir()}, func(w http.ResponseWriter, request *http.Request, backend http.Handler) {
		if strings.HasSuffix(request.URL.Path, "/replay") && stallIn.Load() != nil {
			stopped <- replayOneBatch(stallIn.Swap(nil), w, request)
		} else {
			backend.ServeHTTP(w, request)
		}
	}).withHistory(true)
	stopAndGoOn := func(count string, before, after int) {
		t.Helper()
		stallIn.Store(s.spool)
		s.click("Send " + count + " messages")
		s.see("dialog .callout", "Sent 5,000 of "+count)
		s.look("replaying")
		s.click("Stop")
		s.see("dialog .callout", "stopped after at least 5,000")
		require.ErrorIs(t, <-stopped, context.Canceled)
		require.EqualValues(t, before+batch, s.queue("jobs").Stats.Total)
		s.click("Send the rest")
		s.done("Sent " + count + " messages to jobs.")
		require.EqualValues(t, after, s.queue("jobs").Stats.Total)
	}
	must(s.spool.Send(t.Context(), "jobs", make([]engine.Message, total)...))(t)
	require.NoError(t, s.spool.DeleteQueue(t.Context(), "jobs", ""))
	s.open(home + "/queues/jobs")
	s.click("Undo the deletion")
	s.click("Dry run")
	s.see("dialog .callout", "The queue is created again")
	stopAndGoOn("12,000", 0, total)

	s.open(home + "/queues/jobs")
	s.click("Replay")
	s.click("Dry run")
	s.see("dialog .callout", "This would send")
	stopAndGoOn("24,000", total, 3*total)
}

func TestClientPurgesAreListedAndEachIsUndoneOnce(t *testing.T) {
	s := newShopWithHistory(t, true)
	for _, payload := range []string{"first", "second"} {
		s.send("jobs", payload)
		require.NoError(t, s.spool.Purge(t.Context(), "jobs", engine.PurgeOptions{}))
		s.server.Clock.Advance(time.Minute)
	}
	s.open(home + "/queues/jobs")
	s.click("Replay")
	s.see(".undos", "It removed 1 message.")
	s.look("purges")
	s.press(kb.ArrowDown + kb.ArrowDown + kb.Enter)
	s.see("dialog .callout", "This would send 1 message")
	s.press(kb.Enter)
	s.expect("td.excerpt", "first")

	s.click("Replay")
	s.see(".option:has(:disabled)", "00:01:00 UTC\nIt removed 1 message. It has been undone")
	s.click("Undo the purge of 2030-01-01 00:02")
	s.click("Dry run")
	s.see("dialog .callout", "This would send 1 message")
	s.undo("jobs") // Someone else is quicker.
	s.click("Send 1 message")
	s.expect("td.excerpt", "first", "second")
}

func TestClientPurgedDeadLettersStillGoBack(t *testing.T) {
	s := newShopWithHistory(t, true)
	s.create("source", engine.Settings{DeadLetter: engine.DeadLetter{Queue: "jobs", MaxAttempts: 1}})
	s.nack("source", "boom")
	require.NoError(t, s.spool.Purge(t.Context(), "jobs", engine.PurgeOptions{}))
	s.undo("jobs")
	s.open(home + "/queues/jobs")
	s.see(".errors", "boom\n1 dead letter from source, after 1 attempt.")
	s.click("Send these back")
	s.see("dialog", "Moves 1 message")
	s.click("Start")
	s.see(".callout", "The redrive is complete")
	require.EqualValues(t, 1, s.queue("source").Stats.Visible)
}

func TestClientADeletedQueueShowsItsPast(t *testing.T) {
	s := newShopWithHistory(t, true)
	s.open(home)
	for _, name := range []string{strings.Repeat("long", 20), "jobs.fifo"} {
		s.create(name, engine.Settings{FIFO: true})
		s.send(name, "work")
		sqsID := s.spool.UUID(s.messages(name)[0].ID)
		require.NoError(t, s.spool.DeleteQueue(t.Context(), name, ""))
		s.visit(home + "/queues/" + name)
		s.see(".callout", "This queue was deleted at 2030-01-01 00:01:00 UTC.")
		s.see(".purges", "It removed 1 message.")
		s.look("deleted")
		s.click("Find by id")
		s.press(sqsID + kb.Enter)
		s.expect(steps, "Sent", "Deleted with its queue")
	}
}

func TestClientReplayExplainsThatPayloadsAreNotKept(t *testing.T) {
	s := newShopWithHistory(t, false)
	_, admin := s.newKey(engine.RoleAdmin)
	_, full := s.newKey(engine.RoleFull)
	s.open(home + "/queues/jobs")
	s.signIn(full)
	s.click("Replay")
	s.see("dialog code", "bobbin spool history --spool default --keep-payloads")
	s.expect("dialog button", "Close")
	s.click("Close")
	s.click("Sign out")
	s.signIn(admin)
	s.click("Replay")
	s.click("Keep payloads")
	s.see(".notice", "keeps payloads from now on")
	require.True(t, must(s.spool.History(t.Context()))(t).KeepPayloads)
	s.click("Replay")
	s.see("dialog", "At the earliest")
}
