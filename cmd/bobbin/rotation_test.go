package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/client"
)

func TestTheClustersSecretIsRotatedNodeByNode(t *testing.T) {
	c := startCluster(t)
	c.settle(c.nodes[0])
	c.nodes[0].run(t, "queue create q")
	const renewed = "BOBBIN_CLUSTER_SECRET=the-new-secret-of-the-cluster"
	sent := int64(0)
	for _, secrets := range [][]string{{renewed, strings.Replace(clusterSecret, "BOBBIN_", "BOBBIN_OLD_", 1)}, {renewed}} {
		c.dress = func(command *exec.Cmd) *exec.Cmd { return withEnv(command, secrets...) }
		for _, m := range c.nodes {
			m.stop(t)
			c.start(m)
			c.settle(m)
			m.run(t, "send q a")
			sent++
		}
	}
	require.Equal(t, sent, decode[client.Queue](t, c.nodes[0].run(t, "queue describe q --json")).Stats.Total)
	require.Contains(t, c.nodes[2].run(t, "audit"), "queue.create")
}

func TestADeclaredKeyTakesBothSecretsUntilTheOldIsRemoved(t *testing.T) {
	t.Parallel()
	const old, renewed = "the-old-secret-of-the-key", "the-new-secret-of-the-key"
	data := t.TempDir()
	for _, step := range []struct {
		secrets string
		want    [2]int
	}{
		{`secret_env = "OLD", queues = ["orders-*"], expires_at = 2001-01-01T00:00:00Z`, [2]int{401, 401}},
		{`secret_env = "OLD", expires_at = 2099-01-01T00:00:00Z`, [2]int{200, 401}},
		{`secret_env = "NEW", old_secret_env = "OLD"`, [2]int{200, 200}},
		{`secret_env = "NEW"`, [2]int{401, 200}},
	} {
		config := saveFile(t, t.TempDir(), "bobbin.toml", `keys = [{id = "worker", role = "worker", `+step.secrets+`}]`)
		server := startCommand(t, withEnv(serveIn(t, data, "--config", config), "OLD="+old, "NEW="+renewed))
		status := func(line, secret string) int { return server.statusOf(t, line, "", "Authorization: Bearer "+secret) }
		require.Equal(t, step.want, [2]int{status("GET /v1/whoami", old), status("GET /v1/whoami", renewed)}, step.secrets)
		const beyond = "GET /v1/spools/default/queues/other"
		require.NotContains(t, []int{status(beyond, old), status(beyond, renewed)}, 404, "it keeps its patterns")
		server.stop(t)
	}
}
