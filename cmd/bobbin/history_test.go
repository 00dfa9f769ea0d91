package main

import (
	"bufio"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/client"
)

func TestAPurgeIsUndoneAfterAKill(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	d := desk{t: t, server: startServer(t, dir)}
	d.run("queue create jobs")
	d.run("send jobs done older")
	d.run("receive jobs --ack")
	d.exits(1, `"keepPayloads" is false`, "replay jobs --undo")
	require.Regexp(t, `Keep payloads: +true\nMax age: +7d\nMax bytes: +2GiB`, d.run("spool history --keep-payloads --max-age 7d --max-bytes 2GiB"))
	d.run("send jobs newer")
	d.run("queue purge jobs --yes")
	d.server.kill(t)

	d.server = startServer(t, dir)
	require.Regexp(t, `(?s) sent +jobs +size=4 .* leased .* acked `, d.run("history jobs 1-1"))
	require.Regexp(t, `(?s) sent .* purged `, d.run("history jobs 1-2"))
	require.Contains(t, d.run("replay jobs --undo --dry-run"), "would send 2 messages (10 bytes) to queue jobs, undoing purged at ")
	d.exits(3, "no message", "receive jobs")
	require.Contains(t, d.run("replay jobs --undo"), "sent 2 messages")
	require.Regexp(t, `(?s)older.*newer`, d.run("receive jobs --max 10 --ack"))

	d.exits(1, "keepPayloads", "replay jobs --from 1h")
	since := decode[client.History](t, d.run("spool history --json")).PayloadsSince.Add(time.Millisecond)
	require.EqualValues(t, 3, decode[client.Replay](t, d.run("replay jobs --json --from", since.Format(time.RFC3339Nano))).Sent)
	d.exits(2, "--yes", "spool history --enabled=false")
	d.exits(2, "MiB or GiB", "spool history --max-bytes 1TB")
	d.exits(2, "so long ago", "replay jobs --from noon")
	d.exits(2, "[from undo]", "replay jobs")
}

func TestTailMissesNothingAcrossAKillUnderLoad(t *testing.T) {
	t.Parallel()
	dir, address := t.TempDir(), spareAddress(t)
	d := desk{t: t, server: startServer(t, dir, "--listen", address)}
	d.client = d.server.client(t, client.Options{})
	d.run("queue create jobs")
	tail := d.command("tail jobs --kind sent --from oldest --json")
	output, err := tail.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, tail.Start())

	const batches, size = 40, 500 // Their groups fill several runs.
	var sender sync.WaitGroup
	sender.Go(func() {
		for range batches {
			if _, err := d.client.SendBatch(t.Context(), "jobs", slices.Repeat([]client.Message{{Group: strings.Repeat("g", 50)}}, size)); err != nil {
				t.Error(err)
			}
		}
	})
	lines := bufio.NewScanner(output)
	for seq := 1; seq <= batches*size; seq++ {
		require.True(t, lines.Scan())
		require.Contains(t, lines.Text(), fmt.Sprintf(`-%d","state"`, seq))
		if seq == 3000 {
			d.server.kill(t)
			d.server = startServer(t, dir, "--listen", address)
		}
	}
	sender.Wait()
	require.NoError(t, tail.Process.Signal(os.Interrupt))
	require.False(t, lines.Scan(), lines.Text())
	require.NoError(t, tail.Wait())
	require.Regexp(t, `^\S+Z \d+\.1 queue_created jobs\n$`, d.run("tail --no-follow --kind queue_created"))
}
