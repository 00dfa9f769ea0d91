package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"

	"github.com/valyala/fasthttp"
)

// Outgoing is a message and the queue or else the topic that it is for.
type Outgoing struct {
	Queue string
	Topic string
	Message
}

// Commit is acks and sends that happen together: up to 1,000 of each.
type Commit struct {
	// Ack has leases.
	Ack  []string
	Send []Outgoing
	// IdempotencyKey lets the caller repeat the commit, as in SendBatchOnce. If it is
	// empty, the client chooses one for its own retries.
	IdempotencyKey string
}

// Commit acks messages and sends others, to any queues and topics of the spool, all or none.
// If a lease has ended, the error's kind is "stale_token".
func (c *Client) Commit(ctx context.Context, commit Commit) (Receipt, error) {
	type outgoing struct {
		Queue string `json:"queue,omitzero"`
		Topic string `json:"topic,omitzero"`
		jsonMessage
	}
	body := struct {
		Ack  []string   `json:"ack"`
		Send []outgoing `json:"send"`
	}{Ack: commit.Ack}
	for _, out := range commit.Send {
		body.Send = append(body.Send, outgoing{out.Queue, out.Topic, newJSONMessage(out.Message)})
	}
	call := c.newCall(fasthttp.MethodPost, "/commit").idempotent(cmp.Or(commit.IdempotencyKey, rand.Text()))
	defer call.release()
	var receipt Receipt
	if err := call.settling(commit.Ack...).jsonBody(body).fetch(ctx, &receipt); err != nil {
		return Receipt{}, err
	}
	if receipt.IDs == nil || len(receipt.IDs) != len(commit.Send) {
		return Receipt{}, call.unreadable(errors.New("it does not have an id for each message"))
	}
	return receipt, nil
}

type jsonMessage struct {
	BodyBase64   []byte      `json:"bodyBase64"`
	DelaySeconds int64       `json:"delaySeconds,omitzero"`
	DeliverAt    string      `json:"deliverAt,omitzero"`
	Priority     int         `json:"priority,omitzero"`
	DedupKey     string      `json:"dedupKey,omitzero"`
	UniqueKey    string      `json:"uniqueKey,omitzero"`
	Group        string      `json:"group,omitzero"`
	Headers      Headers     `json:"headers,omitempty"`
	HeaderTypes  HeaderTypes `json:"headerTypes,omitempty"`
}

func newJSONMessage(m Message) jsonMessage {
	return jsonMessage{m.Payload, wholeSeconds(m.Delay), m.deliverAt(), m.Priority, m.DedupKey, m.UniqueKey, m.Group, m.Headers, m.HeaderTypes}
}
