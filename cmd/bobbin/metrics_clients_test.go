//go:build clients

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestClientPromtoolAcceptsTheMetricsAndTheAlerts(t *testing.T) {
	promtool := filepath.Join(condaProgram(t, ""), "..", "..", "bin", "promtool")
	d := newDesk(t)
	d.run("queue create jobs")
	d.run("send jobs hello")
	d.exits(1, "queue_not_found", "send absent hello")
	scraped := outputOf(t, exec.Command("curl", "--silent", "--fail", "--noproxy", "*", d.server.url()+"/metrics"))
	outputOf(t, withInput(exec.Command(promtool, "check", "metrics"), scraped))
	require.Contains(t, outputOf(t, exec.Command(promtool, "check", "rules", "--lint-fatal", "alerts.yaml")), "SUCCESS")

	rules, err := os.ReadFile("alerts.yaml")
	require.NoError(t, err)
	for _, name := range regexp.MustCompile(`bobbin_\w+`).FindAllString(string(rules), -1) {
		if !slices.Contains([]string{"bobbin_peer_up", "bobbin_peer_lag_entries", "bobbin_follower_lag_seconds"}, name) { // A lone server has none of these.
			require.Regexp(t, `\n`+name+`[ {_]`, scraped)
		}
	}
}
