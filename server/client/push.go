package client

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/valyala/fasthttp"
)

// Push has the server post each of a queue's messages to a URL. It is set as a whole, and the zero value turns it off.
type Push struct {
	// URL reads back with **** for its credentials. Writing that back keeps them.
	URL string `json:"url"`
	// Secret is "whsec_" and base64, and is never read back. Without one the queue keeps
	// its own, or the server makes one and shows it in that one reply.
	Secret string `json:"secret,omitzero"`
	// Concurrency is at most 1,000, and 32 by default. TimeoutSeconds is at most 900, and 30 by default.
	Concurrency    int `json:"concurrency,omitzero"`
	TimeoutSeconds int `json:"timeoutSeconds,omitzero"`
	// Headers go with every request. Each value reads back as ****, which keeps it while the URL stays the same.
	Headers Headers `json:"headers,omitempty"`
	// Held is read-only. It is set after a restore, until ResumePushes.
	Held bool `json:"held,omitzero"`
}

// SetPush sets a queue's. It returns the secret if the server has made one, and otherwise "".
func (c *Client) SetPush(ctx context.Context, queue string, push Push) (newSecret string, err error) {
	call := c.newCall(fasthttp.MethodPatch, queuePath(queue)).settings(Settings{Push: &push})
	defer call.release()
	call.unsafe = push.Secret == "" // A second attempt would not be shown the secret.
	if err := call.confirm(ctx); err != nil || call.reply.StatusCode() == fasthttp.StatusNoContent {
		return "", err
	}
	var changed Queue
	if err := json.Unmarshal(call.reply.Body(), &changed); err != nil || changed.Settings.Push == nil {
		return "", call.unreadable(cmp.Or(err, errors.New("it has no secret")))
	}
	return changed.Settings.Push.Secret, nil
}

// PushTarget is a URL that messages wait for: that of a push queue, or of a subscription to a Queue or a Topic.
type PushTarget struct {
	Queue        string `json:"queue,omitzero"`
	Topic        string `json:"topic,omitzero"`
	Subscription string `json:"subscription,omitzero"`
	URL          string `json:"url"`
	Held         bool   `json:"held,omitzero"`
	// Backlog counts the messages that are yet to be pushed, and Failed those that have used up their attempts.
	Backlog int64 `json:"backlog"`
	Failed  int64 `json:"failed"`

	// The rest is since the spool's primary last changed. LastStatus is 0 for a call that had no reply.
	LastAt     time.Time `json:"lastAt,omitzero"`
	LastStatus int       `json:"lastStatus,omitzero"`
	// Failures counts the calls in a row that have failed.
	Failures int `json:"failures"`
	// LastError is that of the latest failure. Only a key that may read messages sees it.
	LastError   string    `json:"lastError,omitzero"`
	LastErrorAt time.Time `json:"lastErrorAt,omitzero"`
}

// Pushes lists the spool's targets. After is empty, or the Next of the page before.
func (c *Client) Pushes(ctx context.Context, after string) (Page[PushTarget], error) {
	return fetchJSON[Page[PushTarget]](ctx, c.newCall(fasthttp.MethodGet, "/pushes", queryString("after", after)))
}

// ResumePushes starts the pushes that a restore has held, and returns how many those are.
func (c *Client) ResumePushes(ctx context.Context) (int, error) {
	reply, err := fetchJSON[struct {
		Resumed int `json:"resumed"`
	}](ctx, c.newCall(fasthttp.MethodPost, "/pushes/resume"))
	return reply.Resumed, err
}
