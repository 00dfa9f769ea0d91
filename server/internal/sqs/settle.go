package sqs

import (
	"cmp"
	"slices"
	"time"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/aws"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

type settleEntry struct {
	aws.Entry
	ReceiptHandle engine.Lease
	// VisibilityTimeout is 0 where a batch leaves it out, as SDKs do with a 0.
	VisibilityTimeout *int
}

func (e settleEntry) settlement(ack bool) (engine.Settlement, error) {
	if e.ReceiptHandle == "" {
		return engine.Settlement{}, required("ReceiptHandle")
	}
	if ack {
		return engine.Settlement{Lease: e.ReceiptHandle, Ack: true}, nil
	}
	timeout, err := within("VisibilityTimeout", e.VisibilityTimeout, 0, maxVisibility, 0)
	return engine.Settlement{Lease: e.ReceiptHandle, Timeout: time.Duration(timeout) * time.Second}, err
}

// settle returns nil or a refusal for each entry.
func (c *call) settle(name string, ack bool, entries ...settleEntry) (refusals []error, err error) {
	settlements, malformed := make([]engine.Settlement, len(entries)), make([]error, len(entries))
	for i, e := range entries {
		settlements[i], malformed[i] = e.settlement(ack)
		if malformed[i] != nil {
			settlements[i] = engine.Settlement{} // This keeps its place, and is refused.
		}
	}
	refusals, err = c.spool.SettleReceiptHandles(web.Context(c.ctx), name, settlements...)
	for i := range refusals {
		refusals[i] = cmp.Or(malformed[i], refusals[i])
	}
	return refusals, err
}

type settleInput struct {
	onQueue
	settleEntry
}

func (c *call) settleOne(in *settleInput, ack bool) error {
	name, _, err := c.queue(in.onQueue)
	if err != nil {
		return err
	}
	refusals, err := c.settle(name, ack, in.settleEntry)
	if err != nil {
		return err
	}
	return refusals[0]
}

func (c *call) deleteMessage(in *settleInput) error { return c.settleOne(in, true) }

func (c *call) changeVisibility(in *settleInput) error {
	if in.VisibilityTimeout == nil {
		return required("VisibilityTimeout")
	}
	return c.settleOne(in, false)
}

type settleBatchInput struct {
	onQueue
	Entries []settleEntry `query:"DeleteMessageBatchRequestEntry,ChangeMessageVisibilityBatchRequestEntry"`
}

func (in *settleBatchInput) makeRoom() { in.Entries = make([]settleEntry, 0, aws.MaxEntries) }

type deleteBatchOutput struct {
	Successful []aws.Entry       `xml:"DeleteMessageBatchResultEntry"`
	Failed     []aws.FailedEntry `xml:"BatchResultErrorEntry"`
}

type changeBatchOutput struct {
	Successful []aws.Entry       `xml:"ChangeMessageVisibilityBatchResultEntry"`
	Failed     []aws.FailedEntry `xml:"BatchResultErrorEntry"`
}

func (c *call) settleBatch(in *settleBatchInput, ack bool) (out deleteBatchOutput, err error) {
	name, _, err := c.queue(in.onQueue)
	if err != nil {
		return out, err
	}
	if err := aws.CheckEntries(legacyPrefix, in.Entries); err != nil {
		return out, err
	}
	refusals, err := c.settle(name, ack, in.Entries...)
	out.Successful = slices.Grow(out.Successful, len(refusals))
	for i, refusal := range refusals {
		if refusal == nil {
			out.Successful = append(out.Successful, in.Entries[i].Entry)
		} else {
			out.Failed = append(out.Failed, in.Entries[i].Failed(c.refusalFor(refusal)))
		}
	}
	return out, err
}

func (c *call) deleteMessageBatch(in *settleBatchInput) (deleteBatchOutput, error) {
	return c.settleBatch(in, true)
}

func (c *call) changeVisibilityBatch(in *settleBatchInput) (changeBatchOutput, error) {
	out, err := c.settleBatch(in, false)
	return changeBatchOutput(out), err
}
