package server_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

// acts returns each as "outcome api action target".
func (u user) acts(query string) (all []string) {
	got := u.native("GET /admin/v1/audit?limit=1000&"+query, "").Want(200)
	for _, item := range got.JSON("items").([]any) {
		act := item.(map[string]any)
		all = append(all, strings.TrimSuffix(fmt.Sprint(act["outcome"], " ", act["api"], " ", act["action"], " ", act["target"]), " <nil>"))
	}
	return all
}

func TestTheAuditLogOutlivesACrashAndWhatItNames(t *testing.T) {
	r := newRigWith(t, servertest.Options{Server: server.Options{SQS: server.SQSOptions{NoCoolDowns: true}}}, "")
	r.tenant("acme", acmeNumber, "")
	operator, u := r.user("default", engine.RoleAdmin, ""), r.user("acme", engine.RoleAdmin, "")
	u.sendEverywhere("ok", "ok", "ok")
	u.native(inSpool("POST /queues/q/purge"), "").Want(204)
	u.sqs("PurgeQueue", acmeQueue).Want(200)
	u.zaqar("POST /v2/queues/q/purge", "").Want(204)
	u.sns("CreateTopic", "Name=t").Want(200)
	u.sns("CreateTopic", "Name=t").Want(200)
	made := u.native("POST /admin/v1/accounts/acme/keys", `{"role":"worker"}`).Want(201)
	u.native(inSpool("DELETE /queues/none?mode=force"), "").Want(404)
	want := []string{
		"done native queue.purge q", "done sqs queue.purge q", "done zaqar queue.purge q", "done sns topic.create t", "done native key.create " + made.Text("id"),
	}
	require.Equal(t, want, u.acts(""), "an account sees only its own")
	operator.native("DELETE /admin/v1/accounts/acme?mode=force", "").Want(204)
	r.Crash()

	require.Equal(t, append(want, "done native account.delete"), operator.acts("account=acme"))
	require.Equal(t, want[:3], operator.acts("action=queue&key="+u.id))
	require.Empty(t, operator.acts("since="+at(time.Second)))
	first := operator.native("GET /admin/v1/audit?account=acme&limit=1", "").
		Has("items.0.key", quoted(u.id)).Has("items.0.from", `"127.0.0.1"`).Has("items.0.spool", `"default"`)
	require.Equal(t, want[1], operator.acts("account=acme&after=" + first.Text("next"))[0])
	require.NotContains(t, operator.native("GET /admin/v1/audit", "").Body, made.Text("secret"))

	r.tenant("acme", acmeNumber, "")
	require.Empty(t, r.user("acme", engine.RoleAdmin, "").acts(""), "a new account of the name sees nothing of the old")
	r.Clock.Advance(401 * 24 * time.Hour)
	require.Empty(t, operator.acts(""))
}

func TestRefusalsAreRecordedAtABoundedRate(t *testing.T) {
	r := newRig(t, "")
	operator, worker := r.user("default", engine.RoleAdmin, ""), r.user("default", engine.RoleWorker, "")
	for range 150 {
		worker.native(inSpool("POST /queues/q/purge"), "").Want(403)
	}
	r.Clock.Advance(time.Second)
	user{r, "", "bobbin_" + xs(33)}.zaqar("GET /v2/queues", "").Want(401)
	eventually(t, func() bool { return len(operator.acts("outcome=refused")) == 101 })
	got := operator.native("GET /admin/v1/audit?outcome=refused&limit=1000", "")
	got.Has("items.0.action", `"queue.purge"`).Has("items.0.key", quoted(worker.id)).Has("items.100.skipped", "50")
	require.NotContains(t, got.Body, xs(33))
}

func TestAKeyShowsItsLastUseAndExpires(t *testing.T) {
	r := newRig(t, "")
	const keys = "/admin/v1/accounts/default/keys"
	r.Do("POST "+keys, `{"role":"admin","expiresAt":"`+at(time.Hour)+`"}`).Want(400)
	operator := r.user("default", engine.RoleAdmin, "")
	for _, bad := range []string{`"worker","expiresAt":"` + at(-time.Hour) + `"`, `"worker","queues":[]`, `"worker","queues":[""]`, `"admin","queues":["q"]`} {
		operator.native("POST "+keys, `{"role":`+bad+`}`).Want(400)
	}
	made := operator.native("POST "+keys, `{"role":"worker","queues":["q*"],"expiresAt":"`+at(time.Hour)+`"}`).Want(201)
	worker := user{r, made.Text("id"), made.Text("secret")}
	r.Clock.Advance(time.Minute)
	worker.native(inSpool("POST /queues/q/send"), "a").Want(201)
	listed := operator.native("GET "+keys, "").Want(200)
	require.Equal(t, at(time.Minute), column(listed, "items", "lastUsedAt")[slices.Index(column(listed, "items", "id"), worker.id)])
	r.Restart()
	r.Clock.Advance(time.Hour)
	requireOutcome(t, "401 unauthenticated", worker.native(inSpool("POST /queues/q/send"), "a"))
	requireOutcome(t, "403 InvalidClientTokenId", worker.sqs("ListQueues", ""))
}

func TestAMetricsKeyReadsOnlyMetrics(t *testing.T) {
	r := newRig(t, "")
	r.tenant("acme", acmeNumber, "")
	r.user("default", engine.RoleMetrics, "").native("GET /metrics", "").Want(200)
	r.user("acme", engine.RoleReadOnly, "").native("GET /metrics", "").Want(403)
	r.user("default", engine.RoleWorker, "").native("GET /metrics", "").Want(403)
}

func TestWrongKeysAreHeldBackAndARightOneIsNot(t *testing.T) {
	r := newRig(t, "")
	good, guesser := r.user("default", engine.RoleAdmin, ""), user{r, "", "bobbin_" + xs(33)}
	for range 50 {
		guesser.native("GET /v1/whoami", "").Want(401)
	}
	began := time.Now()
	held := r.Go("GET /v1/whoami", "", guesser.bearer()...)
	good.native("GET /v1/whoami", "").Want(200)
	held().Want(401)
	require.GreaterOrEqual(t, time.Since(began), time.Second)
}
