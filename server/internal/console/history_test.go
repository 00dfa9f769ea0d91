//go:build clients

package console_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

const steps = ".timeline strong"

// newShopWithHistory has an empty queue "jobs". History needs real files.
func newShopWithHistory(t *testing.T, keepPayloads bool) shop {
	s := newShop(t, servertest.Options{Dir: t.TempDir()})
	require.NoError(t, s.spool.ConfigureHistory(t.Context(), func(h *engine.HistorySettings) { h.KeepPayloads = keepPayloads }))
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

// cutOffReplay shows the page only the first batch of its next replay, as the server is too quick for a mouse.
func (s shop) cutOffReplay() {
	s.eval(`(() => {
		const real = fetch;
		window.fetch = async (url, options) => {
			if (!url.pathname.endsWith("/replay")) return real(url, options);
			window.fetch = real;
			const start = (await (await real(url, options)).text()).split("\n").slice(0, 2).join("\n") + "\n";
			return new Response(new ReadableStream({start(body) {
				body.enqueue(new TextEncoder().encode(start));
				options.signal.onabort = () => body.error(options.signal.reason);
			}}));
		};
	})()`)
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
}

func TestClientALongReplayShowsProgressAndCanBeContinued(t *testing.T) {
	const total = 12_000
	s := newShopWithHistory(t, true)
	must(s.spool.Send(t.Context(), "jobs", make([]engine.Message, total)...))(t)
	require.NoError(t, s.spool.DeleteQueue(t.Context(), "jobs", ""))
	s.open(home + "/queues/jobs")
	s.click("Undo the deletion")
	s.click("Dry run")
	s.see("dialog .callout", "The queue is created again")

	s.cutOffReplay()
	s.click("Send 12,000 messages")
	s.see("dialog .callout", "Sent 5,000 of 12,000")
	s.look("replaying")
	s.click("Stop")
	s.see("dialog .callout", "stopped after at least 5,000")
	s.click("Send the rest")
	s.see(".notice", "Sent 12,000 messages to jobs.")
	s.see("h1", "jobs")
	require.EqualValues(t, total, s.queue("jobs").Stats.Total)

	s.click("Replay")
	s.click("Dry run")
	s.see("dialog .callout", "This would send")
	s.cutOffReplay()
	s.click("Send 24,000 messages")
	s.click("Stop")
	s.click("Send the rest")
	s.see(".notice", "Sent 24,000 messages to jobs.")
	require.EqualValues(t, 3*total, s.queue("jobs").Stats.Total)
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
