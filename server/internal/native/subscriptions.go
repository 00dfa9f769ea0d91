package native

import (
	"github.com/go-json-experiment/json/jsontext"
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/settings"
	"github.com/bobbin-queue/bobbin/server/client"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

func subscriptionShape(sub *engine.Subscription) client.Subscription {
	shape := client.Subscription{ID: sub.ID, Topic: sub.Source.Topic, Queue: sub.Queue, CreatedAt: sub.CreatedAt, Paused: sub.Paused}
	shape.SubscriptionTerms = client.SubscriptionTerms{FilterOnBody: sub.FilterOnBody, Envelope: sub.Wrapped, DeadLetterQueue: sub.DeadLetterQueue}
	if sub.Filter != "" {
		shape.Filter = jsontext.Value(sub.Filter)
	}
	if sub.URL != "" {
		shape.URL = settings.RedactURL(sub.URL)
	}
	return shape
}

func (c *call) subscribe() error {
	var terms client.SubscriptionTerms
	if err := firstError(c.readJSON(&terms), settings.CheckQueueName(c.item)); err != nil {
		return err
	}
	sub, created, err := c.spool.Subscribe(uninterrupted, c.recipient(), c.item, func(sub *engine.Subscription, _ bool) error {
		sub.Filter, sub.FilterOnBody, sub.Wrapped, sub.DeadLetterQueue = "", terms.FilterOnBody, terms.Envelope, terms.DeadLetterQueue
		if len(terms.Filter) > 0 && terms.Filter.Kind() != jsontext.KindNull {
			sub.Filter = string(terms.Filter)
		}
		return c.guard.CheckSubscription(sub)
	})
	status := fasthttp.StatusOK
	if created {
		status = fasthttp.StatusCreated
	}
	web.WriteJSON(c.ctx, status, subscriptionShape(&sub))
	return err
}

// findSubscription returns the one that the path names, by its queue or its id.
func (c *call) findSubscription() (engine.Subscription, error) {
	sub, err := c.spool.Subscription(uninterrupted, c.recipient(), c.item)
	if fault.KindOf(err) == fault.SubscriptionNotFound { // A key must not learn what lies beyond its patterns.
		return sub, firstError(c.caller.Reach(c.item), err)
	}
	return sub, firstError(err, c.caller.Reach(sub.Queue))
}

func (c *call) describeSubscription() error {
	sub, err := c.findSubscription()
	web.WriteJSON(c.ctx, fasthttp.StatusOK, subscriptionShape(&sub))
	return err
}

func (c *call) unsubscribe() error {
	sub, err := c.findSubscription()
	if err != nil {
		return err
	}
	return c.done(c.spool.Unsubscribe(uninterrupted, c.recipient(), sub.ID))
}

func (c *call) listSubscriptions() error {
	limit, err := c.queryCount("limit", defaultPageSize)
	if err != nil {
		return err
	}
	var page client.Page[client.Subscription]
	// It reads on past those that the key may not see, so that Next never names one.
	for after, more := string(c.query("after")), true; more; {
		var found []engine.Subscription
		found, more, err = c.spool.Subscriptions(uninterrupted, c.recipient(), after, limit-len(page.Items))
		if err != nil {
			return err
		}
		for i := range found {
			after = found[i].Name()
			if c.caller.Reaches(found[i].Queue) {
				page.Items = append(page.Items, subscriptionShape(&found[i]))
			}
		}
		if more && len(page.Items) == limit {
			page.Next, more = after, false
		}
	}
	web.WriteJSON(c.ctx, fasthttp.StatusOK, page)
	return nil
}
