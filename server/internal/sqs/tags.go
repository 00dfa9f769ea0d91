package sqs

import (
	"strings"
	"unicode/utf8"

	"github.com/bobbin-queue/bobbin/engine"
)

// tagPrefix starts the name of a tag among a queue's properties.
const tagPrefix = "tag."

func setTags(config *engine.Config, tags map[text]text) error {
	for key, value := range tags {
		switch {
		case key == "" || utf8.RuneCountInString(string(key)) > 128 || utf8.RuneCountInString(string(value)) > 256:
			return invalidParameter.with("a tag has a key of 1 to 128 characters, and a value of up to 256")
		case strings.HasPrefix(strings.ToLower(string(key)), "aws:"):
			return invalidParameter.with("the key of a tag cannot start with aws:")
		case !engine.IsText(string(key)) || !engine.IsText(string(value)):
			return invalidParameter.with("a tag %s", engine.TextRule)
		}
	}
	config.Properties = config.Properties.Edit(func(values map[string]string) {
		for key, value := range tags {
			values[tagPrefix+string(key)] = string(value)
		}
	})
	return nil
}

type tagQueueInput struct {
	onQueue
	Tags map[text]text `query:"Tag"`
}

func (c *call) tagQueue(in *tagQueueInput) error {
	if len(in.Tags) == 0 {
		return required("Tags")
	}
	return c.configure(in.onQueue, func(_ string, config *engine.Config) error { return setTags(config, in.Tags) })
}

type untagQueueInput struct {
	onQueue
	TagKeys []string `query:"TagKey"`
}

func (c *call) untagQueue(in *untagQueueInput) error {
	if len(in.TagKeys) == 0 {
		return required("TagKeys")
	}
	return c.configure(in.onQueue, func(_ string, config *engine.Config) error {
		config.Properties = config.Properties.Edit(func(values map[string]string) {
			for _, key := range in.TagKeys {
				delete(values, tagPrefix+key)
			}
		})
		return nil
	})
}

type listQueueTagsOutput struct {
	Tags pairs[string] `json:",omitempty" xml:"Tag"`
}

func (c *call) listQueueTags(in *onQueue) (listQueueTagsOutput, error) {
	queueName, _, err := c.queue(*in)
	if err != nil {
		return listQueueTagsOutput{}, err
	}
	// Unlike the config that c.queue returns, this is confirmed by a majority.
	queue, err := c.spool.Queue(uninterrupted, queueName)
	tags := pairs[string]{}
	for name, value := range queue.Properties.All() {
		if key, isTag := strings.CutPrefix(name, tagPrefix); isTag {
			tags[key] = value
		}
	}
	return listQueueTagsOutput{tags}, err
}
