package zaqar_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

func TestProjectsAreSpools(t *testing.T) {
	r := start(t, v2)
	hashed := func(project string) string { return fmt.Sprintf("project:%.16x", sha256.Sum256([]byte(project))) }
	long := strings.Repeat("é", 256)
	for project, spool := range map[string]string{"acme": "acme", "ACME": "ACME", "a.b": hashed("a.b"), "../up": hashed("../up"), long: hashed(long)} {
		header, before := "X-Project-Id: "+project, len(r.Node.Spools())
		r.call("GET /queues", "", header).Want(200).Has("queues", "[]")
		r.call("POST /queues/q/messages", r.batch(message(1, "1")), header).Want(400)
		r.call("PUT /queues/q", "[]", header).Want(400)
		r.on(v1).call("POST /queues/q/messages", "["+message(60, "1")+"]", header).Want(404)
		require.Len(t, r.Node.Spools(), before, "only a write makes a spool")

		r.call("POST /queues/q/messages", r.batch(message(60, `"`+project+`"`)), header, producer).Want(201)
		require.Equal(t, project, column(r.call("GET /queues/q/messages", "", header), "body"))
		r.Do("GET /v1/spools/"+spool+"/queues/q", "").Want(200).Has("stats.total", "1")
	}
	r.wantCounts(0, 0)
}

func TestRacingFirstWritesShareOneSpoolAndQueue(t *testing.T) {
	r := start(t, v2)
	var replies []func() *reply
	for range 8 {
		replies = append(replies, r.Go("POST /v2/queues/q/messages", r.batch(message(60, "1")), producer, "X-Project-Id: new"))
	}
	for _, wait := range replies {
		wait().Want(201)
	}
	r.call("GET /queues/q/stats", "", "X-Project-Id: new").Has("messages.total", "8")
}

func TestPlanCapsAre403(t *testing.T) {
	r := newRig(t, v2, servertest.Options{Plan: engine.Plan{Spools: 2, Queues: 1, Retention: time.Hour}})
	one := r.batch(message(3600, "1"))
	r.call("PUT /queues/q", "", "X-Project-Id: second").Want(201)
	r.refused(403, "spools", "PUT /queues/q", "", "X-Project-Id: third")
	r.refused(403, "spools", "POST /queues/q/messages", one, "X-Project-Id: third")
	r.call("GET /queues", "", "X-Project-Id: third").Want(200)
	r.refused(403, "queues", "PUT /queues/more", "")
	r.refused(403, "queues", "POST /queues/more/messages", one)
	r.call("PUT /queues/q", "").Want(204)
	r.refused(403, "3600", "POST /queues/q/messages", r.batch(message(60, "1"), message(3601, "2")))
	r.call("POST /queues/q/messages", one).Want(201)
}

func TestAFullSpoolIs503(t *testing.T) {
	for name, plan := range map[string]engine.Plan{"messages": {Messages: 2}, "bytes": {StoredBytes: 2}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, v1, servertest.Options{Plan: plan})
			first := r.post("1")[0]
			two := r.batch(message(60, "2"), message(60, "3"))
			r.refused(503, name, "POST /queues/q/messages", two)
			r.call("DELETE /queues/q/messages/"+first, "").Want(204)
			r.call("POST /queues/q/messages", two).Want(201)
		})
	}
}

func TestAFailedDiskIsInDoubtAndThen503(t *testing.T) {
	r := start(t, v2)
	r.Disk.Intercept(func(op disktest.Op) error {
		if op.Name == "sync" {
			return errors.New("input/output error")
		}
		return nil
	})
	r.call("POST /queues/q/messages", r.batch(message(60, "1"))).Want(500)
	r.call("POST /queues/q/messages", r.batch(message(60, "1"))).Want(503)
	for _, line := range []string{"GET /ping", "GET /queues", "GET /queues/q/stats", "GET /queues/q/messages", "POST /queues/q/claims", "DELETE /queues/q/messages?pop=1"} {
		r.call(line, "").Want(503)
	}
	r.Do("GET /v1/health", "").Want(503)
}
