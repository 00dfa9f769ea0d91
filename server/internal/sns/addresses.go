package sns

import (
	"regexp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/internal/access"
	"github.com/bobbin-queue/bobbin/server/internal/policy"
)

// The region is ignored, as clients build ARNs with whichever they were configured for.
var (
	topicARN        = regexp.MustCompile(`^arn:aws[a-z-]{0,16}:sns:[a-z0-9-]{0,32}:([0-9]{12}):([A-Za-z0-9_:.-]{1,256})$`)
	subscriptionARN = regexp.MustCompile(`^(.{1,350}):([0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})$`)
)

func parseTopicARN(arn string) (account, topic string, err error) {
	parts := topicARN.FindStringSubmatch(arn)
	if parts == nil {
		return "", "", invalid("%.300q is not a topic's ARN, which looks like arn:aws:sns:us-east-1:000000000000:NAME", arn)
	}
	return parts[1], parts[2], nil
}

func parseSubscriptionARN(arn string) (topic, id string, err error) {
	parts := subscriptionARN.FindStringSubmatch(arn)
	if parts == nil || !topicARN.MatchString(parts[1]) {
		return "", "", invalid("%.300q is not a subscription's ARN, which is its topic's, a colon and a UUID", arn)
	}
	return parts[1], parts[2], nil
}

func (c *call) arn(topic string) string { return c.gate.TopicARN(c.owner, topic) }

func (c *call) subscriptionARN(sub *engine.Subscription) string {
	return c.arn(sub.Source.Topic) + ":" + sub.ID
}

// errDenied is also the answer for another account's topic that does not exist, so that a caller cannot learn which do.
var errDenied = fault.New(fault.Forbidden, "no policy of the topic allows this")

// open returns the name of a topic that the caller may do an action to. The topic need not exist.
func (c *call) open(arn string, action access.Action) (topic string, err error) {
	account, topic, err := parseTopicARN(arn)
	if err != nil {
		return "", err
	}
	c.act.Target = topic
	visiting := account != c.caller.Account.Info().Number
	if visiting {
		if err := c.visit(account, action); err != nil {
			return "", err
		}
	}
	if err := c.loadGuard(); err != nil {
		return "", err
	}
	if visiting && c.guard.TopicVerdict(topic, action) != policy.Allow {
		return "", errDenied
	}
	return topic, c.guard.CheckTopic(topic, action)
}

func (c *call) loadGuard() (err error) {
	c.guard, err = c.gate.Guard(c.ctx, c.caller, c.owner, c.spool)
	return err
}

// visit points the call at the default spool of another account. A policy can grant that account only two actions.
func (c *call) visit(number string, action access.Action) error {
	if c.caller.Key == nil {
		return fault.New(fault.TopicNotFound, "the account %s has no topics here; this server's is %s", number, c.owner.Info().Number)
	}
	owner, err := c.node.AccountNumbered(number)
	if err != nil || owner.Info().Status != engine.AccountActive || (action != access.Publish && action != access.GetTopicAttributes) {
		return errDenied
	}
	spool, err := owner.Spool(engine.DefaultSpool)
	if err != nil {
		return errDenied
	}
	c.owner, c.spool = owner, spool
	return nil
}

// openSubscription is open for a subscription's ARN.
func (c *call) openSubscription(arn string, action access.Action) (source engine.Source, id string, err error) {
	ofTopic, id, err := parseSubscriptionARN(arn)
	if err == nil {
		source.Topic, err = c.open(ofTopic, action)
	}
	return source, id, err
}

// queueOf returns the name of the queue that an ARN gives.
func (c *call) queueOf(what, arn string) (string, error) {
	parsed := policy.ParseARN(arn)
	if parsed.Account != c.owner.Info().Number {
		return "", invalid("%s must be the ARN of one of this account's queues, such as %s", what, c.gate.QueueARN(c.owner, "NAME"))
	}
	return parsed.Queue, nil
}
