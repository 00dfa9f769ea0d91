package main

import (
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/clock"
	"github.com/bobbin-queue/bobbin/server/client"
)

// withOldMessages returns a data directory whose queue "q" was sent two messages ten minutes ago.
func withOldMessages(t *testing.T) string {
	dir := t.TempDir()
	node, err := engine.Open(dir, engine.Options{Clock: clock.NewManual(time.Now().Add(-10 * time.Minute))})
	require.NoError(t, err)
	spool := node.Spools()[0]
	_, err = spool.CreateQueue(t.Context(), "q", engine.DefaultSettings())
	require.NoError(t, err)
	_, err = spool.Send(t.Context(), "q", engine.Message{Payload: []byte("a")}, engine.Message{Payload: []byte("b")})
	require.NoError(t, err)
	require.NoError(t, node.Close())
	return dir
}

func (p process) storedInQ(t *testing.T) int {
	q, err := p.client(t, client.Options{}).Queue(t.Context(), "q")
	require.NoError(t, err)
	return int(q.Stats.Total)
}

const briefPlan = `plans = [{name = "brief", retention_seconds = 60}]` + "\n"

func TestAConfigurationThatWouldExpireMessagesNeedsYes(t *testing.T) {
	t.Parallel()
	const onTeam = `accounts = [{name = "default", plan = "team"}]` + "\n"
	for name, c := range map[string]struct{ before, after string }{
		"the default plan":    {"", briefPlan + `plan = "brief"`},
		"an account's plan":   {"", briefPlan + `accounts = [{name = "default", plan = "brief"}]`},
		"a plan redefined":    {onTeam + `plans = [{name = "team", retention_seconds = 3600}]`, onTeam + `plans = [{name = "team", retention_seconds = 60}]`},
		"a queue's retention": {`queues = [{name = "q", retention_seconds = 3600}]`, `queues = [{name = "q", retention_seconds = 60}]`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := withOldMessages(t)
			serve := func(text string, args ...string) process {
				return startServer(t, dir, append(args, "--config", saveFile(t, t.TempDir(), "b.toml", text))...)
			}
			require.NotContains(t, serve(c.before).stop(t), "consent")

			server := serve(c.after)
			require.Equal(t, 2, server.storedInQ(t))
			require.Regexp(t, `would drop 2 messages of (queue q in )?spool default; .*--yes`, server.stop(t))

			require.Zero(t, serve(c.after, "--yes").storedInQ(t))
		})
	}
}

func TestAccountUpdateAsksBeforeItExpiresMessages(t *testing.T) {
	t.Parallel()
	server := startServer(t, withOldMessages(t), "--config", saveFile(t, t.TempDir(), "b.toml", briefPlan))
	outputOf(t, server.admin(t, "account", "update", "default", "--plan", "starter"))
	require.Contains(t, failureOf(t, server.admin(t, "account", "update", "default", "--plan", "brief")), "this drops 2 messages of spool default; give --yes")
	require.Equal(t, 2, server.storedInQ(t))
	outputOf(t, server.admin(t, "account", "update", "default", "--plan", "brief", "--yes"))
	require.Zero(t, server.storedInQ(t))
}

func TestOneNodesPlanNeverShrinksTheCluster(t *testing.T) {
	c := startCluster(t)
	restarted := c.nodes[0]
	restarted.kill(t)
	c.dress = func(command *exec.Cmd) *exec.Cmd { return withEnv(command, "BOBBIN_PLAN=starter") }
	c.start(restarted)
	require.Len(t, c.settle(restarted).Spools[0].Nodes, 3)
	require.Zero(t, adminJSON[[]client.Account](t, restarted.process, "account", "list")[0].Caps)
	require.Contains(t, restarted.log.seen.String(), "until every node has proposed the same settings")
	require.Contains(t, failureOf(t, restarted.admin(t, "account", "update", "default", "--plan", "starter")), "drops 2 copies of spool default")
}
