package server_test

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

// scrape returns the value of each series, by its name and labels as they are written.
func (r rig) scrape() map[string]float64 {
	r.t.Helper()
	values := map[string]float64{}
	for line := range strings.Lines(r.Do("GET /metrics", "").Want(200).Body) {
		if cut := strings.LastIndexByte(line, ' '); line[0] != '#' {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[cut:]), 64)
			require.NoError(r.t, err)
			values[line[:cut]] = value
		}
	}
	return values
}

func (r rig) requireMetrics(want map[string]float64) {
	r.t.Helper()
	all, got := r.scrape(), map[string]float64{}
	for series := range want {
		if value, found := all[series]; found {
			got[series] = value
		}
	}
	require.Equal(r.t, want, got)
}

func TestMetricsFollowMessagesAtEveryLevel(t *testing.T) {
	r := newRig(t, "")
	r.call("POST /ack", "", r.leased("acked")).Want(204)
	r.call("POST /fail", "", r.leased("failed")).Want(204)
	r.leased("pending")
	r.send("later", "Spooler-Delay-Seconds: 600")
	r.send("old")
	r.Clock.Advance(90 * time.Second)
	r.send("new")

	r.requireMetrics(map[string]float64{
		`bobbin_queue_messages{account="default",queue="q",spool="default",state="visible"}`:           2,
		`bobbin_queue_messages{account="default",queue="q",spool="default",state="failed"}`:            1,
		`bobbin_queue_oldest_visible_age_seconds{account="default",queue="q",spool="default"}`:         90,
		`bobbin_queue_message_events_total{account="default",event="acked",queue="q",spool="default"}`: 1,
		`bobbin_spool_messages{account="default",spool="default",state="delayed"}`:                     1,
		`bobbin_spool_degraded{account="default",spool="default"}`:                                     0,

		`bobbin_messages{state="pending"}`: 1, `bobbin_message_events_total{event="added"}`: 6,
		"bobbin_payload_bytes": float64(len("failedpendinglateroldnew")), "bobbin_oldest_visible_age_seconds": 90,
		"bobbin_spools": 1, "bobbin_primary_spools": 1, "bobbin_queues": 1, "bobbin_disk_size_bytes": 256 << 20, "bobbin_disk_low": 0,
	})

	r.Crash()
	r.send("after")
	r.requireMetrics(map[string]float64{
		`bobbin_message_events_total{event="added"}`:                                         1,
		`bobbin_spool_message_events_total{account="default",event="added",spool="default"}`: 7,
	})
	r.Disk.SetCapacity(r.Disk.Used())
	r.requireMetrics(map[string]float64{"bobbin_disk_low": 1, "bobbin_disk_free_bytes": 0})
}

func TestAScrapeDoesNotWaitForTheSyncThatItTimes(t *testing.T) {
	r := newRig(t, "")
	r.send("first")
	before := r.scrape()
	syncing, synced := make(chan struct{}), make(chan struct{})
	r.Disk.Intercept(func(op disktest.Op) error {
		if op.Name == "sync" && strings.HasSuffix(op.Path, ".seg") {
			syncing <- struct{}{}
			<-synced
		}
		return nil
	})
	sent := r.Go(inSpool("POST /queues/q/send"), "slow")
	<-syncing
	r.Disk.Intercept(nil)
	r.requireMetrics(map[string]float64{`bobbin_messages{state="visible"}`: 2})
	r.Clock.Advance(time.Second / 4)
	close(synced)
	sent().Want(201)
	r.requireMetrics(map[string]float64{
		"bobbin_sync_duration_seconds_sum": .25, "bobbin_commit_duration_seconds_sum": .25,
		"bobbin_commit_duration_seconds_count": before["bobbin_commit_duration_seconds_count"] + 1,
	})
}

func TestRefusalsAreCountedByWhatTheClientWasTold(t *testing.T) {
	r := newRig(t, "")
	r.call("GET /queues/one", "").Want(404)
	r.call("GET /queues/other", "").Want(404)
	r.Do("POST /?Action=GetQueueUrl&QueueName=absent", "").Want(400)
	r.Do("GET /v2/queues?limit=none", "").Want(400)
	r.Dial().Send("nonsense\r\n\r\n").Reply().Want(400)
	parked := r.park("POST /queues/q/recv", longestWait)
	r.requireMetrics(map[string]float64{
		`bobbin_refusals_total{api="native",code="404",kind="queue_not_found"}`: 2,
		`bobbin_refusals_total{api="native",code="400",kind="invalid_request"}`: 1,
		`bobbin_refusals_total{api="sqs",code="400",kind="QueueDoesNotExist"}`:  1,
		`bobbin_refusals_total{api="zaqar",code="400",kind="Bad Request"}`:      1,

		"bobbin_waiting_requests": 1,
	})
	r.send("wake")
	parked().Want(200)

	page, err := os.ReadFile("../docs/metrics.md")
	require.NoError(t, err)
	levels := strings.NewReplacer("bobbin_spool_", "", "bobbin_queue_", "", "bobbin_", "")
	for line := range strings.Lines(r.Do("GET /metrics", "").Body) {
		if strings.HasPrefix(line, "# TYPE bobbin_") {
			require.Contains(t, string(page), levels.Replace(strings.Fields(line)[2])+"`")
		}
	}
}

func TestOnlyTheOperatorAndItsMonitorMayScrape(t *testing.T) {
	r := newRigWith(t, servertest.Options{}, "")
	r.tenant("acme", acmeNumber, "")
	for _, c := range []struct {
		status int
		user   user
	}{
		{200, r.user("default", engine.RoleAdmin, "")},
		{200, r.user("default", engine.RoleReadOnly, "")},
		{403, r.user("default", engine.RoleReadOnly, "default")},
		{403, r.user("default", engine.RoleFull, "")},
		{403, r.user("acme", engine.RoleAdmin, "")},
		{403, r.user("acme", engine.RoleReadOnly, "")},
		{401, user{r: r}},
	} {
		got := c.user.native("GET /metrics", "").Want(c.status)
		require.Equal(t, c.status == 200, strings.Contains(got.Body, "acme"), fmt.Sprint(c.status))
	}
	r.Do("POST /metrics", "").Want(405)
}
