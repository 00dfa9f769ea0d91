package access

import (
	"context"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/internal/policy"
)

// The actions of a topic's policy, which is written in the words of SNS.
const (
	Publish Action = "Publish"
	// Subscribe covers every way of reading a topic's messages or their history, and every change to a subscription.
	Subscribe          Action = "Subscribe"
	ListSubscriptions  Action = "ListSubscriptionsByTopic"
	GetTopicAttributes Action = "GetTopicAttributes"
	SetTopicAttributes Action = "SetTopicAttributes"
	DeleteTopic        Action = "DeleteTopic"
)

// TopicARN names one of an account's topics.
func (g *Gate) TopicARN(owner *engine.Account, topic string) string {
	return "arn:aws:sns:" + g.region + ":" + owner.Info().Number + ":" + topic
}

// QueueARN names one of an account's queues.
func (g *Gate) QueueARN(owner *engine.Account, queue string) string {
	return policy.ARN{Partition: "aws", Region: g.region, Account: owner.Info().Number, Queue: queue}.String()
}

// TopicVerdict is what a topic's policy says of an action.
func (g *Guard) TopicVerdict(topic string, action Action) policy.Verdict {
	return g.topicVerdict(topic, g.policies.OfTopic(topic), action)
}

func (g *Guard) topicVerdict(topic string, properties engine.Properties, action Action) policy.Verdict {
	text := properties.Get(policy.TopicProperty)
	if text == "" || (action.repairsPolicy() && g.isOwnersAdmin()) {
		return policy.Silent
	}
	request := g.request(action)
	request.Service, request.Resource, request.SourceOwner = "sns", g.gate.TopicARN(g.owner, topic), request.Account
	return g.gate.policies.Parse(text).Evaluate(request)
}

// AllowsTopic is Allows for a topic.
func (g *Guard) AllowsTopic(topic string, action Action) bool {
	return g.caller.Reaches(topic) && g.TopicVerdict(topic, action) != policy.Deny
}

// CheckTopic is Check for a topic.
func (g *Guard) CheckTopic(topic string, actions ...Action) error {
	if err := g.caller.Reach(topic); err != nil {
		return err
	}
	for _, action := range actions {
		if g.TopicVerdict(topic, action) == policy.Deny {
			return topicDenies(topic, action)
		}
	}
	return nil
}

func topicDenies(topic string, action Action) error {
	return fault.New(fault.Forbidden, "the policy of topic %q denies this key sns:%s, which the request needs", topic, action)
}

// CheckDeletedTopic is CheckDeleted for a topic.
func (g *Guard) CheckDeletedTopic(topic string, from, to time.Time) error {
	if g.caller.Key == nil || g.isOwnersAdmin() {
		return nil
	}
	deleted, err := g.spool.DeletedTopicProperties(context.Background(), topic, from, to)
	for _, properties := range deleted {
		if g.topicVerdict(topic, properties, Subscribe) == policy.Deny {
			return topicDenies(topic, Subscribe)
		}
	}
	return err
}

// CheckSubscription refuses one that would send where the caller could not. It never
// takes the spool's mutex, so it can run within an edit.
func (g *Guard) CheckSubscription(sub *engine.Subscription) error {
	for _, queue := range []string{sub.Queue, sub.DeadLetterQueue} {
		if err := g.Check(queue, SendMessage); err != nil {
			return err
		}
	}
	return nil
}

// PublishOptions returns those of a request's publish to one of owner's topics. A queue whose
// policy denies the topic gets nothing, whoever the publisher is.
func (g *Gate) PublishOptions(ctx *fasthttp.RequestCtx, guard *Guard, owner *engine.Account, topic string) engine.PublishOptions {
	options := engine.PublishOptions{Site: engine.Site{TopicARN: g.TopicARN(owner, topic), BaseURL: g.BaseURL(ctx)}}
	if policies := guard.policies; !policies.Empty() {
		options.Allows = func(queue string) bool {
			text := policies.Of(queue).Get(policy.Property)
			return text == "" || g.policies.Parse(text).Evaluate(policy.Request{
				Action: string(SendMessage), Resource: g.QueueARN(owner, queue), Secure: true, Now: g.node.Clock().Wall(),
				CallingService: "sns.amazonaws.com", SourceARN: options.Site.TopicARN, SourceOwner: owner.Info().Number,
			}) != policy.Deny
		}
	}
	return options
}
