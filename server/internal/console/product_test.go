//go:build clients

package console_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

// These tests use no mouse.

const image = `<img src=x>`

// inspect checks that the page shows markup as text, and then looks at it.
func (b *browser) inspect(name string) {
	b.t.Helper()
	b.see("main", image)
	require.Equal(b.t, "0", b.eval(`document.querySelectorAll("main img, dialog img").length`))
	b.look(name)
}

func TestClientTopicsFiltersAndPublishing(t *testing.T) {
	s := newShop(t, servertest.Options{})
	s.create("billing", engine.DefaultSettings())
	s.create("refunds", engine.DefaultSettings())
	s.open(home)
	s.use("Topics")
	s.use("New topic")
	s.typeIn("Name", "orders")
	s.typeIn("Archive", "1d"+kb.Enter)
	s.see("main", "No subscriptions")

	s.use("Subscribe a queue")
	s.press("biling" + kb.Enter)
	s.see("dialog .problem", "biling")
	s.typeIn("Queue", "billing"+kb.Enter)
	s.done("Subscribed billing")
	s.use("Subscribe a queue")
	s.press("refunds")
	s.typeIn("Filter", `{"kind": "refund"}`)
	s.use("Try the filter")
	s.use("Try it")
	s.see(".answer", "The filter is refused")
	s.typeIn("Filter", `{"kind": ["refund", "`+image+`"]}`)
	s.use("Try it")
	s.see(".answer", "keeps it out")
	s.use("Add a header")
	s.press("kind" + kb.Tab + "refund")
	s.expect(".answer", "")
	s.press(kb.Enter)
	s.see(".answer", "lets it through")
	s.look("subscribe")
	s.use("Subscribe")
	s.done("Subscribed refunds")

	s.use("Try the filter of refunds")
	s.use("Try it")
	s.expect(".answer .key", "The filter keeps it out.", "1 subscription wants it: billing.")
	s.look("trial")
	s.use("Close")

	s.use("Publish")
	s.press("order 7")
	s.use("Add a header")
	s.press("kind" + kb.Tab + "paid")
	s.use("See who would get it")
	s.see(".answer", "1 subscription wants it: billing.")
	s.look("publish")
	s.use("Publish")
	s.done("Published message")
	s.expect(".reading strong", "1", "1", "1", "0", "0", "1")
	require.Len(t, s.messages("billing"), 1)
	require.Empty(t, s.messages("refunds"))
	s.inspect("topic")

	s.use("Settings")
	s.typeIn("Archive", kb.Backspace+kb.Enter)
	s.see("dialog", "The archive has 1 message")
	s.use("Erase it")
	s.done("Saved")
	s.use("Edit refunds")
	s.see("dialog", "Subscription of refunds")
	orders := engine.Source{Topic: "orders"}
	require.NoError(t, s.spool.Unsubscribe(t.Context(), orders, "refunds"))
	s.use("Save")
	s.see("dialog .problem", "subscription")
	_, created, err := s.spool.Subscribe(t.Context(), orders, "refunds", nil)
	require.NoError(t, err)
	require.True(t, created, "the dialog brought back a subscription that had ended")
	s.open(home + "/topics/orders")
	s.use("Unsubscribe refunds")
	s.use("Unsubscribe")
	s.expect("tbody a.open", "billing")
	s.expect("dialog")
	s.press("u")
	s.expect("tbody td", "orders", "1", "1", "1", "1", "0", "0")
	s.look("topics")
	s.press("/ord" + kb.Enter)
	s.use("Delete")
	s.see("dialog", "Delete orders?")
	s.hide()
	require.NoError(t, s.spool.DeleteTopic(t.Context(), "orders"))
	must(s.spool.CreateTopic(t.Context(), "orders", engine.TopicConfig{}))(t)
	s.press("orders" + kb.Enter)
	s.see("dialog .problem", "The topic was deleted and made again")
	s.open(home + "/topics/orders")
	s.use("Delete")
	s.press("orders" + kb.Enter)
	s.see(".empty", "No topics")
}

func TestClientSchedules(t *testing.T) {
	s := newShop(t, servertest.Options{})
	s.create("mail", engine.DefaultSettings())
	stored := func(name string) engine.Schedule { return must(s.spool.Schedule(t.Context(), "mail", name))(t) }
	headers := []engine.Header{{Name: "lines", Type: "String.text", Value: "a\r\nb"}, {Name: "logo", Type: "Binary", Value: "\xff"}}
	_, _, err := s.spool.SetSchedule(t.Context(), "mail", engine.Schedule{
		Name: "sync", Cron: "@hourly", Message: engine.Message{Payload: []byte("\xff\x00"), Headers: headers, Priority: 3, Group: "g", UniqueKey: "u", Delay: time.Minute},
	})
	require.NoError(t, err)
	before := stored("sync").Message

	s.open(home + "/queues/mail")
	s.use("Schedules")
	s.use("New schedule")
	s.press("sync" + kb.Tab + "0 7 * * mon-fri" + kb.Tab + "Europe/Berlin" + kb.Tab + image)
	s.use("Save")
	s.see("dialog .problem", "has a schedule of that name")
	s.look("schedule")
	s.typeIn("Name", "digest"+kb.Enter)
	s.done("It runs next at 2030-01-01 06:00:00 UTC")
	s.expect("tr:first-child li", "Tue 2030-01-01 07:00:00", "Wed 2030-01-02 07:00:00", "Thu 2030-01-03 07:00:00", "Fri 2030-01-04 07:00:00", "Mon 2030-01-07 07:00:00")
	s.inspect("schedules")

	s.use("Edit sync")
	s.typeIn("When", "@daily"+kb.Enter)
	s.done("Saved sync")
	s.use("Pause sync")
	s.use("Pause")
	s.done("Paused sync")
	require.Equal(t, []any{"@daily", true, before}, []any{stored("sync").Cron, stored("sync").Paused, stored("sync").Message})
	s.use("Delete digest")
	s.use("Delete")
	s.expect("tbody .lead", "sync")

	s.use("Resume sync")
	s.use("Resume")
	s.done("Resumed sync")
	s.see("tbody", "Pause")
	s.use("Edit sync")
	s.typeIn("When", "@weekly")
	paused := stored("sync")
	paused.Paused = true
	set := func() {
		_, _, err := s.spool.SetSchedule(t.Context(), "mail", paused)
		require.NoError(t, err)
	}
	set()
	s.press(kb.Enter)
	s.done("Saved sync")
	require.Equal(t, []any{"@weekly", true}, []any{stored("sync").Cron, stored("sync").Paused})

	for opener, verb := range map[string]string{"Edit sync": "Save", "Resume sync": "Resume", "Delete sync": "Delete"} {
		s.open(home + "/queues/mail/schedules")
		s.use(opener)
		s.makeAgain("mail")
		set()
		s.use(verb)
		s.see("dialog .problem", "The queue was deleted and made again")
	}
}

func TestClientPauseCapsAndPush(t *testing.T) {
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusTeapot)
		_, _ = io.WriteString(w, image)
	}))
	t.Cleanup(receiver.Close)
	s := newShop(t, servertest.Options{Server: server.Options{PushAllow: []string{"127.0.0.1"}}})
	s.create("jobs", engine.DefaultSettings())
	s.send("jobs", "first", "second")
	must(s.spool.Receive(t.Context(), "jobs", engine.ReceiveOptions{Max: 1}))(t)

	s.open(home + "/queues/jobs")
	s.use("Pause")
	s.use("Pause")
	s.see(".callout", "This queue is paused")
	require.True(t, s.queue("jobs").Settings.Paused)
	s.look("paused")
	s.use("Resume")
	s.use("Resume")
	s.done("Resumed jobs")
	s.use("Caps and push")
	s.use("Edit the caps")
	s.typeIn("Max pending", "1"+kb.Enter)
	s.see("dd", "1 of at most 1")
	s.use("Messages")
	s.see(".callout", "at its cap of 1 pending message")
	s.use("See the caps")
	s.use("Edit the caps")
	s.typeIn("Max pending", "5"+kb.Enter)
	s.see("dd", "1 of at most 5")

	s.use("Push to a URL")
	s.press(receiver.URL + "/hook")
	s.use("Add a header")
	s.press("X-Team" + kb.Tab + "blue")
	s.look("push")
	s.press(kb.Enter)
	s.see("dialog", "never shown again")
	require.Equal(t, s.queue("jobs").Settings.Push.Secret, s.eval("document.activeElement.value"))
	s.use("Close")
	s.see("dd", "HTTP 418 "+image)
	s.inspect("delivery")
	before := s.queue("jobs").Settings.Push
	s.use("Edit the push")
	s.typeIn("Calls at once", "3"+kb.Enter)
	s.see("dd", "up to 3")
	after := s.queue("jobs").Settings.Push
	require.Equal(t, []any{before.Secret, map[string]string{"X-Team": "blue"}, 3}, []any{after.Secret, after.HeaderMap(), after.Concurrency})

	must(s.spool.HoldPushes(t.Context(), true))(t)
	s.visit(home + "/pushes")
	s.see("tbody", "held")
	s.use("Resume them")
	s.use("Resume")
	s.done("Resumed 1 push")
	s.see("tbody", receiver.URL)
	s.look("pushes")
	s.use("jobs")
	s.use("Stop pushing")
	s.use("Stop pushing")
	s.see(".empty", "Not pushed")
}

func TestClientTagsAndPolicies(t *testing.T) {
	s := newShop(t, servertest.Options{})
	s.create("jobs", engine.DefaultSettings())
	must(s.spool.CreateTopic(t.Context(), "jobs", engine.TopicConfig{}))(t)
	const policy = `{"Statement":[{"Sid":"` + image + `","Effect":"Deny","Principal":"*","Action":"*","Resource":"*"}]}`
	_, secret := s.newKey(engine.RoleAdmin)
	bearer := "Authorization: Bearer " + secret
	s.open("/")
	s.signIn(secret)
	s.see("h1", "default")

	for _, kind := range []struct{ name, path, page, lockedOut string }{
		{"queue", "/queues/jobs", "/queues/jobs/properties", "See its policy"},
		{"topic", "/topics/jobs", "/topics/jobs", ""},
	} {
		api := func(method, what, body string) *servertest.Reply {
			return s.server.Do(method+" /v1"+home+kind.path+"/"+what, body, bearer)
		}
		api("PATCH", "tags", `{"tags":{"old":"1"}}`).Want(204)
		s.open(home + kind.page)
		s.use("Edit the tags")
		api("PATCH", "tags", `{"tags":{"meanwhile":"\u202e"}}`).Want(204)
		s.use("Remove")
		s.use("Add a tag")
		s.press(image + kb.Tab + image + kb.Enter)
		s.done("Saved the tags")
		api("GET", "tags", "").Has("tags", `{"meanwhile":"\u202e","`+image+`":"`+image+`"}`)
		s.expect(".tags dd", image, `\u{202e}`)
		s.inspect("tags-" + kind.name)

		s.use("Edit the policy")
		s.press("{}")
		s.use("Save")
		s.see("dialog .problem", "must have a Statement")
		s.typeIn("Policy", policy)
		s.use("Save")
		s.done("Saved the policy")
		api("GET", "policy", "").Has("policy", strconv.Quote(policy))
		s.see("pre", `"Effect": "Deny"`)
		s.inspect("policy-" + kind.name)

		// That policy denies everything, and the admin must still find the way to it.
		s.open(home + kind.path)
		if kind.lockedOut != "" {
			s.use(kind.lockedOut)
		}
		s.see(".empty", "Hidden from this key")
		s.use("Edit the policy")
		s.typeIn("Policy", kb.Backspace)
		s.use("Save")
		s.see(".empty", "No policy")
	}

	s.open(home + "/queues/jobs/properties")
	s.use("Edit the tags")
	s.makeAgain("jobs")
	s.use("Remove")
	s.use("Save")
	s.see("dialog .problem", "The queue was deleted and made again")
}

func TestClientKeysAndTheAuditLog(t *testing.T) {
	s := newShop(t, servertest.Options{})
	for i := range 60 {
		s.server.Node.Audit(engine.Act{Action: "queue.purge", Outcome: engine.Done, Account: "default", Spool: "default", Target: "q" + strconv.Itoa(i), Detail: image})
	}
	savedSecret := func() *engine.Key {
		t.Helper()
		s.see("dialog", "never shown again")
		key := s.server.Node.KeyWithSecret([]byte(s.eval("document.activeElement.value")))
		require.NotNil(t, key)
		s.look("secret")
		s.use("Close")
		return key
	}

	s.open("/keys")
	s.use("New key")
	s.press("operator" + kb.Enter)
	operator := savedSecret().Info()
	s.see(".who", "admin")
	s.use("New key")
	s.press(image + kb.Tab + "w" + kb.Tab + "orders-*, mail")
	s.typeIn("Expires after", "90d")
	s.look("key")
	s.press(kb.Enter)
	key := savedSecret()
	worker := key.Info()
	require.Equal(t, []any{engine.RoleWorker, []string{"orders-*", "mail"}}, []any{worker.Role, worker.Queues})
	require.WithinDuration(t, servertest.Epoch.Add(90*day), worker.ExpiresAt, time.Hour, "by the server's clock, and not the browser's")
	s.see("tbody", "expires in 89d 23h")
	s.see("tr:has(.badge) td:nth-child(5)", "ago")
	s.inspect("keys")
	s.use("Revoke " + worker.ID)
	s.use("Revoke")
	s.see("tbody", "revoked")
	require.False(t, key.Valid())

	s.use(operator.ID)
	s.expect("tbody .lead", "key.revoke", "key.create")
	s.typeIn("Outcome", "d")
	s.typeIn("By the key", kb.Backspace+kb.Enter)
	s.see(".footer", "63 acts, newest first")
	s.inspect("audit")
	s.typeIn("Action", "queue"+kb.Enter)
	s.see("tr:first-child", "default/default/q59")
	s.use("Next")
	s.see("tr:first-child", "default/default/q9")
}
