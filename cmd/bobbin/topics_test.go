package main

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/client"
)

func TestTopicsFromTheCommandLine(t *testing.T) {
	d := newDesk(t)
	d.run("spool history --keep-payloads")
	d.run("topic create orders")
	for _, queue := range []string{"all", "refunds", "late"} {
		d.run("queue create", queue)
	}
	d.exits(1, "no queue", "topic subscribe orders typo")
	d.run("topic subscribe orders all")
	require.Contains(t, d.run("topic subscribe orders refunds --filter", `{"kind": ["refund"]}`), "refund")
	first := decode[struct{ FirstID string }](t, d.run("publish orders a --json")).FirstID
	outputOf(t, withInput(d.command("publish orders -H kind=refund"), "b\r\nc\r\n"))
	d.run("commit --publish orders=d")
	require.Regexp(t, `(?s)published.*sent +all.*Filtered out by: +refunds`, d.run("topic history orders", first))
	require.Contains(t, d.run("topic describe orders"), "4 published, 6 delivered, 2 filtered")

	d.run("topic subscribe orders late --envelope")
	require.Contains(t, d.run("topic replay orders late"), "4 messages")
	require.Contains(t, d.run("receive late"), `"Message":"a"`)
	d.run("topic unsubscribe orders late")
	require.NotContains(t, d.run("topic subscriptions orders"), "late")
	d.exits(2, "2 subscriptions", "topic delete orders")
	d.run("topic delete orders --yes")
	require.Regexp(t, `done topic.delete account=default spool=default target=orders from=127.0.0.1 api=native\n$`, d.run("audit --action topic --since 1h"))
	require.Equal(t, []int64{4, 2}, []int64{d.stats("all").Total, d.stats("refunds").Total})
}

const declaredTopic = `
[[queues]]
name = "billing"
push = { url = "URL", secret_file = "secret", headers_env = { X-Key = "HOOK_KEY" } }

[[topics]]
name = "orders"

[[topics.subscriptions]]
queue = "billing"
filter = '{"kind": ["paid"]}'
`

func TestADeclaredTopicLeadsToADeclaredPush(t *testing.T) {
	t.Parallel()
	calls := make(chan string, 10)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		calls <- r.Header.Get("X-Key") + " " + string(body)
	}))
	defer receiver.Close()
	files, data := t.TempDir(), t.TempDir()
	saveFile(t, files, "secret", "whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIz\n")
	text := strings.Replace(declaredTopic, "URL", receiver.URL, 1)
	serve := func() desk {
		server := startCommand(t, withEnv(serveIn(t, data, "--config", saveFile(t, files, "bobbin.toml", text)), "HOOK_KEY=sesame"))
		return desk{t, server, server.client(t, client.Options{})}
	}
	serve().server.stop(t)
	d := serve()
	require.Regexp(t, `^\S+ done queue.declare .*billing api=config\n\S+ done topic.declare .*orders api=config\n$`, d.run("audit"), "the second start changes nothing")
	d.run("publish orders a")
	d.run("publish orders b -H kind=paid")
	require.Equal(t, "sesame b", <-calls)
	require.Contains(t, d.run("push list"), receiver.URL)
	d.run("push off billing")
	require.Contains(t, d.run("push set billing", receiver.URL), "Secret: whsec_")

	for want, change := range map[string][]string{
		`:10: queue: it must be declared`: {`queue = "billing"`, `queue = "typo"`},
		`:11: filter: `:                   {`["paid"]`, `"paid"`},
		`:4: push: it needs secret_env`:   {`secret_file = "secret", `, ""},
		`a secret never goes in this`:     {`secret_file =`, "secret ="},
	} {
		bad := saveFile(t, files, "bad.toml", strings.NewReplacer(change...).Replace(text))
		require.Contains(t, failureOf(t, withEnv(bobbin(t, "config", "check", "--config", bad), "HOOK_KEY=sesame")), want)
	}
}

func TestEveryPushArrivesThoughTheReceiverFailsAndThePrimaryIsKilledTwice(t *testing.T) {
	const groups, perGroup, rounds = 4, 20, 3
	c := startCluster(t)
	var mu sync.Mutex
	var calls, taken int
	next, ids := map[string]int{}, map[string]string{}
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		group, id := r.Header.Get("Bobbin-Group"), r.Header.Get("Webhook-Id")
		number, _ := strconv.Atoi(string(body))
		mu.Lock()
		defer mu.Unlock()
		name := fmt.Sprint(group, " ", number)
		assert.Equal(t, cmp.Or(ids[name], id), id, "a retry of %s has another id", name)
		assert.Contains(t, []int{next[group] - 1, next[group]}, number, "group %s is out of order", group)
		ids[name] = id
		if calls++; calls%3 == 0 {
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(http.StatusInternalServerError)
		} else if number == next[group] {
			next[group], taken = number+1, taken+1
		}
	}))
	defer receiver.Close()
	awaitTaken := func(count int) {
		require.Eventually(t, func() bool {
			mu.Lock()
			defer mu.Unlock()
			return taken >= count
		}, patience, time.Millisecond)
	}

	c.settle(c.nodes[0])
	c.nodes[0].run(t, "queue create q --fifo --max-retries 1000")
	c.nodes[0].run(t, "push set q "+receiver.URL+" --timeout 1s")
	for round := range rounds {
		primary := c.named(c.settle(c.nodes[0]).Spools[0].Primary)
		var batch []client.Message
		for i := range groups * perGroup {
			batch = append(batch, client.Message{Group: fmt.Sprint(i % groups), Payload: fmt.Append(nil, round*perGroup+i/groups)})
		}
		_, err := primary.client(t, client.Options{}).SendBatch(t.Context(), "q", batch)
		require.NoError(t, err)
		if round < rounds-1 {
			awaitTaken(round*len(batch) + groups)
			primary.kill(t)
			awaitTaken((round + 1) * len(batch))
			c.start(primary)
		}
	}
	awaitTaken(groups * perGroup * rounds)
}

func TestARestoreStartsWithPushHeld(t *testing.T) {
	d := newDesk(t)
	calls := make(chan struct{}, 10)
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls <- struct{}{} }))
	defer receiver.Close()
	d.run("queue create q")
	d.run("push set q", receiver.URL)
	backup, data := filepath.Join(t.TempDir(), "backup"), filepath.Join(t.TempDir(), "data")
	d.run("backup", backup)
	outputOf(t, bobbin(t, "restore", backup, "--data", data))

	d.server = startServer(t, data)
	d.run("send q a")
	require.Regexp(t, `queue q +\S+ +1 +0 +held`, d.run("push list"))
	require.Empty(t, calls)
	require.Equal(t, "resumed 1\n", d.run("push resume"))
	<-calls
}

func TestAFollowerHasTheTopicsAndPushesNothing(t *testing.T) {
	t.Parallel()
	receiver := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a message was pushed") }))
	defer receiver.Close()
	d := desk{t: t, server: lockedServer(t, t.TempDir())} // Only its follower may reach loopback.
	for _, line := range []string{"queue create q", "topic create t", "topic subscribe t q", "publish t a"} {
		d.run(line)
	}
	d.run("push set q", strings.Replace(receiver.URL, "127.0.0.1", "localhost", 1))
	follower := startFollower(t, d.server, t.TempDir(), "--push-allow", "127.0.0.1")
	copied := desk{t: t, server: follower}
	require.Eventually(t, func() bool {
		page, err := follower.client(t, client.Options{}).Pushes(t.Context(), "")
		return err == nil && len(page.Items) == 1 && page.Items[0].Backlog == 1
	}, patience, 10*time.Millisecond)
	require.Contains(t, copied.run("topic describe t"), "1 published, 1 delivered")
	require.Contains(t, copied.run("audit"), "subscription.set")
	copied.exits(1, "read-only follower", "publish t b")
	follower.stop(t)
}
