package zaqar

import (
	"cmp"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/access"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// message has no other keys, as the Python client fails on one that it does not know.
type message struct {
	ID   string `json:"id,omitzero"`
	Href string `json:"href,omitzero"`
	TTL  int    `json:"ttl"`
	Age  int    `json:"age"`
	Body any    `json:"body"`

	// These are for a pop alone.
	ClaimCount *int           `json:"claim_count,omitzero"`
	ClaimID    jsontext.Value `json:"claim_id,omitzero"`
}

func (c *call) messagePath(id engine.ID) string {
	return c.queuePath(c.queue) + "/messages/" + id.String()
}

// show puts messages in Zaqar's shape. A claimed message's href names its claim from
// v1.1 on, and on v1 only in a reply about that claim.
func (c *call) show(stored []engine.Stored, inClaim bool) []message {
	shown := make([]message, len(stored))
	for i := range stored {
		s, details := &stored[i], cmp.Or(stored[i].Details, &engine.Details{})
		m := message{Href: c.messagePath(s.ID), TTL: seconds(details.TTL), Age: seconds(s.Age), Body: bodyOf(s.Payload, details.Sender != 0)}
		if m.TTL == 0 { // Another API sent it.
			m.TTL = c.MessageTTL
			if !s.ExpiresAt.IsZero() {
				m.TTL = seconds(s.ExpiresAt.Sub(s.CreatedAt))
			}
		}
		if c.version > v1 {
			m.ID = s.ID.String()
		}
		if details.Claim != 0 && (inClaim || c.version > v1) {
			m.Href += "?claim_id=" + formatClaimID(details.Claim)
		}
		shown[i] = m
	}
	return shown
}

// encodingKey marks a payload from another API that is wrapped to pass as JSON.
const encodingKey = "bobbin_encoding"

// bodyOf returns a payload as JSON. One from another API is wrapped if it is not
// JSON, or if it could be mistaken for a wrapper.
func bodyOf(payload []byte, posted bool) any {
	switch {
	case checkJSON(payload, 0) == nil && (posted || !looksWrapped(payload)):
		return jsontext.Value(payload)
	case utf8.Valid(payload):
		return object{encodingKey: "text", "data": string(payload)}
	}
	return object{encodingKey: "base64", "data": payload}
}

// looksWrapped must parse the payload, as the key could be written with escapes.
func looksWrapped(payload jsontext.Value) bool {
	var members map[string]jsontext.Value
	return payload.Kind() == jsontext.KindBeginObject && decode(payload, &members) == nil && members[encodingKey] != nil
}

// replyMessages answers with a bare array on v1, and an object from v1.1 on.
func (c *call) replyMessages(status int, messages []message) error {
	if c.version == v1 {
		return c.reply(status, messages)
	}
	return c.reply(status, object{"messages": messages})
}

// parseID returns the zero ID, which is no message's, for one that is malformed.
func parseID(text string) engine.ID {
	if id, err := engine.ParseID(text); err == nil && id.String() == text {
		return id
	}
	return engine.ID{}
}

// ids takes both ids=a,b and ids=a&ids=b.
func (c *call) ids() (ids []engine.ID, err error) {
	for _, list := range c.ctx.QueryArgs().PeekMulti("ids") {
		for text := range strings.FieldsFuncSeq(string(list), func(r rune) bool { return r == ',' }) {
			ids = append(ids, parseID(text))
		}
	}
	if len(ids) > 0 {
		err = c.within(messagePaging, "the number of ids", len(ids))
	}
	return ids, err
}

func (c *call) lookup(ids ...engine.ID) ([]message, error) {
	found, err := ask(c, func(spool *engine.Spool) ([]engine.Stored, error) {
		return spool.Lookup(web.Context(c.ctx), c.queue, ids...)
	})
	return c.show(found, false), unlessMissing(err)
}

func (c *call) noSuchMessage() error {
	return refuse(fasthttp.StatusNotFound, "queue %.80q has no such message", c.queue)
}

func (c *call) getMessage() error {
	found, err := c.lookup(parseID(c.subject))
	if err != nil {
		return err
	}
	if len(found) == 0 {
		return c.noSuchMessage()
	}
	return c.reply(fasthttp.StatusOK, found[0])
}

func (c *call) getMessages() error {
	ids, err := c.ids()
	if err != nil {
		return err
	} else if len(ids) == 0 {
		return c.listMessages()
	}
	found, err := c.lookup(ids...)
	switch {
	case err != nil:
		return err
	case len(found) > 0:
		return c.replyMessages(fasthttp.StatusOK, found)
	case c.version == v1:
		return c.noContent()
	}
	return c.noSuchMessage()
}

func (c *call) readListing() (query engine.MessageQuery, err error) {
	if c.client == 0 {
		return query, errNoClient
	}
	echo, echoErr := c.flag("echo")
	claimed, claimedErr := c.flag("include_claimed")
	delayed, delayedErr := c.flag("include_delayed")
	if c.version < v2 {
		delayed, delayedErr = false, nil
	}
	query.States = []engine.State{engine.Visible}
	if claimed {
		query.States = append(query.States, engine.Pending)
	}
	if delayed {
		query.States = append(query.States, engine.Delayed)
	}
	if !echo {
		query.NotFrom = c.client
	}
	if marker := c.parameter("marker"); marker != "" {
		query.After = cmp.Or(parseID(marker), engine.ID{Seq: ^uint64(0)}) // Nothing follows a bad one.
	}
	query.Limit, err = c.count("limit", messagePaging)
	return query, cmp.Or(err, echoErr, claimedErr, delayedErr)
}

func (c *call) listMessages() error {
	query, err := c.readListing()
	if err != nil {
		return err
	}
	page, err := ask(c, func(spool *engine.Spool) ([]engine.Stored, error) {
		return spool.Read(web.Context(c.ctx), c.queue, query)
	})
	var links []link
	switch {
	case err != nil && (c.version == v1 || !missing(err)):
		return err
	case len(page) > 0:
		links = c.next(page[len(page)-1].ID.String())
	case c.version == v1:
		return c.noContent()
	}
	return c.reply(fasthttp.StatusOK, object{"messages": c.show(page, false), "links": links})
}

func (c *call) deleteMessage() error {
	var claim engine.ClaimID
	if text := c.parameter("claim_id"); text != "" {
		claim = parseClaimID(text)
	} else if err := c.caller.Needs(access.Manage); err != nil {
		return err
	}
	return unlessMissing(c.tell(func(spool *engine.Spool) error {
		return spool.AckClaimed(web.Context(c.ctx), c.queue, parseID(c.subject), claim)
	}))
}

func (c *call) deleteMessages() error {
	ids, err := c.ids()
	switch popping := c.version > v1 && c.parameter("pop") != ""; {
	case err != nil:
		return err
	case popping == (len(ids) > 0):
		return invalid("give the ids of the messages to delete or, from v1.1 on, how many to pop, but not both")
	case popping:
		return c.pop()
	case c.caller.Needs(access.Manage) != nil: // This ignores claims.
		return c.caller.Needs(access.Manage)
	}
	return unlessMissing(c.tell(func(spool *engine.Spool) error { return spool.DiscardByID(uninterrupted, c.queue, ids...) }))
}

func (c *call) pop() error {
	count, err := c.count("pop", messagePaging)
	if err != nil {
		return err
	}
	popped, err := ask(c, func(spool *engine.Spool) ([]engine.Stored, error) {
		return spool.Pop(web.Context(c.ctx), c.queue, count)
	})
	if err != nil && !missing(err) {
		return err
	}
	shown := c.show(popped, false)
	for i := range shown {
		shown[i].Href, shown[i].ClaimCount, shown[i].ClaimID = "", new(popped[i].Details.Receives-1), jsontext.Value("null")
	}
	return c.replyMessages(fasthttp.StatusOK, shown)
}
