package main

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestZaqarLimitsComeFromTheFileAndThenTheFlags(t *testing.T) {
	server := startServer(t, t.TempDir(), "--zaqar-limit", "claim_ttl_max=700", "--marconi-conf", "testdata/zaqar/marconi.conf")
	for _, c := range []struct {
		method, target, body string
		status               int
		says                 string
	}{
		{"GET", "?limit=50", "", 204, ""},
		{"GET", "?limit=51", "", 400, "1 to 50 (queue_paging_uplimit)"},
		{"POST", "/q/claims", `{"ttl":700,"grace":43200}`, 204, ""},
		{"POST", "/q/claims", `{"ttl":701,"grace":60}`, 400, "60 to 700 (claim_ttl_max)"},
		{"POST", "/q/claims", `{"ttl":60,"grace":43201}`, 400, "60 to 43200 (claim_grace_max)"},
	} {
		request, err := http.NewRequestWithContext(t.Context(), c.method, server.url()+"/v1/queues"+c.target, strings.NewReader(c.body))
		require.NoError(t, err)
		reply, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		body, err := io.ReadAll(reply.Body)
		require.NoError(t, err)
		require.NoError(t, reply.Body.Close())
		require.Equal(t, c.status, reply.StatusCode, "%v: %s", c, body)
		require.Contains(t, string(body), c.says)
	}
}

func TestBadZaqarLimitsNameTheirCause(t *testing.T) {
	dir := t.TempDir()
	conf := filepath.Join(dir, "marconi.conf")
	require.NoError(t, os.WriteFile(conf, []byte("[limits:transport]\nclaim_ttl_max = 12h\n"), 0o600))
	for want, args := range map[string][]string{
		"marconi.conf: [limits:transport]: claim_ttl_max must be": {"--marconi-conf", conf},
		"no such file":                         {"--marconi-conf", conf + ".absent"},
		"is a directory":                       {"--marconi-conf", dir},
		`--zaqar-limit: there is no limit "x"`: {"--zaqar-limit", "x=1"},
		`from 60 to 1576800000, not "59"`:      {"--zaqar-limit", "claim_ttl_max=59"},
		`from 1 to 1000, not ""`:               {"--zaqar-limit", "queue_paging_uplimit"},
	} {
		output, err := bobbin(t, append([]string{"serve", "--data", t.TempDir(), "--listen", "127.0.0.1:0"}, args...)...).CombinedOutput()
		require.Error(t, err)
		require.Contains(t, string(output), want)
	}
}

func TestDeclaredMetadataJoinsWhatZaqarsClientsHaveSet(t *testing.T) {
	d := newDesk(t, "--zaqar-limit", "message_ttl_max=700")
	call := func(method, body string) string {
		request, err := http.NewRequestWithContext(t.Context(), method, d.server.url()+"/v2/queues/q", strings.NewReader(body))
		require.NoError(t, err)
		request.Header.Set("X-Project-Id", "default")
		request.Header.Set("Client-ID", "3381af92-2b9e-11e3-b191-71861300734c")
		reply, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		defer reply.Body.Close()
		text, err := io.ReadAll(reply.Body)
		require.NoError(t, err)
		return string(text)
	}
	call("PUT", `{"theirs": 1}`)
	d.apply(`queues = [{name = "q", zaqar = {_default_message_ttl = 700, team = "shop"}}]`, "--prune")
	require.Subset(t, decode[map[string]any](t, call("GET", "")), map[string]any{"theirs": 1.0, "team": "shop", "_default_message_ttl": 700.0})

	const tooLong = `queues = [{name = "q", zaqar = {_default_message_ttl = 701}}]`
	requireExit(t, 1, "60 to 700 (message_ttl_max)", d.applying(tooLong, "--dry-run"))
	file := saveFile(t, t.TempDir(), "b.toml", tooLong)
	requireExit(t, 1, "b.toml:1: zaqar: _default_message_ttl must be", bobbin(t, "config", "check", "--config", file, "--zaqar-limit", "message_ttl_max=700"))
}
