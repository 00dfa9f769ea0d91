package native

import (
	"encoding/hex"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

func (c *call) send() error {
	message, wantsHandle, err := c.readMessage()
	if err == nil {
		err = c.checkSize(c.recipient(), message.Payload)
	}
	if err != nil {
		return err
	}
	c.messages = append(c.messages, message)
	receipt, err := c.sendMessages()
	if err == nil {
		c.sent(receipt, wantsHandle)
	}
	return err
}

func (c *call) recipient() engine.Source { return engine.Source{Topic: c.topic, Queue: c.queue} }

func (c *call) sendMessages() (engine.Receipt, error) {
	if c.topic != "" {
		options := c.publishOptions(c.topic)
		options.IdempotencyKey = string(c.headers[idempotencyHeader])
		return c.spool.PublishWith(web.Context(c.ctx), c.topic, options, c.messages...)
	}
	if key := c.headers[idempotencyHeader]; key != nil {
		return c.spool.SendOnce(web.Context(c.ctx), c.queue, string(key), c.messages...)
	}
	return c.spool.Send(web.Context(c.ctx), c.queue, c.messages...)
}

func (c *call) ackAndSend() (err error) {
	lease, leaseErr := c.required(leaseHeader)
	message, wantsHandle, messageErr := c.readMessage()
	c.queue, err = c.required(queueHeader)
	if err := firstError(leaseErr, err, messageErr); err != nil {
		return err
	}
	if err := c.guard.Check(c.queue, sending...); err != nil {
		return err
	}
	if err := c.checkSize(c.recipient(), message.Payload); err != nil {
		return err
	}
	receipt, err := c.spool.AckAndSend(web.Context(c.ctx), engine.Lease(lease), c.queue, message)
	if err == nil {
		c.sent(receipt, wantsHandle)
	} else if malformed := checkName("queue", c.queue); malformed != nil {
		// A bad name outranks a bad lease, unless another API made such a queue.
		if _, missing := c.spool.Queue(web.Context(c.ctx), c.queue); fault.KindOf(missing) == fault.QueueNotFound {
			return malformed
		}
	}
	return err
}

// readEnvelope reads the headers that a batch shares.
func (c *call) readEnvelope() (m engine.Message, err error) {
	m.Group = string(c.headers[groupHeader])
	m.Delay, err = c.delay()
	if text := c.headers[priorityHeader]; err == nil && text != nil {
		m.Priority, err = parsePriority("Bobbin-Priority", string(text))
	}
	if text := c.headers[deliverAtHeader]; err == nil && text != nil {
		m.DeliverAt, err = parseDeliverAt("Bobbin-Deliver-At", string(text))
	}
	if err == nil && (c.hasMessageHeaders || c.headers[typesHeader] != nil) {
		m.Headers, err = c.readMessageHeaders()
	}
	return m, err
}

// checkSize applies this API's own bound, unless the queue or the topic has one. The engine applies that.
func (c *call) checkSize(to engine.Source, payload []byte) error {
	if len(payload) <= maxPayloadBytes {
		return nil
	}
	bound, err := c.ownBound(to)
	if bound == 0 && (err == nil || fault.KindOf(err) == fault.QueueNotFound) {
		return fault.New(fault.TooLarge, "%s", payloadLimit.Refusal)
	}
	return err
}

func (c *call) ownBound(of engine.Source) (int, error) {
	if of.Topic != "" {
		config, err := c.spool.TopicConfig(web.Context(c.ctx), of.Topic)
		return config.MaxMessageBytes, err
	}
	config, err := c.spool.Config(web.Context(c.ctx), of.Queue)
	return config.MaxMessageBytes, err
}

func (c *call) readMessage() (message engine.Message, wantsHandle bool, err error) {
	message, err = c.readEnvelope()
	wantsHandle, handleErr := c.queryBool("handle")
	message.Payload, message.DedupKey = c.ctx.PostBody(), string(c.headers[dedupStringHeader])
	message.UniqueKey = string(c.headers[uniqueKeyHeader])
	if digits := c.headers[dedupHashHeader]; digits != nil {
		hash, notHex := hex.AppendDecode(nil, digits)
		if notHex != nil || len(hash) != len(message.DedupHash) {
			return message, false, invalid("%s must be 32 hex digits: the first 16 bytes of the key's SHA-256", c.spelled(dedupHashHeader))
		}
		message.DedupHash = (*[16]byte)(hash)
	}
	return message, wantsHandle, firstError(err, handleErr)
}

// sent answers 200 only if nothing was stored: clients tell a duplicate by it.
func (c *call) sent(receipt engine.Receipt, wantsHandle bool) {
	c.setID(receipt.IDs[0])
	if receipt.Repeat || len(receipt.Duplicates) > 0 {
		return
	}
	c.ctx.SetStatusCode(fasthttp.StatusCreated)
	if wantsHandle {
		c.ctx.Response.Header.Set("Spooler-Handle", string(receipt.Handle(0)))
	}
}
