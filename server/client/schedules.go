package client

import (
	"context"
	"net/url"
	"time"

	"github.com/valyala/fasthttp"
)

// Schedule sends a message to a queue by the clock: exactly one at each tick.
type Schedule struct {
	Name string `json:"name,omitzero"`
	// Cron has five fields, or is such as "@hourly" or "@every 90s".
	Cron string `json:"cron"`
	// TimeZone is a name such as "Europe/Berlin". The default is UTC.
	TimeZone string `json:"timeZone,omitzero"`
	Paused   bool   `json:"paused"`

	// The rest is the message. Its payload, of up to 64 KiB, is in Body if it is
	// UTF-8, and otherwise in BodyBase64, decoded.
	Body         *string     `json:"body,omitzero"`
	BodyBase64   []byte      `json:"bodyBase64,omitzero"`
	Headers      Headers     `json:"headers,omitempty"`
	HeaderTypes  HeaderTypes `json:"headerTypes,omitempty"`
	DelaySeconds int64       `json:"delaySeconds,omitzero"`
	Group        string      `json:"group,omitzero"`
	Priority     int         `json:"priority,omitzero"`
	// UniqueKey skips a tick while the message of an earlier one is not done.
	UniqueKey string `json:"uniqueKey,omitzero"`

	// Next has the coming ticks, up to five. SetSchedule ignores it.
	Next []time.Time `json:"next"`
}

func (c *Client) scheduleCall(method, queue, name string) *call {
	return c.newCall(method, queuePath(queue), "/schedules/", url.PathEscape(name))
}

// SetSchedule makes a schedule, or replaces the one of its name. If its times stay
// the same so does its next tick, so a program can set its schedules at every start.
func (c *Client) SetSchedule(ctx context.Context, queue string, schedule Schedule) (Schedule, error) {
	return fetchJSON[Schedule](ctx, c.scheduleCall(fasthttp.MethodPut, queue, schedule.Name).jsonBody(schedule))
}

// Schedule returns one of a queue's. If there is none, the error's kind is "schedule_not_found".
func (c *Client) Schedule(ctx context.Context, queue, name string) (Schedule, error) {
	return fetchJSON[Schedule](ctx, c.scheduleCall(fasthttp.MethodGet, queue, name))
}

// Schedules lists a queue's by name. After is empty, or the Next of the page before.
func (c *Client) Schedules(ctx context.Context, queue, after string) (Page[Schedule], error) {
	return fetchJSON[Page[Schedule]](ctx, c.newCall(fasthttp.MethodGet, queuePath(queue), "/schedules", queryString("after", after)))
}

// DeleteSchedule removes a schedule. The messages that it has sent stay.
func (c *Client) DeleteSchedule(ctx context.Context, queue, name string) error {
	return c.AsSeen(queue, Seen{}).DeleteSchedule(ctx, name)
}
