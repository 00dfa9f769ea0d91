//go:build clients

package console_test

import (
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

// nack sends a message, and ends its first attempt with an error.
func (s shop) nack(queue, reason string) {
	s.send(queue, `{"id":7}`)
	delivery := must(s.spool.Receive(s.t.Context(), queue, engine.ReceiveOptions{}))(s.t)[0]
	require.NoError(s.t, s.spool.NackWith(s.t.Context(), delivery.Lease, engine.Failure{Error: reason}))
}

func TestClientADialogAsksAgainIfItsQueueHasChanged(t *testing.T) {
	s := newShop(t, servertest.Options{})
	s.create("q", engine.Settings{})
	s.nack("q", "")
	s.open(home + "/queues/q")
	s.click("Discard all")
	s.see("dialog", "Discard 1 failed message?")
	s.nack("q", "")
	s.click("Discard")
	s.see("dialog", "Discard 2 failed messages?\n\nMore messages have failed.")
	s.look("again")
	require.EqualValues(t, 2, s.queue("q").Stats.Failed)
	s.nack("q", "")
	s.click("Include any more")
	s.click("Discard")
	s.see(".notice", "Discarded 3 messages.")

	s.open(home + "/queues/q")
	s.see(".empty", "The queue is empty")
	s.click("Purge")
	s.see("dialog", "This removes 0 messages")
	s.makeAgain("q")
	s.send("q", "new")
	s.press("q" + kb.Enter)
	s.see("dialog", "The queue was deleted and made again.")
	s.see("dialog", "This removes 1 message")
	require.EqualValues(t, 1, s.queue("q").Stats.Total)

	s.create("out", engine.Settings{})
	s.open(home + "/queues/q")
	s.click("Redrive")
	s.see("dialog", "Moves 1 message,")
	s.send("q", "later")
	s.fillIn("To queue", "out"+kb.Enter)
	s.see("dialog", "More messages have arrived.")
	s.see("dialog", "Moves 2 messages,")
	require.Zero(t, s.queue("out").Stats.Total)
	s.click("Start")
	s.see(".callout", "The redrive is complete")
	require.EqualValues(t, 2, s.queue("out").Stats.Total)

	s.nack("q", "")
	s.open(home + "/queues/q")
	s.click("Recover all")
	s.see("dialog", "Recover 1 failed message?")
	s.nack("q", "")
	s.click("Recover")
	s.see("dialog", "Recover 2 failed messages?\n\nMore messages have failed.")
	require.EqualValues(t, 2, s.queue("q").Stats.Failed)
	s.click("Recover")
	s.done("Recovered 2 messages.")

	s.open(home + "/queues/q")
	s.click("Delete")
	s.see("dialog", "its settings and 2 messages")
	s.send("q", "later")
	s.press("q" + kb.Enter)
	s.see("dialog", "More messages have arrived.")
	s.see("dialog", "its settings and 3 messages")
	require.EqualValues(t, 3, s.queue("q").Stats.Total)
	s.press("q" + kb.Enter)
	s.done("Deleted q.")

	s.sendBackByError()
}

// sendBackByError has messages get the error while the dialog is open, with no arrival to give that away.
func (s shop) sendBackByError() {
	ctx := s.t.Context()
	s.create("dead", engine.Settings{MaxRetries: 5})
	s.create("source", engine.Settings{DeadLetter: engine.DeadLetter{Queue: "dead", MaxAttempts: 1}})
	s.send("dead", "fails", "is nacked")
	held := must(s.spool.Receive(ctx, "dead", engine.ReceiveOptions{Max: 2}))(s.t)
	s.nack("source", "timeout")
	s.open(home + "/queues/dead")
	s.click("Send these back")
	s.see("dialog", "Moves 1 message,")
	s.fillIn("To queue", "source")

	require.NoError(s.t, s.spool.FailWith(ctx, held[0].Lease, "timeout"))
	s.click("Start")
	s.see("dialog", "Moves 2 messages,")
	require.NoError(s.t, s.spool.NackWith(ctx, held[1].Lease, engine.Failure{Error: "timeout"}))
	s.click("Start")
	s.see("dialog", "Moves 3 messages,")
	s.see("dialog", "That includes 1 message still being retried here.")
	require.Zero(s.t, s.queue("source").Stats.Total)
	s.click("Start")
	s.see(".callout", "The redrive is complete")
	require.EqualValues(s.t, 3, s.queue("source").Stats.Total)
}

func TestClientFailuresAreGroupedByTheirRecordedError(t *testing.T) {
	const markup = `<img src=x onerror="window.ran=1"> is no currency`
	s := newShop(t, servertest.Options{Dir: t.TempDir()})
	s.create("q", engine.Settings{})
	s.create("source", engine.Settings{DeadLetter: engine.DeadLetter{Queue: "q", MaxAttempts: 1}})
	for _, reason := range []string{markup + "\n  at line 1", markup + "\n  at line 2", "timeout", "timeout in the database"} {
		s.nack("q", reason)
	}
	s.nack("source", "no such user")
	s.open(home + "/queues/q")
	s.expect(".errors code", markup, "timeout", "timeout in the database", "no such user")
	s.see(".errors", "2 failed messages, after 1 attempt.")
	s.see("tbody", "dead letter")
	s.see(".remarks", "Came from source")
	s.look("errors")

	s.click("List these")
	s.expect("tbody a.open", "1-1", "1-2")
	s.fillIn("Search", `"id": 7`)
	s.expect("mark", `"id":7`, `"id":7`)
	s.click("1-1")
	s.expect(".last-error", markup+"\n  at line 1")
	s.see(".timeline", markup)
	s.look("error")
	require.Equal(t, "undefined 0", s.eval(`window.ran + " " + document.querySelectorAll("main img").length`))

	s.visit(home + "/queues/q")
	s.click("Discard these")
	s.see("dialog", "Discard 2 failed messages?")
	s.click("Discard")
	s.expect(".errors code", "timeout", "timeout in the database", "no such user")
	s.click("Recover these")
	s.see("dialog", "Recover 2 failed messages?") // Both errors contain the text.
	s.press(kb.Enter)
	s.expect(".errors code", "no such user")
}

func TestClientAMessageIsSentAndShownWithItsOptions(t *testing.T) {
	const markup = "<b>bold</b>"
	s := newShop(t, servertest.Options{})
	s.create("q", engine.DefaultSettings())
	s.open(home + "/queues/q")
	s.click("Send")
	s.setTime("deliverAt", "2030-01-02T09:30:00")
	s.fillIn("Priority", "7"+kb.Tab+markup+kb.Tab+kb.Enter)
	s.press("note" + kb.Tab + markup + kb.Tab + kb.Tab + kb.Tab + kb.Enter)
	s.press("note" + kb.Tab + "AP8=" + kb.Tab + "Binary" + kb.Enter)
	s.see("dialog .problem", "“note” is given twice")
	s.look("send")
	s.eval(`document.querySelectorAll("[name=headerName]")[1].value = "logo"`)
	s.press(kb.Enter)
	s.expect(".remark", "Delivery at 2030-01-02 09:30:00 UTC", "Priority 7", "Unique key "+markup, "logo: AP8=", "note: "+markup)
	s.look("options")
	sent := must(s.spool.Read(t.Context(), "q", engine.MessageQuery{}))(t)[0]
	require.Equal(t, []engine.Header{{Name: "logo", Type: "Binary", Value: "\x00\xff"}, {Name: "note", Type: "String", Value: markup}}, sent.Details.Headers())
	require.Equal(t, time.Date(2030, 1, 2, 9, 30, 0, 0, time.UTC), sent.VisibleAt)

	s.click("Send")
	s.fillIn("Unique key", markup+kb.Enter)
	s.see(".notice", "message 1-1 has that unique key")
	s.click("Find by id")
	s.press(s.spool.UUID(sent.ID) + kb.Enter)
	s.expect(".message-headers dd", "AP8=Binary, in base64", markup)
	s.see(".facts", "Priority\n7\nUnique key\n"+markup)
	s.look("headers")
	s.click("Next")
	s.see(".notice", "message follows this one")
}
