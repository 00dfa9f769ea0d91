//go:build clients

package console_test

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

const day = 24 * time.Hour

func TestClientUnitsAreReadOrRefused(t *testing.T) {
	s := newShop(t, servertest.Options{})
	s.create("q", engine.DefaultSettings())
	s.open(home + "/queues/q")
	s.click("Settings")
	s.fillIn("Retention", "90d"+kb.Enter)
	s.see(".notice", "Saved")
	require.Equal(t, 90*day, s.queue("q").Settings.Retention)

	s.open(home + "/queues/q")
	s.click("Settings")
	require.Equal(t, "90d", s.eval(`document.querySelector("[name=retentionSeconds]").value`))
	for _, slip := range []struct{ label, typed, problem, corrected string }{
		{"Retention", "90", "Retention: “90” is not a duration", "91d 12h"},
		{"Lease", "1,5m", "Lease timeout: “1,5m” is not a duration", "1.5m"},
		{"Dedup", "1500ms", "Dedup window must be whole seconds", "2m"},
		{"Max retries", "1e3", "Max retries: “1e3” is not a whole number", "7"},
	} {
		s.fillIn(slip.label, slip.typed+kb.Enter)
		s.see("dialog .problem", slip.problem)
		s.capture("settings-refused")
		s.fillIn(slip.label, slip.corrected)
	}
	s.fillIn("First backoff", "1m")
	s.fillIn("Longest backoff", "1h30m"+kb.Enter)
	s.see(".notice", "Saved")
	require.Equal(t, engine.Settings{
		Retention: 91*day + 12*time.Hour, LeaseTimeout: 90 * time.Second, DedupWindow: 2 * time.Minute, MaxRetries: 7,
		Backoff: engine.Backoff{Initial: time.Minute, Max: 90 * time.Minute},
	}, s.queue("q").Settings)

	s.click("Send")
	s.fillIn("Delay", "2h"+kb.Enter)
	s.see(".notice", "Sent message")
	sent := s.messages("q")[0]
	require.Equal(t, 2*time.Hour, sent.VisibleAt.Sub(sent.CreatedAt))

	s.click("Redrive")
	s.fillIn("Messages a second", "5k"+kb.Enter)
	s.see("dialog .problem", "“5k” is not a whole number")
}

func TestClientAsksBeforeARetentionExpiresMessages(t *testing.T) {
	s := newShop(t, servertest.Options{})
	s.create("q", engine.DefaultSettings())
	s.send("q", "old", "old")
	s.server.Clock.Advance(20 * time.Minute)
	s.send("q", "new")
	s.open(home + "/queues/q")
	s.click("Settings")
	s.fillIn("Retention", "600s"+kb.Enter)
	s.see("dialog", "2 of the 3 messages")
	s.capture("retention")

	// A second Enter declines, and leaves the form as it was.
	s.press(kb.Enter)
	s.expect("dialog h2", "Settings of q")
	require.Zero(t, s.queue("q").Settings.Retention)

	s.click("Save")
	s.click("Expire 2 messages")
	s.see(".notice", "Saved")
	require.Len(t, s.messages("q"), 1)
}

func TestClientEverySettingThatCanBeSetCanBeCleared(t *testing.T) {
	s := newShop(t, servertest.Options{Plan: engine.Plan{Retention: 14 * day}})
	s.create("dead", engine.DefaultSettings())
	set, paced := engine.DefaultSettings(), engine.RateLimit{Interval: time.Second, Burst: 2}
	set.Retention, set.MaxPending, set.MaxPendingPerGroup, set.MaxMessageBytes = day, 5, 2, 2048
	set.RateLimit, set.GroupRateLimit = paced, paced
	set.Backoff, set.DeadLetter = engine.Backoff{Initial: time.Second, Max: time.Minute}, engine.DeadLetter{Queue: "dead", MaxAttempts: 3}
	s.create("q", set)

	s.open(home + "/queues/q")
	s.click("Settings")
	for _, label := range []string{
		"First backoff", "Longest backoff", "Dead-letter queue", "Max attempts", "Time between deliveries", "Burst", "Time between a group",
		"Burst of a group", "Max pending", "Max pending per group", "Max message bytes",
	} {
		s.typeIn(label, kb.Backspace)
	}
	s.typeIn("Retention", " "+kb.Enter)
	s.done("Saved")
	require.Equal(t, engine.DefaultSettings(), s.queue("q").Settings)
}

func TestClientAProxysAnswerLeavesTheOutcomeOpen(t *testing.T) {
	var replaced atomic.Bool
	s := newProxiedShop(t, servertest.Options{}, func(w http.ResponseWriter, request *http.Request, backend http.Handler) {
		if request.Header.Get("Content-Type") == "" || !replaced.CompareAndSwap(true, false) {
			backend.ServeHTTP(w, request)
			return
		}
		backend.ServeHTTP(httptest.NewRecorder(), request)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusServiceUnavailable)
		_, _ = w.Write([]byte(`{"message":"Service Unavailable"}`))
	})
	s.create("q", engine.DefaultSettings())
	s.send("q", "first")

	s.open(home + "/queues/q")
	s.expect("td.excerpt", "first")
	s.click("Send")
	s.fillIn("Payload", "pay")
	replaced.Store(true)
	s.click("Send")
	s.see("dialog .problem", "may or may not have happened")
	s.click("Send")
	s.see(".notice", "Sent message 1-2")
	require.Len(t, s.messages("q"), 2)
}
