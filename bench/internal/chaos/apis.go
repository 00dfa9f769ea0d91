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
	stampSlack = 20 * time.Millisecond
	callLimit  = 15 * time.Second
)

// api is one way to use a lane through one node. No call is ever repeated unasked.
type api interface {
	// send stores all or none. With a key, it is safe to repeat.
	send(payloads []string, group, key string) audit.Outcome
	receive(count int) (_ []held, lease time.Duration)
	// ack is told whether the lease must still be live when asked.
	ack(_ held, live func() bool) audit.Outcome
	release(held) audit.Outcome
}

type held struct{ payload, token string }

// door is what the three APIs share.
type door struct {
	*lane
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

func (d door) call(r request) audit.Outcome {
	ctx, cancel := context.WithTimeout(context.Background(), callLimit)
	defer cancel()
	outgoing, err := http.NewRequestWithContext(ctx, cmp.Or(r.method, http.MethodPost), d.url+r.path, strings.NewReader(r.body))
	if err != nil {
		d.traffic.complain(d.lane, err)
		return audit.Refused
	}
	for pair := range slices.Chunk(r.headers, 2) {
		if pair[1] != "" {
			outgoing.Header.Set(pair[0], pair[1])
		}
	}
	response, err := d.traffic.http.RoundTrip(outgoing)
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
		return audit.Refused
	} else if err != nil {
		return audit.Unknown
	}
	body, err := io.ReadAll(response.Body)
	switch status := response.StatusCode; {
	case errors.Join(err, response.Body.Close()) != nil || status == http.StatusInternalServerError:
		return audit.Unknown
	case status == http.StatusServiceUnavailable || status == http.StatusInsufficientStorage || slices.Contains(r.refusals, status):
		return audit.Refused
	case status/100 == 2 && (r.reply == nil || len(body) == 0 || json.Unmarshal(body, r.reply) == nil):
		return audit.Done
	}
	d.traffic.complain(d.lane, fmt.Errorf("wrong answer: %s %s got %d %.300s", outgoing.Method, outgoing.URL, response.StatusCode, body))
	return audit.Unknown
}

type native struct{ door }

func (n native) path(rest string) string { return "/v1/spools/" + n.spool + rest }

func (n native) send(payloads []string, group, key string) audit.Outcome {
	route := "/send-batch"
	if len(payloads) == 1 {
		route = "/send"
	}
	return n.call(request{
		path: n.path("/queues/" + n.queue + route), body: strings.Join(payloads, "\n"),
		headers: []string{"Content-Type", "application/x-ndjson", "Bobbin-Group", group, "Bobbin-Idempotency-Key", key},
	})
}

func (n native) receive(count int) (all []held, lease time.Duration) {
	var reply struct {
		Messages []struct {
			Lease string `json:"lease"`
			Body  string `json:"body"`
		} `json:"messages"`
	}
	n.call(request{path: n.path(fmt.Sprintf("/queues/%s/recv-batch?max=%d&waitSeconds=1", n.queue, count)), reply: &reply})
	for _, m := range reply.Messages {
		all = append(all, held{m.Body, m.Lease})
	}
	return all, leaseSeconds * time.Second
}

func (n native) settle(route string, h held) audit.Outcome {
	return n.call(request{path: n.path(route), headers: []string{"Spooler-Lease", h.token}, refusals: []int{http.StatusGone}})
}

func (n native) ack(h held, _ func() bool) audit.Outcome { return n.settle("/ack", h) }
func (n native) release(h held) audit.Outcome            { return n.settle("/nack", h) }

type sqs struct{ door }

func (s sqs) act(action, members string, reply any, refusals ...int) audit.Outcome {
	return s.call(request{
		path: "/", body: fmt.Sprintf(`{"QueueUrl":%q,%s}`, s.queue, members), reply: reply, refusals: refusals,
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

func (s sqs) receive(count int) (all []held, lease time.Duration) {
	var reply struct {
		Messages []struct{ ReceiptHandle, Body string }
	}
	s.act("ReceiveMessage", fmt.Sprintf(`"MaxNumberOfMessages":%d,"WaitTimeSeconds":1`, count), &reply)
	for _, m := range reply.Messages {
		all = append(all, held{m.Body, m.ReceiptHandle})
	}
	return all, leaseSeconds * time.Second
}

// ack cannot trust a late success, as SQS answers so to a receipt that is out of date.
func (s sqs) ack(h held, live func() bool) audit.Outcome {
	outcome := s.act("DeleteMessage", fmt.Sprintf(`"ReceiptHandle":%q`, h.token), nil, http.StatusBadRequest, http.StatusNotFound)
	if outcome == audit.Done && !live() {
		return audit.Unknown
	}
	return outcome
}

func (s sqs) release(h held) audit.Outcome {
	return s.act("ChangeMessageVisibility", fmt.Sprintf(`"ReceiptHandle":%q,"VisibilityTimeout":0`, h.token), nil, http.StatusBadRequest, http.StatusNotFound)
}

type zaqar struct{ door }

func (z zaqar) ask(r request) audit.Outcome {
	r.headers = []string{"Client-ID", "b0bb1b0b-b1b0-4bb1-b0bb-1b0bb1b0bb1b", "X-Project-Id", z.spool, "Content-Type", "application/json"}
	return z.call(r)
}

func (z zaqar) send(payloads []string, _, _ string) audit.Outcome {
	const start = `{"ttl":1209600,"body":`
	return z.ask(request{path: "/v2/queues/" + z.queue + "/messages", body: `{"messages":[` + start + strings.Join(payloads, "},"+start) + "}]}"})
}

func (z zaqar) receive(count int) (all []held, lease time.Duration) {
	var reply struct {
		Messages []struct {
			Href string         `json:"href"`
			Body jsontext.Value `json:"body"`
		} `json:"messages"`
	}
	z.ask(request{path: fmt.Sprintf("/v2/queues/%s/claims?limit=%d", z.queue, count), body: fmt.Sprintf(`{"ttl":%d}`, claimSeconds), reply: &reply})
	for _, m := range reply.Messages {
		all = append(all, held{string(m.Body), m.Href})
	}
	return all, claimSeconds * time.Second
}

// ack cannot trust a late success either: the message may have gone by another's hand.
func (z zaqar) ack(h held, live func() bool) audit.Outcome {
	outcome := z.ask(request{method: http.MethodDelete, path: h.token, refusals: []int{http.StatusBadRequest, http.StatusForbidden}})
	if outcome == audit.Done && !live() {
		return audit.Unknown
	}
	return outcome
}

// release ends the whole claim.
func (z zaqar) release(h held) audit.Outcome {
	_, claim, _ := strings.Cut(h.token, "claim_id=")
	return z.ask(request{method: http.MethodDelete, path: "/v2/queues/" + z.queue + "/claims/" + claim})
}
