package sqs

import (
	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/aws"
)

type tagQueueInput struct {
	onQueue
	Tags map[aws.Text]aws.Text `query:"Tag"`
}

func (c *call) tagQueue(in *tagQueueInput) error {
	if len(in.Tags) == 0 {
		return required("Tags")
	}
	return c.configure(in.onQueue, func(_ string, config *engine.Config) error { return aws.SetTags(&config.Properties, in.Tags) })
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
		aws.RemoveTags(&config.Properties, in.TagKeys)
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
	return listQueueTagsOutput{aws.TagsOf(queue.Properties)}, err
}
