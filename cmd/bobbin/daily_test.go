package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/apply"
	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/move"
	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/queues"
	"github.com/bobbin-queue/bobbin/server/client"
)

// desk runs commands against a server of its own. A command line is split at
// spaces, and further arguments are taken as they are.
type desk struct {
	t      *testing.T
	server process
	client *client.Client
}

func newDesk(t *testing.T, serveArgs ...string) desk {
	t.Parallel()
	server := startServer(t, t.TempDir(), serveArgs...)
	return desk{t, server, server.client(t, client.Options{})}
}

func (d desk) command(line string, args ...string) *exec.Cmd {
	return d.server.admin(d.t, append(strings.Fields(line), args...)...)
}

func (d desk) run(line string, args ...string) string {
	d.t.Helper()
	return outputOf(d.t, d.command(line, args...))
}

func (d desk) exits(code int, want, line string, args ...string) {
	d.t.Helper()
	requireExit(d.t, code, want, d.command(line, args...))
}

func requireExit(t *testing.T, code int, want string, command *exec.Cmd) {
	t.Helper()
	output, _ := command.CombinedOutput()
	require.Contains(t, string(output), want, "%.200s", command.Args)
	require.Equal(t, code, command.ProcessState.ExitCode(), "%s", output)
}

func withInput(command *exec.Cmd, input string) *exec.Cmd {
	command.Stdin = strings.NewReader(input)
	return command
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &value), text)
	return value
}

func (d desk) stats(queue string) client.Stats {
	q, err := d.client.Queue(d.t.Context(), queue)
	require.NoError(d.t, err)
	return q.Stats
}

func TestTheNightTask(t *testing.T) {
	d := newDesk(t)
	d.run("queue create alerts")
	d.run("send alerts one")
	d.run("queue create orders --max-retries 1")
	d.run("send orders", `{"order":1,"currency":"EUR"}`, `{"order":2,"currency":"XXX"}`, `{"order":3,"currency":"XXX"}`)
	d.exits(0, "1 acked, 4 not acked", "work orders --until-empty --backoff off -- grep -q EUR")
	d.run("send orders --delay 7d EUR")
	d.run("send orders EUR EUR")
	before := d.stats("orders")

	// Which queue, which messages, and why?
	require.Regexp(t, `^QUEUE +VISIBLE +PENDING +DELAYED +FAILED .*\norders +2 +0 +1 +2 .*\nalerts +1 `, d.run("stats"))
	require.Regexp(t, `^ID .*\n1-3 +failed +1 .*"order":2.*\n1-4 +failed +1 .*"order":3.*\n$`, d.run("browse orders --state failed"))
	require.Regexp(t, `^ID .*\n1-4 .*\n$`, d.run(`browse orders --contains "ORDER":3`))
	require.Regexp(t, `(?s)State: +failed.*\n  {"order":2,"currency":"XXX"}\n$`, d.run("inspect orders 1-3"))
	require.Regexp(t, `(?s) sent .* nacked .* nacked .*state=failed error="exit status 1"\n$`, d.run("history orders 1-3"))
	d.exits(1, "`bobbin history orders 1-2` tells", "inspect orders 1-2")
	d.exits(1, "`bobbin queue list`", "browse order")
	d.exits(1, "`bobbin spool history --help`", "replay orders --undo")
	require.Equal(t, `{"order":3,"currency":"XXX"}`, d.run("inspect orders 1-4 --raw"))
	after := d.stats("orders")
	after.SampledAt = before.SampledAt
	require.Equal(t, before, after, "looking changed something")

	// Send them again.
	d.exits(1, "message 1-6 is visible, not failed; nothing was recovered", "recover orders 1-3 1-6")
	d.exits(1, "has no message 1-2; nothing was changed", "recover orders 1-3 1-2")
	require.Equal(t, "recovered 1 message\n", d.run("recover orders 1-3 1-3"))
	require.JSONEq(t, `{"recovered": 1}`, d.run("recover orders --failed --json"))
	require.Equal(t, "discarded 1 message\n", d.run("discard orders 1-5 --yes"))
	d.exits(0, "4 acked, 0 not acked", "work orders --until-empty -- grep -q -e EUR -e XXX")
	require.Zero(t, d.stats("orders").Total)
}

func TestAQueueFromCreationToDeletion(t *testing.T) {
	d := newDesk(t, "--spool", "eu")
	made := decode[client.Queue](t, d.run("queue create q --json --fifo --lease-timeout 90s --max-retries 3 --dedup-window 5m --retention 7d --backoff 1s,1h --rate-limit 20ms,10"))
	require.Equal(t, client.Settings{
		LeaseTimeoutSeconds: new(90), MaxRetries: new(3), DelaySeconds: new(0), DedupWindowSeconds: new(300), RetentionSeconds: new(604800), EffectiveRetentionSeconds: 604800,
		RetryBackoff: &client.Backoff{InitialSeconds: 1, MaxSeconds: 3600}, RecvRateLimit: &client.RateLimit{IntervalMicros: 20_000, Burst: 10}, FIFO: new(true),
		GroupRateLimit: &client.RateLimit{}, MaxPending: new(0), MaxPendingPerGroup: new(0), Paused: new(false),
	}, made.Settings)
	d.exits(1, "queue_exists", "queue create q")
	require.Equal(t, "kept q\n", d.run("queue create q --if-missing"))
	require.Regexp(t, `(?s)Lease timeout: +1m30s\n.*Backoff: +off\n.*Rate limit: +20ms,10\n.*Retention: +7d\n`, d.run("queue update q --backoff off"))
	d.run("queue create dead --fifo")
	require.Regexp(t, `Dead letters: +dead,5\n`, d.run("queue update q --dead-letter dead,5"))
	require.Regexp(t, `Dead letters: +off\n`, d.run("queue update q --dead-letter off"))
	d.run("queue delete dead --yes")
	d.run("queue create other --spool eu")
	require.Regexp(t, `^NAME .*\nq +0 .* active\n$`, d.run("queue list"))
	require.Equal(t, "[]\n", d.run("queue list --match x --json"))
	require.Contains(t, d.run("__complete send --spool eu o"), "other\n")

	d.run("send q --dedup-key k a")
	require.Equal(t, "sent nothing: it is a duplicate of 1-1\n", d.run("send q --dedup-key k b"))
	d.run("send q b")
	d.run("receive q")
	for _, line := range []string{"queue purge q", "queue delete q", "queue delete q --drain", "queue update q --retention 1h", "discard q 1-1", "discard q --failed", "discard --lease x"} {
		d.exits(2, "give --yes", line)
	}
	require.EqualValues(t, 2, d.stats("q").Total)
	d.run("queue purge q --keep-pending --yes")
	require.EqualValues(t, 1, d.stats("q").Total)
	require.Equal(t, "draining q\n", d.run("queue delete q --drain --yes"))
	require.Equal(t, "deleted q\n", d.run("queue delete q --yes"))
	d.exits(1, "queue_not_found", "queue describe q")
}

func TestEachWayToSettle(t *testing.T) {
	d := newDesk(t)
	d.run("queue create q")
	d.run("send q --group g ack nack release fail discard", "\xff")
	type delivery struct{ Lease, Group, Body, BodyBase64 string }
	leases := map[string]string{}
	for line := range strings.Lines(d.run("receive q --max 5 --json")) {
		got := decode[delivery](t, line)
		require.Equal(t, "g", got.Group)
		leases[got.Body] = got.Lease
	}
	require.Equal(t, delivery{Group: "g", BodyBase64: "/w=="}, decode[delivery](t, d.run("receive q --ack --json")))
	d.exits(3, "no message came", "receive q --wait 10ms")
	require.Regexp(t, `^renewed until 2`, d.run("renew", leases["ack"]))
	require.Equal(t, "acked 1 message\n", d.run("ack", leases["ack"]))
	d.exits(1, "stale_token", "ack", leases["ack"])
	d.run("nack", leases["nack"])
	d.run("release --delay 1h", leases["release"])
	d.run("fail", leases["fail"])
	d.run("discard --yes --lease", leases["discard"])
	require.Regexp(t, `^ID .*\n1-2 +visible +1 .* nack\n1-3 +delayed +0 .* release\n1-4 +failed .* fail\n$`, d.run("browse q"))
	d.exits(0, "give --after 1-3", "browse q --limit 2")
	require.Equal(t, "discarded 1 message\n", d.run("discard q --failed --yes"))
	require.Equal(t, "nack", d.run("receive q --ack --raw"))
	stats := d.stats("q")
	require.Equal(t, []int64{3, 2, 1}, []int64{stats.AckedTotal, stats.DiscardedTotal, stats.Total})
}

func TestSlipsExitTwoAndAnAbsentServerFour(t *testing.T) {
	d := newDesk(t)
	for line, want := range map[string]string{
		"sned":                                "Did you mean",
		"queue lsit":                          "did you mean list?",
		"queue nonsense":                      "unknown command",
		"inspect q":                           "usage: bobbin inspect QUEUE ID",
		"send q --delay 90":                   "has a unit",
		"send q --dedup-key k a b":            "single message",
		"send q a --file f":                   "not both",
		"send q --file=":                      "--file is empty",
		"queue purge q --spool=":              "--spool is empty",
		"queue purge q --yes --url=":          "--url is empty",
		"queue list --key-file=":              "--key-file is empty",
		"key create --role admin --account=":  "--account is empty",
		"key create --role full --spool=":     "--spool is empty",
		"spool delete eu --yes --account=":    "--account is empty",
		"send q a --dedup-key=":               "--dedup-key is empty",
		"send q a --group=":                   "--group is empty",
		"replay q --undo --into=":             "--into is empty",
		"restore f --before=":                 "--before is empty",
		"queue update q":                      "at least one setting",
		"queue update q --retention 0":        "at least 1m",
		"queue create q --lease-timeout 1.5s": "whole seconds",
		"queue create q --backoff 5s":         "as in 1s,5m",
		"receive q --raw":                     "needs --ack",
		"recover q":                           "or --failed",
		"recover q --failed --delay 1s":       "none of the others",
		"recover q seventeen":                 "looks like 1-17",
		"discard q 1-1 --failed":              "or only --lease",
		"work q cat":                          "put -- between",
		"work q --concurrency 1001 -- cat":    "from 1 to 1000",
	} {
		d.exits(2, want, line)
	}
	d.server.stop(t)
	d.exits(4, "start `bobbin serve`", "send q a")
}

func TestEachCommandHasAnExampleAndEachFlagIsDocumented(t *testing.T) {
	root := &cobra.Command{Use: "bobbin"}
	queues.AddTo(root)
	move.AddTo(root)
	root.AddCommand(apply.Command())
	page, err := os.ReadFile("../../docs/cli.md")
	require.NoError(t, err)
	for pending := root.Commands(); len(pending) > 0; pending = pending[1:] {
		command := pending[0]
		if pending = append(pending, command.Commands()...); command.HasSubCommands() {
			continue
		}
		require.Contains(t, command.Example, command.CommandPath())
		require.Contains(t, string(page), "`"+strings.TrimPrefix(command.CommandPath(), "bobbin ")+" ")
		command.Flags().VisitAll(func(flag *pflag.Flag) { require.Regexp(t, "--"+flag.Name+"[ `]", string(page)) })
	}
}
