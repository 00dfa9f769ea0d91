//go:build clients

package console_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/security"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

func TestClientAPageRecoversOnceTheServerIsBack(t *testing.T) {
	var down atomic.Bool
	s := newProxiedShop(t, servertest.Options{}, func(w http.ResponseWriter, request *http.Request, backend http.Handler) {
		if down.Load() {
			panic(http.ErrAbortHandler)
		}
		backend.ServeHTTP(w, request)
	})
	s.create("jobs", engine.DefaultSettings())
	s.send("jobs", "waiting")
	s.open(home)
	s.see("tbody", "jobs")

	down.Store(true)
	s.click("jobs")
	s.see("main", "The server does not answer. The console keeps trying.")
	down.Store(false)
	s.expect("td.excerpt", "waiting")
}

func TestClientSigningOutNeedsNoServerAndLeavesNothing(t *testing.T) {
	var hung atomic.Bool
	s := newProxiedShop(t, servertest.Options{}, func(w http.ResponseWriter, request *http.Request, backend http.Handler) {
		if hung.Load() && request.Method == http.MethodGet {
			<-request.Context().Done()
			return
		}
		backend.ServeHTTP(w, request)
	})
	s.newKey(engine.RoleAdmin)
	tenant := must(s.server.Node.CreateAccount(engine.AccountInfo{Name: "acme"}))(t)
	s.account, s.spool = tenant, must(tenant.Spool(engine.DefaultSpool))(t)
	_, secret := s.newKey(engine.RoleReadOnly)
	s.create("jobs", engine.DefaultSettings())
	s.send("jobs", "private", "other")
	signOut := func() {
		t.Helper()
		s.click("Sign out")
		require.Equal(t, "Sign in", s.eval(`document.querySelector("h1").textContent`), "it must not wait")
		require.NotRegexp(t, "private|acme|jobs|"+secret, s.eval("document.documentElement.outerHTML + JSON.stringify([sessionStorage, localStorage])"))
	}

	s.open(home + "/queues/jobs")
	s.signIn(secret)
	s.fillIn("Search", "private")
	s.expect("td.excerpt", "private")
	hung.Store(true)
	signOut()
	hung.Store(false)
	s.signIn(secret)
	s.expect("td.excerpt", "private", "other")
	require.Empty(t, s.eval(`document.querySelector("[type=search]").value`))

	require.NoError(t, tenant.Update(func(info *engine.AccountInfo) { info.Status = engine.AccountSuspended }))
	s.open(home)
	s.see("h1", "This account is suspended")
	signOut()
}

func TestClientPagesLoadUnderARequestRate(t *testing.T) {
	s := newShop(t, servertest.Options{Plan: engine.Plan{RequestRate: 2}})
	for i := range 12 {
		must(s.account.CreateSpool(fmt.Sprint("spool-", i)))(t)
	}
	s.create("jobs", engine.DefaultSettings())

	// The server's clock stands still, so these two requests are all that the plan allows.
	s.open("/spools")
	s.see("tbody", "spool-9")
	require.Equal(t, "13", s.eval(`document.querySelectorAll("tbody a.open").length`))

	// A page that needs more than a second's worth waits for them.
	s.visit(home)
	require.Eventually(t, func() bool {
		s.server.Clock.Advance(200 * time.Millisecond)
		return strings.Contains(s.eval(`document.querySelector("main").innerText`), "jobs")
	}, patience, 200*time.Millisecond)
}

func TestClientKeysWaitForTheFilter(t *testing.T) {
	var slow sync.RWMutex
	s := newProxiedShop(t, servertest.Options{}, func(w http.ResponseWriter, request *http.Request, backend http.Handler) {
		slow.RLock()
		defer slow.RUnlock()
		backend.ServeHTTP(w, request)
	})
	s.create("mail", engine.DefaultSettings())
	for i := range 50 { // A whole page of deeper queues matches too.
		s.create(fmt.Sprint("mail-", i), engine.DefaultSettings())
		s.send(fmt.Sprint("mail-", i), "waiting")
	}

	for _, keys := range []string{kb.Enter, kb.ArrowDown + kb.Enter, kb.Escape + "j" + kb.Enter} {
		s.open(home)
		s.see("tbody", "mail-0")
		slow.Lock() // No request is answered until the last key has been pressed.
		s.press("/mail" + keys)
		slow.Unlock()
		s.expect("h1", "mail")
	}
}

func TestClientOverTLS(t *testing.T) {
	server := servertest.Start(t, servertest.Options{})
	addr, _ := server.OverTLS()
	s := shopAt(t, server, "https://"+addr)
	must(chromedp.Call(s.ctx, security.SetIgnoreCertificateErrors, security.SetIgnoreCertificateErrorsParams{Ignore: true}))(t)
	_, secret := s.newKey(engine.RoleAdmin)

	s.open("/")
	s.signIn(secret)
	s.click("New queue")
	s.fillIn("Name", "jobs"+kb.Enter)
	s.see("h1", "jobs")
	s.send("jobs", "sealed")
	s.click("Refresh")
	s.expect("td.excerpt", "sealed")
	require.Equal(t, "https:", s.eval("location.protocol"))
}
