package native

import (
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/client"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

func scheduleShape(s engine.Schedule) client.Schedule {
	m, texts := &s.Message, textsOf(s.Message.Headers)
	shape := client.Schedule{
		Name: s.Name, Cron: s.Cron, TimeZone: s.TimeZone, Paused: s.Paused, Next: s.Next, Headers: texts.Headers, HeaderTypes: texts.Types,
		DelaySeconds: int64(m.Delay / time.Second), Group: m.Group, Priority: m.Priority, UniqueKey: m.UniqueKey,
	}
	if utf8.Valid(m.Payload) {
		shape.Body = new(string(m.Payload))
	} else {
		shape.BodyBase64 = m.Payload
	}
	return shape
}

func (c *call) setSchedule(queue engine.SeenQueue) error {
	var given struct {
		Cron     string `json:"cron"`
		TimeZone string `json:"timeZone"`
		Paused   bool   `json:"paused"`
		messageFields
		// Clients write back the schedule that they have read.
		Name string         `json:"name"`
		Next jsontext.Value `json:"next"`
	}
	if err := c.readJSON(&given); err != nil {
		return err
	}
	if given.Name != "" && given.Name != c.item {
		return invalid("the name in the body, %.80q, is not the one in the path", given.Name)
	}
	if given.Body == nil && given.BodyBase64 == nil {
		given.Body = new("")
	}
	message, err := given.message(engine.Message{})
	if err != nil {
		return err
	}
	asked := engine.Schedule{Name: c.item, Cron: given.Cron, TimeZone: given.TimeZone, Paused: given.Paused, Message: message}
	set, created, err := queue.SetSchedule(uninterrupted, asked)
	if err != nil {
		return err
	}
	status := fasthttp.StatusOK
	if created {
		status = fasthttp.StatusCreated
	}
	web.WriteJSON(c.ctx, status, scheduleShape(set))
	return nil
}

func (c *call) describeSchedule() error {
	found, err := c.spool.Schedule(uninterrupted, c.queue, c.item)
	if err == nil {
		web.WriteJSON(c.ctx, fasthttp.StatusOK, scheduleShape(found))
	}
	return err
}

func (c *call) listSchedules() error {
	limit, err := c.queryCount("limit", defaultPageSize)
	if err != nil {
		return err
	}
	found, more, err := c.spool.Schedules(uninterrupted, c.queue, string(c.query("after")), limit)
	if err != nil {
		return err
	}
	var page client.Page[client.Schedule]
	for _, schedule := range found {
		page.Items = append(page.Items, scheduleShape(schedule))
	}
	if more {
		page.Next = found[len(found)-1].Name
	}
	web.WriteJSON(c.ctx, fasthttp.StatusOK, page)
	return nil
}

func (c *call) deleteSchedule(queue engine.SeenQueue) error {
	return c.done(queue.DeleteSchedule(uninterrupted, c.item))
}
