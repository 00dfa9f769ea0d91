package server_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

// boundBy lists, for each action, the uses of the queue "q" that its Deny refuses.
// A native use is named by its last words, and a Zaqar one whole.
var boundBy = map[string][]string{
	"SendMessage": {
		"/send", "/send-batch", "/ack-and-send", "/replay", "/commit?", "PUT " + ownQueue + "/schedules/*s", "/subscriptions/*q",
		"/import", "/import?bookmark=b",
		"POST /v1/queues/*q/messages", "POST /v1.1/queues/*q/messages", "POST /v2/queues/*q/messages",
	},
	"ReceiveMessage": {
		"/recv?waitSeconds=0", "/recv-batch?waitSeconds=0", "/inspect", "/search", "/replay", "/*{free}/history",
		"/errors", "/purges", "/schedules", "GET " + ownQueue + "/schedules/*s", "/export",
		"GET " + ownQueue + "/messages", "GET " + ownQueue + "/messages/*{free}", "POST " + ownQueue + "/redrive",
		"GET /queues/*q/messages", "GET /queues/*q/messages/*{free}", "DELETE /v2/queues/*q/messages?pop=1",
		"POST /queues/*q/claims", "GET /queues/*q/claims/*{claim}",
		"POST /queues/*q/subscriptions", "PATCH /queues/*q/subscriptions/*{webhook}", "/confirm",
	},
	"DeleteMessage": {
		"/ack", "/ack-batch", "/ack-and-send", "/commit", "/discard", "/discard-failed", "POST " + ownQueue + "/redrive",
		"DELETE /queues/*q/messages?ids={free}", "DELETE /v2/queues/*q/messages?pop=1",
		"DELETE /queues/*q/messages/*{free}", "DELETE /queues/*q/messages/*{claimed}?claim_id={claim}",
	},
	"ChangeMessageVisibility": {
		"/nack", "/fail", "/release", "/renew", "/recover", "/recover-failed",
		"PATCH /queues/*q/claims/*{claim}", "DELETE /queues/*q/claims/*{claim}",
	},
	"GetQueueAttributes": {
		"GET " + ownQueue, "/expiring?retentionSeconds=60",
		"GET /queues/*q", "HEAD /queues/*q", "GET /queues/*q/metadata", "GET /queues/*q/stats",
		"GET /queues/*q/subscriptions", "GET /queues/*q/subscriptions/*{webhook}", "GET " + ownQueue + "/policy",
	},
	"SetQueueAttributes": {
		"PATCH " + ownQueue, "PUT " + ownQueue + "/schedules/*s", "DELETE " + ownQueue + "/schedules/*s", "PATCH /queues/*q", "PUT /queues/*q/metadata",
		"DELETE /queues/*q/subscriptions/*{webhook}", "POST /queues/*q/purge", "PUT " + ownQueue + "/policy",
	},
	"ListQueueTags":         {"GET " + ownQueue + "/tags"},
	"TagQueue":              {"PATCH " + ownQueue + "/tags"},
	"UntagQueue":            {"PATCH " + ownQueue + "/tags"},
	"PurgeQueue":            {"/purge"},
	"DeleteQueue":           {"DELETE " + ownQueue + "?mode=force", "DELETE /queues/*q"},
	"StartMessageMoveTask":  {"POST " + ownQueue + "/redrive"},
	"ListMessageMoveTasks":  {"GET " + ownQueue + "/redrive"},
	"CancelMessageMoveTask": {stopRedrive},
}

// unbound are the uses that name "q" and tell no more than that it exists, as a listing does. A grant is bound where it is used.
var unbound = []string{"PUT /queues/*q", noClaimNamed, "POST /queues/*q/share"}

// denial is a server with history, on which policies single out one full key of acme.
type denial struct {
	rig
	acme          tenant
	barred, other user
}

func newDenial(t *testing.T) denial {
	r := newRigWith(t, servertest.Options{Dir: t.TempDir(), Server: server.Options{SQS: server.SQSOptions{NoCoolDowns: true}}}, "")
	acme := r.tenant("acme", acmeNumber, "")
	require.NoError(t, acme.home.ConfigureHistory(t.Context(), func(s *engine.HistorySettings) { s.KeepPayloads = true }))
	return denial{r, acme, r.user("acme", engine.RoleFull, ""), r.user("acme", engine.RoleFull, "")}
}

// deny replaces the queue's policy. Its ARN is in a region that is not the server's.
func (d denial) deny(queue string, actions ...string) {
	listed := `"sqs:` + strings.Join(actions, `","sqs:`) + `"`
	text := policyOf(fmt.Sprintf(
		`"Effect":"Deny","Principal":{"AWS":"arn:aws:iam::%s:user/%s"},"Action":[%s],"Resource":"arn:aws:sqs:eu-west-2:%[1]s:%[4]s"`,
		acmeNumber, d.barred.id, listed, queue))
	require.NoError(d.t, d.acme.home.Configure(d.t.Context(), queue, func(config *engine.Config) error {
		config.Properties = config.Properties.Edit(func(values map[string]string) { values["sqs.Policy"] = text })
		return nil
	}))
}

func TestDenyBindsEveryRouteToTheQueue(t *testing.T) {
	d := newDenial(t)
	for _, use := range slices.Concat(nativeUses, zaqarUses) {
		if !strings.Contains(use.route, "/*q") && !strings.Contains(use.body, `"queue":"q"`) && !strings.Contains(use.header+use.body, "{lease}") && use.header != byHandle {
			continue
		}
		names := d.stock(d.acme, "private")
		d.Clock.Advance(time.Second) // A replay from now on reaches none of the queues that stock has deleted.
		fill := strings.NewReplacer(append(names, "*", "", "2030-01-01T00:00:00Z", d.Clock.Wall().Format(time.RFC3339))...)
		try := func() *reply {
			headers := strings.FieldsFunc(fill.Replace(use.header), func(r rune) bool { return r == '\n' })
			if strings.Contains(use.route, ownSpool) {
				return d.barred.native(fill.Replace(use.route), fill.Replace(use.body), headers...)
			}
			return d.barred.zaqar(fill.Replace(withZaqarVersion(use.route)), fill.Replace(use.body), headers...)
		}
		var binding, others []string
		for action, uses := range boundBy {
			if slices.ContainsFunc(uses, func(end string) bool { return strings.HasSuffix(use.route, end) }) {
				binding = append(binding, action)
			} else {
				others = append(others, action)
			}
		}
		require.Equal(t, slices.Contains(unbound, use.route), len(binding) == 0, "no action covers %s", use.route)
		for _, action := range binding {
			d.deny("q", action)
			before := d.holdings()
			require.Equal(t, 403, try().Status, "%s, denied %s", use.route, action)
			require.Equal(t, before, d.holdings(), use.route)
		}
		d.deny("q", others...)
		require.NotEqual(t, 403, try().Status, "%s, denied only %s", use.route, others)
	}
}

func withZaqarVersion(route string) string {
	switch {
	case zaqarVersion.MatchString(route):
		return route
	case strings.HasPrefix(route, "HEAD") || strings.HasSuffix(route, "/metadata"):
		return strings.Replace(route, " ", " /v1", 1)
	}
	return strings.Replace(route, " ", " /v2", 1)
}

func TestDenyHidesTheQueueFromFeedsAndListings(t *testing.T) {
	d := newDenial(t)
	d.other.native(inSpool("PUT /queues/hidden"), "").Want(201)
	d.other.zaqar("PATCH /v2/queues/hidden", `[{"op":"add","path":"/metadata/_max_claim_count","value":1},
		{"op":"add","path":"/metadata/_dead_letter_queue","value":"q"}]`, zaqarPatch).Want(200)
	sent := id(d.other.native(inSpool("POST /queues/hidden/send"), "a").Want(201))
	d.other.zaqar("POST /v2/queues/hidden/claims", `{"ttl":60}`).Want(201)
	d.Clock.Advance(time.Minute)
	d.other.zaqar("POST /v2/queues/hidden/claims", `{"ttl":60}`).Want(204)
	d.deny("hidden", "*")

	const feed, inHidden = "GET /events?follow=false&from=oldest", `"queue":"hidden"`
	for _, line := range []string{feed, "GET /queues/q/messages/" + sent + "/history"} {
		require.Contains(t, d.other.native(inSpool(line), "").Want(200).Body, inHidden)
		seen := d.barred.native(inSpool(line), "").Want(200).Body
		require.NotContains(t, seen, inHidden)
		require.Contains(t, seen, `"queue":"q"`)
	}
	d.barred.native(inSpool(feed+"&queue=hidden"), "").Want(403)
	for u, want := range map[user][]string{d.barred: {"q"}, d.other: {"hidden", "q"}} {
		require.Equal(t, want, column(u.native(inSpool("GET /queues"), ""), "items", "name"))
		require.ElementsMatch(t, want, column(u.native(inSpool("GET /queues?order=total"), ""), "items", "name"))
		require.Equal(t, want, column(u.zaqar("GET /v2/queues?detailed=true", ""), "queues", "name"))
	}
}

const zaqarPatch = "Content-Type: application/openstack-messaging-v2.0-json-patch"

// move is a way to carry messages from the queue "q" to the queue "private".
type move func(u user) *reply

func (d denial) requireBothEndsBind(moves map[string]move) {
	for name, try := range moves {
		for queue, action := range map[string]string{"q": "ReceiveMessage", "private": "SendMessage"} {
			d.stock(d.acme, "private")
			d.deny(queue, action)
			before := d.holdings()
			require.Equal(d.t, 403, try(d.barred).Status, "%s, denied %s", name, action)
			require.Equal(d.t, before, d.holdings(), name)
			requireOutcome(d.t, "ok", try(d.other), name)
		}
	}
}

func TestDenyBindsBothEndsOfAMove(t *testing.T) {
	const arn = `"arn:aws:sqs:us-east-1:` + acmeNumber + `:`
	newDenial(t).requireBothEndsBind(map[string]move{
		"redrive": func(u user) *reply {
			return u.native(inSpool("POST /queues/q/redrive"), `{"destination":"private"}`)
		},
		"move task": func(u user) *reply {
			return u.sqs("StartMessageMoveTask", `"SourceArn":`+arn+`q","DestinationArn":`+arn+`private"`)
		},
		"move task to the origin": func(u user) *reply { return u.sqs("StartMessageMoveTask", `"SourceArn":`+arn+`q"`) },
		"SQS's dead letters": func(u user) *reply {
			rule := strconv.Quote(`{"maxReceiveCount":1,"deadLetterTargetArn":` + arn + `private"}`)
			return u.sqs("SetQueueAttributes", acmeQueue+`,"Attributes":{"RedrivePolicy":`+rule+`}`)
		},
		"native dead letters": func(u user) *reply {
			return u.native(inSpool("PATCH /queues/q"), `{"deadLetter":{"queue":"private","maxAttempts":1}}`)
		},
		"redrive to the origin": func(u user) *reply { return u.native(inSpool("POST /queues/q/redrive"), "") },
		"replay": func(u user) *reply {
			return u.native(inSpool("POST /queues/q/replay"), `{"from":"2030-01-01T00:00:00Z","into":"private"}`)
		},
		"Zaqar's dead letters": func(u user) *reply {
			return u.zaqar("PATCH /v2/queues/q", `[{"op":"add","path":"/metadata/_max_claim_count","value":1},
				{"op":"add","path":"/metadata/_dead_letter_queue","value":"private"}]`, zaqarPatch)
		},
	})
}

func TestNewZaqarQueueCannotDeadLetterWhereItIsUnwelcome(t *testing.T) {
	d := newDenial(t)
	const feeder = `{"_max_claim_count":1,"_dead_letter_queue":"q"}`
	d.deny("q", "SendMessage")
	d.barred.zaqar("PUT /v2/queues/first", feeder).Want(403)
	d.other.zaqar("PUT /v2/queues/first", feeder).Want(201)
	d.other.sqs("SetQueueAttributes", acmeQueue+`,"Attributes":{"RedriveAllowPolicy":"{\"redrivePermission\":\"denyAll\"}"}`).Want(200)
	d.other.zaqar("PUT /v2/queues/second", feeder).Want(403)
}

func TestDenyBindsAckAndSendAtEachEnd(t *testing.T) {
	d := newDenial(t)
	fill := strings.NewReplacer(d.stock(d.acme, "private")...)
	d.deny("private", "SendMessage")
	d.barred.native(inSpool("POST /ack-and-send"), "a", fill.Replace(byLease), "Spooler-Queue: private").Want(403)
	d.deny("private", "DeleteMessage")
	d.deny("q", "SendMessage")
	d.barred.native(inSpool("POST /ack-and-send"), "a", fill.Replace(byLease), "Spooler-Queue: private").Want(201)
}

func TestDenyOutlivesItsQueueInAReplay(t *testing.T) {
	d := newDenial(t)
	d.stock(d.acme, "private")
	d.deny("q", "ReceiveMessage")
	d.barred.native(inSpool("DELETE /queues/q?mode=force"), "").Want(204)
	d.barred.native(inSpool("PUT /queues/q"), "").Want(201)
	for _, terms := range []string{`{"undo":true,"into":"private"}`, `{"from":"2030-01-01T00:00:00Z"}`} {
		d.barred.native(inSpool("POST /queues/q/replay"), terms).Want(403)
		d.other.native(inSpool("POST /queues/q/replay"), terms).Want(200)
	}
	d.barred.native(inSpool("POST /queues/q/recv"), "").Want(200)
}

func TestDenyBindsAReceiveThatIsAlreadyWaiting(t *testing.T) {
	d := newDenial(t)
	answer := d.Go(inSpool("POST /queues/q/recv"), "", d.barred.bearer(hangUp)...)
	d.Clock.AwaitTimers(1, longestWait)
	d.deny("q", "ReceiveMessage")
	d.other.native(inSpool("POST /queues/q/send"), "a").Want(201)
	answer().Want(204)
}

func TestDenyFollowsTheSpoolToItsNextPrimary(t *testing.T) {
	c := newTrio(t, servertest.Options{})
	u := c.primary.user("default", engine.RoleFull, "")
	home := c.relay.Node.Spools()[0]
	u.native(inSpool("POST /queues/q/send"), "a").Want(201)
	servertest.Lead(t, home, "n2")
	nobodySends := policyOf(`"Effect":"Deny","Principal":"*","Action":"sqs:SendMessage"`)
	u.sqs("SetQueueAttributes", sharedQueue+`,"Attributes":{"Policy":`+strconv.Quote(nobodySends)+`}`).Want(200)
	u.native(inSpool("POST /queues/q/send"), "a").Want(403)
	servertest.Lead(t, home, "n1")
	u.native(inSpool("POST /queues/q/send"), "a").Want(403)
	u.at(c.other).zaqar("POST /v2/queues/q/messages", zaqarPost).Want(403)
}
