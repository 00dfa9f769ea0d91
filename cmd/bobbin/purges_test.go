package main

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/client"
)

func TestPurgesAreListedAndEachIsUndoneOnce(t *testing.T) {
	t.Parallel()
	d := desk{t: t, server: startServer(t, t.TempDir())}
	d.run("spool history --keep-payloads")
	d.run("queue create jobs")
	d.run("send jobs a b")
	d.run("queue purge jobs --yes")
	d.run("queue purge jobs --yes")
	first := decode[[]client.PastPurge](t, d.run("purges jobs --json"))[1]

	undo := "replay jobs --undo --position " + first.Position
	require.Contains(t, d.run(undo), "sent 2 messages")
	require.Contains(t, d.run(undo), "has been undone already, with 2 messages to queue jobs")
	require.Regexp(t, `purged +0 +possible\n.* purged +2 +done: 2 sent to jobs\n`, d.run("purges jobs"))
	require.Contains(t, d.run(undo, "--again"), "sent 2 messages")

	since := decode[client.History](t, d.run("spool history --json")).PayloadsSince.Add(time.Millisecond)
	keyed := "replay jobs --key k --from " + since.Format(time.RFC3339Nano)
	require.Contains(t, d.run(keyed), "sent 6 messages")
	require.Contains(t, d.run(keyed), "sent 0 messages (0 bytes) to queue jobs; 6 had been sent before")
}
