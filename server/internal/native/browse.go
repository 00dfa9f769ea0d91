package native

import (
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/client"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

func (c *call) messageShape(m engine.MessageInfo) client.MessageInfo {
	texts := textsOf(m.Details.Headers())
	return client.MessageInfo{
		ID: m.ID.String(), State: string(m.State), Retries: m.Retries, Group: m.Group, Handle: string(m.Handle),
		CreatedAt: m.CreatedAt, VisibleAt: m.VisibleAt, LeaseExpiresAt: m.LeaseExpiresAt, ExpiresAt: m.ExpiresAt,
		SQSMessageID: c.spool.UUID(m.ID), Priority: m.Priority, UniqueKey: m.UniqueKey, LastError: m.LastError,
		Headers: texts.Headers, HeaderTypes: texts.Types,
	}
}

func (c *call) listMessages() error {
	query, queryErr := c.readMessageQuery()
	wantsHandles, handleErr := c.queryBool("handle")
	wantsHeaders, headersErr := c.queryBool("headers")
	if err := firstError(queryErr, handleErr, headersErr); err != nil {
		return err
	}
	messages, more, err := c.findMessages(query, wantsHeaders)
	if err != nil {
		return err
	}
	var page client.Page[client.MessageInfo]
	for _, m := range messages {
		if !wantsHandles {
			m.Handle = ""
		}
		page.Items = append(page.Items, c.messageShape(m))
	}
	if more {
		page.Next = page.Items[len(page.Items)-1].ID
	}
	web.WriteJSON(c.ctx, fasthttp.StatusOK, page)
	return nil
}

// findMessages reads payloads only if it needs the headers, which are stored with them.
func (c *call) findMessages(query engine.MessageQuery, withHeaders bool) (messages []engine.MessageInfo, more bool, err error) {
	if !withHeaders {
		return c.spool.Messages(uninterrupted, c.queue, query)
	}
	for {
		result, err := c.spool.Search(web.Context(c.ctx), c.queue, "", query)
		for _, hit := range result.Hits {
			messages = append(messages, hit.MessageInfo)
		}
		more, query.After = result.Next != engine.ID{}, result.Next
		if len(messages) > 0 || !more { // A step finds none if they all went while it read them.
			return messages, more, err
		}
	}
}

func (c *call) readMessageQuery() (query engine.MessageQuery, err error) {
	if after := c.query("after"); len(after) > 0 {
		query.After, err = engine.ParseID(string(after))
	}
	state, stateErr := c.queryText("state")
	limit, limitErr := c.queryCount("limit", defaultPageSize)
	text, textErr := c.queryText("error")
	query.Limit, query.Error = limit, text
	if state != "" {
		query.States = []engine.State{engine.State(state)}
	}
	return query, firstError(err, stateErr, limitErr, textErr)
}

func (c *call) inspect() error {
	handle, err := c.required(handleHeader)
	if err != nil {
		return err
	}
	m, payload, err := c.spool.Inspect(web.Context(c.ctx), engine.Handle(handle))
	if err != nil {
		return err
	}
	c.setMessage(m, payload)
	c.ctx.Response.Header.Set("Bobbin-Sqs-Message-Id", c.spool.UUID(m.ID))
	if m.UniqueKey != "" {
		c.ctx.Response.Header.Set("Bobbin-Unique-Key", m.UniqueKey)
	}
	c.ctx.Response.Header.Set("Spooler-Message-State", string(m.State))
	c.setTime("Spooler-Message-Visible-At", m.VisibleAt)
	c.setTime("Spooler-Lease-Expires-At", m.LeaseExpiresAt)
	c.setTime("Spooler-Message-Expires-At", m.ExpiresAt)
	return nil
}

func (c *call) recover() error {
	handle, handleErr := c.required(handleHeader)
	delay, delayErr := c.delay()
	if err := firstError(handleErr, delayErr); err != nil {
		return err
	}
	return c.done(c.spool.Recover(uninterrupted, engine.Handle(handle), delay))
}
