//go:build clients

package console_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	chrome "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

var screenshots = flag.String("screenshots", "", "a directory in which to save a picture of each page")

const (
	patience = 30 * time.Second
	digits   = "0123456789"
)

// browser is a headless Chromium. Its test fails if the page throws, breaks
// its own security policy, or asks anything of another server.
type browser struct {
	t    *testing.T
	ctx  context.Context
	base string
	// urls has every one that the page has requested.
	urls *servertest.Log
}

func newBrowser(t *testing.T, serverURL string) *browser {
	program, err := exec.LookPath("chromium")
	require.NoError(t, err, "run .ci/install-clients")
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.WSURLReadTimeout(4*patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	allocator, quit := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(allocator)
	b := &browser{t: t, ctx: ctx, base: serverURL + "/console/", urls: new(servertest.Log)}

	faults, messages, requests := new(servertest.Log), chromedp.Console(ctx), chromedp.Events(ctx, network.RequestWillBeSent)
	go func() {
		for m, err := range messages {
			if err == nil && m.Source != "network" && (m.Type == chromedp.ConsoleException || m.Type == "error") {
				fmt.Fprintln(faults, m.URL, m.Line+1, m.Text)
			}
		}
	}()
	go func() {
		for sent, err := range requests {
			if err == nil {
				fmt.Fprintln(b.urls, sent.Request.URL)
			}
		}
	}()
	t.Cleanup(func() {
		closeTab()
		quit()
		require.Empty(t, faults.String())
		for url := range strings.Lines(b.urls.String()) {
			browsersOwnIcon := strings.HasPrefix(url, "data:image/")
			require.True(t, browsersOwnIcon || strings.HasPrefix(strings.TrimPrefix(url, "blob:"), serverURL+"/"), url)
		}
	})
	b.resize(1280, 800)
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, 2*patience)
	defer cancel()
	require.NoError(b.t, chromedp.Do(ctx, steps...))
}

func (b *browser) resize(width, height int64) { b.do(chromedp.EmulateViewport(width, height)) }

// open loads the console afresh, at the address that follows the #.
func (b *browser) open(place string) {
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(b.base+"#"+place))
}

// visit goes to an address within the console that is loaded.
func (b *browser) visit(place string) { b.eval(fmt.Sprintf("location.hash = %q", place)) }

func (b *browser) eval(expression string) string {
	b.t.Helper()
	return must(chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")")))(b.t)
}

// until waits for a function of the page to return something, and shows the page if it never does.
func until[T any](b *browser, function string, args ...any) T {
	b.t.Helper()
	for deadline := time.Now().Add(patience); ; {
		result, err := chromedp.Run(b.ctx, chromedp.PollFunction[T](function, chromedp.WithPollingArgs(args...), chromedp.WithPollingTimeout(patience)))
		if err == nil {
			return result
		}
		// Any earlier error is that of a page that has loaded afresh meanwhile, as it does for a second user.
		if time.Now().After(deadline) {
			b.t.Fatalf("waiting for %q: %v; the page says:\n%.3000s", args, err, b.eval("document.body.innerText"))
		}
	}
}

// see waits until an element that the selector picks shows the text. A number
// at either end must be whole: "up to 3" is not seen in "up to 32".
func (b *browser) see(selector, text string) {
	b.t.Helper()
	pattern := regexp.QuoteMeta(text)
	if strings.IndexAny(text, digits) == 0 {
		pattern = `(?<!\d,?)` + pattern
	}
	if strings.TrimRight(text, digits) != text {
		pattern += `(?!,?\d)`
	}
	until[bool](b, `(selector, pattern) => !document.querySelector("main[aria-busy=true]") &&
		[...document.querySelectorAll(selector)].some((e) => e.checkVisibility() && new RegExp(pattern).test(e.innerText))`, selector, pattern)
}

// expect waits until the elements that the selector picks have exactly these texts.
func (b *browser) expect(selector string, texts ...string) {
	b.t.Helper()
	until[bool](b, `(selector, texts) => [...document.querySelectorAll(selector)].map((e) => e.textContent).join("|") === texts`, selector, strings.Join(texts, "|"))
}

// click uses the mouse on the first control whose name starts with the label, in the topmost dialog if one is open.
func (b *browser) click(label string) {
	b.t.Helper()
	at := until[[2]float64](b, `(label) => {
		const controls = ([...document.querySelectorAll("dialog")].at(-1) ?? document).querySelectorAll("a, button, summary, label, input");
		const found = [...controls].find((e) => e.checkVisibility() && (e.ariaLabel ?? e.textContent).startsWith(label));
		found?.scrollIntoView({block: "nearest"});
		const box = found?.getBoundingClientRect();
		return box && [box.x + box.width / 2, box.y + box.height / 2];
	}`, label)
	b.do(chromedp.MouseClickXY(at[0], at[1]))
}

// press sends a character along with its key, as a keyboard does. chromedp
// would send it apart, and so type it even after a shortcut has taken the key.
func (b *browser) press(keys string) {
	for _, key := range keys {
		event := input.DispatchKeyEventParams{Type: "keyDown", Key: string(key), Text: string(key)}
		if event.Text == kb.Enter {
			event.Key, event.WindowsVirtualKeyCode = "Enter", int64(key)
		} else if key < ' ' || key > '~' {
			b.do(chromedp.KeyEvent(event.Text))
			continue
		}
		must(chromedp.Call(b.ctx, input.DispatchKeyEvent, event))(b.t)
	}
}

// tabTo presses Tab until the focus is on a control whose name starts with the label.
func (b *browser) tabTo(label string) {
	b.t.Helper()
	const name = `((e) => e.matches("main, body, dialog") ? "" : e.ariaLabel ?? (e.labels?.[0] ?? e).textContent)(document.activeElement)`
	for tabs := 0; !strings.HasPrefix(b.eval(name), label); tabs++ {
		require.Less(b.t, tabs, 60, "Tab does not reach %q", label)
		b.press(kb.Tab)
	}
}

// use works a control by keyboard, once the page or the dialog has it.
func (b *browser) use(label string) {
	b.t.Helper()
	until[bool](b, `(label) => !document.querySelector("main[aria-busy=true]") &&
		[...([...document.querySelectorAll("dialog")].at(-1) ?? document).querySelectorAll("a, button, summary")].some((e) => (e.ariaLabel ?? e.textContent).startsWith(label))`, label)
	b.tabTo(label)
	b.press(kb.Enter)
}

// typeIn replaces by keyboard what a labelled field holds.
func (b *browser) typeIn(label, text string) {
	b.t.Helper()
	b.tabTo(label)
	b.eval("document.activeElement.select?.()")
	b.press(text)
}

// done waits for a dialog to close with a notice.
func (b *browser) done(notice string) {
	b.t.Helper()
	b.see(".notice", notice)
	b.expect("dialog")
}

// fillIn replaces what a labelled field holds.
func (b *browser) fillIn(label, text string) {
	b.t.Helper()
	b.click(label)
	b.eval("document.activeElement.select()")
	b.press(text)
}

// download clicks a control, and returns what the browser saves under the name.
func (b *browser) download(label, name string) string {
	dir := b.t.TempDir()
	must(chromedp.CallBrowser(b.ctx, chrome.SetDownloadBehavior, chrome.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: dir}))(b.t)
	b.click(label)
	var saved []byte
	require.Eventually(b.t, func() bool {
		saved, _ = os.ReadFile(filepath.Join(dir, name)) // It appears once it is whole.
		return len(saved) > 0
	}, patience, 10*time.Millisecond)
	return string(saved)
}

func (b *browser) capture(name string) {
	if *screenshots != "" {
		picture := must(chromedp.Run(b.ctx, chromedp.CaptureScreenshot()))(b.t)
		require.NoError(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o600))
	}
}
