package server_test

import (
	"crypto/rand"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

func TestPlanCapsRetention(t *testing.T) {
	starter, err := engine.PlanNamed("starter")
	require.NoError(t, err)
	r := newRigWith(t, servertest.Options{Plan: starter}, "")
	r.queue().Has("settings.retentionSeconds", "0").Has("settings.effectiveRetentionSeconds", "604800")
	for _, line := range []string{"PUT /queues/new", "PATCH /queues/q"} {
		got := r.refused("403 retention_limit", line, `{"retentionSeconds":604801}`).Has("details", `{"maxSeconds":604800}`)
		require.Regexp(t, "604800.*plan limit, scope: queue", got.Text("message"))
		require.Less(t, r.call(line, `{"retentionSeconds":604800}`).Status, 300)
	}
}

func TestPlanCapsQueues(t *testing.T) {
	r := newRigWith(t, servertest.Options{Plan: engine.Plan{Queues: 2}}, "")
	r.call("PUT /queues/second", "").Want(201)
	got := r.refused("403 queue_limit", "PUT /queues/third", "").Has("details", `{"max":2}`)
	require.Regexp(t, "2 queues.*scope: spool", got.Text("message"))
	r.refused("409 queue_exists", "PUT /queues/q", "")
	r.call("DELETE /queues/second?mode=force", "").Want(204)
	r.call("PUT /queues/third", "").Want(201)
}

func TestPlanCapsWhatIsStored(t *testing.T) {
	for details, plan := range map[string]engine.Plan{
		`{"limit":"messages","max":2}`:  {Messages: 2},
		`{"limit":"dataBytes","max":2}`: {StoredBytes: 2},
	} {
		t.Run(details, func(t *testing.T) {
			r := newRigWith(t, servertest.Options{Plan: plan}, `{"dedupWindowSeconds":60}`)
			r.send("a", "Spooler-Dedup-String: k", "Bobbin-Idempotency-Key: once")
			r.refused("507 spool_full", "POST /queues/q/send-batch", "b\nc", asLines).Has("details", details)
			r.send("b")
			got := r.refused("507 spool_full", "POST /queues/q/send", "c").Has("details", details)
			require.Regexp(t, "store 2 .*scope: spool", got.Text("message"))

			r.call("POST /queues/q/send", "a", "Spooler-Dedup-String: k").Want(200)
			r.call("POST /queues/q/send", "a", "Bobbin-Idempotency-Key: once").Want(200)
			r.call("POST /ack-and-send", "c", lease(r.recv()), "Spooler-Queue: q").Want(201)
			r.call("POST /ack", "", lease(r.recv())).Want(204)
			r.send("d")
		})
	}
}

func TestNearlyFullDiskRefusesOnlySends(t *testing.T) {
	r := newRigWith(t, servertest.Options{DiskCapacity: 16 << 20}, "")
	r.Do("GET /healthz", "").Want(200).Has("", `{"status":"ok"}`)
	payload, stored := make([]byte, 65536), 0
	rand.Read(payload)
	send := func() *reply { return r.call("POST /queues/q/send", string(payload)) }
	var got, health *reply
	for range 20 { // A checkpoint in the background can give space back just after a refusal.
		for got = send(); got.Status == 201; got = send() {
			stored++
		}
		if health = r.Do("GET /healthz", "").Want(200); health.Text("status") != "ok" {
			break
		}
	}
	requireError(t, "507 spool_full", got.Has("details.limit", `"dataBytes"`))
	require.Regexp(t, "disk.*scope: node", got.Text("message"))
	require.Greater(t, stored, 128, "half the disk must be usable")
	require.EqualValues(t, stored, r.queue().JSON("stats.total"))
	require.Contains(t, health.Has("status", `"degraded"`).Text("problems.0"), "disk")

	r.call("POST /ack", "", lease(r.recv().Want(200))).Want(204)
	r.Crash()
	require.EqualValues(t, stored-1, r.queue().JSON("stats.total"))
	r.call("DELETE /queues/q?mode=force", "").Want(204)
}

func TestFailedSyncIsUnconfirmedAndThenUnavailable(t *testing.T) {
	r := newRig(t, "")
	r.Do("HEAD /healthz", "").Want(200)
	requireError(t, "405 method_not_allowed", r.Do("POST /healthz", ""))
	r.send("kept")
	r.Disk.Intercept(func(op disktest.Op) error {
		if op.Name == "sync" {
			return errors.New("input/output error")
		}
		return nil
	})
	requireError(t, "500 operation_unconfirmed", r.call("POST /queues/q/send", "in doubt"))
	refusal := r.call("POST /queues/q/send", "refused").Want(503)
	require.Equal(t, map[string]any{"message": refusal.Text("message")}, refusal.JSON(""))
	r.Do("GET /healthz", "").Want(503).Has("status", `"unavailable"`)
	r.Crash()
	require.Equal(t, []string{"kept"}, r.drain())
}
