package server_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

const (
	overLimit = "403 OverLimit"
	acmeAdmin = accounts + "/acme"
)

func TestEachPlanHoldsAtItsBounds(t *testing.T) {
	t.Parallel()
	for plan, bound := range map[string]struct{ spools, queues, messages, days int }{
		"starter":  {1, 1_000, 50_000, 7},
		"pro":      {5, 10_000, 100_000, 14},
		"business": {5, 100_000, 150_000, 30},
	} {
		t.Run(plan, func(t *testing.T) {
			r := newRig(t, "")
			acme := r.tenant("acme", acmeNumber, plan)
			u := r.user("acme", engine.RoleAdmin, "")
			u.reachSpoolCap(bound.spools)
			u.reachRetentionCap(bound.days * 86400)
			u.reachMessageCap(acme, bound.messages)
			u.reachQueueCap(acme, bound.queues)

			r.user("default", engine.RoleAdmin, "").native("PATCH "+acmeAdmin, `{"plan":"starter"}`).Want(200).Has("caps.queues", "1000")
			require.Len(t, acme.Spools(), bound.spools)
			require.Equal(t, bound.queues, sure(acme.home.Describe(t.Context()))(t).Queues)
			requireOutcome(t, "403 queue_limit", u.native(inSpool("PUT /queues/over"), "")).Has("details.max", "1000")
		})
	}
}

func (u user) reachSpoolCap(spools int) {
	for i := 1; i < spools; i++ {
		u.zaqar("PUT /v2/queues/q", "", fmt.Sprint("X-Project-Id: project", i)).Want(201)
	}
	requireOutcome(u.r.t, "403 spool_limit", u.native("PUT "+acmeAdmin+"/spools/over", "")).Has("details.max", strconv.Itoa(spools))
	u.zaqar("PUT /v2/queues/q", "", "X-Project-Id: over").Want(403)
	u.zaqar("POST /v2/queues/q/messages", zaqarPost, "X-Project-Id: over").Want(403)
}

func (u user) reachRetentionCap(seconds int) {
	t := u.r.t
	native := func(seconds int) *reply {
		return u.native(inSpool("PATCH /queues/q"), fmt.Sprintf(`{"retentionSeconds":%d}`, seconds))
	}
	zaqar := func(seconds int) *reply {
		return u.zaqar("POST /v2/queues/q/messages", fmt.Sprintf(`{"messages":[{"ttl":%d,"body":1}]}`, seconds))
	}
	sqs := func(seconds int) *reply {
		return u.sqs("SetQueueAttributes", fmt.Sprintf(`%s,"Attributes":{"MessageRetentionPeriod":"%d"}`, acmeQueue, seconds))
	}
	requireOutcome(t, "403 retention_limit", native(seconds+1)).Has("details.maxSeconds", strconv.Itoa(seconds))
	requireOutcome(t, "ok", native(seconds))

	const fortnight = 14 * 86400 // The other two APIs have this bound of their own, which comes first.
	wantZaqar, wantSQS := "403", overLimit
	if seconds >= fortnight {
		seconds, wantZaqar, wantSQS = fortnight, "400", "400 InvalidAttributeValue"
	}
	requireOutcome(t, wantZaqar, zaqar(seconds+1))
	requireOutcome(t, wantSQS, sqs(seconds+1))
	requireOutcome(t, "ok", zaqar(seconds))
	requireOutcome(t, "ok", sqs(seconds))
}

func (u user) reachMessageCap(acme tenant, messages int) {
	t := u.r.t
	room := messages - int(sure(acme.home.Describe(t.Context()))(t).Stats.Visible)
	for batch := range slices.Chunk(slices.Repeat([]engine.Message{{Payload: []byte("1")}}, room-3), 50_000) {
		sure(acme.home.Send(t.Context(), "q", batch...))(t)
	}
	u.fillAndMakeRoom(fmt.Sprintf(`{"limit":"messages","max":%d}`, messages))
}

// fillAndMakeRoom takes a spool that has room for three messages of one byte.
func (u user) fillAndMakeRoom(details string) {
	full := func() { u.sendEverywhere("507 spool_full", "503", "503 ServiceUnavailable")[0].Has("details", details) }
	u.sendEverywhere("ok", "ok", "ok")
	full()
	var leases []string
	for range 3 {
		leases = append(leases, lease(u.native(inSpool("POST /queues/q/recv"), "").Want(200)))
	}
	full()
	for _, held := range leases {
		u.native(inSpool("POST /ack"), "", held).Want(204)
	}
	u.sendEverywhere("ok", "ok", "ok")
	full()
}

func (u user) reachQueueCap(acme tenant, queues int) {
	t := u.r.t
	const makers = 200
	var group errgroup.Group
	for maker := range makers {
		group.Go(func() (err error) {
			for i := maker; i < queues-4 && err == nil; i += makers {
				_, err = acme.home.CreateQueue(t.Context(), "q"+strconv.Itoa(i), engine.DefaultSettings())
			}
			return err
		})
	}
	require.NoError(t, group.Wait())
	u.native(inSpool("PUT /queues/native"), "").Want(201)
	u.zaqar("PUT /v2/queues/zaqar", "").Want(201)
	u.sqs("CreateQueue", `"QueueName":"sqs"`).Want(200)

	requireOutcome(t, "403 queue_limit", u.native(inSpool("PUT /queues/over"), "")).Has("details.max", strconv.Itoa(queues))
	u.zaqar("PUT /v2/queues/over", "").Want(403)
	u.zaqar("POST /v2/queues/over/messages", zaqarPost).Want(403)
	requireOutcome(t, overLimit, u.sqs("CreateQueue", `"QueueName":"over"`))
}

func TestRequestCapIsSharedByAnAccountsKeysAndAPIs(t *testing.T) {
	r := newRigWith(t, servertest.Options{Plan: engine.Plan{RequestRate: 3}}, "")
	r.tenant("acme", acmeNumber, "")
	first, second, chief := r.user("acme", engine.RoleFull, ""), r.user("acme", engine.RoleAdmin, ""), r.user("default", engine.RoleAdmin, "")
	for range 2 {
		user{r, first.id, xs(40)}.sendEverywhere("401 unauthenticated", "401", "403 SignatureDoesNotMatch") // A stranger spends nothing.
		first.sendEverywhere("ok", "ok", "ok")
		before := r.holdings()
		for _, got := range append(second.sendEverywhere("429 rate_limited", "503", "403 RequestThrottled"), second.native("GET "+acmeAdmin, "").Want(429)) {
			require.Equal(t, "1", got.Header.Get("Retry-After"), got.Body)
		}
		require.Equal(t, before, r.holdings())
		chief.native(inSpool("GET /queues"), "").Want(200)
		r.Clock.Advance(time.Second)
	}
	for range 5 {
		chief.native("GET "+acmeAdmin, "").Want(200)
	}
}

func TestBuiltInPlansAllowAThousandRequestsASecond(t *testing.T) {
	r := newRig(t, "")
	for _, plan := range []string{"starter", "pro", "business"} {
		account := r.tenant(plan, "", plan)
		for range 999 {
			require.NoError(t, account.Admit())
		}
		u := r.user(plan, engine.RoleFull, "")
		for range 2 {
			u.native(inSpool("GET "), "").Want(200)
			u.native(inSpool("GET "), "").Want(429)
			r.Clock.Advance(time.Millisecond)
		}
	}
}

func TestBarredAccountKeepsItsMessages(t *testing.T) {
	r := newRig(t, "")
	r.tenant("acme", acmeNumber, "")
	u, chief := r.user("acme", engine.RoleAdmin, ""), r.user("default", engine.RoleAdmin, "")
	for status, refusal := range map[string]string{"suspended": "402 account_suspended", "blocked": "403 account_blocked"} {
		u.sendEverywhere("ok", "ok", "ok")
		for _, account := range []string{"default", "acme"} { // The operator can undo its own.
			chief.native("PATCH "+accounts+"/"+account, `{"status":"`+status+`"}`).Want(200)
		}
		u.sendEverywhere(refusal, "403", denied)
		requireOutcome(t, refusal, u.native("PATCH "+acmeAdmin, `{"status":"active"}`))
		chief.native("PATCH "+acmeAdmin, `{"status":"active"}`).Want(200)
	}
	u.native(inSpool("GET /queues/q"), "").Has("stats.total", "6")
}

func TestParkedPollTakesNothingOnceItsCallerIsShutOut(t *testing.T) {
	t.Parallel()
	for name, shutOut := range map[string]func(tenant, user) error{
		"revoked": func(acme tenant, u user) error { return acme.RevokeKey(u.id) },
		"blocked": func(acme tenant, _ user) error {
			return acme.Update(func(info *engine.AccountInfo) { info.Status = engine.AccountBlocked })
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "")
			acme := r.tenant("acme", acmeNumber, "")
			u := r.user("acme", engine.RoleReceiveOnly, "")
			const input = acmeQueue + `,"WaitTimeSeconds":20`
			native, sqs := r.Go(inSpool("POST /queues/q/recv"), "", u.bearer()...), r.Go("POST /", "{"+input+"}", u.signed("ReceiveMessage", input)...)
			r.Clock.AwaitTimers(2, longestWait)
			require.NoError(t, shutOut(acme, u))
			sure(acme.home.Send(t.Context(), "q", engine.Message{Payload: []byte("a")}))(t)
			native().Want(204)
			sqs().Want(200).Has("", "{}")
			require.EqualValues(t, 1, sure(acme.home.Describe(t.Context()))(t).Stats.Visible)
		})
	}
}
