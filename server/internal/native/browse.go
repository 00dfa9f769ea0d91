package native

import (
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/client"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

func messageShape(m engine.MessageInfo) client.MessageInfo {
	return client.MessageInfo{
		ID: m.ID.String(), State: string(m.State), Retries: m.Retries, Group: m.Group, Handle: string(m.Handle),
		CreatedAt: m.CreatedAt, VisibleAt: m.VisibleAt, LeaseExpiresAt: m.LeaseExpiresAt, ExpiresAt: m.ExpiresAt,
	}
}

func (c *call) listMessages() error {
	query, queryErr := c.readMessageQuery()
	wantsHandles, handleErr := c.queryBool("handle")
	if err := firstError(queryErr, handleErr); err != nil {
		return err
	}
	messages, more, err := c.spool.Messages(uninterrupted, c.queue, query)
	if err != nil {
		return err
	}
	var page client.Page[client.MessageInfo]
	for _, m := range messages {
		if !wantsHandles {
			m.Handle = ""
		}
		page.Items = append(page.Items, messageShape(m))
	}
	if more {
		page.Next = page.Items[len(page.Items)-1].ID
	}
	web.WriteJSON(c.ctx, fasthttp.StatusOK, page)
	return nil
}

func (c *call) readMessageQuery() (query engine.MessageQuery, err error) {
	if after := c.query("after"); len(after) > 0 {
		query.After, err = engine.ParseID(string(after))
	}
	state, stateErr := c.queryText("state")
	limit, limitErr := c.queryCount("limit", defaultPageSize)
	query.Limit = limit
	if state != "" {
		query.States = []engine.State{engine.State(state)}
	}
	return query, firstError(err, stateErr, limitErr)
}

func (c *call) inspect() error {
	handle, err := c.required(handleHeader)
	if err != nil {
		return err
	}
	m, payload, err := c.spool.Inspect(web.Reading(c.ctx), engine.Handle(handle))
	if err != nil {
		return err
	}
	c.setMessage(m, payload)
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
