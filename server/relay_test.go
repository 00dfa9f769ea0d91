package server_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server"
	"github.com/bobbin-queue/bobbin/server/client"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

const sharedQueue = `"QueueUrl":"/000000000000/q"`

// trio is a cluster with the queue "q". The two relays pass its requests to the primary.
type trio struct{ primary, relay, other rig }

func newTrio(t *testing.T, options servertest.Options) trio {
	t.Parallel()
	nodes := servertest.StartCluster(t, options)
	c := trio{rig{nodes[0], t}, rig{nodes[1], t}, rig{nodes[2], t}}
	c.relay.call("PUT /queues/q", "").Want(201)
	return c
}

func (u user) at(r rig) user { return user{r, u.id, u.secret} }

// sign signs every header that the request has, and for SQS.
func (u user) sign(request *http.Request, body string) *http.Request {
	require.NoError(u.r.t, v4.NewSigner().SignHTTP(u.r.t.Context(), u.credentials(), request, hexDigest(body), "sqs", "us-east-1", time.Now()))
	return request
}

func sendForm(body string) string {
	return url.Values{"Action": {"SendMessage"}, "QueueUrl": {"/000000000000/q"}, "MessageBody": {body}}.Encode()
}

func formRequest(t *testing.T, base, form string) *http.Request {
	request := sure(http.NewRequestWithContext(t.Context(), "POST", base+"/", strings.NewReader(form)))(t)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return request
}

func requireAnswer(t *testing.T, transport *http.Transport, request *http.Request, status int) {
	t.Helper()
	defer transport.CloseIdleConnections()
	response, err := transport.RoundTrip(request)
	require.NoError(t, err)
	defer response.Body.Close()
	require.Equal(t, status, response.StatusCode, string(sure(io.ReadAll(response.Body))(t)))
}

func TestAnyNodeServesEveryAPIWithKeys(t *testing.T) {
	c := newTrio(t, servertest.Options{})
	u := c.other.user("default", engine.RoleAdmin, "").at(c.relay)
	take := func(want string) {
		t.Helper()
		got := u.at(c.other).sqs("ReceiveMessage", sharedQueue).Want(200)
		require.True(t, got.Text("Messages.0.Body") == want, "%.100s", got.Body)
		u.sqs("DeleteMessage", sharedQueue+`,"ReceiptHandle":`+quoted(got.Text("Messages.0.ReceiptHandle"))).Want(200)
	}
	u.native(inSpool("POST /queues/q/send"), "native").Want(201)
	u.native(inSpool("POST /ack"), "", lease(u.at(c.other).native(inSpool("POST /queues/q/recv"), "").Want(200))).Want(204)

	u.zaqar("POST /v2/queues/q/messages", zaqarPost).Want(201)
	u.at(c.other).zaqar("HEAD /v1/queues/q", "").Want(204)
	claim := u.at(c.other).zaqar("POST /v2/queues/q/claims", `{"ttl":60,"grace":60}`).Want(201)
	u.zaqar("DELETE "+claim.Text("messages.0.href"), "").Want(204)

	for _, body := range []string{"small", xs(1 << 20)} {
		u.sqs("SendMessage", sharedQueue+`,"MessageBody":`+quoted(body)).Want(200)
		take(body)
		for _, chunked := range []bool{false, true} {
			request := formRequest(t, u.r.URL, sendForm(body))
			if chunked {
				request.ContentLength = -1
			}
			request.Header.Set("Expect", "100-continue")
			request.Header["X-Repeated"] = []string{"a", "b"}
			requireAnswer(t, new(http.Transport), u.sign(request, sendForm(body)), 200)
			take(body)
		}
	}

	link := sure(http.NewRequest("GET", u.r.URL+"/?X-Amz-Expires=60&"+sendForm("a link/é"), nil))(t)
	presigned, _, err := v4.NewSigner().PresignHTTP(t.Context(), u.credentials(), link, hexDigest(""), "sqs", "us-east-1", time.Now())
	require.NoError(t, err)
	u.r.Do("GET "+strings.TrimPrefix(presigned, u.r.URL), "").Want(200)
	take("a link/é")

	requireOutcome(t, "403 SignatureDoesNotMatch", user{u.r, u.id, u.secret + "x"}.sqs("SendMessage", sharedQueue+`,"MessageBody":"a"`))
	u.native(inSpool("GET /queues/q"), "").Has("stats.total", "0").Has("stats.addedTotal", "9")
}

func TestARelayedReplyIsThePrimarysOwn(t *testing.T) {
	c := newTrio(t, servertest.Options{})
	for _, request := range []string{
		head("GET /queues/absent", hangUp),
		head("POST /queues/q/recv?waitSeconds=0", hangUp),
		"GET " + spool + "/queues/q/messages HTTP/1.0\r\n\r\n",
		servertest.Head("HEAD /v1/queues/absent", hangUp),
		servertest.Head("GET /?Action=ListQueues", hangUp),
	} {
		lines := func(r rig) (kept []string) {
			head, body, _ := strings.Cut(r.Dial().Send(request).Rest(), "\r\n\r\n")
			for line := range strings.SplitSeq(head, "\r\n") {
				if name, _, _ := strings.Cut(line, ":"); name == "Date" || name == "x-amzn-RequestId" {
					line = name
				}
				kept = append(kept, line)
			}
			return append(kept, fmt.Sprint(len(body)))
		}
		require.ElementsMatch(t, lines(c.primary), lines(c.relay), request)
	}
}

func TestPoliciesSeeTheClientOfARelayAndNoForgery(t *testing.T) {
	c := newTrio(t, servertest.Options{})
	secureAddress, trust := c.relay.OverTLS()
	u := c.relay.user("default", engine.RoleAdmin, "")
	const deny = `"Effect":"Deny","Principal":"*","Action":"sqs:SendMessage","Resource":"*","Condition":`
	setPolicy := func(condition string) {
		u.sqs("SetQueueAttributes", fmt.Sprintf(`%s,"Attributes":{"Policy":%q}`, sharedQueue, policyOf(deny+condition))).Want(200)
	}
	send := func(base string, status int) {
		t.Helper()
		request := u.sign(formRequest(t, base, sendForm("a")), sendForm("a"))
		request.Header["Bobbin-Relayed-For"] = []string{"https 192.0.2.7"}
		requireAnswer(t, &http.Transport{TLSClientConfig: trust}, request, status)
	}
	setPolicy(`{"Bool":{"aws:SecureTransport":"false"}}`)
	send("https://"+secureAddress, 200)
	send(c.relay.URL, 403)
	send(c.primary.URL, 403)
	setPolicy(`{"NotIpAddress":{"aws:SourceIp":"192.0.2.7/32"}}`)
	send(c.relay.URL, 403)
	send(c.primary.URL, 403)
	setPolicy(`{"NotIpAddress":{"aws:SourceIp":"127.0.0.1/32"}}`)
	send(c.relay.URL, 200)

	secure := sure(tls.Dial("tcp", secureAddress, trust))(t)
	defer secure.Close()
	request := u.sign(formRequest(t, "https://"+secureAddress, "Action=ListQueues"), "Action=ListQueues")
	request.Close = true
	require.NoError(t, request.Write(secure))
	require.Contains(t, string(sure(io.ReadAll(secure))(t)), "https://"+secureAddress+"/000000000000/q")
}

func TestARelayPassesOnWhatATrustedProxySays(t *testing.T) {
	c := newTrio(t, servertest.Options{Server: server.Options{TrustedProxies: []string{"127.0.0.1"}}})
	u := c.relay.user("default", engine.RoleAdmin, "")
	policy := policyOf(`"Effect":"Deny","Principal":"*","Action":"sqs:SendMessage","Resource":"*","Condition":{"NotIpAddress":{"aws:SourceIp":"192.0.2.0/24"}}`)
	u.sqs("SetQueueAttributes", fmt.Sprintf(`%s,"Attributes":{"Policy":%q}`, sharedQueue, policy)).Want(200)
	requireOutcome(t, "ok", u.sqs("SendMessage", sharedQueue+`,"MessageBody":"a"`, "X-Forwarded-For: 192.0.2.7"))
	requireOutcome(t, denied, u.sqs("SendMessage", sharedQueue+`,"MessageBody":"a"`))
}

const longPoll = "POST /queues/q/recv?waitSeconds=20"

func TestASendOnOneNodeWakesAPollOnAnother(t *testing.T) {
	c := newTrio(t, servertest.Options{})
	native := c.relay.Go(inSpool(longPoll), "")
	c.primary.AwaitPolls(1)
	sqs := c.other.Go("POST /", "{"+sharedQueue+`,"WaitTimeSeconds":20}`, "X-Amz-Target: AmazonSQS.ReceiveMessage")
	c.primary.AwaitPolls(2)
	c.other.send("first")
	require.Equal(t, "first", native().Want(200).Body)
	c.relay.send("second")
	sqs().Want(200).Has("Messages.0.Body", `"second"`)
}

func TestAPollerThatLeavesARelayIsLeasedNothing(t *testing.T) {
	c := newTrio(t, servertest.Options{})
	poller := c.relay.Dial().Send(head(longPoll))
	c.primary.AwaitPolls(1)
	require.NoError(t, poller.Close())
	c.primary.AwaitPolls(0)
	c.relay.send("hem")
	require.Equal(t, []string{"hem"}, c.relay.drain())
}

func TestAPollEndsEmptyWhenItsPrimaryMovesOrItsRelayStops(t *testing.T) {
	c := newTrio(t, servertest.Options{})
	poll := c.relay.Go(inSpool(longPoll), "")
	c.primary.AwaitPolls(1)
	servertest.Lead(t, c.relay.Node.Spools()[0], "n3")
	poll().Want(204)

	poll = c.relay.Go(inSpool(longPoll), "")
	c.other.AwaitPolls(1)
	c.relay.Do("GET /readyz", "").Want(200)
	require.NoError(t, c.relay.Node.Cluster().Drain(t.Context()))
	c.relay.Do("GET /readyz", "").Want(503)
	c.relay.Do("GET /healthz", "").Want(200)
	c.relay.call("GET /queues/q", "").Want(200)
	go c.relay.Shutdown()
	c.other.AwaitPolls(0)
	poll().Want(204)
	c.primary.Do("GET /readyz", "").Want(200)
}

func TestRelayedPollsLeaveARelayRoomForSenders(t *testing.T) {
	c := newTrio(t, servertest.Options{Server: server.Options{MaxConnections: 4}})
	servertest.Lead(t, sure(c.other.Node.CreateSpool("far"))(t), "n3")
	c.other.Do("PUT /v1/spools/far/queues/q", "").Want(201)
	ended := make(chan struct{}, 3)
	for _, request := range []string{head(longPoll), head(longPoll), servertest.Head("POST /v1/spools/far/queues/q/recv?waitSeconds=20")} {
		conn := c.relay.Dial().Send(request)
		go func() {
			if _, err := conn.Read(make([]byte, 1)); err == nil {
				ended <- struct{}{}
			}
		}()
	}
	require.Eventually(t, func() bool { return len(ended) == 1 && c.primary.Polls()+c.other.Polls() == 2 }, longestWait/2, time.Millisecond)
}

func TestAConnectionThatThePrimaryHasClosedLeavesNoDoubt(t *testing.T) {
	c := newTrio(t, servertest.Options{})
	c.primary.Shutdown()
	c.relay.call("POST /queues/q/send", "hem").Want(503)
}

func TestAFeedAndAReplayComeThroughARelayAsTheyHappen(t *testing.T) {
	c := newTrio(t, servertest.Options{})
	c.relay.call("PATCH /history", `{"keepPayloads":true}`).Want(204)
	next := c.relay.follow("", "")
	require.Contains(t, next(), `"mark"`)
	c.other.send("hem")
	require.Contains(t, next(), `"sent"`)
	c.other.call("POST /ack", "", lease(c.other.recv())).Want(204)

	through := sure(client.New(c.relay.URL, client.Options{Attempts: 1}))(t)
	defer through.Close()
	replayed := sure(through.Replay(t.Context(), "q", client.ReplayTerms{From: time.Now().Add(-time.Hour)}, nil))(t)
	require.True(t, replayed.Done)
	require.Equal(t, []string{"hem"}, c.relay.drain())

	go c.relay.Shutdown()
	for next() != "" { // It fails if the feed outlasts its relay.
		continue
	}
}
