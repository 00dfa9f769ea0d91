package native

import (
	"context"
	"slices"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/client"
	"github.com/bobbin-queue/bobbin/server/internal/access"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

func topicShape(t engine.TopicInfo) client.Topic {
	return client.Topic{
		Name: t.Name, UID: t.UID, CreatedAt: t.CreatedAt, Subscriptions: t.Subscriptions, Stats: client.TopicStats(t.Stats),
		Settings: client.TopicSettings{FIFO: &t.FIFO, MaxMessageBytes: &t.MaxMessageBytes, ArchiveSeconds: new(int64(t.Archive / time.Second))},
	}
}

func applyTopicSettings(change client.TopicSettings, config *engine.TopicConfig) {
	setIfGiven(&config.FIFO, change.FIFO)
	setIfGiven(&config.MaxMessageBytes, change.MaxMessageBytes)
	if change.ArchiveSeconds != nil {
		config.Archive = fromSeconds(*change.ArchiveSeconds)
	}
}

func (c *call) createTopic() error {
	var given client.TopicSettings
	if err := c.readJSON(&given); err != nil {
		return err
	}
	var config engine.TopicConfig
	applyTopicSettings(given, &config)
	topic, err := c.spool.CreateTopic(uninterrupted, c.topic, config)
	web.WriteJSON(c.ctx, fasthttp.StatusCreated, topicShape(topic))
	return err
}

func (c *call) updateTopic(topic engine.SeenTopic) error {
	var change client.TopicSettings
	if err := c.readJSON(&change); err != nil {
		return err
	}
	if change == (client.TopicSettings{}) {
		return invalid("give a JSON object with at least one setting to change")
	}
	return c.done(topic.Update(uninterrupted, func(config *engine.TopicConfig) error {
		applyTopicSettings(change, config)
		return nil
	}))
}

func (c *call) describeTopic() error {
	topic, err := c.spool.Topic(uninterrupted, c.topic)
	web.WriteJSON(c.ctx, fasthttp.StatusOK, topicShape(topic))
	return err
}

func (c *call) deleteTopic(topic engine.SeenTopic) error { return c.done(topic.Delete(uninterrupted)) }

func (c *call) listTopics() error {
	limit, limitErr := c.queryCount("limit", defaultPageSize)
	match, matchErr := matcher(c.query("match"))
	if err := firstError(limitErr, matchErr); err != nil {
		return err
	}
	bounded, cancel := context.WithTimeout(uninterrupted, maxMatchTime)
	defer cancel()
	topics, more, err := c.spool.Topics(bounded, engine.TopicQuery{After: string(c.query("after")), Limit: limit, Match: func(topic string) bool {
		return (match == nil || match(topic)) && c.guard.AllowsTopic(topic, access.GetTopicAttributes)
	}})
	var page client.Page[client.Topic]
	for _, topic := range topics {
		page.Items = append(page.Items, topicShape(topic))
	}
	if more && err == nil {
		page.Next = topics[len(topics)-1].Name
	}
	web.WriteJSON(c.ctx, fasthttp.StatusOK, page)
	return unlessTooSlow(err)
}

func (c *call) publishOptions(topic string) engine.PublishOptions {
	return c.api.gate.PublishOptions(c.ctx, &c.guard, c.caller.Account, topic)
}

func (c *call) describePublish() error {
	id, err := c.spool.ParseAnyID(c.item)
	if err != nil {
		return err
	}
	found, err := c.spool.PublishHistory(uninterrupted, c.topic, id)
	if err != nil {
		return err
	}
	if err := c.guard.CheckDeletedTopic(c.topic, found.Events[0].Time, found.Events[0].Time); err != nil {
		return err
	}
	shape := client.PublishHistory{ID: id.String(), SNSMessageID: c.spool.UUID(id)}
	shape.FilteredBy = slices.DeleteFunc(found.FilteredBy, func(name string) bool { return !c.caller.Reaches(name) })
	for _, e := range found.Events {
		if shown, told := tell(&c.guard, e); told {
			shape.Items = append(shape.Items, shown)
		}
	}
	web.WriteJSON(c.ctx, fasthttp.StatusOK, shape)
	return nil
}
