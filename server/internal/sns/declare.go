package sns

import (
	"crypto/rand"
	"maps"
	"slices"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/internal/aws"
	"github.com/bobbin-queue/bobbin/server/internal/push"
)

// Declare gives a topic's config attributes and tags, by the rules of SetTopicAttributes.
// Only the attribute about encryption needs the node.
func Declare(node *engine.Node, config *engine.TopicConfig, attributes, tags map[string]string) error {
	c := &call{API: &API{node: node}}
	if err := c.checkEncryption(attributes); err != nil {
		return fault.New(fault.Invalid, "%v", err)
	}
	for _, name := range slices.Sorted(maps.Keys(attributes)) {
		if err := c.setTopicAttribute(config, name, attributes[name]); err != nil {
			return fault.New(fault.Invalid, "%v", err)
		}
	}
	var given []tag
	for key, value := range tags {
		given = append(given, tag{aws.Text(key), aws.Text(value)})
	}
	if err := setTags(config, given); err != nil {
		return fault.New(fault.Invalid, "%v", err)
	}
	return nil
}

// DeclareURL returns the properties of a new subscription of a URL. Like a queue's push, it
// needs no confirmation, as an admin has declared it. The key that signs its posts is made now.
func DeclareURL(node *engine.Node) (engine.Properties, error) {
	properties := engine.Properties{}.With(push.FormProperty, FormName)
	keep(&properties, "Token", rand.Text())
	_, err := (&signer{node: node}).load(true)
	return properties, err
}
