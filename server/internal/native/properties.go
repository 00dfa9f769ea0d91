package native

import (
	"maps"
	"slices"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/access"
	"github.com/bobbin-queue/bobbin/server/internal/aws"
	"github.com/bobbin-queue/bobbin/server/internal/policy"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// This file serves the tags and the policy of a queue or a topic. They are those of SQS and SNS, under the same rules.

func (c *call) properties() (engine.Properties, error) {
	if c.topic != "" {
		topic, err := c.spool.Topic(uninterrupted, c.topic)
		return topic.Properties, err
	}
	queue, err := c.spool.Queue(uninterrupted, c.queue)
	return queue.Properties, err
}

func (c *call) editProperties(edit func(*engine.Properties) error) error {
	if c.topic != "" {
		return ifTopicAsSeen(func(_ *call, topic engine.SeenTopic) error {
			return topic.Update(uninterrupted, func(config *engine.TopicConfig) error { return edit(&config.Properties) })
		})(c)
	}
	return ifAsSeen(func(_ *call, queue engine.SeenQueue) error {
		return queue.Configure(uninterrupted, func(config *engine.Config) error { return edit(&config.Properties) })
	})(c)
}

func (c *call) listTags() error {
	properties, err := c.properties()
	web.WriteJSON(c.ctx, fasthttp.StatusOK, map[string]any{"tags": aws.TagsOf(properties)})
	return err
}

// changeTags sets those that have a value, removes those that are null, and leaves the rest.
func (c *call) changeTags() error {
	var given struct {
		Tags map[string]*string `json:"tags"`
	}
	if err := c.readJSON(&given); err != nil {
		return err
	}
	if len(given.Tags) == 0 {
		return invalid("give tags, as an object with a value for each tag to set and null for each to remove")
	}
	set, removed := map[aws.Text]aws.Text{}, []string{}
	for key, value := range given.Tags {
		if value == nil {
			removed = append(removed, key)
		} else {
			set[aws.Text(key)] = aws.Text(*value)
		}
	}
	if err := c.checkTagging(len(set) > 0, len(removed) > 0); err != nil {
		return err
	}
	c.detail = strings.Join(slices.Sorted(maps.Keys(given.Tags)), ",")
	return c.done(c.editProperties(func(properties *engine.Properties) error {
		aws.RemoveTags(properties, removed)
		if err := aws.SetTags(properties, set); err != nil {
			return err
		}
		if c.topic != "" && len(aws.TagsOf(*properties)) > aws.MaxTopicTags {
			return invalid("a topic has at most %d tags (fixed bound, scope: topic)", aws.MaxTopicTags)
		}
		return nil
	}))
}

// checkTagging asks the policy about each of the two actions that a change may amount to.
func (c *call) checkTagging(sets, removes bool) error {
	setting, removal := access.Action("TagQueue"), access.Action("UntagQueue")
	if c.topic != "" {
		setting, removal = "TagResource", "UntagResource"
	}
	var needed actions
	if sets {
		needed = append(needed, setting)
	}
	if removes {
		needed = append(needed, removal)
	}
	return c.checkPolicy(needed)
}

// policyTerms are what differs between a queue's policy and a topic's.
func (c *call) policyTerms() (property, arn string, limits aws.PolicyLimits) {
	if c.topic != "" {
		return policy.TopicProperty, c.api.gate.TopicARN(c.caller.Account, c.topic), aws.TopicPolicyLimits
	}
	return policy.Property, c.api.gate.QueueARN(c.caller.Account, c.queue), aws.QueuePolicyLimits
}

func (c *call) describePolicy() error {
	properties, err := c.properties()
	property, arn, _ := c.policyTerms()
	web.WriteJSON(c.ctx, fasthttp.StatusOK, struct {
		Policy string `json:"policy"`
		ARN    string `json:"arn"`
	}{properties.Get(property), arn})
	return err
}

func (c *call) setPolicy() error {
	var given struct {
		Policy *string `json:"policy"`
		// Clients write back what they have read.
		ARN string `json:"arn"`
	}
	if err := c.readJSON(&given); err != nil {
		return err
	}
	property, _, limits := c.policyTerms()
	switch {
	case given.Policy == nil:
		return invalid(`give policy, as a string that holds the policy's JSON, or "" to remove it`)
	case !engine.IsText(*given.Policy):
		return invalid("a policy %s", engine.TextRule)
	case *given.Policy != "":
		if err := limits.Check(*given.Policy); err != nil {
			return err
		}
	}
	return c.done(c.editProperties(func(properties *engine.Properties) error {
		*properties = properties.With(property, *given.Policy)
		return nil
	}))
}
