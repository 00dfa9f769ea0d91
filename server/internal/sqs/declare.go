package sqs

import (
	"cmp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/internal/aws"
)

// Declare gives a queue's config attributes and tags, by the rules of SetQueueAttributes
// and TagQueue. Only the attributes about encryption need the node.
func Declare(node *engine.Node, config *engine.Config, attributes, tags map[string]string) error {
	if _, given := attributes["RedrivePolicy"]; given { // Its ARN can be read only in a request.
		return fault.New(fault.Invalid, "give the setting deadLetter in place of the attribute RedrivePolicy")
	}
	given, givenTags := map[string]aws.Text{}, map[aws.Text]aws.Text{}
	for name, value := range attributes {
		given[name] = aws.Text(value)
	}
	for key, value := range tags {
		givenTags[aws.Text(key)] = aws.Text(value)
	}
	c := &call{API: &API{node: node}}
	if err := cmp.Or(c.checkEncryption(given), c.setAttributes("", config, given)); err != nil {
		return fault.New(fault.Invalid, "%v", err)
	}
	return aws.SetTags(&config.Properties, givenTags)
}
