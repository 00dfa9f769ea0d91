package client

import (
	"context"
	"net/url"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/valyala/fasthttp"
)

// SubscriptionTerms say what a subscriber gets. The zero value is every message, as it was published.
type SubscriptionTerms struct {
	// Filter is a policy in JSON. It looks at the headers or, with FilterOnBody, at the payload.
	Filter       jsontext.Value `json:"filter,omitzero"`
	FilterOnBody bool           `json:"filterOnBody,omitzero"`
	// Envelope wraps each message in the JSON that SNS delivers.
	Envelope bool `json:"envelope,omitzero"`
	// DeadLetterQueue gets what cannot be delivered. Without one, that is dropped.
	DeadLetterQueue string `json:"deadLetterQueue,omitzero"`
}

// Subscription describes that of a Queue, or of a URL that subscribed through SNS.
type Subscription struct {
	ID        string    `json:"id"`
	Topic     string    `json:"topic"`
	Queue     string    `json:"queue,omitzero"`
	URL       string    `json:"url,omitzero"`
	CreatedAt time.Time `json:"createdAt"`
	SubscriptionTerms
	// Paused is set while it gets nothing, as when its URL has yet to confirm.
	Paused bool `json:"paused,omitzero"`
}

func (c *Client) subscriptionCall(method, topic, name string, rest ...string) *call {
	return c.newCall(method, append([]string{topicPath(topic), "/subscriptions/", url.PathEscape(name)}, rest...)...)
}

// Subscribe has a queue get a topic's messages, or replaces the terms on which it does.
func (c *Client) Subscribe(ctx context.Context, topic, queue string, terms SubscriptionTerms) (Subscription, error) {
	return fetchJSON[Subscription](ctx, c.subscriptionCall(fasthttp.MethodPut, topic, queue).jsonBody(terms))
}

// Subscription returns one. Here and below, a name is its queue or its id.
func (c *Client) Subscription(ctx context.Context, topic, name string) (Subscription, error) {
	return fetchJSON[Subscription](ctx, c.subscriptionCall(fasthttp.MethodGet, topic, name))
}

// Subscriptions lists a topic's. After is empty, or the Next of the page before.
func (c *Client) Subscriptions(ctx context.Context, topic, after string) (Page[Subscription], error) {
	return fetchJSON[Page[Subscription]](ctx, c.newCall(fasthttp.MethodGet, topicPath(topic), "/subscriptions", queryString("after", after)))
}

// Unsubscribe removes a subscription. Its queue keeps what it has been given.
func (c *Client) Unsubscribe(ctx context.Context, topic, name string) error {
	return c.subscriptionCall(fasthttp.MethodDelete, topic, name).finish(ctx)
}

// TopicReplayTerms pick what a subscription is given from history. The zero value
// is all that history has from before the subscription began.
type TopicReplayTerms struct {
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to,omitzero"`
	// Key, After and DryRun are as in ReplayTerms.
	Key    string `json:"key,omitzero"`
	After  string `json:"after,omitzero"`
	DryRun bool   `json:"dryRun,omitzero"`
}

// ReplayTopic is Replay for one subscription. Its counts are of the messages before that one's filter.
func (c *Client) ReplayTopic(ctx context.Context, topic, name string, terms TopicReplayTerms, progress func(Replay)) (Replay, error) {
	return c.subscriptionCall(fasthttp.MethodPost, topic, name, "/replay").jsonBody(terms).replay(ctx, terms.DryRun, progress)
}
