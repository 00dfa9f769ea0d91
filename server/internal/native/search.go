package native

import (
	"fmt"
	"unicode/utf8"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/client"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

func (c *call) storedShape(m engine.MessageInfo, size, offset int, part []byte) client.StoredMessage {
	shape := client.StoredMessage{MessageInfo: c.messageShape(m), Size: size, Offset: offset}
	if utf8.Valid(part) {
		shape.Body = new(string(part))
	} else {
		shape.BodyBase64 = part
	}
	if m.Details != nil {
		shape.Holds, shape.Origin = m.Details.Receives, m.Details.Origin
	}
	return shape
}

func (c *call) describeMessage() error {
	id, err := c.spool.ParseAnyID(c.item)
	if err != nil {
		return err
	}
	found, err := c.spool.Lookup(web.Context(c.ctx), c.queue, id)
	if err != nil {
		return err
	} else if len(found) == 0 {
		return &client.Error{
			Status: fasthttp.StatusNotFound, Kind: "message_not_found",
			Message: fmt.Sprintf("queue %q has no message %s", c.queue, id),
		}
	}
	web.WriteJSON(c.ctx, fasthttp.StatusOK, c.storedShape(found[0].MessageInfo, len(found[0].Payload), 0, found[0].Payload))
	return nil
}

// search takes its text in the body, since proxies log URLs and payloads can be private.
func (c *call) search() (err error) {
	var asked client.SearchQuery
	if err := c.readJSON(&asked); err != nil {
		return err
	}
	query := engine.MessageQuery{Limit: asked.Limit, Error: asked.Error}
	if asked.State != "" {
		query.States = []engine.State{engine.State(asked.State)}
	}
	if asked.After != "" {
		query.After, err = c.spool.ParseAnyID(asked.After)
		if err != nil {
			return err
		}
	}
	result, err := c.find(asked.Text, query)
	if err != nil {
		return err
	}
	page := client.SearchPage{Searched: result.Searched}
	for _, hit := range result.Hits {
		page.Items = append(page.Items, c.storedShape(hit.MessageInfo, hit.Size, hit.Offset, hit.Excerpt))
	}
	if result.Next != (engine.ID{}) {
		page.Next = result.Next.String()
	}
	web.WriteJSON(c.ctx, fasthttp.StatusOK, page)
	return nil
}

// find takes a text that is the SQS MessageId of a message of the queue to mean that message.
func (c *call) find(text string, query engine.MessageQuery) (engine.SearchResult, error) {
	if id, err := c.spool.ParseAnyID(text); err == nil && text != id.String() && id.Seq > query.After.Seq {
		only := query
		only.After, only.Limit = engine.ID{Epoch: id.Epoch, Seq: id.Seq - 1}, 1
		result, err := c.spool.Search(web.Context(c.ctx), c.queue, "", only)
		if err != nil || (len(result.Hits) == 1 && result.Hits[0].ID == id) {
			return engine.SearchResult{Hits: result.Hits, Searched: result.Searched}, err
		}
	}
	return c.spool.Search(web.Context(c.ctx), c.queue, text, query)
}
