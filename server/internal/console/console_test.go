package console_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		require.NoError(t, err)
		return value
	}
}

func TestFilesNeedNoKey(t *testing.T) {
	s := servertest.Start(t, servertest.Options{})
	_, _, err := must(s.Node.Account(engine.DefaultAccount))(t).CreateKey(engine.KeyInfo{Role: engine.RoleAdmin})
	require.NoError(t, err)

	page := s.Do("GET /console/", "", "Sec-Fetch-Site: cross-site").Want(200) // A link from an alert.
	require.Contains(t, page.Header.Get("Content-Security-Policy"), "default-src 'none'")
	script := s.Do("GET /console/core/api.js", "").Want(200)
	require.Equal(t, "text/javascript; charset=utf-8", script.Header.Get("Content-Type"))
	s.Do("GET /console/core/api.js", "", "If-None-Match: "+script.Header.Get("ETag")).Want(304)
	s.Do("GET /console/core/api.js", "", "If-None-Match: "+page.Header.Get("ETag")).Want(200)

	s.Do("POST /console/", "").Want(405)
	for _, path := range []string{"core", "core/", "../console.go", "tsconfig.json"} {
		s.Do("GET /console/"+path, "").Want(404)
	}
}

func TestOnlyABrowserIsLedFromTheRoot(t *testing.T) {
	s := servertest.Start(t, servertest.Options{})
	const title, navigating = "<title>Bobbin</title>", "Upgrade-Insecure-Requests: 1"
	require.Contains(t, s.Do("GET /console", "").Body, title)
	require.Contains(t, s.Do("GET /", "", navigating).Body, title)
	require.Contains(t, s.Do("GET /?from=mail", "", "Accept: text/html,application/xhtml+xml").Body, title)
	require.Contains(t, s.Do("GET /", "").Body, "versions")
	require.Contains(t, s.Do("GET /", "", "Accept: text/html, image/gif, image/jpeg, */*; q=0.2").Body, "versions")
	require.NotContains(t, s.Do("GET /?Action=ListQueues", "", navigating).Body, title)
}

func TestABrowserIsLedFromAPathPrefix(t *testing.T) {
	s := servertest.Start(t, servertest.Options{Server: server.Options{PublicURL: "https://example.test/mq"}})
	for target, location := range map[string]string{"/mq/": "console/", "/mq": "mq/console/", "/mq?from=mail": "mq/console/"} {
		require.Contains(t, s.Do("GET "+target, "", "Upgrade-Insecure-Requests: 1").Body, "<title>Bobbin</title>")
		require.Equal(t, location, s.Dial().Send(servertest.Head("GET "+target, "Accept: text/html")).Reply().Header.Get("Location"))
	}
}
