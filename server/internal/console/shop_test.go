//go:build clients

package console_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

const home = "/spools/default"

// shop is a server, and a browser that has yet to open its console.
type shop struct {
	*browser
	server  *servertest.Server
	account *engine.Account
	spool   *engine.Spool
}

func newShop(t *testing.T, options servertest.Options) shop {
	server := servertest.Start(t, options)
	return shopAt(t, server, server.URL)
}

// shopAt has its browser reach the server by another URL.
func shopAt(t *testing.T, server *servertest.Server, url string) shop {
	account := must(server.Node.Account(engine.DefaultAccount))(t)
	return shop{newBrowser(t, url), server, account, must(account.Spool(engine.DefaultSpool))(t)}
}

// newProxiedShop has each of the browser's requests go through a proxy, which passes it on to backend or does not.
func newProxiedShop(t *testing.T, options servertest.Options, serve func(w http.ResponseWriter, request *http.Request, backend http.Handler)) shop {
	server := servertest.Start(t, options)
	backend := httputil.NewSingleHostReverseProxy(must(url.Parse(server.URL))(t))
	backend.ErrorLog = log.New(io.Discard, "", 0) // The browser hangs up whenever it leaves a page.
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) { serve(w, request, backend) }))
	t.Cleanup(proxy.Close)
	return shopAt(t, server, proxy.URL)
}

// newTroubledShop has a backlog in "payments", where the 3 orders in XTS have
// failed, and 2 dead letters from "emails".
func newTroubledShop(t *testing.T, options servertest.Options) shop {
	s := newShop(t, options)
	s.create("audit", engine.DefaultSettings())
	s.create("payments", engine.Settings{MaxRetries: 2})
	s.create("emails-dead", engine.DefaultSettings())
	s.create("emails", engine.Settings{DeadLetter: engine.DeadLetter{Queue: "emails-dead", MaxAttempts: 1}})
	s.send("emails", `{"to":"ada@"}`, `{"to":"@example.com"}`)
	for range 2 {
		must(s.spool.Receive(t.Context(), "emails", engine.ReceiveOptions{Max: 2, Visibility: &engine.Visibility{}}))(t)
	}
	s.server.Clock.Advance(20 * time.Minute)
	order := func(i int, currency string) {
		s.send("payments", fmt.Sprintf(`{"order":%d,"amount":%d.50,"currency":%q,"card":{"id":90071992547409931,"tags":[]}}`, 7000+i, 10+i*7%90, currency))
	}
	for i := range 3 {
		order(i, "XTS")
	}
	for range 3 {
		for _, delivery := range must(s.spool.Receive(t.Context(), "payments", engine.ReceiveOptions{Max: 3}))(t) {
			require.NoError(t, s.spool.Nack(t.Context(), delivery.Lease))
		}
	}
	for i := 3; i < 120; i++ {
		order(i, "EUR")
	}
	s.server.Clock.Advance(12 * time.Minute)
	return s
}

func (s shop) create(queue string, settings engine.Settings) {
	must(s.spool.CreateQueue(s.t.Context(), queue, settings))(s.t)
}

func (s shop) send(queue string, payloads ...string) {
	for _, payload := range payloads {
		must(s.spool.Send(s.t.Context(), queue, engine.Message{Payload: []byte(payload)}))(s.t)
	}
}

// makeAgain replaces a queue, without the page finding it missing in between.
func (s shop) makeAgain(queue string) {
	s.hide()
	require.NoError(s.t, s.spool.DeleteQueue(s.t.Context(), queue, ""))
	s.create(queue, engine.Settings{})
}

// hide stops the page's refreshes until it is opened again. The event ends one that is under way.
func (s shop) hide() {
	s.eval(`Object.defineProperty(document, "hidden", {value: true}).dispatchEvent(new Event("visibilitychange"))`)
}

func (s shop) queue(name string) engine.QueueInfo {
	return must(s.spool.Queue(s.t.Context(), name))(s.t)
}

// messages has their handles, which change if one is so much as leased.
func (s shop) messages(queue string) []engine.MessageInfo {
	all, _, err := s.spool.Messages(s.t.Context(), queue, engine.MessageQuery{Limit: 1000})
	require.NoError(s.t, err)
	return all
}

func (s shop) newKey(role engine.Role) (id, secret string) {
	key, secret, err := s.account.CreateKey(engine.KeyInfo{Role: role})
	require.NoError(s.t, err)
	return key.ID, secret
}

func (s shop) signIn(secret string) {
	s.t.Helper()
	s.see("h1", "Sign in")
	s.press(secret + kb.Enter)
}
