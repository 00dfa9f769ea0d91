package native

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/client"
	"github.com/bobbin-queue/bobbin/server/internal/access"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// commit needs the right to receive only for acks, and the right to send only for sends.
func (c *call) commit() error {
	commit := engine.Commit{IdempotencyKey: string(c.headers[idempotencyHeader]), PublishOptions: c.publishOptions}
	shared := engine.Message{Headers: c.traceContext()}
	err := c.readJSON(&struct {
		Ack  *jsonList `json:"ack"`
		Send *jsonList `json:"send"`
	}{
		&jsonList{"ack", func(d *jsontext.Decoder) error { return c.readAck(d, &commit) }},
		&jsonList{"send", func(d *jsontext.Decoder) error { return c.readSend(d, shared, &commit) }},
	})
	if err != nil {
		return err
	}
	done, err := c.spool.Commit(web.Context(c.ctx), commit)
	if err != nil {
		return err
	}
	receipt, status := client.Receipt{Duplicates: done.Duplicates}, fasthttp.StatusCreated
	for _, id := range done.IDs {
		receipt.IDs = append(receipt.IDs, id.String())
	}
	if done.Repeat {
		status = fasthttp.StatusOK
	}
	web.WriteJSON(c.ctx, status, receipt)
	return nil
}

func (c *call) readAck(d *jsontext.Decoder, commit *engine.Commit) error {
	var lease string
	if err := json.UnmarshalDecode(d, &lease); err != nil {
		return invalid("ack at index %d: it must be a lease, in quotes", len(commit.Ack))
	}
	if len(commit.Ack) == maxBatchMessages {
		return invalid("a commit has at most %d acks (fixed bound, scope: request)", maxBatchMessages)
	}
	commit.Ack = append(commit.Ack, engine.Lease(lease))
	if err := c.caller.Needs(access.Receive); err != nil {
		return err
	}
	return c.guard.CheckToken([]byte(lease), removing...)
}

func (c *call) readSend(d *jsontext.Decoder, shared engine.Message, commit *engine.Commit) error {
	if err := c.caller.Needs(access.Send); err != nil {
		return err
	}
	index := len(commit.Send)
	var element struct {
		Queue string `json:"queue"`
		Topic string `json:"topic"`
		messageFields
	}
	if err := json.UnmarshalDecode(d, &element); err != nil {
		return atIndex(index, invalid("%s", web.DescribeJSONError(err)))
	}
	message, err := element.message(shared)
	switch {
	case err != nil:
		return atIndex(index, err)
	case (element.Queue == "") == (element.Topic == ""):
		return atIndex(index, invalid("give its queue or else its topic"))
	case index == maxBatchMessages:
		return invalid("a commit has at most %d sends (fixed bound, scope: request)", maxBatchMessages)
	}
	if err := firstError(c.guard.Check(element.Queue, sending...), c.guard.CheckTopic(element.Topic, publishing...)); err != nil {
		return err
	}
	commit.Send = append(commit.Send, engine.Outgoing{Queue: element.Queue, Topic: element.Topic, Message: message})
	return atIndex(index, c.checkSize(engine.Source{Topic: element.Topic, Queue: element.Queue}, message.Payload))
}
