package client

import (
	"context"
	"crypto/rand"
	"net/url"
	"time"

	"github.com/valyala/fasthttp"
)

// TopicSettings are a topic's. A nil field takes its default in CreateTopic, and keeps its value in UpdateTopic.
type TopicSettings struct {
	// FIFO lets FIFO queues subscribe, and cannot be changed later.
	FIFO *bool `json:"fifo,omitzero"`
	// MaxMessageBytes is as a queue's.
	MaxMessageBytes *int `json:"maxMessageBytes,omitzero"`
	// ArchiveSeconds is how long the topic keeps its messages for SNS's replays. Setting 0 erases them.
	ArchiveSeconds *int64 `json:"archiveSeconds,omitzero"`
}

// Topic describes a topic.
type Topic struct {
	Name string `json:"name"`
	// UID is new each time the name is created.
	UID           string        `json:"uid"`
	CreatedAt     time.Time     `json:"createdAt"`
	Settings      TopicSettings `json:"settings"`
	Subscriptions int           `json:"subscriptions"`
	Stats         TopicStats    `json:"stats"`
}

// TopicStats count from when a topic was made.
type TopicStats struct {
	Published int64 `json:"publishedTotal"`
	// These count a message once for each subscription.
	Delivered    int64 `json:"deliveredTotal"`
	Filtered     int64 `json:"filteredTotal"`
	DeadLettered int64 `json:"deadLetteredTotal"`
	Dropped      int64 `json:"droppedTotal"`
	// Archived is how many messages the archive has now.
	Archived int64 `json:"archived"`
}

func topicPath(topic string) string { return "/topics/" + url.PathEscape(topic) }

// CreateTopic makes a topic. If the name is taken, the error's kind is "topic_exists".
func (c *Client) CreateTopic(ctx context.Context, name string, settings TopicSettings) (Topic, error) {
	return fetchJSON[Topic](ctx, c.newCall(fasthttp.MethodPut, topicPath(name)).jsonBody(settings))
}

// Topic describes a topic. If there is none, the error's kind is "topic_not_found".
func (c *Client) Topic(ctx context.Context, name string) (Topic, error) {
	return fetchJSON[Topic](ctx, c.newCall(fasthttp.MethodGet, topicPath(name)))
}

// Topics lists topics by name. After is empty, or the Next of the page before.
func (c *Client) Topics(ctx context.Context, after string) (Page[Topic], error) {
	return fetchJSON[Page[Topic]](ctx, c.newCall(fasthttp.MethodGet, "/topics", queryString("after", after)))
}

// UpdateTopic changes the settings that are not nil.
func (c *Client) UpdateTopic(ctx context.Context, name string, settings TopicSettings) error {
	return c.newCall(fasthttp.MethodPatch, topicPath(name)).jsonBody(settings).finish(ctx)
}

// DeleteTopic removes a topic with its subscriptions. Queues keep what it has delivered.
func (c *Client) DeleteTopic(ctx context.Context, name string) error {
	return c.DeleteTopicAsSeen(ctx, name, "")
}

// DeleteTopicAsSeen is DeleteTopic. If a uid that is not empty is not the topic's, the error's kind is "topic_replaced".
func (c *Client) DeleteTopicAsSeen(ctx context.Context, name, uid string) error {
	call := c.newCall(fasthttp.MethodDelete, topicPath(name), queryString("uid", uid))
	call.unsafe = uid == "" // A second attempt could meet a new topic of the name.
	return call.finish(ctx)
}

// Publish is Send to every queue that subscribes to a topic and wants the message. It
// returns the id of the publish, as each copy has one of its own. A UniqueKey is refused.
func (c *Client) Publish(ctx context.Context, topic string, message Message) (id string, err error) {
	return c.newCall(fasthttp.MethodPost, topicPath(topic), "/publish").repeatable().sendOne(ctx, message)
}

// PublishBatch is SendBatch for a topic.
func (c *Client) PublishBatch(ctx context.Context, topic string, messages []Message) (Receipt, error) {
	return c.PublishBatchOnce(ctx, topic, rand.Text(), messages)
}

// PublishBatchOnce is SendBatchOnce for a topic.
func (c *Client) PublishBatchOnce(ctx context.Context, topic, key string, messages []Message) (Receipt, error) {
	return c.sendBatch(ctx, topicPath(topic), "/publish-batch", key, messages)
}

// PublishHistory is what became of one message that was published.
type PublishHistory struct {
	ID           string `json:"id"`
	SNSMessageID string `json:"snsMessageId"`
	// Items are the publish, and then a send or a drop for each subscription that wanted it.
	Items []Event `json:"items"`
	// FilteredBy names the subscriptions that did not, as far as they still exist.
	FilteredBy []string `json:"filteredBy"`
}

// PublishHistory returns that of an id, as either API spells it.
func (c *Client) PublishHistory(ctx context.Context, topic, id string) (PublishHistory, error) {
	return fetchJSON[PublishHistory](ctx, c.newCall(fasthttp.MethodGet, topicPath(topic), "/messages/", url.PathEscape(id), "/history"))
}
