package sns

import (
	"cmp"
	"errors"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/access"
)

func (c *call) setSubscriptionAttribute(sub *engine.Subscription, config *engine.TopicConfig, name, value string) (err error) {
	if !engine.IsText(value) || (len(value) > maxAttributeBytes && name != "FilterPolicy") {
		return errors.New("it is too long, or is not text")
	}
	switch name {
	case "RawMessageDelivery":
		raw, err := parseBool(value)
		sub.Wrapped = !raw
		return err
	case "FilterPolicy":
		sub.Filter = value
		return nil
	case "FilterPolicyScope":
		sub.FilterOnBody = value == "MessageBody"
		return oneOf(value, "MessageAttributes", "MessageBody")
	case "RedrivePolicy":
		sub.DeadLetterQueue, err = c.parseRedrive(value, config.FIFO)
	case "ReplayPolicy":
		if allows := c.gate.PublishOptions(c.ctx, &c.guard, c.owner, sub.Source.Topic).Allows; allows != nil && !allows(sub.Queue) {
			return errors.New("the queue's policy denies the topic")
		}
		err = startReplay(sub, value)
	case "DeliveryPolicy":
		_, err = parseDelivery(value)
	default:
		return errors.New("a subscription has no such attribute that can be set")
	}
	keep(&sub.Properties, name, value)
	return err
}

// parseRedrive returns the dead-letter queue, or "" for none.
func (c *call) parseRedrive(text string, fifo bool) (string, error) {
	var policy struct {
		Target string `json:"deadLetterTargetArn"`
	}
	if text == "" {
		return "", nil
	}
	if json.Unmarshal([]byte(text), &policy) != nil {
		return "", errors.New(`it must be such as {"deadLetterTargetArn":"ARN"}`)
	}
	queue, err := c.queueOf("deadLetterTargetArn", policy.Target)
	if err == nil && strings.HasSuffix(queue, ".fifo") != fifo {
		err = errors.New("the dead-letter queue must be FIFO exactly if the topic is")
	}
	return queue, err
}

var errReplayPolicy = errors.New(`it must be such as {"PointType":"Timestamp","StartingPoint":"2030-01-31T09:30:00Z"}, with any EndingPoint after that`)

func startReplay(sub *engine.Subscription, text string) error {
	var policy struct{ PointType, StartingPoint, EndingPoint string }
	if json.Unmarshal([]byte(cmp.Or(text, "{}")), &policy, json.RejectUnknownMembers(true)) != nil {
		return errReplayPolicy
	}
	sub.Replay = engine.ArchiveReplay{}
	if policy.PointType == "" && policy.StartingPoint == "" && policy.EndingPoint == "" {
		return nil
	}
	from, to := parseTime(policy.StartingPoint), parseTime(policy.EndingPoint)
	if policy.PointType != "Timestamp" || from.IsZero() || (policy.EndingPoint != "" && !to.After(from)) {
		return errReplayPolicy
	}
	sub.Replay = engine.ArchiveReplay{Status: engine.ReplayRunning, From: from, To: to}
	return nil
}

// parseTime reads ISO 8601, in UTC if it has no zone. It returns zero for anything else.
func parseTime(text string) time.Time {
	withZone, _ := time.Parse(time.RFC3339, text)
	without, _ := time.Parse("2006-01-02T15:04:05", text)
	return cmp.Or(withZone, without)
}

// settableOf returns the attributes that a request can set.
func (c *call) settableOf(sub *engine.Subscription) entries {
	shown := entries{"RawMessageDelivery": strconv.FormatBool(!sub.Wrapped)}
	if sub.Filter != "" {
		shown["FilterPolicy"], shown["FilterPolicyScope"] = sub.Filter, map[bool]string{false: "MessageAttributes", true: "MessageBody"}[sub.FilterOnBody]
	}
	for _, name := range []string{"DeliveryPolicy", "ReplayPolicy"} {
		shown.offer(name, sub.Properties.Get(property(name)))
	}
	if sub.DeadLetterQueue != "" {
		// The native API can change the queue too, and then the text that was given no longer holds.
		shown["RedrivePolicy"] = sub.Properties.Get(property("RedrivePolicy"))
		if !strings.Contains(shown["RedrivePolicy"], ":"+sub.DeadLetterQueue+`"`) {
			shown["RedrivePolicy"] = `{"deadLetterTargetArn":"` + c.gate.QueueARN(c.owner, sub.DeadLetterQueue) + `"}`
		}
	}
	return shown
}

var replayStatuses = map[engine.ReplayStatus]string{engine.ReplayRunning: "In progress", engine.ReplayCompleted: "Completed", engine.ReplayFailed: "Failed"}

func (c *call) getSubscriptionAttributes(in *onSubscription) (attributesOutput, error) {
	source, id, err := c.openSubscription(in.SubscriptionARN, access.ListSubscriptions)
	if err != nil {
		return attributesOutput{}, err
	}
	sub, err := c.spool.Subscription(uninterrupted, source, id)
	if err == nil && stateOf(&sub) == left {
		err = errLeft
	}
	if err := cmp.Or(err, c.caller.Reach(sub.Queue)); err != nil {
		return attributesOutput{}, err
	}
	shown, listed := c.settableOf(&sub), c.listed(&sub)
	maps.Copy(shown, entries{
		"SubscriptionArn": listed.SubscriptionARN, "TopicArn": listed.TopicARN, "Owner": listed.Owner, "Protocol": listed.Protocol, "Endpoint": listed.Endpoint,
		"SubscriptionPrincipal":        cmp.Or(sub.Properties.Get(property("SubscriptionPrincipal")), "arn:aws:iam::"+listed.Owner+":root"),
		"PendingConfirmation":          strconv.FormatBool(stateOf(&sub) == pending),
		"ConfirmationWasAuthenticated": strconv.FormatBool(needsSignedUnsubscribe(&sub)),
	})
	shown.offer("ReplayStatus", replayStatuses[sub.Replay.Status])
	if sub.URL == "" {
		return attributesOutput{shown}, nil
	}
	config, err := c.spool.TopicConfig(uninterrupted, source.Topic)
	shown["EffectiveDeliveryPolicy"] = effectiveDelivery(config.Properties, &sub).String()
	return attributesOutput{shown}, err
}

type setSubscriptionAttributesInput struct {
	onSubscription
	attributeInput
}

func (c *call) setSubscriptionAttributes(in *setSubscriptionAttributesInput) error {
	source, id, err := c.openSubscription(in.SubscriptionARN, access.Subscribe)
	if err != nil {
		return err
	}
	config, err := c.spool.TopicConfig(uninterrupted, source.Topic)
	if err != nil {
		return err
	}
	_, err = c.spool.UpdateSubscription(uninterrupted, source, id, func(sub *engine.Subscription) error {
		if stateOf(sub) == left {
			return errLeft
		}
		c.act.Detail = endpointInAudit(sub) + " " + in.AttributeName
		return c.setAttributes(sub, &config, map[string]string{in.AttributeName: in.AttributeValue})
	})
	return err
}
