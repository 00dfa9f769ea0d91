//go:build clients

package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// ciTool returns a path among the tools that .ci/install-clients installs.
func ciTool(t *testing.T, path string) string {
	return filepath.Join(condaProgram(t, ""), "..", "..", path)
}

// awaitMetric returns the first scrape of which a line matches.
func (p process) awaitMetric(t *testing.T, pattern string) (scraped string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, p.url()+"/metrics", nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", strings.TrimSpace("Bearer "+p.secret))
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
		require.NoError(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		scraped = string(body)
		require.Regexp(t, "(?m)^"+pattern+"$", scraped)
	}, patience, 10*time.Millisecond)
	return scraped
}

func TestClientPromtoolTestsEveryAlert(t *testing.T) {
	t.Parallel()
	promtool := ciTool(t, "bin/promtool")
	require.Contains(t, outputOf(t, exec.Command(promtool, "check", "rules", "--lint-fatal", "alerts.yaml")), "SUCCESS")
	require.Contains(t, outputOf(t, exec.Command(promtool, "test", "rules", "alerts_test.yaml")), "SUCCESS")
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(shippedFile(t, "alerts.yaml"), -1) {
		require.Regexp(t, `\b`+alert[1]+`\b`, shippedFile(t, "alerts_test.yaml"))
	}
}

// The tests of the alerts make up their series. This one checks that a server reports the like.
func TestClientAServerReportsWhatTheAlertsRead(t *testing.T) {
	d := newDesk(t)
	refusing := httptest.NewServer(http.NotFoundHandler())
	defer refusing.Close()
	for _, line := range []string{
		"queue create dead", "queue create jobs --dead-letter dead,1", "send jobs good", "receive jobs --ack",
		"send jobs bad", "work jobs --until-empty -- false", "queue pause jobs",
		"topic create news", "queue create hooks", "push set hooks " + refusing.URL, "send hooks hello",
	} {
		d.run(line)
	}
	d.exits(1, "queue_not_found", "send absent hello")
	scraped := d.server.awaitMetric(t, `bobbin_push_failures\{account="default",queue="hooks",spool="default",subscription="",topic=""\} [1-9]\d*`)
	for _, series := range []string{
		`bobbin_queue_message_events_total{account="default",event="acked",queue="jobs",spool="default"} 1`,
		`bobbin_queue_message_events_total{account="default",event="failed",queue="jobs",spool="default"} 1`,
		`bobbin_queue_messages{account="default",queue="jobs",spool="default",state="failed"} 0`,
		`bobbin_queue_paused{account="default",queue="jobs",spool="default"} 1`,
		`bobbin_push_backlog{account="default",queue="hooks",spool="default",subscription="",topic=""} 1`,
	} {
		require.Contains(t, scraped, "\n"+series+"\n")
	}
	outputOf(t, withInput(exec.Command(ciTool(t, "bin/promtool"), "check", "metrics"), scraped))

	for _, name := range regexp.MustCompile(`bobbin_\w+`).FindAllString(shippedFile(t, "alerts.yaml"), -1) {
		if !slices.Contains([]string{"bobbin_peer_up", "bobbin_peer_lag_entries", "bobbin_follower_lag_seconds"}, name) { // A lone server has none of these.
			require.Regexp(t, `\n`+name+`[ {_]`, scraped)
		}
	}
}
