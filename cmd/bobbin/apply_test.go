package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/client"
)

// everything has each key that can be declared of a spool, a queue and a topic.
const everything = `
[[spools]]
name = "default"
replicas = 1
refuse_single_copy = true
history = { enabled = true, keep_payloads = true, max_age_seconds = 7200, max_bytes = 2_097_152 }

[[queues]]
name = "jobs.fifo"
lease_timeout_seconds = 60
max_retries = 3
retry_backoff = { initial_seconds = 1, max_seconds = 60 }
dead_letter = { queue = "dead.fifo", max_receive_count = 5 }
recv_rate_limit = { interval_micros = 20_000, burst = 10 }
group_rate_limit = { interval_micros = 30_000, burst = 2 }
max_pending = 50
max_pending_per_group = 2
paused = true
max_message_bytes = 2048
delay_seconds = 5
retention_seconds = 3600
tags = { team = "billing", empty = "" }
policy = '''
{"Statement": [
  {"Effect": "Deny", "Principal": "*", "Action": "sqs:PurgeQueue"}
]}'''
sqs = { ContentBasedDeduplication = true, DeduplicationScope = "messageGroup", FifoThroughputLimit = "perMessageGroupId", ReceiveMessageWaitTimeSeconds = 20 }
zaqar = { _default_message_ttl = 600, owner = { z = 9007199254740993, a = ["b"] } }
push = { url = "RECEIVER", secret_env = "PUSH_SECRET", concurrency = 2, timeout_seconds = 5, headers = { X-Team = "billing" } }

[[queues.schedules]]
name = "digest"
cron = "0 7 1 1 *"
time_zone = "Europe/Berlin"
paused = true
body_base64 = "AP8="
headers = { logo = "AP8=", kind = "digest" }
header_types = { logo = "Binary" }
delay_seconds = 1
group = "g"
unique_key = "u"

[[queues]]
name = "dead.fifo"
sqs.RedriveAllowPolicy = '{"redrivePermission": "byQueue", "sourceQueueArns": ["arn:aws:sqs:us-east-1:000000000000:jobs.fifo"]}'

[[topics]]
name = "orders.fifo"
max_message_bytes = 4096
archive_seconds = 3600
tags = { team = "shop" }
policy = '{"Statement": [{"Effect": "Deny", "Principal": "*", "Action": "sns:DeleteTopic"}]}'
sns = { DisplayName = "Orders", ContentBasedDeduplication = true, FifoThroughputScope = "MessageGroup" }

[[topics.subscriptions]]
queue = "jobs.fifo"
filter = '{"kind": ["paid"]}'
filter_on_body = true
envelope = true
dead_letter_queue = "dead.fifo"
`

const pushSecret = "whsec_YWFhYWFhYWFhYWFhYWFhYWFhYWFhYWFh"

func withPushSecret(command *exec.Cmd) *exec.Cmd { return withEnv(command, "PUSH_SECRET="+pushSecret) }

func (d desk) applying(text, flags string) *exec.Cmd {
	return withPushSecret(d.command("apply "+flags, saveFile(d.t, d.t.TempDir(), "b.toml", text)))
}

func (d desk) apply(text, flags string) string {
	d.t.Helper()
	return outputOf(d.t, d.applying(text, flags))
}

func TestApplyAndAStartMakeTheSameOfEveryDeclaration(t *testing.T) {
	d, receiver := newDesk(t), httptest.NewServer(http.NotFoundHandler())
	defer receiver.Close()
	everything := strings.Replace(everything, "RECEIVER", receiver.URL, 1)
	shown := d.apply(everything, "--dry-run")
	for _, line := range []string{
		"~ spool default/default", "    history.keep_payloads: false -> true", "+ queue default/default/jobs.fifo", `    dead_letter.queue = "dead.fifo"`,
		`    policy = {"Statement":[{"Effect":"Deny","Principal":"*","Action":"sqs:PurgeQueue"}]}`, `    tags.empty = ""`, "    push.secret = ****",
		"    sqs.ReceiveMessageWaitTimeSeconds = 20", "+ schedule default/default/jobs.fifo/digest", `    header_types.logo = "Binary"`,
		"    zaqar._default_message_ttl = 600", `    zaqar.owner = {"a":["b"],"z":9007199254740993}`,
		"    archive_seconds = 3600", `    sns.DisplayName = "Orders"`, "+ subscription default/default/orders.fifo/jobs.fifo", "would make 6 changes",
	} {
		require.Contains(t, shown, line+"\n")
	}
	require.NotContains(t, shown, pushSecret)
	require.Equal(t, "[]\n", d.run("queue list --json"))
	require.Equal(t, strings.Replace(shown, "would make", "made", 1), d.apply(everything, ""))
	require.Regexp(t, `(?s)Dead letters: +dead.fifo,5\n.*Retention: +1h\n`, d.run("queue describe jobs.fifo"))
	require.Equal(t, "no difference\n", d.apply(strings.ReplaceAll(everything, "\n", "\r\n"), "--prune"))
	require.Regexp(t, `done schedule.declare .*jobs.fifo/digest`, d.run("audit"))

	rotated := withEnv(d.applying(everything, ""), "PUSH_SECRET="+strings.Replace(pushSecret, "YWFh", "YmJi", 1))
	require.Equal(t, "~ queue default/default/jobs.fifo\n    push.secret: ****, with a new secret\nmade 1 change\n", outputOf(t, rotated))

	file := saveFile(t, t.TempDir(), "b.toml", everything)
	started := desk{t: t, server: startCommand(t, withPushSecret(serveIn(t, t.TempDir(), "--config", file)))}
	require.Equal(t, "no difference\n", started.apply(everything, "--prune"))
}

func TestADeclaredURLIsPostedToWithNoConfirmation(t *testing.T) {
	posts := make(chan string, 2)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		posts <- string(body)
	}))
	t.Cleanup(receiver.Close)
	declared := fmt.Sprintf(`topics = [{name = "t", subscriptions = [{url = "%s/?token=hush", envelope = true}]}]`, receiver.URL)
	started := newDesk(t, "--config", saveFile(t, t.TempDir(), "b.toml", declared))
	applied := desk{t: t, server: startServer(t, t.TempDir())}
	require.Contains(t, applied.apply(declared, ""), "+ subscription default/default/t/"+receiver.URL+"/?token=****\n")
	for _, d := range []desk{started, applied} {
		require.Equal(t, "no difference\n", d.apply(declared, "--prune"))
		d.run("publish t hello")
		select {
		case post := <-posts:
			require.Regexp(t, `"Type":"Notification".*"Message":"hello".*"Signature":`, post)
		case <-time.After(time.Minute):
			require.FailNow(t, "nothing was posted", d.run("push list"))
		}
		require.NotContains(t, d.apply(`topics = [{name = "t"}]`, "--prune --yes")+d.run("audit"), "hush")
		require.Equal(t, "[]\n", d.run("topic subscriptions t --json"))
	}
}

func TestApplyAsksBeforeAnythingIsLost(t *testing.T) {
	d := newDesk(t)
	const before = `spools = [{name = "default", history = {keep_payloads = true}}]
queues = [{name = "q", tags = {old = "1"}, schedules = [{name = "s", cron = "@yearly", paused = true}]}, {name = "stray"}]
topics = [{name = "t", archive_seconds = 600, subscriptions = [{queue = "q"}]}, {name = "stray"}]`
	const after = `spools = [{name = "default", history = {keep_payloads = false}}]
queues = [{name = "q", retention_seconds = 600}, {name = "new"}]
topics = [{name = "t", archive_seconds = 0}]`
	d.apply(before, "")
	d.run("publish t a")
	d.run("send stray a b")
	require.Equal(t, "no difference\n", d.apply(`queues = [{name = "q"}]`, ""), "what is not declared stays")

	refused := failureOf(t, d.applying(after, "--prune"))
	for _, loss := range []string{
		"the payloads that replay and undo need", `its 1 message sooner, and none at once, and the tag "old"`, "its times and its message",
		"its settings and 2 messages", "the messages that its archive no longer keeps", "its terms, and", "its settings, its subscriptions",
	} {
		require.Contains(t, refused, "! loses "+loss)
	}
	require.Contains(t, refused, "give --yes")
	d.exits(1, "queue_not_found", "queue describe new")

	// It acts only on what it showed.
	asked := onTerminal(t, d.applying(after, "--prune"))
	asked.await("Go ahead? [y/N] ")
	d.run("send stray c")
	fmt.Fprintln(asked.keyboard, "y")
	require.Contains(t, asked.exits(1), "has changed since the difference was shown")
	_, err := d.client.Admin().Apply(t.Context(), "default", "default", client.Declarations{Prune: true})
	require.Equal(t, "consent_needed", client.KindOf(err))
	require.Equal(t, "no difference\n", d.apply(before, "--prune"))

	require.Contains(t, d.apply(after, "--prune --yes"), "made 8 changes")
	require.Equal(t, "no difference\n", d.apply(after, "--prune"))
	require.Regexp(t, `^NAME .*\nnew .*\nq +1 .*\n$`, d.run("queue list"))
}

func TestApplyChecksEveryChangeBeforeItMakesAny(t *testing.T) {
	d := newDesk(t, "--plan", "pro")
	d.run("queue create plain")
	for declared, want := range map[string]string{
		`{name = "plain", fifo = true}`:                                                "queue plain: whether a queue is FIFO is fixed",
		`{name = "q", retention_seconds = 9_999_999}`:                                  "retention_limit",
		`{name = "q.fifo", dead_letter = {queue = "first", max_receive_count = 1}}`:    "queue q.fifo: its dead-letter queue must be",
		`{name = "q", zaqar = {_default_message_ttl = 1}}`:                             "queue q: _default_message_ttl must be from 60",
		`{name = "q", zaqar = {_max_claim_count = 1}}`:                                 "queue q: _max_claim_count cannot be declared",
		`{name = "q", policy = "{}"}`:                                                  "b.toml:1: policy: ",
		`{name = "q", tags = {"aws:a" = "b"}}`:                                         "b.toml:1: tags: the key of a tag cannot",
		`{name = "q", tags = {a = 1}}`:                                                 "b.toml:1: a: it must be text in quotes",
		`{name = "q", sqs = {DelaySeconds = 1}}`:                                       `b.toml:1: unknown key "DelaySeconds"`,
		`{name = "q", sqs = {ContentBasedDeduplication = true}}`:                       "b.toml:1: sqs: only a FIFO queue",
		`{name = "q", schedules = [{name = "s", cron = "@daily", body_base64 = "x"}]}`: "b.toml:1: body_base64: it must be padded base64",
	} {
		requireExit(t, 1, want, d.applying(`queues = [{name = "first"}, `+declared+`]`, ""))
	}
	require.Regexp(t, `^NAME .*\nplain .*\n$`, d.run("queue list"))
}

func TestApplyChecksWhatIsNewAsItDoesWhatExists(t *testing.T) {
	d := newDesk(t)
	d.run("account create old --number 111122223333")
	const acme = `accounts = [{name = "first"}, {name = "acme", plan = "pro", spools = ["eu"]}]` + "\n"
	inEU := func(keys string) string {
		return acme + `queues = [{account = "acme", spool = "eu", name = "q", ` + keys + `}]`
	}
	for declared, want := range map[string]string{
		`accounts = [{name = "first"}, {name = "acme", number = "111122223333"}]`:                                                      "another account has the number",
		`accounts = [{name = "acme", plan = "starter", spools = ["eu"]}]`:                                                              "may have 1 spools",
		acme + `spools = [{account = "acme", name = "eu", replicas = 2}]`:                                                              "2 replicas need as many nodes",
		inEU(`retention_seconds = 9_999_999`):                                                                                          "retention_limit",
		inEU(`push = {url = "` + d.server.url() + `", secret_env = "PUSH_SECRET"}`):                                                    "is where the server itself listens",
		`accounts = [{name = "old", plan = "pro"}]` + "\n" + `queues = [{account = "old", name = "q", retention_seconds = 9_999_999}]`: "retention_limit",
	} {
		requireExit(t, 1, want, d.applying(declared, "--dry-run"))
	}
	declared := inEU(`max_retries = 3`)
	shown := d.apply(declared, "--dry-run")
	require.Contains(t, shown, "+ queue acme/eu/q\n    max_retries = 3\n")
	require.Equal(t, strings.Replace(shown, "would make", "made", 1), d.apply(declared, ""))

	_, err := d.client.Admin().Apply(t.Context(), "none", "default", client.Declarations{Assume: new(client.Assumption)})
	require.Equal(t, "invalid_request", client.KindOf(err), "only a dry run assumes")
}

func TestTheExampleOfTheDocsIsAppliedWholeOrNotAtAll(t *testing.T) {
	_, example, _ := strings.Cut(shippedFile(t, "../../docs/configuration.md"), "```toml\n")
	example, _, _ = strings.Cut(example, "```")
	fresh := newDesk(t)
	for _, flags := range []string{"--dry-run", ""} {
		requireExit(t, 1, `no plan "team" yet, and only a start defines one; first restart the nodes`, fresh.applying(example, flags))
	}
	require.Equal(t, "[]\n", fresh.run("queue list --json"))

	plans, _, _ := strings.Cut(example, "[[accounts]]")
	restarted := desk{t: t, server: startServer(t, t.TempDir(), "--config", saveFile(t, t.TempDir(), "plans.toml", plans))}
	require.Contains(t, restarted.apply(example, ""), "made 9 changes")
	require.Equal(t, "no difference\n", restarted.apply(example, ""))
}

func TestAPolicyBindsApply(t *testing.T) {
	d := newDesk(t)
	d.server.secret = decode[client.Key](t, d.run("key create --role admin --json")).Secret
	d.apply(`queues = [{name = "q", policy = '{"Statement": {"Effect": "Deny", "Principal": "*", "Action": ["sqs:DeleteQueue", "sqs:TagQueue", "sqs:ReceiveMessage"]}}'}]`, "")
	requireExit(t, 1, "denies this key sqs:DeleteQueue", d.applying(`queues = [{name = "other"}]`, "--prune --yes"))
	requireExit(t, 1, "denies this key sqs:TagQueue", d.applying(`queues = [{name = "q", tags = {a = "b"}}]`, ""))
	requireExit(t, 1, "denies this key sqs:ReceiveMessage", d.applying(`queues = [{name = "q", push = {url = "https://example.test/", secret_env = "PUSH_SECRET"}}]`, ""))
	require.Regexp(t, `policy: \{.* -> none\n`, d.apply(`queues = [{name = "q", policy = ""}]`, ""))
}

func TestApplySaysHowFarItGot(t *testing.T) {
	d := newDesk(t, "--config", saveFile(t, t.TempDir(), "b.toml", "plan = 'tiny'\nplans = [{name = 'tiny', queues = 1}]"))
	requireExit(t, 1, "1 of 2 changes were made", d.applying(`queues = [{name = "a"}, {name = "b"}]`, ""))
}

func TestAStartLeavesOutWhatWouldDropHistoryOrAnArchive(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	declaring := func(enabled bool, archive int) string {
		return fmt.Sprintf("spools = [{name = 'default', history = {enabled = %t}}]\ntopics = [{name = 't', archive_seconds = %d}]", enabled, archive)
	}
	start := func(text string, args ...string) desk {
		return desk{t: t, server: startServer(t, filepath.Join(dir, "data"), append(args, "--config", saveFile(t, dir, "b.toml", text))...)}
	}
	keeping, dropping := declaring(true, 600), declaring(false, 0)
	d := start(keeping)
	d.run("publish t a")
	d.server.stop(t)

	d = start(dropping)
	require.Equal(t, "no difference\n", d.apply(keeping, "--dry-run"))
	require.Regexp(t, `(?s)spool default waits for consent.*archive of topic t waits for consent`, d.server.stop(t))
	require.Equal(t, "no difference\n", start(dropping, "--yes").apply(dropping, "--dry-run"))
}

func TestApplyAndImportWorkThroughEveryNodeOfACluster(t *testing.T) {
	c := planCluster(t, 3)
	file := saveFile(t, t.TempDir(), "b.toml", `keys = [{id = "ops", role = "admin", secret_env = "SECRET"}]
queues = [{name = "q", tags = {a = "b"}}]
topics = [{name = "t", archive_seconds = 60}]`)
	c.dress = func(command *exec.Cmd) *exec.Cmd {
		return withEnv(command, "BOBBIN_CONFIG="+file, "SECRET="+adminSecret)
	}
	c.start(c.nodes...)
	const tenants = `accounts = [{name = "acme"}]
spools = [{name = "eu", account = "acme", history = {keep_payloads = true}}]
`
	var d desk
	for i, node := range c.nodes {
		node.secret = adminSecret
		d = desk{t: t, server: node.process}
		require.Equal(t, "no difference\n", d.run("apply --prune", file))
		declared := fmt.Sprintf(tenants+`queues = [{name = "q", account = "acme", spool = "eu", max_retries = %d}]`, i)
		require.Contains(t, d.apply(declared, ""), "queue acme/eu/q\n")
		require.Equal(t, "no difference\n", d.apply(declared, ""))
		d.feed(bodyLines(node.name), "import q")
	}
	require.Equal(t, []string{"n1", "n2", "n3"}, d.bodiesOfQ())

	// A tenant's key reaches its own account, whether or not the file names that.
	d.server.secret = decode[client.Key](t, d.run("key create --role admin --account acme --json")).Secret
	require.Contains(t, d.apply(`queues = [{name = "own"}]`, ""), "+ queue acme/default/own\n")
	requireExit(t, 1, "403", d.applying(`accounts = [{name = "acme", plan = "pro"}]`, "--dry-run"))
	requireExit(t, 1, "account default: 403", d.applying(tenants+`queues = [{name = "theirs"}]`, ""))
}
