package sqs

import (
	"cmp"
	"strings"
	"time"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/aws"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

type messageInput struct {
	Body             aws.Text `json:"MessageBody"`
	DelaySeconds     *int
	Attributes       map[string]aws.Attribute `json:"MessageAttributes" query:"MessageAttribute"`
	SystemAttributes map[string]aws.Attribute `json:"MessageSystemAttributes" query:"MessageSystemAttribute"`
	Group            *string                  `json:"MessageGroupId"`
	DedupID          *string                  `json:"MessageDeduplicationId"`
}

type sentOutput struct {
	MessageID                    string `json:"MessageId" xml:"MessageId"`
	MD5OfMessageBody             string
	MD5OfMessageAttributes       string `json:",omitzero" xml:",omitempty"`
	MD5OfMessageSystemAttributes string `json:",omitzero" xml:",omitempty"`
	SequenceNumber               string `json:",omitzero" xml:",omitempty"`
}

// size is what the quotas count. System attributes are free.
func (in *messageInput) size() int { return len(in.Body) + aws.SizeOf(in.Attributes) }

// checkFIFO refuses what fails a whole batch.
func (in *messageInput) checkFIFO(queue string, config *engine.Config) error {
	switch {
	case !config.FIFO && in.Group != nil && strings.HasSuffix(queue, ".fifo"):
		return invalidParameter.With("queue %q would not keep a group in order: in spite of its name, another API made it as a standard queue", queue)
	case !config.FIFO:
	case in.Group == nil:
		return required("MessageGroupId for a FIFO queue")
	case in.DedupID == nil && contentBasedDedup.in(config.Properties) != "true":
		return invalidParameter.With("a FIFO queue needs a MessageDeduplicationId, or the attribute ContentBasedDeduplication")
	}
	return nil
}

func (in *messageInput) check(config *engine.Config, now time.Time) error {
	switch limit := cmp.Or(config.MaxMessageBytes, maxMessageBytes); {
	case in.Body == "":
		return required("a MessageBody of 1 byte or more")
	case in.size() > limit:
		return invalidParameter.With("a message with its attributes must be at most %d bytes, not %d", limit, in.size())
	case !engine.IsText(string(in.Body)):
		return invalidContents.With("a message %s", engine.TextRule)
	case config.FIFO && in.DelaySeconds != nil && *in.DelaySeconds != 0:
		return invalidParameter.With("a FIFO queue takes DelaySeconds only as an attribute of the queue")
	case !config.FIFO && in.DedupID != nil:
		return invalidParameter.With("only a FIFO queue takes a MessageDeduplicationId")
	}
	for name, a := range in.SystemAttributes {
		if name != traceAttribute || a.DataType != "String" || len(a.StringValue) > maxTraceBytes {
			return invalidParameter.With("the only system attribute is %s, a String of at most %d bytes", traceAttribute, maxTraceBytes)
		}
	}
	if _, err := within("DelaySeconds", in.DelaySeconds, 0, maxDelay, 0); err != nil {
		return err
	}
	if err := aws.CheckID("MessageGroupId", in.Group); err != nil {
		return err
	}
	if err := aws.CheckID("MessageDeduplicationId", in.DedupID); err != nil {
		return err
	}
	if err := checkAttributes(in.Attributes); err != nil {
		return err
	}
	if _, _, err := in.jobOptions(config.FIFO, now); err != nil {
		return err
	}
	return checkAttributes(in.SystemAttributes)
}

// translate adds a message that has passed its checks to those that will be sent, and returns its digests.
func (c *call) translate(in *messageInput, config *engine.Config, now time.Time, to *outgoing) sentOutput {
	m := to.add(in.Body)
	m.Priority, m.DeliverAt, _ = in.jobOptions(config.FIFO, now)
	given := attributes(aws.Headers(in.Attributes))
	e := engine.Envelope{Headers: c.withTrace(given), XRayTrace: string(in.SystemAttributes[traceAttribute].StringValue)}
	if e.XRayTrace == "" {
		e.XRayTrace = aws.TraceHeader(c.ctx)
	}
	if c.owner != c.caller.Account {
		e.Visitor = c.caller.Account.Info().Number
	}
	if in.Group != nil {
		m.Group = *in.Group
	}
	if in.DelaySeconds != nil && !config.FIFO {
		m.Delay, m.ExactDelay = time.Duration(*in.DelaySeconds)*time.Second, true
	}
	if in.DedupID != nil {
		e.DedupID = *in.DedupID
	} else if config.FIFO {
		e.DedupID = aws.ContentID(m.Payload)
	}
	m.Attributes = e.Encode()
	if config.FIFO {
		// SQS promises its own window, whichever the queue has for native sends.
		m.DedupKey, m.DedupWindow = e.DedupID, dedupWindow
	}
	return sentOutput{
		MD5OfMessageBody:             digest(m.Payload),
		MD5OfMessageAttributes:       given.digest(),
		MD5OfMessageSystemAttributes: attributes(aws.Headers(in.SystemAttributes)).digest(),
	}
}

func (c *call) identify(out *sentOutput, id engine.ID, fifo bool) {
	out.MessageID = c.spool.UUID(id)
	if fifo {
		out.SequenceNumber = id.SequenceNumber()
	}
}

type sendMessageInput struct {
	onQueue
	messageInput
}

func (c *call) sendMessage(in *sendMessageInput) (sentOutput, error) {
	name, config, err := c.queue(in.onQueue)
	if err != nil {
		return sentOutput{}, err
	}
	now := c.node.Clock().Wall()
	if err := in.check(&config, now); err != nil {
		return sentOutput{}, err
	}
	if err := in.checkFIFO(name, &config); err != nil {
		return sentOutput{}, err
	}
	sending := newOutgoing()
	defer sending.recycle()
	out := c.translate(&in.messageInput, &config, now, sending)
	receipt, err := c.spool.Send(web.Context(c.ctx), name, sending.messages...)
	if err == nil {
		c.identify(&out, receipt.IDs[0], config.FIFO)
	}
	return out, err
}

type sendEntry struct {
	aws.Entry
	messageInput
}

type sendBatchInput struct {
	onQueue
	Entries []sendEntry `query:"SendMessageBatchRequestEntry"`
}

func (in *sendBatchInput) makeRoom() { in.Entries = make([]sendEntry, 0, aws.MaxEntries) }

type sentEntry struct {
	aws.Entry
	sentOutput
}

type sendBatchOutput struct {
	Successful []sentEntry       `xml:"SendMessageBatchResultEntry"`
	Failed     []aws.FailedEntry `xml:"BatchResultErrorEntry"`
}

func (c *call) sendMessageBatch(in *sendBatchInput) (out sendBatchOutput, err error) {
	name, config, err := c.queue(in.onQueue)
	if err != nil {
		return out, err
	}
	if err := aws.CheckEntries(legacyPrefix, in.Entries); err != nil {
		return out, err
	}
	if err := in.checkAsAWhole(name, &config); err != nil {
		return out, err
	}
	sending, now := newOutgoing(), c.node.Clock().Wall()
	defer sending.recycle()
	out.Successful = make([]sentEntry, 0, len(in.Entries))
	for i := range in.Entries {
		e := &in.Entries[i]
		if err := e.check(&config, now); err != nil {
			out.Failed = append(out.Failed, e.Failed(c.refusalFor(err)))
			continue
		}
		sent := c.translate(&e.messageInput, &config, now, sending)
		out.Successful = append(out.Successful, sentEntry{e.Entry, sent})
	}
	if len(sending.messages) == 0 {
		return out, nil
	}
	receipt, err := c.spool.Send(web.Context(c.ctx), name, sending.messages...)
	for i, id := range receipt.IDs {
		c.identify(&out.Successful[i].sentOutput, id, config.FIFO)
	}
	return out, err
}

func (in *sendBatchInput) checkAsAWhole(queue string, config *engine.Config) error {
	size := 0
	for i := range in.Entries {
		e := &in.Entries[i]
		if err := e.checkFIFO(queue, config); err != nil {
			return invalidParameter.With("entry %.80q: %v", e.ID, err)
		}
		size += e.size()
	}
	if size > maxMessageBytes {
		return batchTooLong.With("the messages of a batch must be at most %d bytes together, not %d", maxMessageBytes, size)
	}
	return nil
}
