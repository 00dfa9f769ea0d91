package native

import (
	"context"
	"errors"
	"regexp"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/client"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

const (
	defaultPageSize = 100
	maxMatchBytes   = 1024
	maxMatchTime    = 5 * time.Second
)

func spoolShape(spool *engine.Spool) (client.Spool, error) {
	info, err := spool.Describe(uninterrupted)
	return showSpool(info), err
}

func showSpool(info engine.SpoolInfo) client.Spool {
	return client.Spool{Name: info.Name, QueueCount: info.Queues, Stats: client.Stats(info.Stats)}
}

func (c *call) describeSpool() error {
	info, err := c.spool.DescribeSome(uninterrupted, c.caller.Narrowing())
	web.WriteJSON(c.ctx, fasthttp.StatusOK, showSpool(info))
	return err
}

// queueReply is a client.Queue whose settings come straight from their declaration.
type queueReply struct {
	client.Queue
	Settings map[string]any `json:"settings"`
}

func queueShape(q engine.QueueInfo) queueReply {
	shape := client.Queue{Name: q.Name, UID: q.UID, CreatedAt: q.CreatedAt, State: "active", Stats: client.Stats(q.Stats)}
	if q.Draining {
		shape.State = "draining"
	}
	shape.DeadLetter = client.DeadLetter{Queue: q.Settings.DeadLetter.Queue, MaxAttempts: q.Settings.DeadLetter.MaxAttempts}
	return queueReply{shape, settingsShape(q)}
}

func (c *call) describeQueue() error {
	queue, err := c.spool.Queue(uninterrupted, c.queue)
	if err == nil {
		web.WriteJSON(c.ctx, fasthttp.StatusOK, queueShape(queue))
	}
	return err
}

func (c *call) listQueues() error {
	limit, limitErr := c.queryCount("limit", defaultPageSize)
	match, matchErr := matcher(c.query("match"))
	order, orderErr := c.queryText("order")
	target, targetErr := c.queryText("deadLettersTo")
	if err := firstError(limitErr, matchErr, orderErr, targetErr); err != nil {
		return err
	}
	bounded, cancel := context.WithTimeout(uninterrupted, maxMatchTime)
	defer cancel()
	queues, more, err := c.findQueues(bounded, order, engine.QueueQuery{After: string(c.query("after")), DeadLettersTo: target, Match: c.describable(match), Limit: limit})
	if err != nil {
		return unlessTooSlow(err)
	}
	var page client.Page[queueReply]
	for _, queue := range queues {
		page.Items = append(page.Items, queueShape(queue))
	}
	if more {
		page.Next = queues[len(queues)-1].Name
	}
	web.WriteJSON(c.ctx, fasthttp.StatusOK, page)
	return nil
}

// unlessTooSlow passes on the error of a listing, or explains that it ran out of time.
func unlessTooSlow(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fault.New(fault.Unavailable, "the listing took over %s (fixed bound, scope: request); use a simpler match, or try again", maxMatchTime)
	}
	return err
}

func (c *call) findQueues(ctx context.Context, order string, query engine.QueueQuery) (queues []engine.QueueInfo, more bool, err error) {
	if order == "" {
		return c.spool.Queues(ctx, query)
	} else if query.After != "" {
		return nil, false, invalid("a listing with an order has one page, so it takes no after; raise limit, or narrow it with match")
	}
	queues, err = c.spool.TopQueues(ctx, engine.Order(order), query)
	return queues, false, err
}

func matcher(expression []byte) (func(string) bool, error) {
	if len(expression) == 0 {
		return nil, nil
	}
	if len(expression) > maxMatchBytes {
		return nil, invalid("match is at most %d bytes (fixed bound, scope: request)", maxMatchBytes)
	}
	compiled, err := regexp.Compile(string(expression))
	if err != nil {
		return nil, invalid("match is not an RE2 expression: %.200v", err)
	}
	return compiled.MatchString, nil
}

func (c *call) createQueue() error {
	if err := checkName("queue", c.queue); err != nil {
		return err
	}
	change, err := c.readSettings()
	if err != nil {
		return err
	}
	settings := engine.DefaultSettings()
	if err := c.applySettings(change, &settings); err != nil {
		return err
	}
	queue, err := c.spool.CreateQueue(uninterrupted, c.queue, settings)
	if err == nil {
		c.writeQueue(fasthttp.StatusCreated, queue, change)
	}
	return err
}

func (c *call) updateQueue() error {
	change, err := c.readSettings()
	if err != nil {
		return err
	}
	uid, err := c.queryText("uid")
	if err != nil {
		return err
	}
	if change.isEmpty() {
		return invalid("give a JSON object with at least one setting to change")
	}
	var refusal error
	err = c.spool.UpdateQueue(uninterrupted, c.queue, uid, func(settings *engine.Settings) { refusal = c.applySettings(change, settings) })
	if err := firstError(err, refusal); err != nil || !change.push.madeSecret() {
		return c.done(err)
	}
	queue, err := c.spool.Queue(uninterrupted, c.queue)
	if err != nil { // The change has been made, and its secret is not known.
		return fault.New(fault.Unconfirmed, "the push has been set, but its new secret could not be shown; set it again with a secret")
	}
	c.writeQueue(fasthttp.StatusOK, queue, change)
	return nil
}

// writeQueue shows the secret of a push, if the change has made it.
func (c *call) writeQueue(status int, queue engine.QueueInfo, change settingsChange) {
	shape := queueShape(queue)
	if change.push.madeSecret() {
		shown := pushShape(queue.Settings.Push)
		shown.Secret = change.push.newSecret
		shape.Settings[pushSetting] = shown
		c.ctx.Response.Header.Set(fasthttp.HeaderCacheControl, "no-store")
	}
	web.WriteJSON(c.ctx, status, shape)
}

// countExpiring tells how many messages a change of retention would remove at once.
func (c *call) countExpiring() error {
	given := c.query("retentionSeconds")
	seconds, err := fasthttp.ParseUint(given)
	if err != nil {
		return invalid("give retentionSeconds as a whole number, not %.64q", given)
	}
	// To the engine, no name means every queue.
	if c.queue == "" {
		return checkName("queue", c.queue)
	}
	count, err := c.spool.WouldExpire(uninterrupted, c.queue, fromSeconds(int64(seconds)))
	if err != nil {
		return err
	}
	web.WriteJSON(c.ctx, fasthttp.StatusOK, map[string]int64{"messages": count})
	return nil
}

func (c *call) deleteQueue(queue engine.SeenQueue) error {
	mode := string(c.query("mode"))
	if mode != "force" && mode != "drain" {
		return invalid("give mode=force to drop the queue's messages, or mode=drain to delete it once it is empty")
	}
	gone, err := queue.Delete(uninterrupted, mode == "drain")
	if gone || err != nil {
		return c.done(err)
	}
	c.ctx.SetStatusCode(fasthttp.StatusAccepted)
	return nil
}
