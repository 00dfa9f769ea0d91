package native

import (
	"bytes"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/internal/frames"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

func (c *call) sendBatch() error {
	envelope, err := c.readEnvelope()
	if err == nil {
		err = c.readBatch(envelope)
	}
	if err == nil && len(c.messages) == 0 {
		err = invalid("a batch holds 1 to %d messages, not 0 (fixed bound, scope: request)", maxBatchMessages)
	}
	if err != nil {
		return err
	}
	receipt, err := c.sendMessages()
	if err != nil {
		return err
	}
	if !receipt.Repeat {
		c.ctx.SetStatusCode(fasthttp.StatusCreated)
	}
	c.ctx.SetContentType("application/json")
	web.AppendBody(c.ctx, func(body []byte) []byte { return appendReceipt(body, receipt) })
	return nil
}

// appendReceipt needs no encoder: ids and places have nothing to escape.
func appendReceipt(body []byte, receipt engine.Receipt) []byte {
	separator := `{"ids":["`
	for _, id := range receipt.IDs {
		body, separator = web.AppendID(append(body, separator...), id), `","`
	}
	body, separator = append(body, '"'), `],"duplicates":[`
	for _, place := range receipt.Duplicates {
		body, separator = strconv.AppendInt(append(body, separator...), int64(place), 10), ","
	}
	return append(body, "]}"...)
}

func (c *call) readBatch(envelope engine.Message) error {
	if coding := c.ctx.Request.Header.ContentEncoding(); len(coding) > 0 && !bytes.EqualFold(coding, []byte("identity")) {
		return invalid("a batch cannot be sent with Content-Encoding %.64q; send it uncompressed", coding)
	}
	mediaType, _, _ := bytes.Cut(c.ctx.Request.Header.ContentType(), []byte(";"))
	switch string(bytes.ToLower(bytes.TrimSpace(mediaType))) {
	case frames.ContentType:
		return c.readFrames(envelope)
	case frames.DescribedContentType:
		return c.readDescribedFrames(envelope)
	case "application/x-ndjson":
		return c.readLines(envelope)
	case "application/json":
		return c.readJSON(&struct {
			Messages *jsonList `json:"messages"`
		}{&jsonList{"messages", func(d *jsontext.Decoder) error { return c.readElement(d, envelope) }}})
	}
	return invalid("the Content-Type of a batch must be application/json, application/x-ndjson, %s or %s, not %.64q", frames.ContentType, frames.DescribedContentType, mediaType)
}

// add refuses as it goes, so a body of a million tiny messages costs nothing.
func (c *call) add(message engine.Message) error {
	index := len(c.messages)
	if index == maxBatchMessages {
		return invalid("message at index %d: a batch holds 1 to %d messages (fixed bound, scope: request)", index, maxBatchMessages)
	}
	c.messages = append(c.messages, message)
	return atIndex(index, c.checkSize(c.recipient(), message.Payload))
}

// atIndex names the message in a refusal of its content, and passes on any other error.
func atIndex(index int, err error) error {
	if err == nil {
		return nil
	}
	if kind := fault.KindOf(err); kind == fault.Invalid || kind == fault.TooLarge {
		return fault.New(kind, "message at index %d: %v", index, err)
	}
	return err
}

func (c *call) readFrames(message engine.Message) error {
	for rest := c.ctx.PostBody(); len(rest) > 0; {
		var whole bool
		message.Payload, rest, whole = frames.Cut(rest)
		if !whole {
			return invalid("message at index %d: the body ends within its frame", len(c.messages))
		}
		if err := c.add(message); err != nil {
			return err
		}
	}
	return nil
}

func (c *call) readDescribedFrames(shared engine.Message) error {
	for rest := c.ctx.PostBody(); len(rest) > 0; {
		words, afterWords, _ := frames.Cut(rest)
		payload, afterPayload, whole := frames.Cut(afterWords)
		if !whole {
			return invalid("message at index %d: the body ends within its two frames", len(c.messages))
		}
		var fields messageFields
		if err := frames.EachWord(string(words), fields.readWord); err != nil {
			return atIndex(len(c.messages), invalid("%v", err))
		}
		message, err := fields.options(shared)
		if err != nil {
			return atIndex(len(c.messages), err)
		}
		message.Payload, rest = payload, afterPayload
		if err := c.add(message); err != nil {
			return err
		}
	}
	return nil
}

func (c *call) readLines(message engine.Message) error {
	return c.eachLine(func(line []byte) error {
		message.Payload = line
		return c.add(message)
	})
}

// eachLine visits the lines that are not blank, without their LF or CRLF.
func (c *call) eachLine(visit func([]byte) error) error {
	text, err := web.Text(c.ctx.PostBody())
	if err != nil {
		return invalid("the body is not text: %v", err)
	}
	for line := range bytes.Lines(text) {
		line = bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r"))
		if len(bytes.Trim(line, " \t\r")) == 0 {
			continue
		}
		if bytes.IndexByte(line, 0) >= 0 {
			return invalid("message at index %d: it has a NUL byte, so the body is binary or UTF-16 and cannot be split into lines; save it as UTF-8, or send frames", len(c.messages))
		}
		if bytes.IndexByte(line, '\r') >= 0 {
			return invalid("message at index %d: it has a bare CR, which may or may not end a line; end lines with LF or CRLF", len(c.messages))
		}
		if err := visit(line); err != nil {
			return err
		}
	}
	return nil
}

func (c *call) readElement(d *jsontext.Decoder, shared engine.Message) error {
	var element messageFields
	if err := json.UnmarshalDecode(d, &element); err != nil {
		return atIndex(len(c.messages), invalid("%s", web.DescribeJSONError(err)))
	}
	message, err := element.message(shared)
	if err != nil {
		return atIndex(len(c.messages), err)
	}
	return c.add(message)
}

// jsonList reads a JSON array one element at a time, so that a long one can be refused early.
type jsonList struct {
	name        string
	readElement func(*jsontext.Decoder) error
}

func (list *jsonList) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	if opening, err := d.ReadToken(); err != nil {
		return err
	} else if opening.Kind() != '[' {
		return invalid("%s must be a JSON array", list.name)
	}
	for d.PeekKind() != ']' {
		if err := list.readElement(d); err != nil {
			return err
		}
	}
	_, err := d.ReadToken()
	return err
}
