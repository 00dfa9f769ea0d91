package sqs

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/aws"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

const (
	// A payload that SQS cannot carry is delivered as a data URL, with this
	// system attribute to tell it from one that was sent so.
	encodingAttribute = "BobbinBodyEncoding"

	maxAskedNames = 100
	// usualMessageOverhead is room in a reply for a message's ids, digests and attributes.
	usualMessageOverhead = 2 << 10
)

type receiveInput struct {
	onQueue
	MaxNumberOfMessages, VisibilityTimeout, WaitTimeSeconds *int

	OlderSystemNames []string `json:"AttributeNames" query:"AttributeName,AttributeNames"`
	SystemNames      []string `json:"MessageSystemAttributeNames" query:"MessageSystemAttributeName,MessageSystemAttributeNames"`
	AttributeNames   []string `json:"MessageAttributeNames" query:"MessageAttributeName,MessageAttributeNames"`
	Attempt          *string  `json:"ReceiveRequestAttemptId"`
}

type message struct {
	MessageID              string `json:"MessageId" xml:"MessageId"`
	ReceiptHandle          engine.Lease
	MD5OfBody, Body        string
	Attributes             pairs[string]          `json:",omitempty" xml:"Attribute"`
	MD5OfMessageAttributes string                 `json:",omitzero" xml:",omitempty"`
	MessageAttributes      pairs[attributeOutput] `json:",omitempty" xml:"MessageAttribute"`
}

type receiveOutput struct {
	Messages []message `json:",omitempty" xml:"Message"`
}

func (c *call) receiveMessage(in *receiveInput) (out receiveOutput, err error) {
	name, config, err := c.queue(in.onQueue)
	if err != nil {
		return out, err
	}
	count, err := within("MaxNumberOfMessages", in.MaxNumberOfMessages, 1, aws.MaxEntries, 1)
	if err != nil {
		return out, err
	}
	wait, err := within("WaitTimeSeconds", in.WaitTimeSeconds, 0, maxWait, receiveWait.number(config.Properties))
	if err != nil {
		return out, err
	}
	timeout, err := within("VisibilityTimeout", in.VisibilityTimeout, 0, maxVisibility, seconds(config.LeaseTimeout, maxVisibility))
	if err != nil {
		return out, err
	}
	if err := aws.CheckID("ReceiveRequestAttemptId", in.Attempt); err != nil {
		return out, err
	}
	in.SystemNames = slices.Concat(in.SystemNames, in.OlderSystemNames)
	if max(len(in.SystemNames), len(in.AttributeNames)) > maxAskedNames {
		return out, invalidParameter.With("a receive asks for at most %d attribute names of each kind", maxAskedNames)
	}
	visibility := &engine.Visibility{Timeout: time.Duration(timeout) * time.Second}
	if in.Attempt != nil && config.FIFO {
		visibility.RequestID = *in.Attempt
	}
	deliveries, err := c.polls.Receive(c.ctx, c.spool, name, engine.ReceiveOptions{
		Max: count, Wait: time.Duration(wait) * time.Second, Visibility: visibility, Alive: c.mayStillReceive(name),
	})
	out.Messages = slices.Grow(out.Messages, len(deliveries))
	replyBytes := 0
	for i := range deliveries {
		shown := c.show(&deliveries[i], in, &config)
		out.Messages = append(out.Messages, shown)
		replyBytes += len(shown.Body) + usualMessageOverhead
	}
	web.GrowBody(c.ctx, replyBytes)
	return out, err
}

func (c *call) show(d *engine.Delivery, in *receiveInput, config *engine.Config) message {
	payload := c.signed(d)
	body, encoded := engine.AsText(payload)
	m := message{MessageID: c.spool.UUID(d.ID), ReceiptHandle: d.Lease, Body: body, Attributes: pairs[string]{}}
	if encoded {
		m.Attributes[encodingAttribute] = "data-url"
		payload = []byte(body)
	}
	m.MD5OfBody = digest(payload)
	if len(in.AttributeNames) == 0 && len(in.SystemNames) == 0 {
		return m
	}

	e := d.Details.Envelope()
	asked := attributes(e.Headers).matching(in.AttributeNames)
	m.MessageAttributes, m.MD5OfMessageAttributes = asked.output(), asked.digest()

	offer := func(name, value string) {
		if value != "" && asks(in.SystemNames, name) {
			m.Attributes[name] = value
		}
	}
	offer("SenderId", cmp.Or(e.Visitor, c.account))
	offer("SentTimestamp", strconv.FormatInt(d.CreatedAt.UnixMilli(), 10))
	offer("ApproximateFirstReceiveTimestamp", strconv.FormatInt(d.Details.FirstReceivedAt.UnixMilli(), 10))
	offer("ApproximateReceiveCount", strconv.Itoa(receiveCount(d, config)))
	offer("MessageGroupId", d.Group)
	offer(traceAttribute, e.XRayTrace)
	if d.Details.Origin != "" {
		offer("DeadLetterQueueSourceArn", c.arn(d.Details.Origin))
		e.DedupID = m.MessageID
	}
	if config.FIFO {
		offer("MessageDeduplicationId", e.DedupID)
		offer("SequenceNumber", d.ID.SequenceNumber())
	}
	return m
}

// signed returns a delivery's payload, which has a signature added if it is a notification and
// the server signs those. One that cannot be signed is delivered all the same.
func (c *call) signed(d *engine.Delivery) []byte {
	n := d.Details.Notification
	if c.sign == nil || n == nil || !n.Wraps || n.SequenceNumber != "" {
		return d.Payload
	}
	if err := c.sign(c.spool, n); err != nil {
		c.log.Warn().Err(err).Msg("could not sign a notification")
	}
	return n.JSON()
}

// receiveCount is the number that clients compare with maxReceiveCount, so it
// includes native attempts wherever a dead-letter rule counts them or has done so.
func receiveCount(d *engine.Delivery, config *engine.Config) int {
	if config.DeadLetter.Queue != "" || d.Details.Origin != "" {
		return d.Attempt
	}
	return d.Details.Receives
}
