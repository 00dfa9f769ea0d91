//go:build clients

package console_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

const lightPage, darkPage = "rgb(245, 245, 242)", "rgb(18, 21, 24)"

func (b *browser) prefer(theme string) {
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}}
	must(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}))(b.t)
}

func (b *browser) background() string {
	return b.eval("getComputedStyle(document.body).backgroundColor")
}

// cutOff lists the elements whose content is hidden at their side, or beyond the screen's.
const cutOff = `[...document.querySelectorAll("body :not(input, textarea, select, option, svg, svg *)")]
	.filter((e) => e.checkVisibility() && (e.getBoundingClientRect().right > innerWidth ||
		(getComputedStyle(e).overflowX !== "visible" && e.scrollWidth > e.clientWidth + 1)))
	.map((e) => e.tagName + "." + e.className)`

// look checks that the page follows both themes and fits a phone.
func (b *browser) look(name string) {
	for theme, colour := range map[string]string{"light": lightPage, "dark": darkPage} {
		b.prefer(theme)
		require.Equal(b.t, colour, b.background())
		b.capture(name + "-" + theme)
	}
	b.resize(390, 800)
	require.Equal(b.t, "true", b.eval("document.documentElement.scrollWidth <= innerWidth"), "%s is too wide for a phone", name)
	b.capture(name + "-phone")
	require.Empty(b.t, b.eval(cutOff), "%s has text that a phone cuts off", name)
	b.resize(1280, 800)
}

// Give this test -screenshots DIR to look at the pages.
func TestClientEveryPageFitsInBothThemes(t *testing.T) {
	plan := must(engine.PlanNamed("pro"))(t)
	plan.Messages, plan.RequestRate = 140, 0
	s := newTroubledShop(t, servertest.Options{Plan: plan, Dir: t.TempDir()})
	must(s.account.CreateSpool("staging"))(t)
	longest := strings.Repeat("W", 64)
	s.create(longest, engine.DefaultSettings())
	_, secret := s.newKey(engine.RoleAdmin)

	s.open("/")
	s.see("h1", "Sign in")
	s.look("signin")
	s.signIn(secret)
	for _, page := range []struct{ name, place, text string }{
		{"queues", home, "emails-dead"},
		{"empty", "/spools/staging", "No queues yet"},
		{"spools", "/spools", "122 of 140"},
		{"message", home + "/queues/payments/messages/1-3", "no retries left"},
		{"gone", home + "/queues/emails/messages/1-1", "Became a dead letter"},
		{"lone", "/cluster", "in no cluster"},
		{"missing", home + "/queues/nothing", "No such queue"},
		{"longest", home + "/queues/" + longest, "The queue is empty"},
		{"dead", home + "/queues/emails-dead", "2 messages, oldest first"},
		{"queue", home + "/queues/payments", "50 messages, oldest first"},
	} {
		s.visit(page.place)
		s.see("main", page.text)
		s.look(page.name)
	}
	for _, dialog := range []string{"Send", "Find by id", "Redrive", "Replay", "Settings", "Purge", "Shortcuts"} {
		s.click(dialog)
		s.see("dialog", "")
		s.look(dialog)
		s.press(kb.Escape)
		s.expect("dialog")
	}

	s.prefer("light")
	s.click("Theme")
	s.open(home)
	s.see("h1", "default")
	require.Equal(t, darkPage, s.background(), "the choice of theme outlasts a reload")
}

func TestClientAHugeSpool(t *testing.T) {
	s := newShop(t, servertest.Options{DiskCapacity: 2 << 30})
	var makers errgroup.Group
	makers.SetLimit(500)
	for i := range 100_000 {
		makers.Go(func() error {
			name := fmt.Sprintf("tenant-%05d", i)
			_, err := s.spool.CreateQueue(t.Context(), name, engine.DefaultSettings())
			if err == nil {
				_, err = s.spool.Send(t.Context(), name, make([]engine.Message, 1+i%3)...)
			}
			return err
		})
	}
	require.NoError(t, makers.Wait())
	batch := make([]engine.Message, 10_000)
	for first := 0; first < 1_000_000; first += len(batch) {
		for i := range batch {
			batch[i].Payload = fmt.Appendf(batch[i].Payload[:0], `{"order":%d,"note":"%080d"}`, first+i, 0)
		}
		must(s.spool.Send(t.Context(), "tenant-77777", batch...))(t)
	}
	timed := func(what string, step func()) {
		start := time.Now()
		step()
		t.Logf("%s: %s", what, time.Since(start).Round(time.Millisecond))
		require.Equal(t, "true", s.eval(`document.querySelectorAll("tbody tr").length <= 50`))
	}
	const firstRow = "tbody tr:first-child a.open"

	timed("load the console", func() { s.open(home); s.expect(firstRow, "tenant-77777") })
	timed("sort by name", func() { s.eval(`document.querySelector(".choose-name").click()`); s.expect(firstRow, "tenant-00000") })
	timed("next page of queues", func() { s.click("Next"); s.expect(firstRow, "tenant-00050") })
	timed("rank by visible", func() { s.click("Visible"); s.expect(firstRow, "tenant-77777") })
	timed("filter", func() { s.fillIn("Filter", "T-77777"); s.expect("tbody a.open", "tenant-77777") })
	timed("open the queue", func() { s.click("tenant-77777"); s.see(".footer", "50 messages") })
	timed("next page of messages", func() { s.click("Next"); s.see("tbody tr:first-child", `"order":47,`) })
	timed("search all messages", func() { s.fillIn("Search", ":999999,"); s.see(".footer", "1 match in 1,000,003 messages") })
	// The page presses Stop as soon as it is there, since the mouse could be too late.
	s.eval(`new MutationObserver(() => [...document.querySelectorAll("button")].find((e) => e.textContent === "Stop")?.click())
		.observe(document.querySelector("main"), {childList: true, subtree: true})`)
	s.fillIn("Search", "absent")
	s.see(".footer", "0 matches in")
	s.expect(".footer button:enabled", "Next")
}
