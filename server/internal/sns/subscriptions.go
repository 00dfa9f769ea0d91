package sns

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/settings"
	"github.com/bobbin-queue/bobbin/server/internal/access"
	"github.com/bobbin-queue/bobbin/server/internal/aws"
)

// The states of a subscription. Only one to a URL is ever in the last two, and is paused meanwhile.
const (
	confirmed = ""
	pending   = "pending"
	// left is that of one whose receiver has unsubscribed by its link, and may yet take that back.
	left = "left"
)

func stateOf(sub *engine.Subscription) string { return sub.Properties.Get(property("State")) }

var errLeft = fault.New(fault.SubscriptionNotFound, "the subscription has ended")

type subscribeInput struct {
	onTopic
	Protocol, Endpoint string
	Attributes         map[string]string `query:"Attributes.entry"`
	ReturnARN          string            `query:"ReturnSubscriptionArn"`
}

type onSubscription struct {
	SubscriptionARN string `query:"SubscriptionArn" xml:"SubscriptionArn"`
}

func (c *call) subscribe(in *subscribeInput) (out onSubscription, err error) {
	topic, err := c.open(in.TopicARN, access.Subscribe)
	if err != nil {
		return out, err
	}
	config, err := c.spool.TopicConfig(uninterrupted, topic)
	if err != nil {
		return out, err
	}
	destination, err := c.destination(in, &config)
	if err != nil {
		return out, err
	}
	sub, created, err := c.spool.Subscribe(uninterrupted, engine.Source{Topic: topic}, destination, func(sub *engine.Subscription, exists bool) error {
		if exists && stateOf(sub) != left {
			return c.checkSameSubscription(*sub, &config, in.Attributes)
		}
		c.startSubscription(sub, in.Endpoint)
		return c.setAttributes(sub, &config, in.Attributes)
	})
	if err != nil {
		return out, aws.Recast(err, fault.QueueLimit, tooManySubscribers)
	}
	c.act.Changes, c.act.Detail = created || stateOf(&sub) == pending, endpointInAudit(&sub)
	out.SubscriptionARN = c.subscriptionARN(&sub)
	if stateOf(&sub) != pending {
		return out, nil
	}
	if !strings.EqualFold(in.ReturnARN, "true") {
		out.SubscriptionARN = "pending confirmation"
	}
	return out, c.askToConfirm(&sub, subscriptionConfirmation)
}

func endpointInAudit(sub *engine.Subscription) string {
	if sub.URL != "" {
		return settings.RedactURL(sub.URL)
	}
	return sub.Queue
}

// destination returns the queue or the URL that a request subscribes.
func (c *call) destination(in *subscribeInput, config *engine.TopicConfig) (string, error) {
	switch in.Protocol {
	case "sqs":
		queue, err := c.queueOf("the Endpoint", in.Endpoint)
		if err == nil && strings.HasSuffix(queue, ".fifo") && !config.FIFO {
			err = invalid("a FIFO queue can subscribe only to a FIFO topic")
		}
		return queue, cmp.Or(err, settings.CheckQueueName(queue))
	case "http", "https":
		if !strings.HasPrefix(in.Endpoint, in.Protocol+"://") || !engine.IsText(in.Endpoint) {
			return "", invalid("the Endpoint must start with %s://", in.Protocol)
		}
		if err := cmp.Or(settings.CheckURL(in.Endpoint), c.destinations.CheckURL(in.Endpoint)); err != nil {
			return "", err
		}
		_, err := c.signer.load(true)
		return in.Endpoint, err
	case "sms", "email", "email-json", "application", "lambda", "firehose":
		return "", invalid("this server cannot deliver by %s; its protocols are sqs, http and https", in.Protocol)
	}
	return "", invalid("the Protocol must be sqs, http or https, not %.40q", in.Protocol)
}

func (c *call) startSubscription(sub *engine.Subscription, endpoint string) {
	*sub = engine.Subscription{ID: sub.ID, Source: sub.Source, Queue: sub.Queue, URL: sub.URL, Wrapped: true}
	keep(&sub.Properties, "SubscriptionPrincipal", c.callerARN())
	if sub.URL == "" {
		keep(&sub.Properties, "Endpoint", endpoint) // It reads back with the region that it was given.
	} else {
		c.awaitConfirmation(sub, pending)
	}
}

// checkSameSubscription passes a repeated Subscribe that would change nothing.
func (c *call) checkSameSubscription(sub engine.Subscription, config *engine.TopicConfig, given map[string]string) error {
	before := c.settableOf(&sub)
	if err := c.setAttributes(&sub, config, given); err != nil {
		return err
	}
	if !sameEntries(before, c.settableOf(&sub)) {
		return invalid("the subscription already exists with other attributes")
	}
	return nil
}

func (c *call) setAttributes(sub *engine.Subscription, config *engine.TopicConfig, given map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if err := c.setSubscriptionAttribute(sub, config, name, given[name]); err != nil {
			return invalid("the attribute %.80q: %v", name, err)
		}
	}
	if err := checkContentType(sub); err != nil {
		return err
	}
	return c.guard.CheckSubscription(sub)
}

func (c *call) unsubscribe(in *onSubscription) error {
	source, id, err := c.openSubscription(in.SubscriptionARN, access.Subscribe)
	if err == nil {
		err = c.spool.UnsubscribeIf(uninterrupted, source, id, func(sub engine.Subscription) error {
			c.act.Detail = endpointInAudit(&sub)
			if stateOf(&sub) == pending {
				return errPending
			}
			return c.caller.Reach(sub.Queue)
		})
	}
	c.act.Changes = c.act.Detail != ""
	return unless(err, fault.TopicNotFound, fault.SubscriptionNotFound)
}

type listedSubscription struct {
	onSubscription
	Owner, Protocol, Endpoint string
	onTopic
}

func (c *call) listed(sub *engine.Subscription) listedSubscription {
	shown := listedSubscription{onSubscription{c.subscriptionARN(sub)}, c.owner.Info().Number, "sqs", "", onTopic{c.arn(sub.Source.Topic)}}
	if sub.URL == "" {
		shown.Endpoint = cmp.Or(sub.Properties.Get(property("Endpoint")), c.gate.QueueARN(c.owner, sub.Queue))
	} else {
		shown.Protocol, _, _ = strings.Cut(sub.URL, ":")
		shown.Endpoint = settings.RedactURL(sub.URL)
	}
	return shown
}

// eachSubscription visits those that a listing shows, until visit returns false.
func (c *call) eachSubscription(topic, after string, visit func(*engine.Subscription) bool) error {
	for {
		page, more, err := c.spool.Subscriptions(uninterrupted, engine.Source{Topic: topic}, after, 2*pageSize)
		for i := range page {
			sub := &page[i]
			if stateOf(sub) != left && c.caller.Reaches(sub.Queue) && !visit(sub) {
				return nil
			}
			after = sub.Name()
		}
		if !more || err != nil {
			return err
		}
	}
}

type listSubscriptionsInput struct {
	onTopic
	NextToken string
}

type listSubscriptionsOutput struct {
	Subscriptions members[listedSubscription]
	NextToken     string `xml:",omitempty"`
	// last is the topic and the name of the last one listed, with a space between them.
	last string
}

// listInto adds a topic's subscriptions to a page, and sets its token if they overflow it.
func (c *call) listInto(out *listSubscriptionsOutput, topic, after string) error {
	return c.eachSubscription(topic, after, func(sub *engine.Subscription) bool {
		if len(out.Subscriptions.Items) == pageSize {
			out.NextToken = tokenAfter(out.last)
			return false
		}
		shown := c.listed(sub)
		if stateOf(sub) == pending {
			shown.SubscriptionARN = "PendingConfirmation"
		}
		out.Subscriptions.Items, out.last = append(out.Subscriptions.Items, shown), topic+" "+sub.Name()
		return true
	})
}

func (c *call) listSubscriptionsByTopic(in *listSubscriptionsInput) (out listSubscriptionsOutput, err error) {
	topic, openErr := c.open(in.TopicARN, access.ListSubscriptions)
	last, tokenErr := parseToken(in.NextToken)
	if err := cmp.Or(openErr, tokenErr); err != nil {
		return out, err
	}
	_, after, _ := strings.Cut(last, " ")
	err = c.listInto(&out, topic, after)
	return out, err
}

func (c *call) listSubscriptions(in *listSubscriptionsInput) (out listSubscriptionsOutput, err error) {
	last, err := parseToken(in.NextToken)
	if err := cmp.Or(err, c.loadGuard()); err != nil {
		return out, err
	}
	lastTopic, after, _ := strings.Cut(last, " ")
	query := engine.TopicQuery{After: lastTopic, Limit: 1000, Match: func(topic string) bool { return c.guard.AllowsTopic(topic, access.ListSubscriptions) }}
	if lastTopic != "" && query.Match(lastTopic) {
		err = unless(c.listInto(&out, lastTopic, after), fault.TopicNotFound)
	}
	for more := true; more && err == nil && out.NextToken == ""; {
		var topics []engine.TopicInfo
		topics, more, err = c.spool.Topics(uninterrupted, query)
		for _, topic := range topics {
			if topic.Subscriptions > 0 && err == nil && out.NextToken == "" {
				err = unless(c.listInto(&out, topic.Name, ""), fault.TopicNotFound)
			}
			query.After = topic.Name
		}
	}
	return out, err
}
