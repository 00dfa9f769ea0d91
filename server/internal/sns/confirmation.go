package sns

import (
	"crypto/rand"
	"crypto/subtle"
	"strings"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/internal/access"
	"github.com/bobbin-queue/bobbin/server/internal/aws"
	"github.com/bobbin-queue/bobbin/server/internal/push"
)

// A URL gets nothing but a request to confirm, until whoever is there has shown the token
// in that. So nobody can have the server flood a stranger.

const (
	subscriptionConfirmation = "SubscriptionConfirmation"
	unsubscribeConfirmation  = "UnsubscribeConfirmation"

	// lapseAfter is how long a subscription waits to be confirmed.
	lapseAfter = 2 * day
)

// awaitConfirmation pauses a subscription under a new token, which starts with its id.
func (c *call) awaitConfirmation(sub *engine.Subscription, state string) {
	sub.Paused, sub.ExpiresAt = true, c.node.Clock().Wall().Add(lapseAfter)
	keep(&sub.Properties, "State", state)
	keep(&sub.Properties, "Token", sub.ID+"-"+rand.Text())
	sub.Properties = sub.Properties.With(push.FormProperty, FormName)
}

func tokenOf(sub *engine.Subscription) string { return sub.Properties.Get(property("Token")) }

func hasToken(sub *engine.Subscription, token string) bool {
	return subtle.ConstantTimeCompare([]byte(token), []byte(tokenOf(sub))) == 1
}

// askToConfirm leaves it to the push to write the request, from its type and the server's URL.
func (c *call) askToConfirm(sub *engine.Subscription, kind string) error {
	c.act.Made = true
	return c.spool.Notify(uninterrupted, sub.Source, sub.ID, []byte(kind+" "+c.gate.BaseURL(c.ctx)), kind == unsubscribeConfirmation)
}

func needsSignedUnsubscribe(sub *engine.Subscription) bool {
	return sub.URL == "" || sub.Properties.Get(property("Authenticated")) != ""
}

type confirmInput struct {
	onTopic
	Token                     string
	AuthenticateOnUnsubscribe string
}

// idOf returns the id of the subscription that a token claims to be for.
func idOf(token string) string { return token[:max(0, strings.LastIndexByte(token, '-'))] }

var errBadToken = fault.New(fault.Invalid, "the Token is not one that this topic has given, or it has lapsed")

func (c *call) confirmSubscription(in *confirmInput) (onSubscription, error) {
	topic, err := c.open(in.TopicARN, access.Subscribe)
	if err != nil {
		return onSubscription{}, err
	}
	return c.confirm(topic, in.Token, strings.EqualFold(in.AuthenticateOnUnsubscribe, "true"))
}

func (c *call) confirm(topic, token string, authenticate bool) (onSubscription, error) {
	sub, err := c.spool.UpdateSubscription(uninterrupted, engine.Source{Topic: topic}, idOf(token), func(sub *engine.Subscription) error {
		if !hasToken(sub, token) {
			return errBadToken
		}
		c.act.Changes, c.act.Detail = sub.Paused || authenticate, endpointInAudit(sub)
		sub.Paused, sub.ExpiresAt = false, time.Time{}
		keep(&sub.Properties, "State", confirmed)
		if authenticate {
			keep(&sub.Properties, "Authenticated", "true")
		}
		return nil
	})
	if fault.KindOf(err) == fault.SubscriptionNotFound {
		err = errBadToken
	}
	return onSubscription{c.subscriptionARN(&sub)}, err
}

// isLink reports whether a request may come from a link that was pushed. Those are not signed.
func isLink(ctx *fasthttp.RequestCtx, action string) bool {
	return (action == "ConfirmSubscription" || action == "Unsubscribe") &&
		len(ctx.Request.Header.Peek(fasthttp.HeaderAuthorization)) == 0 && aws.Peek(ctx, "X-Amz-Signature") == nil
}

type linkInput struct {
	confirmInput
	onSubscription
}

// followLink serves a request whose only credential is the token of a subscription to a URL. On a
// server with no keys, it leaves any other to be served as if it were signed.
func (c *call) followLink() (output any, followed bool, err error) {
	var in linkInput
	form, err := aws.ReadForm(c.ctx)
	if err == nil {
		err = form.Read(&in)
	}
	if err != nil {
		return nil, true, err
	}
	id := idOf(in.Token)
	if c.action == "Unsubscribe" {
		in.TopicARN, id, _ = parseSubscriptionARN(in.SubscriptionARN)
	}
	sub, err := c.findLinked(in.TopicARN, id)
	switch kind := fault.KindOf(err); {
	case err == nil && sub.URL != "" && (!c.node.HasKeys() || hasToken(&sub, in.Token)):
	case err != nil && kind != fault.SubscriptionNotFound && kind != fault.TopicNotFound:
		return nil, true, err
	case !c.node.HasKeys():
		return nil, false, nil
	case c.action == "Unsubscribe":
		c.gate.SlowDown(c.ctx)
		return nil, true, errNeedsSignature
	default:
		c.gate.SlowDown(c.ctx)
		return nil, true, errBadToken
	}
	if c.action == "Unsubscribe" {
		return new(aws.NoOutput), true, c.leave(&sub)
	}
	out, err := c.confirm(sub.Source.Topic, in.Token, false)
	return &out, true, err
}

var errNeedsSignature = fault.New(fault.Forbidden, "only a signed request can end this subscription")

// findLinked points the call at the spool of a subscription. Its id starts as the spool's does.
func (c *call) findLinked(topicARN, id string) (engine.Subscription, error) {
	missing := fault.New(fault.SubscriptionNotFound, "there is no such subscription")
	number, topic, _ := parseTopicARN(topicARN)
	owner, err := c.node.AccountNumbered(number)
	if err != nil || len(id) < 8 {
		return engine.Subscription{}, missing
	}
	for _, spool := range owner.Spools() {
		if spool.UID()[:8] != id[:8] {
			continue
		}
		sub, err := spool.Subscription(uninterrupted, engine.Source{Topic: topic}, id)
		if err == nil && sub.ID != id { // The key has matched its URL.
			break
		}
		if err == nil {
			c.owner, c.spool, c.act.Target = owner, spool, topic
			err = owner.Admit()
		}
		return sub, err
	}
	return engine.Subscription{}, missing
}

// leave ends a subscription at its receiver's wish, and posts a link that restores it.
func (c *call) leave(sub *engine.Subscription) error {
	c.act.Changes, c.act.Detail = false, endpointInAudit(sub)
	_, err := c.spool.UpdateSubscription(uninterrupted, sub.Source, sub.ID, func(sub *engine.Subscription) error {
		switch {
		case stateOf(sub) == pending:
			return errPending
		case needsSignedUnsubscribe(sub):
			return errNeedsSignature
		case stateOf(sub) == confirmed:
			c.act.Changes = true
			c.awaitConfirmation(sub, left)
		}
		return nil
	})
	if err != nil || !c.act.Changes {
		return err
	}
	return c.askToConfirm(sub, unsubscribeConfirmation)
}

var errPending = invalid("Cannot unsubscribe a subscription that is pending confirmation")
