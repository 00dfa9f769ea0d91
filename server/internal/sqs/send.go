package sqs

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

type messageInput struct {
	Body             text `json:"MessageBody"`
	DelaySeconds     *int
	Attributes       map[string]attributeInput `json:"MessageAttributes" query:"MessageAttribute"`
	SystemAttributes map[string]attributeInput `json:"MessageSystemAttributes" query:"MessageSystemAttribute"`
	Group            *string                   `json:"MessageGroupId"`
	DedupID          *string                   `json:"MessageDeduplicationId"`
}

type sentOutput struct {
	MessageID                    string `json:"MessageId" xml:"MessageId"`
	MD5OfMessageBody             string
	MD5OfMessageAttributes       string `json:",omitzero" xml:",omitempty"`
	MD5OfMessageSystemAttributes string `json:",omitzero" xml:",omitempty"`
	SequenceNumber               string `json:",omitzero" xml:",omitempty"`
}

// size is what the quotas count. System attributes are free.
func (in *messageInput) size() int {
	size := len(in.Body)
	for name, a := range in.Attributes {
		size += len(name) + len(a.DataType) + len(a.StringValue) + len(a.BinaryValue)
	}
	return size
}

// checkFIFO refuses what fails a whole batch.
func (in *messageInput) checkFIFO(queue string, config *engine.Config) error {
	switch {
	case !config.FIFO && in.Group != nil && strings.HasSuffix(queue, ".fifo"):
		return invalidParameter.with("queue %q would not keep a group in order: in spite of its name, another API made it as a standard queue", queue)
	case !config.FIFO:
	case in.Group == nil:
		return required("MessageGroupId for a FIFO queue")
	case in.DedupID == nil && contentBasedDedup.in(config.Properties) != "true":
		return invalidParameter.with("a FIFO queue needs a MessageDeduplicationId, or the attribute ContentBasedDeduplication")
	}
	return nil
}

func (in *messageInput) check(config *engine.Config, now time.Time) error {
	switch limit := cmp.Or(config.MaxMessageBytes, maxMessageBytes); {
	case in.Body == "":
		return required("a MessageBody of 1 byte or more")
	case in.size() > limit:
		return invalidParameter.with("a message with its attributes must be at most %d bytes, not %d", limit, in.size())
	case !engine.IsText(string(in.Body)):
		return invalidContents.with("a message %s", engine.TextRule)
	case config.FIFO && in.DelaySeconds != nil && *in.DelaySeconds != 0:
		return invalidParameter.with("a FIFO queue takes DelaySeconds only as an attribute of the queue")
	case !config.FIFO && in.DedupID != nil:
		return invalidParameter.with("only a FIFO queue takes a MessageDeduplicationId")
	}
	for name, a := range in.SystemAttributes {
		if name != traceAttribute || a.DataType != "String" || len(a.StringValue) > maxTraceBytes {
			return invalidParameter.with("the only system attribute is %s, a String of at most %d bytes", traceAttribute, maxTraceBytes)
		}
	}
	if _, err := within("DelaySeconds", in.DelaySeconds, 0, maxDelay, 0); err != nil {
		return err
	}
	if err := checkID("MessageGroupId", in.Group); err != nil {
		return err
	}
	if err := checkID("MessageDeduplicationId", in.DedupID); err != nil {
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

func checkID(name string, id *string) error {
	if id != nil && (*id == "" || len(*id) > 128 || strings.ContainsFunc(*id, func(r rune) bool { return r < '!' || r > '~' })) {
		return invalidParameter.with("%s must be 1 to 128 letters, digits and ASCII punctuation marks", name)
	}
	return nil
}

// translate takes a message that has passed its checks, and returns it with its digests.
func (c *call) translate(in *messageInput, config *engine.Config) (engine.Message, sentOutput) {
	m := engine.Message{Payload: []byte(in.Body)}
	m.Priority, m.DeliverAt, _ = in.jobOptions(config.FIFO, c.node.Clock().Wall())
	given := newAttributes(in.Attributes)
	e := engine.Envelope{Headers: c.withTrace(given), XRayTrace: string(in.SystemAttributes[traceAttribute].StringValue)}
	if header := string(c.ctx.Request.Header.Peek("X-Amzn-Trace-Id")); e.XRayTrace == "" && engine.IsText(header) {
		e.XRayTrace = header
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
		sum := sha256.Sum256(m.Payload)
		e.DedupID = hex.EncodeToString(sum[:])
	}
	m.Attributes = e.Encode()
	if config.FIFO {
		// SQS promises its own window, whichever the queue has for native sends.
		m.DedupKey, m.DedupWindow = e.DedupID, dedupWindow
	}
	return m, sentOutput{
		MD5OfMessageBody:             digest(m.Payload),
		MD5OfMessageAttributes:       given.digest(),
		MD5OfMessageSystemAttributes: newAttributes(in.SystemAttributes).digest(),
	}
}

func (c *call) identify(out *sentOutput, id engine.ID, fifo bool) {
	out.MessageID = c.messageID(id)
	if fifo {
		out.SequenceNumber = sequenceNumber(id)
	}
}

func (c *call) messageID(id engine.ID) string { return web.UUIDOf(c.spool, id) }

// sequenceNumber always has 20 digits, so it also sorts as text.
func sequenceNumber(id engine.ID) string { return strconv.FormatUint(1e19+id.Seq, 10) }

type sendMessageInput struct {
	onQueue
	messageInput
}

func (c *call) sendMessage(in *sendMessageInput) (sentOutput, error) {
	name, config, err := c.queue(in.onQueue)
	if err != nil {
		return sentOutput{}, err
	}
	if err := in.check(&config, c.node.Clock().Wall()); err != nil {
		return sentOutput{}, err
	}
	if err := in.checkFIFO(name, &config); err != nil {
		return sentOutput{}, err
	}
	message, out := c.translate(&in.messageInput, &config)
	receipt, err := c.spool.Send(uninterrupted, name, message)
	if err == nil {
		c.identify(&out, receipt.IDs[0], config.FIFO)
	}
	return out, err
}

type sendEntry struct {
	entry
	messageInput
}

type sendBatchInput struct {
	onQueue
	Entries []sendEntry `query:"SendMessageBatchRequestEntry"`
}

type sentEntry struct {
	entry
	sentOutput
}

type sendBatchOutput struct {
	Successful []sentEntry   `xml:"SendMessageBatchResultEntry"`
	Failed     []failedEntry `xml:"BatchResultErrorEntry"`
}

func (c *call) sendMessageBatch(in *sendBatchInput) (out sendBatchOutput, err error) {
	name, config, err := c.queue(in.onQueue)
	if err != nil {
		return out, err
	}
	if err := checkEntries(in.Entries); err != nil {
		return out, err
	}
	if err := in.checkAsAWhole(name, &config); err != nil {
		return out, err
	}
	messages := make([]engine.Message, 0, len(in.Entries))
	out.Successful = make([]sentEntry, 0, len(in.Entries))
	for i := range in.Entries {
		e := &in.Entries[i]
		if err := e.check(&config, c.node.Clock().Wall()); err != nil {
			out.Failed = append(out.Failed, c.failed(e.entry, err))
			continue
		}
		message, sent := c.translate(&e.messageInput, &config)
		messages, out.Successful = append(messages, message), append(out.Successful, sentEntry{e.entry, sent})
	}
	if len(messages) == 0 {
		return out, nil
	}
	receipt, err := c.spool.Send(uninterrupted, name, messages...)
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
			return invalidParameter.with("entry %.80q: %v", e.ID, err)
		}
		size += e.size()
	}
	if size > maxMessageBytes {
		return batchTooLong.with("the messages of a batch must be at most %d bytes together, not %d", maxMessageBytes, size)
	}
	return nil
}
