package zaqar

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/settings"
	"github.com/bobbin-queue/bobbin/server/internal/access"
	"github.com/bobbin-queue/bobbin/server/internal/push"
)

// A subscription keeps what only Zaqar knows of it in these properties.
const (
	optionsProperty   = "zaqar.options"
	ttlProperty       = "zaqar.ttl"
	confirmedProperty = "zaqar.confirmed"
)

const (
	defaultSubscriptionTTL = 3600
	minSubscriptionTTL     = 60
	maxSubscriptionPage    = 20
)

// subscriptionFields are those that a request gives.
type subscriptionFields struct {
	Subscriber *string        `json:"subscriber"`
	TTL        jsontext.Value `json:"ttl"`
	Options    jsontext.Value `json:"options"`
}

func (c *call) source() engine.Source { return engine.Source{Queue: c.queue} }

func (c *call) readSubscription() (given subscriptionFields, err error) {
	body, err := c.requiredBody(jsontext.KindBeginObject, 0)
	if err == nil {
		err = decode(body, &given)
	}
	if err != nil || given.Subscriber == nil {
		return given, err
	}
	if strings.HasPrefix(*given.Subscriber, "mailto:") {
		return given, invalid("this server sends no mail; the subscriber must be an http or https URL")
	}
	c.detail = settings.RedactURL(*given.Subscriber)
	return given, cmp.Or(settings.CheckURL(*given.Subscriber), c.destinations.CheckURL(*given.Subscriber))
}

// apply can run within an edit.
func (given *subscriptionFields) apply(sub *engine.Subscription, now time.Time) error {
	storedURL := sub.URL
	if given.Subscriber != nil && *given.Subscriber != settings.RedactURL(sub.URL) {
		sub.URL = *given.Subscriber
	}
	if given.TTL != nil {
		ttl, err := integer("ttl", given.TTL)
		if err != nil || ttl < minSubscriptionTTL || ttl > fiftyYears {
			return invalid("ttl must be a JSON integer from %d to %d", minSubscriptionTTL, fiftyYears)
		}
		sub.ExpiresAt = now.Add(duration(ttl))
		keep(sub, ttlProperty, strconv.Itoa(ttl))
	}
	options := given.Options
	if options == nil { // The stored ones may have credentials, which must not follow a new URL unasked.
		options = jsontext.Value(encodeStored(shownOptions(sub)))
	}
	stored, err := storedOptions(options, sub, storedURL)
	keep(sub, optionsProperty, stored)
	return err
}

func keep(sub *engine.Subscription, property, value string) {
	sub.Properties = sub.Properties.With(property, value)
}

func isConfirmed(sub *engine.Subscription) bool { return sub.Properties.Get(confirmedProperty) != "" }

func (c *call) setConfirmed(sub *engine.Subscription, confirmed bool) {
	sub.Paused = c.needsConfirmation && !confirmed
	keep(sub, confirmedProperty, map[bool]string{true: "true"}[confirmed])
}

func (c *call) subscribe() error {
	given, err := c.readSubscription()
	if err != nil {
		return err
	}
	if given.Subscriber == nil {
		return invalid("give the subscriber, which is an http or https URL")
	}
	if given.TTL == nil {
		given.TTL = jsonNumber(defaultSubscriptionTTL)
	}
	now := c.node.Clock().Wall()
	if err := given.apply(new(engine.Subscription), now); err != nil { // No queue is made in vain.
		return err
	}
	if _, err := c.ensureQueue(engine.Config{Settings: engine.DefaultSettings()}); err != nil {
		return err
	}
	sub, err := ask(c, func(spool *engine.Spool) (engine.Subscription, error) {
		sub, _, err := spool.Subscribe(uninterrupted, c.source(), *given.Subscriber, func(sub *engine.Subscription, exists bool) error {
			if exists && isConfirmed(sub) {
				return refuse(fasthttp.StatusConflict, "the queue has a confirmed subscription to that URL already")
			} else if exists {
				return nil
			}
			c.act = "subscription.set"
			keep(sub, push.FormProperty, FormName)
			c.setConfirmed(sub, false)
			return given.apply(sub, now)
		})
		return sub, err
	})
	if err == nil {
		err = c.askToConfirm(&sub, "SubscriptionConfirmation", sub.ExpiresAt)
	}
	if err != nil {
		return err
	}
	c.ctx.Response.Header.Set(fasthttp.HeaderLocation, c.queuePath(c.queue)+"/subscriptions")
	return c.reply(fasthttp.StatusCreated, object{"subscription_id": sub.ID})
}

type shownSubscription struct {
	ID         string   `json:"id"`
	Source     string   `json:"source"`
	Subscriber string   `json:"subscriber"`
	TTL        int      `json:"ttl"`
	Age        int      `json:"age"`
	Options    metadata `json:"options"`
	Confirmed  bool     `json:"confirmed"`
}

func (c *call) showSubscription(sub *engine.Subscription) shownSubscription {
	ttl, _ := strconv.Atoi(sub.Properties.Get(ttlProperty)) // It was checked when it was set.
	age := max(0, seconds(c.node.Clock().Wall().Sub(sub.CreatedAt)))
	return shownSubscription{sub.ID, c.queue, settings.RedactURL(sub.URL), ttl, age, shownOptions(sub), isConfirmed(sub)}
}

// subscriptionID is the path's, unless that is a URL. The engine would find a subscription by that too.
func (c *call) subscriptionID() string { return strings.ReplaceAll(c.subject, "/", "") }

func (c *call) getSubscription() error {
	sub, err := ask(c, func(spool *engine.Spool) (engine.Subscription, error) {
		return spool.Subscription(uninterrupted, c.source(), c.subscriptionID())
	})
	if err != nil {
		return err
	}
	return c.reply(fasthttp.StatusOK, c.showSubscription(&sub))
}

func (c *call) listSubscriptions() error {
	limit, err := strconv.Atoi(cmp.Or(c.parameter("limit"), strconv.Itoa(defaultPageSize)))
	if err != nil || limit < 1 || limit > maxSubscriptionPage {
		return invalid("limit must be a whole number from 1 to %d", maxSubscriptionPage)
	}
	page, err := ask(c, func(spool *engine.Spool) (page []engine.Subscription, err error) {
		page, _, err = spool.Subscriptions(uninterrupted, c.source(), c.parameter("marker"), limit)
		return page, err
	})
	if unlessMissing(err) != nil {
		return err
	}
	var shown []shownSubscription
	var links []link
	for i := range page {
		shown, links = append(shown, c.showSubscription(&page[i])), c.next(page[i].ID)
	}
	return c.reply(fasthttp.StatusOK, object{"subscriptions": shown, "links": links})
}

func (c *call) updateSubscription(act string, edit func(*engine.Subscription) error) (engine.Subscription, error) {
	c.act = act
	c.ctx.SetStatusCode(fasthttp.StatusNoContent)
	return ask(c, func(spool *engine.Spool) (engine.Subscription, error) {
		return spool.UpdateSubscription(uninterrupted, c.source(), c.subscriptionID(), edit)
	})
}

func (c *call) patchSubscription() error {
	given, err := c.readSubscription()
	if err != nil {
		return err
	}
	if given.Subscriber == nil && given.TTL == nil && given.Options == nil {
		return invalid("give at least one of subscriber, ttl and options")
	}
	now, moved := c.node.Clock().Wall(), false
	sub, err := c.updateSubscription("subscription.set", func(sub *engine.Subscription) error {
		before := sub.URL
		err := given.apply(sub, now)
		if moved = sub.URL != before; moved { // The new receiver has agreed to nothing.
			c.setConfirmed(sub, false)
		}
		return err
	})
	if err != nil || !moved {
		return err
	}
	return c.askToConfirm(&sub, "SubscriptionConfirmation", sub.ExpiresAt)
}

func (c *call) unsubscribe() error {
	c.detail = c.subscriptionID()
	return c.change("subscription.delete", func(spool *engine.Spool) error {
		return spool.Unsubscribe(uninterrupted, c.source(), c.subscriptionID())
	})
}

// unsubscribeAll leaves a queue that has none alone, so that it can be purged while a cluster is upgraded.
func (c *call) unsubscribeAll(spool *engine.Spool) error {
	some, _, err := spool.Subscriptions(uninterrupted, c.source(), "", 1)
	if len(some) == 0 {
		return err
	}
	if err := c.guard.Check(c.queue, access.SetQueueAttributes); err != nil {
		return err
	}
	return spool.UnsubscribeAll(uninterrupted, c.source())
}

func (c *call) confirm() error {
	var asked struct {
		Confirmed *bool `json:"confirmed"`
	}
	body, err := c.requiredBody(jsontext.KindBeginObject, 0)
	if err != nil || decode(body, &asked) != nil || asked.Confirmed == nil {
		return invalid(`the body must be {"confirmed": true} or {"confirmed": false}`)
	}
	c.detail = strconv.FormatBool(*asked.Confirmed)
	sub, err := c.updateSubscription("subscription.confirm", func(sub *engine.Subscription) error {
		if granted, _ := c.header(pathsHeader); strings.Contains(granted, markPrefix) && !strings.Contains(granted, subscriberMark(sub)) {
			return errNotGranted
		}
		c.setConfirmed(sub, *asked.Confirmed)
		return nil
	})
	if err != nil || *asked.Confirmed {
		return err
	}
	return c.askToConfirm(&sub, "UnsubscribeConfirmation", c.node.Clock().Wall().Add(time.Hour))
}

const markPrefix = "/subscribers/"

// subscriberMark is a path that leads nowhere. Among those of a grant, it ends that when the subscriber is changed.
func subscriberMark(sub *engine.Subscription) string {
	return fmt.Sprintf("%s%.16x", markPrefix, sha256.Sum256([]byte(sub.ID+sub.URL)))
}

// askToConfirm has a subscriber sent a grant with which it can confirm, if the server requires that.
func (c *call) askToConfirm(sub *engine.Subscription, kind string, until time.Time) error {
	c.made = true
	if !c.needsConfirmation {
		return nil
	}
	path := c.sharedPath("subscriptions") + "/" + sub.ID + "/confirm"
	g := c.newGrant([]string{path, subscriberMark(sub)}, []string{fasthttp.MethodPut}, until)
	signature, err := c.sign(g)
	if err != nil {
		return err
	}
	notice, err := json.Marshal(object{
		"Message_Type": kind, "queue_name": c.queue,
		"Message":       "This URL gets the messages of the queue once you PUT the SubscribeBody to the WSGISubscribeURL.",
		signatureHeader: signature, methodsHeader: fasthttp.MethodPut, pathsHeader: strings.Join(g.Paths, ","), expiresHeader: g.Expires, "X-Project-ID": g.Project,
		"WSGISubscribeURL": c.gate.BaseURL(c.ctx) + path, "SubscribeBody": object{"confirmed": true}, "UnsubscribeBody": object{"confirmed": false},
	}, json.Deterministic(true))
	if err != nil {
		return err
	}
	_, err = ask(c, func(spool *engine.Spool) (struct{}, error) {
		return struct{}{}, spool.Notify(uninterrupted, c.source(), sub.ID, notice, true)
	})
	return err
}
