package native

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/settings"
	"github.com/bobbin-queue/bobbin/server/client"
	"github.com/bobbin-queue/bobbin/server/internal/access"
	"github.com/bobbin-queue/bobbin/server/internal/push"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// A push is a setting with secrets in it. They are never read back, so writing back what was read keeps them.

const pushSetting = "push"

func pushShape(p engine.Push) client.Push {
	shape := client.Push{
		URL: settings.RedactURL(p.URL), Headers: p.HeaderMap(), Held: p.Held,
		Concurrency:    cmp.Or(p.Concurrency, settings.DefaultPushConcurrency),
		TimeoutSeconds: int(cmp.Or(p.Timeout, settings.DefaultPushTimeout) / time.Second),
	}
	for name := range shape.Headers {
		shape.Headers[name] = settings.Hidden
	}
	return shape
}

// pushChange is the push that a request gives. With no URL, it turns pushing off.
type pushChange struct {
	client.Push
	// newSecret is set once the server has made one.
	newSecret string
}

func (change *pushChange) madeSecret() bool { return change != nil && change.newSecret != "" }

func (c *call) readPush() (*pushChange, error) {
	var body struct {
		Push client.Push    `json:"push"`
		Rest jsontext.Value `json:",embed"`
	}
	if err := c.readJSON(&body); err != nil {
		return nil, err
	}
	if given := body.Push; given.URL == "" && (given.Secret != "" || len(given.Headers) > 0 || given.Concurrency != 0 || given.TimeoutSeconds != 0) {
		return nil, invalid("push needs its url, since it is set as a whole; give null to turn it off")
	}
	return &pushChange{Push: body.Push}, nil
}

// applyPush can run within an update.
func (c *call) applyPush(queue string, change *pushChange, stored *engine.Push) error {
	if change.URL == "" {
		*stored = engine.Push{}
		return nil
	}
	next := engine.Push{
		URL: change.URL, Secret: cmp.Or(change.Secret, stored.Secret),
		Concurrency: change.Concurrency, Timeout: fromSeconds(int64(change.TimeoutSeconds)), Held: stored.Held,
	}
	if next.URL == settings.RedactURL(stored.URL) {
		next.URL = stored.URL
	}
	headers, err := push.Unhide(change.Headers, stored.HeaderMap(), stored.URL, next.URL)
	if err != nil {
		return err
	}
	next.SetHeaders(headers)
	if next.Secret == "" {
		change.newSecret = settings.NewPushSecret()
		next.Secret = change.newSecret
	}
	if next.URL != stored.URL {
		err = c.api.pusher.Guard.CheckURL(next.URL)
	}
	if err := firstError(err, c.guard.CheckPush(queue, *stored, next)); err != nil {
		return err
	}
	*stored = next
	return nil
}

func (c *call) listPushes() error {
	targets, err := c.spool.PushTargets(uninterrupted)
	if err != nil {
		return err
	}
	targets = slices.DeleteFunc(targets, func(t engine.PushTarget) bool {
		return !c.guard.Allows(t.Source.Queue, access.GetQueueAttributes) || !c.guard.AllowsTopic(t.Source.Topic, access.ListSubscriptions)
	})
	slices.SortFunc(targets, func(a, b engine.PushTarget) int { return strings.Compare(a.Key, b.Key) })
	return writePage(c, targets, func(t engine.PushTarget) string { return t.Key }, func(t engine.PushTarget) (client.PushTarget, error) {
		status := c.api.pusher.Status(c.spool, t.Key)
		shape := client.PushTarget{
			Queue: t.Source.Queue, Topic: t.Source.Topic, URL: settings.RedactURL(t.Push.URL), Held: t.Push.Held, Backlog: t.Backlog, Failed: t.Failed,
			LastAt: status.LastAt, LastStatus: status.LastStatus, Failures: status.Failures, LastErrorAt: status.LastErrorAt,
		}
		if t.Subscription != nil {
			shape.Subscription = t.Subscription.ID
		}
		if c.caller.Needs(access.Read) == nil { // A receiver's reply may quote a message.
			shape.LastError = status.LastError
		}
		return shape, nil
	})
}

func (c *call) resumePushes() error {
	resumed, err := c.spool.HoldPushes(uninterrupted, false)
	web.WriteJSON(c.ctx, fasthttp.StatusOK, map[string]int{"resumed": resumed})
	return err
}
