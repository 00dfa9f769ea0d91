package native

import (
	"time"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/client"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

func (c *call) describeHistory() error {
	info, err := c.spool.History(uninterrupted)
	if err != nil {
		return err
	}
	shape := client.History{
		Settings: client.HistorySettings{
			Enabled: &info.Enabled, KeepPayloads: &info.KeepPayloads, MaxAgeSeconds: new(int64(info.MaxAge / time.Second)), MaxBytes: &info.MaxBytes,
		},
		First: info.First, Last: info.Last, Since: info.Since, PayloadsSince: info.PayloadsSince, Bytes: info.Bytes,
	}
	for _, gap := range info.Gaps {
		shape.Gaps = append(shape.Gaps, client.Gap(gap))
	}
	web.WriteJSON(c.ctx, fasthttp.StatusOK, shape)
	return nil
}

func (c *call) configureHistory() error {
	var change client.HistorySettings
	if err := c.readJSON(&change); err != nil {
		return err
	}
	return c.done(c.spool.ConfigureHistory(uninterrupted, func(s *engine.HistorySettings) {
		setIfGiven(&s.Enabled, change.Enabled)
		setIfGiven(&s.KeepPayloads, change.KeepPayloads)
		setIfGiven(&s.MaxBytes, change.MaxBytes)
		if change.MaxAgeSeconds != nil {
			s.MaxAge = fromSeconds(*change.MaxAgeSeconds)
		}
	}))
}

func setIfGiven[T any](field, given *T) {
	if given != nil {
		*field = *given
	}
}

func (c *call) describeMessageHistory() error {
	id, idErr := c.spool.ParseAnyID(c.item)
	afterText, textErr := c.queryText("after")
	after, afterErr := optional(afterText, engine.ParsePosition)
	if err := firstError(idErr, textErr, afterErr); err != nil {
		return err
	}
	page, err := c.spool.MessageHistory(uninterrupted, c.queue, id, after)
	if err != nil {
		return err
	}
	shape := client.MessageHistory{ID: id.String(), SQSMessageID: c.spool.UUID(id), Complete: page.Complete}
	texts := textsOf(page.Headers)
	shape.Headers, shape.HeaderTypes = texts.Headers, texts.Types
	for _, e := range page.Events {
		if shown, told := tell(&c.guard, e); told {
			shape.Items = append(shape.Items, shown)
		} else {
			shape.Complete, shape.Headers, shape.HeaderTypes = false, nil, nil
		}
	}
	if page.More {
		shape.Next = page.Events[len(page.Events)-1].Position.String()
	}
	web.WriteJSON(c.ctx, fasthttp.StatusOK, shape)
	return nil
}

// optional parses text, or returns the zero value if it is empty.
func optional[T any](text string, parse func(string) (T, error)) (value T, err error) {
	if text == "" {
		return value, nil
	}
	return parse(text)
}

func idText(id engine.ID) string {
	if id == (engine.ID{}) {
		return ""
	}
	return id.String()
}

// EventShape is an event as the API shows it.
func EventShape(e engine.Event) client.Event {
	shape := client.Event{
		Position: e.Position.String(), Time: e.Time, Kind: e.Kind, Queue: e.Queue, ID: idText(e.ID), State: string(e.State),
		Until: e.Until, Group: e.Group, OtherQueue: e.OtherQueue, NewID: idText(e.NewID), Lost: client.Gap(e.Lost),
		Priority: e.Priority, UniqueKey: e.UniqueKey, Error: e.Error, Schedule: e.Schedule,
		Topic: e.Topic, Subscription: e.Subscription, Original: idText(e.Original), Filtered: e.Filtered, Replayed: e.Replayed,
	}
	if e.Kind == "sent" || e.Kind == "published" {
		shape.Size = new(e.Size)
	}
	return shape
}
