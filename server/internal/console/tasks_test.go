//go:build clients

package console_test

import (
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

func TestClientNightTaskByKeyboard(t *testing.T) {
	s := newTroubledShop(t, servertest.Options{})
	_, secret := s.newKey(engine.RoleAdmin)
	before, start := s.messages("payments"), time.Now()

	s.open("/")
	s.signIn("bobbin_wrong")
	s.see(".problem", "does not know that key")
	s.signIn(secret)
	s.expect("tbody a.open", "payments", "emails-dead", "audit", "emails")
	s.expect("tbody tr:first-child td.number:nth-child(-n+7)", "120", "117", "0", "0", "3", "12m")
	s.press("j" + kb.Enter)
	s.see(".callout", "3 messages have failed")
	s.press("f")
	s.expect("tbody a.open", "1-3", "1-4", "1-5")
	s.press("/7001")
	s.expect("tbody mark", "7001")
	s.press(kb.ArrowDown + kb.Enter)
	s.see(".callout", "It was tried 3 times")
	s.see("pre", "\"currency\": \"XTS\",\n  \"card\": {\n    \"id\": 90071992547409931,")
	s.press("n")
	s.see("pre", "7002")
	require.Equal(t, before, s.messages("payments"), "looking changed a message")

	s.press("u")
	s.expect("tbody mark", "7001")
	for i := 0; s.eval("document.activeElement.textContent") != "Recover all"; i++ {
		require.Less(t, i, 20, "Tab does not reach the button")
		s.press(kb.Tab)
	}
	s.press(kb.Enter)
	s.see("dialog", "Recover 3 failed messages?")
	s.press(kb.Enter)
	s.see(".notice", "Recovered 3 messages.")
	s.expect(".callout.bad")
	t.Logf("the task took %s", time.Since(start))

	// What is recovered goes behind the 117 that were waiting.
	again := must(s.spool.Receive(t.Context(), "payments", engine.ReceiveOptions{Max: 120}))(t)[117]
	require.Contains(t, string(again.Payload), "XTS")
	require.Zero(t, again.Retries)
	require.Contains(t, s.urls.String(), "/recover-failed")
	for _, private := range []string{secret, string(before[1].Handle), "text="} {
		require.NotContains(t, s.urls.String(), private)
	}
}

func TestClientMarkupStaysText(t *testing.T) {
	s := newShop(t, servertest.Options{})
	const markup = `</td></pre><script>window.ran=1</script><img src=x onerror="window.ran=1"><b>bold</b>`
	const group = `<img src=x onerror="window.ran=1">`
	s.create("q", engine.DefaultSettings())
	must(s.spool.Send(t.Context(), "q", engine.Message{Payload: []byte(markup), Group: group}))(t)
	s.send("q", "pay \u202eevil\x1b[2J\r", "\xff\x00<b>", "")
	inert := func() {
		t.Helper()
		require.Equal(t, "undefined 0", s.eval(`window.ran + " " + document.querySelectorAll("main :is(script, img, b)").length`))
	}

	s.open(home + "/queues/q")
	s.expect("td.excerpt", markup, `pay \u{202e}evil\u{1b}[2J\r`, "binary··<b>", "empty")
	inert()
	s.fillIn("Search", "<SCRIPT>")
	s.expect("mark", "<script>")
	inert()
	s.click("1-1")
	s.expect("pre", markup)
	s.see("dd", group)
	inert()
	s.visit(home + "/queues/q/messages/1-3")
	s.see("pre", "0000  ff 00 3c 62 3e")
	require.Equal(t, "\xff\x00<b>", s.download("Download", "1-3.bin"))
	s.visit(home + "/queues/%3Cb%3Ebold")
	s.see(".empty", "<b>bold")
	inert()
}

func TestClientRolesAreHonoured(t *testing.T) {
	s := newTroubledShop(t, servertest.Options{})
	s.newKey(engine.RoleAdmin)
	_, reader := s.newKey(engine.RoleReadOnly)
	senderID, sender := s.newKey(engine.RoleSendOnly)

	s.open(home + "/queues/payments?state=failed")
	s.signIn(reader)
	s.expect("tbody a.open", "1-3", "1-4", "1-5")
	s.expect(".title button, .callout button, tbody input", "Find by id", "Settings", "Show them")
	s.expect(".topbar nav a", "Queues", "Spools and usage")
	s.click("Settings")
	s.expect("dialog button, dialog input:enabled", "Close")
	s.click("Close")
	s.click("1-3")
	s.expect(".title button", "Next failed")
	s.click("Sign out")
	s.see("h1", "Sign in")
	require.NotContains(t, s.eval("JSON.stringify([sessionStorage, localStorage, document.cookie])"), reader)

	s.signIn(sender)
	s.see("h1", "This key may not see that")
	s.visit(home + "/queues/payments")
	s.see(".empty", "Messages are hidden")
	s.expect(".title button, .callout button", "Send", "Settings")
	require.NoError(t, s.account.RevokeKey(senderID))
	s.see(".problem", "no longer accepts that key")
}

func TestClientSetsAndClearsOptionalSettings(t *testing.T) {
	s := newShop(t, servertest.Options{})
	s.create("dead", engine.DefaultSettings())
	s.create("jobs", engine.DefaultSettings())
	s.open(home + "/queues/jobs")
	s.click("Settings")
	s.capture("settings")
	s.fillIn("Retention", "1h")
	s.fillIn("Max attempts", "3")
	s.fillIn("Dead-letter queue", "missing"+kb.Enter)
	s.see("dialog .problem", "missing")
	s.fillIn("Dead-letter queue", "dead"+kb.Enter)
	s.see(".title", "dead letters go to dead after 3 attempts")

	s.click("Settings")
	s.fillIn("Retention", kb.Backspace)
	s.fillIn("Max attempts", kb.Backspace)
	s.fillIn("Dead-letter queue", kb.Backspace+kb.Enter)
	require.Eventually(t, func() bool { return s.queue("jobs").Settings == engine.DefaultSettings() }, patience, 10*time.Millisecond)
}

func TestClientAQueuesWholeLife(t *testing.T) {
	s := newShop(t, servertest.Options{})
	s.open("/")
	s.see(".empty", "No queues yet")
	s.click("New queue")
	s.fillIn("Name", "jobs"+kb.Enter)
	s.see(".empty", "The queue is empty")

	s.click("Settings")
	s.fillIn("Max retries", "70000"+kb.Enter)
	s.see("dialog .problem", "0 to 65535")
	s.fillIn("Max retries", "4")
	s.fillIn("Time between", "12.5ms")
	s.fillIn("Burst", "9"+kb.Enter)
	s.see(".notice", "Saved")
	want := engine.DefaultSettings()
	want.MaxRetries, want.RateLimit = 4, engine.RateLimit{Interval: 12500 * time.Microsecond, Burst: 9}
	require.Equal(t, want, s.queue("jobs").Settings)

	s.click("Send")
	s.fillIn("Payload", "first")
	s.click("Send")
	s.expect("td.excerpt", "first")
	s.send("jobs", "second", "third", "fourth", "fifth")
	for _, delivery := range must(s.spool.Receive(t.Context(), "jobs", engine.ReceiveOptions{Max: 4}))(t) {
		require.NoError(t, s.spool.Fail(t.Context(), delivery.Lease))
	}
	s.see(".errors", "4 failed messages") // It would move the list under the mouse.
	s.click("Show them")
	s.expect("tbody a.open", "1-1", "1-2", "1-3", "1-4")
	s.click("all")
	s.see("tbody", "fifth")
	s.click("Select message 1-2")
	s.click("Recover 1")
	s.click("Recover")
	s.expect("tbody .key", "failed", "visible", "failed", "failed", "visible")
	s.click("1-1")
	s.see(".callout", "It has failed. It was tried 1 time.")
	s.click("Discard")
	s.click("Discard")
	s.see(".callout", "not in this queue")
	s.click("jobs")
	s.click("Discard all")
	s.click("Discard")
	s.expect("td.excerpt", "second", "fifth")

	s.click("Purge")
	s.press("job" + kb.Enter)
	require.Contains(t, s.eval("document.activeElement.validationMessage"), "Type jobs")
	require.EqualValues(t, 2, s.queue("jobs").Stats.Total)
	s.press("s" + kb.Enter)
	s.see(".empty", "The queue is empty")
	s.click("Delete")
	s.press("jobs" + kb.Enter)
	s.see(".empty", "No queues yet")
}

func TestClientDeadLettersGoBack(t *testing.T) {
	s := newTroubledShop(t, servertest.Options{})
	s.open(home + "/queues/emails")
	s.click("emails-dead")
	s.click("1-1")
	s.see(".callout", "It came from emails")
	s.click("emails-dead")
	s.click("Send them back")
	s.fillIn("Messages a second", "1"+kb.Enter)
	s.see(".callout", "has moved 1 of 2")
	s.server.Clock.Advance(time.Second)
	s.see(".callout", "The redrive is complete")
	s.see(".empty", "The queue is empty")
	require.EqualValues(t, 2, s.queue("emails").Stats.Visible)
}

func TestClientChartsFollowTheServer(t *testing.T) {
	s := newTroubledShop(t, servertest.Options{})
	s.open(home + "/queues/payments")
	s.expect(".reading strong", "117", "0", "0", "3", "–", "–", "–", "12m")
	s.server.Clock.Advance(20 * time.Second) // First, or a sample of the same moment could replace the base of the rates.
	s.send("payments", strings.Fields(strings.Repeat("more ", 40))...)
	s.expect(".reading strong", "157", "0", "0", "3", "2", "0", "0", "12m 20s")
	require.Equal(t, "333,415 1000,215", s.eval(`document.querySelector("polyline.visible").getAttribute("points")`))
	s.see(".callout", "No worker seems to be receiving")

	s.server.Shutdown()
	s.see(".troubles", "The server does not answer")
	s.see(".reading", "157")
}

func TestClientANearlyFullDiskIsExplained(t *testing.T) {
	s := newShop(t, servertest.Options{DiskCapacity: 16 << 20})
	s.create("q", engine.DefaultSettings())
	// Another program leaves only the reserve. Room that sends had filled, compaction could free again.
	file, err := s.server.Disk.Create("/other")
	require.NoError(t, err)
	_, err = file.WriteAt(make([]byte, 14<<20), 0)
	require.NoError(t, err)
	s.open(home + "/queues/q")
	s.see(".troubles", "The server is degraded")
	s.click("Send")
	s.click("Payload")
	s.eval(`document.activeElement.value = "x".repeat(65536)`)
	s.click("Send")
	s.see("dialog .problem", "disk")
}
