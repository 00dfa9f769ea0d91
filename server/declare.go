package server

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/sns"
	"github.com/bobbin-queue/bobbin/server/internal/sqs"
	"github.com/bobbin-queue/bobbin/server/internal/zaqar"
)

// SetQueueAttributes gives a queue's config tags, and attributes of SQS such as Policy, if SQS
// would take them. The node may be nil unless they are about encryption.
func SetQueueAttributes(node *engine.Node, config *engine.Config, attributes, tags map[string]string) error {
	return sqs.Declare(node, config, attributes, tags)
}

// SetQueueMetadata gives a queue's config keys of Zaqar's metadata, if these limits and a plan allow them.
func (l *ZaqarLimits) SetQueueMetadata(plan engine.Plan, config *engine.Config, metadata map[string]jsontext.Value) error {
	return zaqar.Limits(*l).Declare(plan, config, metadata)
}

// SetTopicAttributes is SetQueueAttributes for a topic and the attributes of SNS.
func SetTopicAttributes(node *engine.Node, config *engine.TopicConfig, attributes, tags map[string]string) error {
	return sns.Declare(node, config, attributes, tags)
}

// URLSubscription returns the properties by which a server posts to a new subscription of a
// URL as SNS does, with no confirmation first.
func URLSubscription(node *engine.Node) (engine.Properties, error) { return sns.DeclareURL(node) }
