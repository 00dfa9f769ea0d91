package main

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/client"
)

func TestWorkRecordsTheExitStatusAndTheEndOfStandardError(t *testing.T) {
	d := newDesk(t)
	d.run("queue create a --max-retries 0")
	d.run("queue create b --max-retries 0")
	d.run("send a one --header tenant=acme --header traceparent=00-ab-cd-01")
	d.run("send b two")
	output := d.run("work a b --until-empty -- sh -c", `echo "$BOBBIN_QUEUE $BOBBIN_ATTEMPT $TRACEPARENT $BOBBIN_HEADERS"; seq 5000 >&2; echo "no $(cat)" >&2; exit 3`)
	require.Contains(t, output, `a 1 00-ab-cd-01 {"tenant":"acme","traceparent":"00-ab-cd-01"}`)
	require.Contains(t, output, "b 1  {}")

	failed := decode[client.StoredMessage](t, d.run("inspect a 1-1 --json"))
	require.Regexp(t, `(?s)^exit status 3: .*\n5000\nno one$`, failed.LastError)
	require.Contains(t, d.run("browse a --error", "no one"), "exit status 3")
	require.Contains(t, d.run("history a", failed.SQSMessageID), `error="exit status 3`)
	require.Contains(t, d.run("recover a --error", "no two"), "recovered 0")
	require.Contains(t, d.run("recover a --error", "no one"), "recovered 1")
	require.Contains(t, d.run("discard b --yes --error", "no two"), "discarded 1")
}

func TestSendTakesTheOptionsOfAJob(t *testing.T) {
	d := newDesk(t)
	d.run("queue create a --max-message-bytes 200000 --max-pending 5")
	due := time.Now().AddDate(0, 2, 0).Truncate(time.Second)
	d.run("send a later --priority 7 --unique-key k --deliver-at", due.Format(time.RFC3339))
	require.Contains(t, d.run("send a again --unique-key k"), "duplicate of 1-1")
	m := decode[client.StoredMessage](t, d.run("inspect a 1-1 --json"))
	require.Equal(t, []any{7, "k", true}, []any{m.Priority, m.UniqueKey, m.VisibleAt.Equal(due)})

	outputOf(t, withInput(d.command("send a"), strings.Repeat("x", 200_000)+"\n"))
	requireExit(t, 1, "200000 bytes", withInput(d.command("send a --whole"), strings.Repeat("x", 200_001)))
	d.run("queue pause a")
	d.exits(3, "", "receive a")
	d.run("queue resume a")
	lease := decode[struct{ Lease string }](t, d.run("receive a --json")).Lease
	require.Contains(t, d.run("commit --send a=next --ack", lease), "1 acked, 1 sent")
	require.Regexp(t, `Max message bytes: +each API's`, d.run("queue update a --max-message-bytes 0"))
}

func TestSchedulesFromTheCommandLineAndTheConfig(t *testing.T) {
	config := saveFile(t, t.TempDir(), "bobbin.toml", `
[[queues]]
name = "reports"

[[queues.schedules]]
name = "nightly"
cron = "30 2 * * *"
time_zone = "Europe/Berlin"
body = "sales"
headers = { team = "finance" }
`)
	d := newDesk(t, "--config", config)
	require.Regexp(t, `Header team: +finance`, d.run("schedule describe reports nightly"))
	d.run("schedule set reports often", "@every 1s", "tick")
	require.Regexp(t, `(?s)nightly +30 2 \* \* \* +Europe/Berlin.*often`, d.run("schedule list reports"))
	require.Regexp(t, `Header BobbinSchedule: +often`, d.run("receive reports --wait 20s"))
	d.run("schedule delete reports often --yes")
	d.exits(1, "no schedule", "schedule describe reports often")

	bad := saveFile(t, t.TempDir(), "bad.toml", "[[queues]]\nname = \"q\"\n[[queues.schedules]]\nname = \"s\"\ncron = \"61 * * * *\"\n")
	require.Contains(t, failureOf(t, bobbin(t, "config", "check", "--config", bad)), "bad.toml:3: schedule \"s\": cron")
}
