package sns

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/internal/access"
	"github.com/bobbin-queue/bobbin/server/internal/aws"
)

type onTopic struct {
	TopicARN string `query:"TopicArn" xml:"TopicArn"`
}

type createTopicInput struct {
	Name                 string
	Attributes           map[string]string `query:"Attributes.entry"`
	Tags                 []tag             `query:"Tags.member"`
	DataProtectionPolicy string
}

func (c *call) createTopic(in *createTopicInput) (onTopic, error) {
	stem, fifo := strings.CutSuffix(in.Name, ".fifo")
	switch {
	case len(in.Name) > 256 || !aws.IsLongWord(stem):
		return onTopic{}, invalid("a topic's name must be 1 to 256 letters, digits, hyphens and underscores, counting a last .fifo")
	case in.DataProtectionPolicy != "":
		return onTopic{}, invalid("this server does not apply a DataProtectionPolicy")
	}
	out := onTopic{c.arn(in.Name)}
	if _, err := c.open(out.TopicARN, access.GetTopicAttributes); err != nil {
		return out, err
	}
	if err := c.checkEncryption(in.Attributes); err != nil {
		return out, err
	}
	existing, err := c.spool.Topic(uninterrupted, in.Name)
	if fault.KindOf(err) == fault.TopicNotFound {
		err = c.createNew(in, fifo)
		if fault.KindOf(err) != fault.TopicExists {
			return out, err
		}
		existing, err = c.spool.Topic(uninterrupted, in.Name) // Another request has just made it.
	}
	if err != nil {
		return out, err
	}
	c.act.Changes = false
	asked := existing.TopicConfig
	if err := c.applyCreation(in, &asked); err != nil {
		return out, err
	}
	if !maps.Equal(aws.TagsOf(asked.Properties), aws.TagsOf(existing.Properties)) || !sameEntries(c.settableAttributes(in.Name, &asked), c.settableAttributes(in.Name, &existing.TopicConfig)) {
		return out, invalid("topic %q already exists with other attributes or tags", in.Name)
	}
	return out, nil
}

func (c *call) createNew(in *createTopicInput, fifo bool) error {
	if err := c.caller.Needs(access.Manage); err != nil {
		return err
	}
	if fifo != strings.EqualFold(in.Attributes[fifoAttribute], "true") {
		return invalid("a name that ends in .fifo and the attribute FifoTopic=true need each other")
	}
	config := engine.TopicConfig{FIFO: fifo}
	if err := c.applyCreation(in, &config); err != nil {
		return err
	}
	_, err := c.spool.CreateTopic(uninterrupted, in.Name, config)
	return err
}

func (c *call) applyCreation(in *createTopicInput, config *engine.TopicConfig) error {
	for _, name := range slices.Sorted(maps.Keys(in.Attributes)) {
		value := in.Attributes[name]
		if name != fifoAttribute {
			if err := c.setTopicAttribute(config, name, value); err != nil {
				return err
			}
		} else if fifo, err := parseBool(value); err != nil || fifo != config.FIFO {
			return invalid("FifoTopic must be true for a topic that is FIFO, and otherwise false")
		}
	}
	return setTags(config, in.Tags)
}

func (c *call) deleteTopic(in *onTopic) error {
	name, err := c.open(in.TopicARN, access.DeleteTopic)
	if err == nil {
		err = c.spool.DeleteTopicIf(uninterrupted, name, func(config engine.TopicConfig) error {
			if config.Archive != 0 {
				return invalidState.With("the topic has an archive; first set its ArchivePolicy to {}")
			}
			return nil
		})
	}
	c.act.Changes = fault.KindOf(err) != fault.TopicNotFound
	return unless(err, fault.TopicNotFound)
}

type listTopicsInput struct{ NextToken string }

type listTopicsOutput struct {
	Topics    members[onTopic]
	NextToken string `xml:",omitempty"`
}

func (c *call) listTopics(in *listTopicsInput) (out listTopicsOutput, err error) {
	after, err := parseToken(in.NextToken)
	if err != nil {
		return out, err
	}
	topics, more, err := c.spool.Topics(uninterrupted, engine.TopicQuery{After: after, Match: c.caller.Reaches, Limit: pageSize})
	for _, topic := range topics {
		out.Topics.Items = append(out.Topics.Items, onTopic{c.arn(topic.Name)})
	}
	if more && len(topics) > 0 {
		out.NextToken = tokenAfter(topics[len(topics)-1].Name)
	}
	return out, err
}

// configure changes a topic's config, unless edit refuses.
func (c *call) configure(arn string, action access.Action, edit func(name string, config *engine.TopicConfig) error) error {
	name, err := c.open(arn, action)
	if err != nil {
		return err
	}
	return c.spool.UpdateTopic(uninterrupted, name, func(config *engine.TopicConfig) error { return edit(name, config) })
}

type tag struct{ Key, Value aws.Text }

func setTags(config *engine.TopicConfig, given []tag) error {
	tags := map[aws.Text]aws.Text{}
	for _, t := range given {
		if _, repeated := tags[t.Key]; repeated {
			return invalid("the tag %.128q is given twice", t.Key)
		}
		tags[t.Key] = t.Value
	}
	if err := aws.SetTags(&config.Properties, tags); err != nil {
		return err
	}
	if len(aws.TagsOf(config.Properties)) > aws.MaxTopicTags {
		return tooManyTags.With("a topic has at most %d tags", aws.MaxTopicTags)
	}
	return nil
}

type tagsInput struct {
	ResourceARN string   `query:"ResourceArn"`
	Tags        []tag    `query:"Tags.member"`
	TagKeys     []string `query:"TagKeys.member"`
}

func (c *call) tagResource(in *tagsInput) (struct{}, error) {
	err := c.configure(in.ResourceARN, "TagResource", func(_ string, config *engine.TopicConfig) error { return setTags(config, in.Tags) })
	return struct{}{}, aws.Recast(err, fault.TopicNotFound, noSuchResource)
}

func (c *call) untagResource(in *tagsInput) (struct{}, error) {
	err := c.configure(in.ResourceARN, "UntagResource", func(_ string, config *engine.TopicConfig) error {
		aws.RemoveTags(&config.Properties, in.TagKeys)
		return nil
	})
	return struct{}{}, aws.Recast(err, fault.TopicNotFound, noSuchResource)
}

type tagsOutput struct{ Tags members[tag] }

func (c *call) listTags(in *tagsInput) (out tagsOutput, err error) {
	var topic engine.TopicInfo
	name, err := c.open(in.ResourceARN, "ListTagsForResource")
	if err == nil {
		topic, err = c.spool.Topic(uninterrupted, name)
	}
	tags := aws.TagsOf(topic.Properties)
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		out.Tags.Items = append(out.Tags.Items, tag{aws.Text(key), aws.Text(tags[key])})
	}
	return out, aws.Recast(err, fault.TopicNotFound, noSuchResource)
}

// policyOf returns a topic's, or else the one that SNS shows by default.
func (c *call) policyOf(name string, config *engine.TopicConfig) string {
	return cmp.Or(config.Properties.Get(property("Policy")), fmt.Sprintf(defaultPolicy, c.arn(name), c.owner.Info().Number))
}

const defaultPolicy = `{"Version":"2008-10-17","Id":"__default_policy_ID","Statement":[{"Sid":"__default_statement_ID","Effect":"Allow","Principal":{"AWS":"*"},` +
	`"Action":["SNS:GetTopicAttributes","SNS:SetTopicAttributes","SNS:AddPermission","SNS:RemovePermission","SNS:DeleteTopic","SNS:Subscribe",` +
	`"SNS:ListSubscriptionsByTopic","SNS:Publish"],"Resource":%q,"Condition":{"StringEquals":{"AWS:SourceOwner":%q}}}]}`

type permissionInput struct {
	onTopic
	Label    string
	Accounts []string `query:"AWSAccountId.member"`
	Actions  []string `query:"ActionName.member"`
}

func (c *call) editPolicy(arn string, edit func(policy, resource string) (string, error)) error {
	return c.configure(arn, access.Action(c.action), func(name string, config *engine.TopicConfig) error {
		edited, err := edit(c.policyOf(name, config), c.arn(name))
		if err != nil {
			return err
		}
		return c.setTopicAttribute(config, "Policy", edited)
	})
}

func (c *call) addPermission(in *permissionInput) error {
	if len(in.Accounts) == 0 || len(in.Actions) == 0 {
		return invalid("the request must give AWSAccountId and ActionName")
	}
	knows := func(name string) bool { return snsService.actions[name].serve != nil || name == "Receive" }
	added := aws.Permission{Label: in.Label, Accounts: in.Accounts, Actions: in.Actions, Service: "SNS", Knows: knows}
	if err := added.Check(aws.TopicPolicyLimits); err != nil {
		return err
	}
	return c.editPolicy(in.TopicARN, added.AddTo)
}

func (c *call) removePermission(in *permissionInput) error {
	return c.editPolicy(in.TopicARN, func(policy, _ string) (string, error) {
		edited, _, err := aws.RemovePermission(policy, in.Label)
		return edited, err
	})
}
