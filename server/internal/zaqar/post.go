package zaqar

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
)

// maxLocationIDs keeps the Location header within what clients will read.
const maxLocationIDs = 1000

// posting is the rules of one post.
type posting struct{ ttl, delay, requestBytes int }

func (c *call) posting(config engine.Config) posting {
	switch c.version {
	case v1:
		return posting{ttl: required}
	case v11:
		return posting{ttl: defaultMessageTTL, requestBytes: c.MessageBytes}
	}
	set := parseStored(config.Properties.Get(postingProperty))
	return posting{cmp.Or(set.number(defaultTTLKey), defaultMessageTTL), set.number(defaultDelayKey), cmp.Or(set.number(postSizeKey), c.MessageBytes)}
}

func (c *call) post() error {
	if c.client == 0 {
		return errNoClient
	}
	config, absent := c.config()
	if absent != nil && !missing(absent) {
		return absent
	}
	messages, err := c.readPost(c.posting(config))
	if err == nil && absent != nil && c.version > v1 {
		_, err = c.ensureQueue(engine.Config{Settings: engine.DefaultSettings()})
	}
	if err != nil {
		return err
	}
	receipt, err := ask(c, func(spool *engine.Spool) (engine.Receipt, error) {
		return spool.Send(uninterrupted, c.queue, messages...)
	})
	if err != nil {
		return err
	}
	return c.posted(receipt.IDs)
}

func (c *call) posted(ids []engine.ID) error {
	reply := struct {
		Resources []string `json:"resources"`
		Partial   *bool    `json:"partial,omitzero"`
	}{Resources: make([]string, len(ids))}
	if c.version == v1 {
		reply.Partial = new(false)
	}
	names, path := make([]string, len(ids)), c.queuePath(c.queue)+"/messages"
	for i, id := range ids {
		names[i] = id.String()
		reply.Resources[i] = path + "/" + names[i]
	}
	c.ctx.Response.Header.Set(fasthttp.HeaderLocation, path+"?ids="+strings.Join(names[:min(len(names), maxLocationIDs)], ","))
	return c.reply(fasthttp.StatusCreated, reply)
}

type postedMessage struct {
	TTL   jsontext.Value `json:"ttl"`
	Delay jsontext.Value `json:"delay"`
	Body  jsontext.Value `json:"body"`
}

func (c *call) readPost(rules posting) (messages []engine.Message, err error) {
	list, err := c.postedList(rules)
	if err != nil {
		return nil, err
	}
	err = eachObject("message", list, func(posted *postedMessage) error {
		message, err := c.readMessage(posted, rules)
		if messages = append(messages, message); err == nil && c.version == v1 {
			return c.within(messagePaging, "the number of messages in a post", len(messages))
		}
		return err
	})
	if err == nil && len(messages) == 0 {
		err = invalid("a post must have at least one message")
	}
	return messages, err
}

func (c *call) postedList(rules posting) (jsontext.Value, error) {
	if c.version == v1 {
		return c.requiredBody(jsontext.KindBeginArray, 2)
	}
	if size := len(c.ctx.PostBody()); size > c.MessageBytes {
		return nil, c.within(messageSize, "the size of the request", size)
	} else if size > rules.requestBytes {
		return nil, invalid("the size of the request must be at most %d (the queue's %s), not %d", rules.requestBytes, postSizeKey, size)
	}
	var envelope struct {
		Messages jsontext.Value `json:"messages"`
	}
	body, err := c.requiredBody(jsontext.KindBeginObject, 3)
	if err := cmp.Or(err, decode(body, &envelope)); err != nil {
		return nil, err
	}
	return envelope.Messages, wantKind("messages", envelope.Messages, jsontext.KindBeginArray)
}

// readTTL refuses early what the engine would, so that no queue is made in vain.
func (c *call) readTTL(name string, value jsontext.Value, otherwise int) (int, error) {
	ttl, err := c.limited(name, value, messageTTL, otherwise)
	if limit := seconds(c.caller.Account.Plan().Retention); err == nil && limit > 0 && ttl > limit {
		err = refuse(fasthttp.StatusForbidden, "%s is over the retention cap of %d seconds (plan limit, scope: queue)", name, limit)
	}
	return ttl, err
}

func (c *call) readMessage(posted *postedMessage, rules posting) (engine.Message, error) {
	if posted.Body == nil || compact(&posted.Body) != nil {
		return engine.Message{}, invalid("it needs a body")
	}
	ttl, err := c.readTTL("ttl", posted.TTL, rules.ttl)
	delay := rules.delay
	if err == nil && delay > 0 && posted.Delay != nil { // Zaqar delays only on a queue that has a default.
		delay, err = readDelay("delay", posted.Delay)
	}
	message := engine.Message{Payload: posted.Body, TTL: duration(ttl), Delay: duration(delay), ExactDelay: rules.delay > 0, Sender: c.client}
	return message, cmp.Or(err, c.within(messageSize, "the compact size of its body", len(posted.Body)))
}
