package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/bobbin-queue/bobbin/bench/internal/audit"
)

const (
	leaseSeconds = 3
	// claimSeconds is the shortest that Zaqar allows.
	claimSeconds = 60
	// stampSlack allows for the rounding of a server's stamps.
	stampSlack  = 20 * time.Millisecond
	callTimeout = 15 * time.Second
)

// api is one way to use a queue through one node. No call is ever repeated unasked.
type api interface {
	// send stores all or none. With a key, it is safe to repeat.
	send(payloads []string, group, key string) audit.Outcome
	receive(count int) (_ []delivery, lease time.Duration)
	// ack takes live, which reports whether the lease is certain not to have ended yet.
	ack(_ delivery, live func() bool) audit.Outcome
	release(delivery) audit.Outcome
}

type delivery struct{ payload, token string }

// endpoint is a queue on one node. It makes the HTTP calls of all three APIs.
type endpoint struct {
	*auditedQueue
	traffic *traffic
	url     string
}

type request struct {
	method, path, body string
	// headers are names and values in turn. One with no value is left out.
	headers []string
	// refusals are the statuses that it may get beside those of a server in trouble.
	refusals []int
	reply    any
}

// call records a violation for a status that the request should never get.
func (e endpoint) call(r request) audit.Outcome {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	outgoing, err := http.NewRequestWithContext(ctx, cmp.Or(r.method, http.MethodPost), e.url+r.path, strings.NewReader(r.body))
	if err != nil {
		e.traffic.recordFor(e.auditedQueue, err)
		return audit.Refused
	}
	for pair := range slices.Chunk(r.headers, 2) {
		if pair[1] != "" {
			outgoing.Header.Set(pair[0], pair[1])
		}
	}
	response, err := e.traffic.http.RoundTrip(outgoing)
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
		return audit.Refused
	} else if err != nil {
		return audit.Unknown
	}
	body, err := io.ReadAll(response.Body)
	err = errors.Join(err, response.Body.Close())
	switch status := response.StatusCode; {
	case err != nil || status == http.StatusInternalServerError:
		return audit.Unknown
	case status == http.StatusServiceUnavailable || status == http.StatusInsufficientStorage || slices.Contains(r.refusals, status):
		return audit.Refused
	case status/100 == 2:
		if r.reply != nil && len(body) > 0 {
			err = json.Unmarshal(body, r.reply)
		}
		if err == nil {
			return audit.Done
		}
	}
	e.traffic.recordFor(e.auditedQueue, fmt.Errorf("wrong answer: %s %s got %d %.300s", outgoing.Method, outgoing.URL, response.StatusCode, body))
	return audit.Unknown
}

type native struct{ endpoint }

func (n native) path(rest string) string { return "/v1/spools/" + n.spool + rest }

func (n native) send(payloads []string, group, key string) audit.Outcome {
	route := "/send-batch"
	if len(payloads) == 1 {
		route = "/send"
	}
	return n.call(request{
		path: n.path("/queues/" + n.name + route), body: strings.Join(payloads, "\n"),
		headers: []string{"Content-Type", "application/x-ndjson", "Bobbin-Group", group, "Bobbin-Idempotency-Key", key},
	})
}

func (n native) receive(count int) (all []delivery, lease time.Duration) {
	var reply struct {
		Messages []struct {
			Lease string `json:"lease"`
			Body  string `json:"body"`
		} `json:"messages"`
	}
	n.call(request{path: n.path(fmt.Sprintf("/queues/%s/recv-batch?max=%d&waitSeconds=1", n.name, count)), reply: &reply})
	for _, m := range reply.Messages {
		all = append(all, delivery{m.Body, m.Lease})
	}
	return all, leaseSeconds * time.Second
}

func (n native) settle(route string, d delivery) audit.Outcome {
	return n.call(request{path: n.path(route), headers: []string{"Spooler-Lease", d.token}, refusals: []int{http.StatusGone}})
}

func (n native) ack(d delivery, _ func() bool) audit.Outcome { return n.settle("/ack", d) }
func (n native) release(d delivery) audit.Outcome            { return n.settle("/nack", d) }

type sqs struct{ endpoint }

func (s sqs) act(action, members string, reply any, refusals ...int) audit.Outcome {
	return s.call(request{
		path: "/", body: fmt.Sprintf(`{"QueueUrl":%q,%s}`, s.name, members), reply: reply, refusals: refusals,
		headers: []string{"Content-Type", "application/x-amz-json-1.0", "X-Amz-Target", "AmazonSQS." + action},
	})
}

// send takes one payload, as the entries of a batch may fail apart.
func (s sqs) send(payloads []string, group, key string) audit.Outcome {
	members := fmt.Sprintf(`"MessageBody":%q`, payloads[0])
	if s.FIFO {
		members += fmt.Sprintf(`,"MessageGroupId":%q,"MessageDeduplicationId":%q`, group, key)
	}
	return s.act("SendMessage", members, nil)
}

func (s sqs) receive(count int) (all []delivery, lease time.Duration) {
	var reply struct {
		Messages []struct{ ReceiptHandle, Body string }
	}
	s.act("ReceiveMessage", fmt.Sprintf(`"MaxNumberOfMessages":%d,"WaitTimeSeconds":1`, count), &reply)
	for _, m := range reply.Messages {
		all = append(all, delivery{m.Body, m.ReceiptHandle})
	}
	return all, leaseSeconds * time.Second
}

// ack counts a success as unknown once the lease may have ended, because SQS also
// reports success for a stale receipt, which deletes nothing.
func (s sqs) ack(d delivery, live func() bool) audit.Outcome {
	outcome := s.act("DeleteMessage", fmt.Sprintf(`"ReceiptHandle":%q`, d.token), nil, http.StatusBadRequest, http.StatusNotFound)
	if outcome == audit.Done && !live() {
		return audit.Unknown
	}
	return outcome
}

func (s sqs) release(d delivery) audit.Outcome {
	return s.act("ChangeMessageVisibility", fmt.Sprintf(`"ReceiptHandle":%q,"VisibilityTimeout":0`, d.token), nil, http.StatusBadRequest, http.StatusNotFound)
}

type zaqar struct{ endpoint }

func (z zaqar) ask(r request) audit.Outcome {
	r.headers = []string{"Client-ID", "b0bb1b0b-b1b0-4bb1-b0bb-1b0bb1b0bb1b", "X-Project-Id", z.spool, "Content-Type", "application/json"}
	return z.call(r)
}

func (z zaqar) send(payloads []string, _, _ string) audit.Outcome {
	const start = `{"ttl":1209600,"body":`
	return z.ask(request{path: "/v2/queues/" + z.name + "/messages", body: `{"messages":[` + start + strings.Join(payloads, "},"+start) + "}]}"})
}

func (z zaqar) receive(count int) (all []delivery, lease time.Duration) {
	var reply struct {
		Messages []struct {
			Href string         `json:"href"`
			Body jsontext.Value `json:"body"`
		} `json:"messages"`
	}
	z.ask(request{path: fmt.Sprintf("/v2/queues/%s/claims?limit=%d", z.name, count), body: fmt.Sprintf(`{"ttl":%d}`, claimSeconds), reply: &reply})
	for _, m := range reply.Messages {
		all = append(all, delivery{string(m.Body), m.Href})
	}
	return all, claimSeconds * time.Second
}

// ack counts a success as unknown once the claim may have ended, because Zaqar also
// reports success for a message that another worker has deleted.
func (z zaqar) ack(d delivery, live func() bool) audit.Outcome {
	outcome := z.ask(request{method: http.MethodDelete, path: d.token, refusals: []int{http.StatusBadRequest, http.StatusForbidden}})
	if outcome == audit.Done && !live() {
		return audit.Unknown
	}
	return outcome
}

// release ends the whole claim.
func (z zaqar) release(d delivery) audit.Outcome {
	_, claim, _ := strings.Cut(d.token, "claim_id=")
	return z.ask(request{method: http.MethodDelete, path: "/v2/queues/" + z.name + "/claims/" + claim})
}
