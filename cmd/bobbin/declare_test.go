package main

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/client"
)

const workerSecret = "the-secret-of-the-worker"

// documentedExample returns what gives a command the example file and its secrets.
func documentedExample(t *testing.T) func(*exec.Cmd) *exec.Cmd {
	dir := t.TempDir()
	file := saveFile(t, dir, "bobbin.toml", regexp.MustCompile("(?s)```toml\n(.*?)```").FindStringSubmatch(configurationPage(t))[1])
	saveFile(t, dir, "worker.secret", workerSecret+"\n")
	return func(command *exec.Cmd) *exec.Cmd {
		return withEnv(command, "BOBBIN_CONFIG="+file, "OPERATOR_SECRET="+adminSecret)
	}
}

func TestTheDocumentedExampleStartsReady(t *testing.T) {
	t.Parallel()
	example, dir := documentedExample(t), t.TempDir()
	server := startCommand(t, example(serveIn(t, dir, "--log-level", "debug")))
	_, err := server.client(t, client.Options{Key: workerSecret, Spool: "eu"}).Send(t.Context(), "jobs", client.Message{Payload: []byte("hem")})
	require.NoError(t, err)
	report := outputOf(t, example(bobbin(t, "config", "check")))
	require.Contains(t, report, "queue acme/eu/jobs")
	require.NotContains(t, report+server.stop(t), "the-secret")

	node, err := engine.Open(dir, engine.Options{Plans: map[string]engine.Plan{"team": {}}})
	require.NoError(t, err)
	defer node.Close()
	account, err := node.AccountNumbered("111122223333")
	require.NoError(t, err)
	spool, err := account.Spool("eu")
	require.NoError(t, err)
	jobs, err := spool.Config(t.Context(), "jobs")
	require.NoError(t, err)
	require.Equal(t, engine.Settings{
		LeaseTimeout: time.Minute, MaxRetries: 10, Delay: 5 * time.Second,
		RateLimit:  engine.RateLimit{Interval: 20 * time.Millisecond, Burst: 10},
		Backoff:    engine.Backoff{Initial: time.Second, Max: time.Minute},
		DeadLetter: engine.DeadLetter{Queue: "jobs-dead", MaxAttempts: 5},
	}, jobs.Settings)
	orders, err := node.Spools()[0].Config(t.Context(), "orders.fifo")
	require.NoError(t, err)
	require.True(t, orders.FIFO)
	require.Equal(t, 300*time.Second, orders.DedupWindow)
}

func TestARevokedKeyIsNotRevived(t *testing.T) {
	t.Parallel()
	example, dir := documentedExample(t), t.TempDir()
	server := startCommand(t, example(serveIn(t, dir)))
	server.secret = adminSecret
	outputOf(t, server.admin(t, "key", "revoke", "--yes", "acme-worker", "--account", "acme"))
	server.stop(t)

	server = startCommand(t, example(serveIn(t, dir)))
	_, err := server.client(t, client.Options{Key: workerSecret, Spool: "eu"}).Queue(t.Context(), "jobs")
	require.ErrorContains(t, err, "401")
	require.Regexp(t, `"warn","key":"acme-worker".*was revoked`, server.stop(t))
}

func TestDeclaringAgainChangesOnlyWhatIsDeclared(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	serve := func(secret, text string) *exec.Cmd {
		return withEnv(serveIn(t, filepath.Join(dir, "data"), "--config", saveFile(t, dir, "b.toml", text)), "SECRET="+secret)
	}
	server := startCommand(t, serve(adminSecret, `accounts = [{name = "acme", plan = "pro"}]
queues = [{name = "q", max_retries = 1, lease_timeout_seconds = 7}, {name = "dropped"}]
keys = [{id = "ops", role = "admin", label = "kept", secret_env = "SECRET"}]`))
	c := server.client(t, client.Options{Key: adminSecret})
	_, err := c.Send(t.Context(), "q", client.Message{Payload: []byte("hem")})
	require.NoError(t, err)
	server.stop(t)

	require.Regexp(t, `(?i)b.toml:1: .*fifo`, refusalOf(t, serve(adminSecret, `queues = [{name = "q", fifo = true}]`)))
	server = startCommand(t, serve(workerSecret, `accounts = [{name = "acme", number = "111122223333"}]
queues = [{name = "q", max_retries = 2}]
keys = [{id = "ops", role = "admin", secret_env = "SECRET"}]`))
	server.secret = workerSecret
	c = server.client(t, client.Options{})
	q, err := c.Queue(t.Context(), "q")
	require.NoError(t, err)
	require.Equal(t, []int{2, 7, 1}, []int{*q.Settings.MaxRetries, *q.Settings.LeaseTimeoutSeconds, int(q.Stats.Total)})
	_, err = c.Queue(t.Context(), "dropped")
	require.NoError(t, err)
	require.Regexp(t, `acme +111122223333 +pro`, outputOf(t, server.admin(t, "account", "list")))
	require.Regexp(t, `ops .* kept`, outputOf(t, server.admin(t, "key", "list")))
	_, err = server.client(t, client.Options{Key: adminSecret}).Spool(t.Context())
	require.ErrorContains(t, err, "401")
}

func TestDeclaredQueuesMayNameEachOtherForDeadLetters(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	serve := func(text string) *exec.Cmd {
		return serveIn(t, filepath.Join(dir, "data"), "--config", saveFile(t, dir, "b.toml", text))
	}
	server := startCommand(t, serve(`queues = [
{name = "a", dead_letter = {queue = "b", max_receive_count = 1}},
{name = "b", dead_letter = {queue = "a", max_receive_count = 2}}]`))
	page, err := server.client(t, client.Options{}).Queues(t.Context(), client.QueueQuery{})
	require.NoError(t, err)
	require.Equal(t, client.DeadLetter{Queue: "b", MaxAttempts: 1}, *page.Items[0].Settings.DeadLetter)
	require.Equal(t, client.DeadLetter{Queue: "a", MaxAttempts: 2}, *page.Items[1].Settings.DeadLetter)
	server.stop(t)

	require.Regexp(t, `b.toml:2: .*FIFO`, refusalOf(t, serve(`queues = [{name = "c.fifo"},
{name = "a", dead_letter = {queue = "c.fifo", max_receive_count = 1}}]`)))
}

func TestRequestRateOverridesEveryPlan(t *testing.T) {
	t.Parallel()
	file := saveFile(t, t.TempDir(), "b.toml", `plan = "own"
plans = [{name = "own", spools = 2, queues = 3, messages = 4, data_bytes = 5, retention_seconds = 60, request_rate = 7}]
accounts = [{name = "p", plan = "pro"}, {name = "u", plan = "unlimited"}]`)
	for rate, want := range map[string][]int{"": {7, 1000, 0}, "0": {0, 0, 0}, "9": {9, 9, 9}} {
		server := startCommand(t, withEnv(serveIn(t, t.TempDir(), "--config", file), "BOBBIN_REQUEST_RATE="+rate))
		accounts := adminJSON[[]client.Account](t, server, "account", "list")
		require.Equal(t, client.Caps{Spools: 2, Queues: 3, Messages: 4, DataBytes: 5, RetentionSeconds: 60, RequestsPerSecond: want[0]}, accounts[0].Caps)
		require.Equal(t, want[1:], []int{accounts[1].Caps.RequestsPerSecond, accounts[2].Caps.RequestsPerSecond})
	}
}
