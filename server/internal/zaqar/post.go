package zaqar

import (
	"cmp"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/web"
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
		web.Leave(c.ctx)
		_, err = c.ensureQueue(engine.Config{Settings: engine.DefaultSettings()})
	}
	if err != nil {
		return err
	}
	receipt, err := ask(c, func(spool *engine.Spool) (engine.Receipt, error) {
		return spool.Send(web.Context(c.ctx), c.queue, messages...)
	})
	if err != nil {
		return err
	}
	return c.posted(receipt.IDs)
}

// posted needs no encoder: names and ids have nothing to escape.
func (c *call) posted(ids []engine.ID) error {
	path := c.queuePath(c.queue) + "/messages"
	location := []byte(path + "?ids=")
	for _, id := range ids[:min(len(ids), maxLocationIDs)] {
		location = append(web.AppendID(location, id), ',')
	}
	c.ctx.Response.Header.SetBytesV(fasthttp.HeaderLocation, location[:len(location)-1])
	c.ctx.SetStatusCode(fasthttp.StatusCreated)
	c.ctx.SetContentType("application/json")
	web.AppendBody(c.ctx, func(body []byte) []byte {
		separator := `{"resources":["`
		for _, id := range ids {
			body, separator = web.AppendID(append(append(append(body, separator...), path...), '/'), id), `","`
		}
		if c.version == v1 {
			return append(body, `"],"partial":false}`...)
		}
		return append(body, `"]}`...)
	})
	return nil
}

type postedMessage struct {
	TTL   jsontext.Value `json:"ttl"`
	Delay jsontext.Value `json:"delay"`
	Body  jsontext.Value `json:"body"`
}

func (c *call) readPost(rules posting) (messages []engine.Message, err error) {
	body, err := c.postBody(rules)
	if err != nil {
		return nil, err
	}
	d := newDecoder(body)
	readList := func() error {
		messages = make([]engine.Message, 0, messagePaging.otherwise)
		return eachObject("message", d, func(posted *postedMessage) error {
			message, err := c.readMessage(posted, rules)
			messages = append(messages, message)
			if err == nil && c.version == v1 {
				return c.within(messagePaging, "the number of messages in a post", len(messages))
			}
			return err
		})
	}
	if c.version == v1 {
		err = readList()
	} else {
		err = eachMember(d, "messages", readList)
	}
	if err == nil && len(messages) == 0 {
		err = invalid("a post must have a JSON array of messages, with at least one message")
	}
	return messages, err
}

func (c *call) postBody(rules posting) (jsontext.Value, error) {
	switch size := len(c.ctx.PostBody()); {
	case c.version == v1:
		return c.requiredBody(jsontext.KindBeginArray, 2)
	case size > c.MessageBytes:
		return nil, c.within(messageSize, "the size of the request", size)
	case size > rules.requestBytes:
		return nil, invalid("the size of the request must be at most %d (the queue's %s), not %d", rules.requestBytes, postSizeKey, size)
	}
	return c.requiredBody(jsontext.KindBeginObject, 3)
}

// readTTL refuses early what the engine would, so that no queue is made in vain.
func (l *Limits) readTTL(plan engine.Plan, name string, value jsontext.Value, otherwise int) (int, error) {
	ttl, err := l.limited(name, value, messageTTL, otherwise)
	if limit := seconds(plan.Retention); err == nil && limit > 0 && ttl > limit {
		err = refuse(fasthttp.StatusForbidden, "%s is over the retention cap of %d seconds (plan limit, scope: queue)", name, limit)
	}
	return ttl, err
}

func (c *call) readMessage(posted *postedMessage, rules posting) (engine.Message, error) {
	if posted.Body == nil || compact(&posted.Body) != nil {
		return engine.Message{}, invalid("it needs a body")
	}
	ttl, err := c.readTTL(c.caller.Account.Plan(), "ttl", posted.TTL, rules.ttl)
	delay := rules.delay
	if err == nil && delay > 0 && posted.Delay != nil { // Zaqar delays only on a queue that has a default.
		delay, err = readDelay("delay", posted.Delay)
	}
	if err != nil {
		return engine.Message{}, err
	}
	message := engine.Message{Payload: posted.Body, TTL: duration(ttl), Delay: duration(delay), ExactDelay: rules.delay > 0, Sender: c.client}
	return message, c.within(messageSize, "the compact size of its body", len(posted.Body))
}
