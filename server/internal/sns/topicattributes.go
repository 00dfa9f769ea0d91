package sns

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/access"
	"github.com/bobbin-queue/bobbin/server/internal/aws"
)

const (
	fifoAttribute = "FifoTopic"

	defaultMessageBytes = 256 << 10
	maxAttributeBytes   = 2 << 10
	day                 = 24 * time.Hour

	propertyPrefix = "sns."
)

// property names where an attribute is kept that the engine has no field for.
func property(attribute string) string { return propertyPrefix + attribute }

// keep stores an attribute as a property. An empty one is removed.
func keep(properties *engine.Properties, attribute, value string) {
	*properties = properties.With(property(attribute), value)
}

var feedbackAttribute = regexp.MustCompile(`^(HTTP|SQS|Lambda|Firehose|Application)(SuccessFeedbackRoleArn|FailureFeedbackRoleArn|SuccessFeedbackSampleRate)$`)

// kmsAttribute asks for encryption, which a server with a master key gives every topic.
const kmsAttribute = "KmsMasterKeyId"

// checkEncryption asks the other nodes, so it must not run within a change to a topic.
func (c *call) checkEncryption(given map[string]string) error {
	if given[kmsAttribute] == "" {
		return nil
	}
	if err := c.node.Cluster().CheckEncrypts(uninterrupted); err != nil {
		return invalid("the attribute %q: %v", kmsAttribute, err)
	}
	return nil
}

// setTopicAttribute names the attribute in its refusal.
func (c *call) setTopicAttribute(config *engine.TopicConfig, name, value string) error {
	kept, err := c.checkTopicAttribute(config, name, value)
	if err != nil {
		return invalid("the attribute %.80q: %v", name, err)
	}
	keep(&config.Properties, name, kept)
	return nil
}

// checkTopicAttribute returns the text to keep of an attribute. It sets those that the engine has a field for.
func (c *call) checkTopicAttribute(config *engine.TopicConfig, name, value string) (kept string, err error) {
	switch {
	case !engine.IsText(value):
		return "", errors.New("it " + engine.TextRule)
	case name == "Policy" && value != "":
		return value, aws.TopicPolicyLimits.Check(value)
	case len(value) > maxAttributeBytes:
		return "", fmt.Errorf("it is at most %d bytes", maxAttributeBytes)
	case feedbackAttribute.MatchString(name):
		return checkFeedback(name, value)
	}
	switch name {
	case "DisplayName", "Policy", kmsAttribute:
		return value, nil
	case "DeliveryPolicy":
		return value, checkTopicDelivery(value)
	case "MaximumMessageSize":
		config.MaxMessageBytes, err = numberIn(value, 1<<10, 1<<20)
		return "", err
	case "SignatureVersion":
		return value, oneOf(value, "1", "2")
	case "TracingConfig":
		return value, oneOf(value, "PassThrough", "Active")
	case "ContentBasedDeduplication", "FifoThroughputScope", "ArchivePolicy":
		return setFIFOAttribute(config, name, value)
	case fifoAttribute:
		return "", errors.New("it is fixed when the topic is created")
	}
	return "", errors.New("a topic has no such attribute that can be set")
}

func checkFeedback(name, value string) (kept string, err error) {
	switch {
	case value == "":
	case strings.HasSuffix(name, "Rate"):
		_, err = numberIn(value, 0, 100)
	case !strings.HasPrefix(value, "arn:"):
		err = errors.New("it must be an ARN")
	}
	return value, err
}

func setFIFOAttribute(config *engine.TopicConfig, name, value string) (kept string, err error) {
	switch {
	case !config.FIFO:
		return "", errors.New("only a FIFO topic has it")
	case name == "FifoThroughputScope":
		config.DedupPerGroup = value == "MessageGroup"
		return "", oneOf(value, "Topic", "MessageGroup")
	case name == "ContentBasedDeduplication":
		if on, err := parseBool(value); !on {
			return "", err
		}
		return "true", nil
	}
	var policy struct{ MessageRetentionPeriod jsontext.Value }
	if err := json.Unmarshal([]byte(cmp.Or(value, "{}")), &policy, json.RejectUnknownMembers(true)); err != nil {
		return "", errors.New(`it must be such as {"MessageRetentionPeriod":30}, or {} for no archive`)
	}
	if policy.MessageRetentionPeriod == nil {
		config.Archive = 0
		return "", nil
	}
	days, err := numberIn(strings.Trim(string(policy.MessageRetentionPeriod), `"`), 1, 365)
	config.Archive = time.Duration(days) * day
	return value, err
}

func numberIn(text string, low, high int) (int, error) {
	number, err := strconv.Atoi(text)
	if err != nil || number < low || number > high {
		return 0, fmt.Errorf("it must be a whole number from %d to %d", low, high)
	}
	return number, nil
}

func oneOf(value, first, second string) error {
	if value != first && value != second {
		return fmt.Errorf("it must be %s or %s", first, second)
	}
	return nil
}

// settableAttributes returns those that a topic shows, and that a request can set.
func (c *call) settableAttributes(name string, config *engine.TopicConfig) entries {
	shown := entries{"DisplayName": ""}
	for key, value := range config.Properties.All() {
		if attribute, isOurs := strings.CutPrefix(key, propertyPrefix); isOurs {
			shown[attribute] = value
		}
	}
	shown["Policy"] = c.policyOf(name, config)
	if config.MaxMessageBytes != 0 {
		shown["MaximumMessageSize"] = strconv.Itoa(config.MaxMessageBytes)
	}
	if config.FIFO {
		shown[fifoAttribute], shown["ContentBasedDeduplication"] = "true", cmp.Or(shown["ContentBasedDeduplication"], "false")
		shown["FifoThroughputScope"] = map[bool]string{false: "Topic", true: "MessageGroup"}[config.DedupPerGroup]
	}
	// The native API can change the archive too, and then the text that was given no longer holds.
	var given engine.TopicConfig
	given.FIFO = true
	if _, err := setFIFOAttribute(&given, "ArchivePolicy", shown["ArchivePolicy"]); err != nil || given.Archive != config.Archive {
		delete(shown, "ArchivePolicy")
		if config.Archive != 0 {
			shown["ArchivePolicy"] = fmt.Sprintf(`{"MessageRetentionPeriod":%d}`, (config.Archive+day-1)/day)
		}
	}
	return shown
}

// shownOnceSet are the defaults of the attributes that are absent until they are set.
var shownOnceSet = entries{"MaximumMessageSize": strconv.Itoa(defaultMessageBytes), "SignatureVersion": "1"}

// sameEntries compares attributes, and those that are JSON by their meaning.
func sameEntries(a, b entries) bool {
	meaning := func(all entries) map[string]any {
		values := map[string]any{}
		for _, layer := range []entries{shownOnceSet, all} {
			for name, text := range layer {
				var value any = text
				if strings.HasSuffix(name, "Policy") {
					_ = json.Unmarshal([]byte(text), &value) // What is not JSON stays text.
				}
				values[name] = value
			}
		}
		return values
	}
	return reflect.DeepEqual(meaning(a), meaning(b))
}

func (c *call) getTopicAttributes(in *onTopic) (attributesOutput, error) {
	name, err := c.open(in.TopicARN, access.GetTopicAttributes)
	if err != nil {
		return attributesOutput{}, err
	}
	topic, err := c.spool.Topic(uninterrupted, name)
	if err != nil {
		return attributesOutput{}, err
	}
	byState := map[string]int{}
	err = c.eachSubscription(name, "", func(sub *engine.Subscription) bool {
		byState[stateOf(sub)]++
		return true
	})
	shown := c.settableAttributes(name, &topic.TopicConfig)
	maps.Copy(shown, entries{
		"TopicArn": c.arn(name), "Owner": c.owner.Info().Number, "EffectiveDeliveryPolicy": effectiveForTopic(topic.Properties),
		"SubscriptionsConfirmed": strconv.Itoa(byState[confirmed]), "SubscriptionsPending": strconv.Itoa(byState[pending]), "SubscriptionsDeleted": "0",
	})
	if !c.node.Cluster().Encrypts() {
		delete(shown, kmsAttribute)
	}
	if topic.Archive != 0 {
		shown["BeginningArchiveTime"] = engine.Timestamp(topic.ArchivedSince)
	}
	return attributesOutput{shown}, err
}

type attributeInput struct{ AttributeName, AttributeValue string }

type setTopicAttributesInput struct {
	onTopic
	attributeInput
}

func (c *call) setTopicAttributes(in *setTopicAttributesInput) error {
	c.act.Detail = in.AttributeName
	if err := c.checkEncryption(map[string]string{in.AttributeName: in.AttributeValue}); err != nil {
		return err
	}
	return c.configure(in.TopicARN, access.SetTopicAttributes, func(_ string, config *engine.TopicConfig) error {
		return c.setTopicAttribute(config, in.AttributeName, in.AttributeValue)
	})
}
