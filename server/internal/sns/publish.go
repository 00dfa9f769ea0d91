package sns

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/internal/access"
	"github.com/bobbin-queue/bobbin/server/internal/aws"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

const (
	maxSubject = 100
	// maxRawAttributes is what an SQS message can have.
	maxRawAttributes = 10
)

type messageInput struct {
	Message          string
	Subject          *string
	MessageStructure string
	Attributes       map[string]aws.Attribute `query:"MessageAttributes.entry"`
	Group            *string                  `query:"MessageGroupId"`
	DedupID          *string                  `query:"MessageDeduplicationId"`
}

func (in *messageInput) size() int { return len(in.Message) + aws.SizeOf(in.Attributes) }

func sizeLimit(config *engine.TopicConfig) int {
	return cmp.Or(config.MaxMessageBytes, defaultMessageBytes)
}

// checkText refuses what fails only one entry of a batch.
func (in *messageInput) checkText(config *engine.TopicConfig) error {
	switch {
	case in.Message == "":
		return invalid("the request must give a Message of 1 byte or more")
	case in.size() > sizeLimit(config):
		return invalid("a message with its attributes must be at most %d bytes, not %d", sizeLimit(config), in.size())
	case !utf8.ValidString(in.Message):
		return invalid("a message must be valid UTF-8")
	case in.Subject == nil:
	case *in.Subject == "" || utf8.RuneCountInString(*in.Subject) > maxSubject || !utf8.ValidString(*in.Subject) || strings.ContainsFunc(*in.Subject, unicode.IsControl):
		return invalid("a Subject has 1 to %d characters, with no control character or line break", maxSubject)
	}
	return nil
}

// checkOptions refuses what fails a whole batch.
func (in *messageInput) checkOptions(config *engine.TopicConfig) error {
	switch {
	case config.FIFO && in.Group == nil:
		return invalid("a FIFO topic needs a MessageGroupId")
	case config.FIFO && in.DedupID == nil && config.Properties.Get(property("ContentBasedDeduplication")) == "":
		return invalid("a FIFO topic needs a MessageDeduplicationId, or the attribute ContentBasedDeduplication")
	case !config.FIFO && in.DedupID != nil:
		return invalid("only a FIFO topic takes a MessageDeduplicationId")
	}
	for _, name := range slices.Sorted(maps.Keys(in.Attributes)) {
		if strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII }) {
			return invalidValue.With("the name of the attribute %.80q must be ASCII", name)
		}
	}
	return cmp.Or(aws.CheckID("MessageGroupId", in.Group), aws.CheckID("MessageDeduplicationId", in.DedupID),
		aws.Recast(aws.CheckAttributes(in.Attributes), fault.Invalid, invalidValue))
}

// bodies returns the payload, and those that take its place for one protocol.
func (in *messageInput) bodies() (payload string, parts engine.SNSParts, err error) {
	if in.MessageStructure == "" {
		return in.Message, parts, nil
	}
	var byProtocol map[string]any
	if in.MessageStructure != "json" || json.Unmarshal([]byte(in.Message), &byProtocol) != nil {
		return "", parts, invalid("MessageStructure can only be json, and Message must then be a JSON object")
	}
	for protocol, into := range map[string]*string{"default": &payload, "sqs": &parts.ForQueue, "http": &parts.ForHTTP, "https": &parts.ForHTTPS} {
		*into, _ = byProtocol[protocol].(string)
	}
	if payload == "" {
		return "", parts, invalid(`with MessageStructure=json, Message must have a "default" that is a string`)
	}
	return payload, parts, nil
}

func (c *call) translate(in *messageInput, config *engine.TopicConfig) (engine.Message, error) {
	if err := in.checkOptions(config); err != nil {
		return engine.Message{}, err
	}
	payload, parts, err := in.bodies()
	m := engine.Message{Payload: []byte(payload)}
	e := engine.Envelope{Headers: aws.Headers(in.Attributes), XRayTrace: aws.TraceHeader(c.ctx)}
	if in.Subject != nil {
		parts.Subject = *in.Subject
	}
	if parts != (engine.SNSParts{}) {
		m.SNS = &parts
	}
	if in.Group != nil {
		m.Group = *in.Group
	}
	if in.DedupID != nil {
		e.DedupID = *in.DedupID
	} else if config.FIFO {
		e.DedupID = aws.ContentID([]byte(in.Message))
	}
	m.Attributes, m.DedupKey = e.Encode(), e.DedupID
	return m, err
}

type published struct {
	MessageID      string `xml:"MessageId"`
	SequenceNumber string `xml:",omitempty"`
}

// openForPublish returns a topic's name and config.
func (c *call) openForPublish(arn string) (name string, config engine.TopicConfig, err error) {
	name, err = c.open(arn, access.Publish)
	if err == nil {
		config, err = c.spool.TopicConfig(web.Context(c.ctx), name)
	}
	return name, config, err
}

func (c *call) send(topic string, fifo bool, messages ...engine.Message) (all []published, err error) {
	options := c.gate.PublishOptions(c.ctx, &c.guard, c.owner, topic)
	options.MaxRawHeaders = maxRawAttributes
	receipt, err := c.spool.PublishWith(web.Context(c.ctx), topic, options, messages...)
	for _, id := range receipt.IDs {
		out := published{MessageID: c.spool.UUID(id)}
		if fifo {
			out.SequenceNumber = id.SequenceNumber()
		}
		all = append(all, out)
	}
	return all, err
}

type publishInput struct {
	onTopic
	TargetARN   string `query:"TargetArn"`
	PhoneNumber string
	messageInput
}

func (c *call) publish(in *publishInput) (published, error) {
	if in.PhoneNumber != "" {
		return published{}, invalid("this server sends no SMS, so it takes no PhoneNumber")
	}
	topic, config, err := c.openForPublish(cmp.Or(in.TopicARN, in.TargetARN))
	if err == nil {
		err = in.checkText(&config)
	}
	if err != nil {
		return published{}, err
	}
	message, err := c.translate(&in.messageInput, &config)
	if err != nil {
		return published{}, err
	}
	all, err := c.send(topic, config.FIFO, message)
	if err != nil {
		return published{}, err
	}
	return all[0], nil
}

type publishEntry struct {
	aws.Entry
	messageInput
}

type publishBatchInput struct {
	onTopic
	Entries []publishEntry `query:"PublishBatchRequestEntries.member"`
}

type publishedEntry struct {
	aws.Entry
	published
}

type publishBatchOutput struct {
	Successful members[publishedEntry]
	Failed     members[aws.FailedEntry]
}

func (c *call) publishBatch(in *publishBatchInput) (out publishBatchOutput, err error) {
	topic, config, err := c.openForPublish(in.TopicARN)
	if err == nil {
		err = aws.CheckEntries("", in.Entries)
	}
	if err != nil {
		return out, err
	}
	var messages []engine.Message
	size := 0
	for i := range in.Entries {
		e := &in.Entries[i]
		size += e.size()
		if size > sizeLimit(&config) {
			return out, batchTooLong.With("the messages of a batch must be at most %d bytes together", sizeLimit(&config))
		}
		message, err := c.translate(&e.messageInput, &config)
		if err != nil {
			return out, err
		}
		if err := e.checkText(&config); err != nil {
			out.Failed.Items = append(out.Failed.Items, e.Failed(engineKinds.RefusalFor(err, &c.log)))
			continue
		}
		messages, out.Successful.Items = append(messages, message), append(out.Successful.Items, publishedEntry{Entry: e.Entry})
	}
	if len(messages) == 0 {
		return out, nil
	}
	all, err := c.send(topic, config.FIFO, messages...)
	for i := range all {
		out.Successful.Items[i].published = all[i]
	}
	return out, err
}
