package zaqar

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/internal/access"
)

func (c *call) createQueue() error {
	config := engine.Config{Settings: engine.DefaultSettings()}
	if c.version > v1 {
		given, err := c.readMetadata(false)
		if err != nil {
			return err
		}
		if err := c.storeMetadata(&config, given); err != nil {
			return err
		}
	}
	created, err := c.ensureQueue(config)
	c.ctx.Response.Header.Set(fasthttp.HeaderLocation, c.queuePath(c.queue))
	c.ctx.SetStatusCode(fasthttp.StatusNoContent)
	if created {
		c.ctx.SetStatusCode(fasthttp.StatusCreated)
	}
	return err
}

// ensureQueue makes the queue, and the project's spool, where they are missing.
func (c *call) ensureQueue(config engine.Config) (created bool, err error) {
	if _, err := c.confirmedConfig(); !missing(err) {
		return false, err
	}
	if err := c.caller.Needs(access.Manage); err != nil {
		return false, fault.New(fault.Forbidden, "there is no queue %.80q, and the key may not make one", c.queue)
	}
	if err := c.guard.CheckDeadLetters(c.queue, engine.DeadLetter{}, config.DeadLetter); err != nil {
		return false, err
	}
	if _, err := c.caller.Spool(c.spoolName); err != nil && c.caller.BoundTo() == "" {
		if _, err := c.caller.Account.CreateSpool(c.spoolName); err == nil {
			c.record("spool.create")
		} else if fault.KindOf(err) != fault.SpoolExists {
			return false, err
		}
	}
	_, err = ask(c, func(spool *engine.Spool) (engine.QueueInfo, error) {
		return spool.CreateConfigured(uninterrupted, c.queue, config, 0)
	})
	if fault.KindOf(err) == fault.QueueExists {
		return false, nil
	}
	if err == nil {
		c.record("queue.create")
	}
	return err == nil, err
}

func (c *call) deleteQueue() error {
	return c.change("queue.delete", func(spool *engine.Spool) error { return spool.DeleteQueue(uninterrupted, c.queue, "") })
}

// change is tell for an act of the audit log. It succeeds with no act if there was nothing to change.
func (c *call) change(act string, command func(*engine.Spool) error) error {
	err := c.tell(command)
	if missing(err) || fault.KindOf(err) == fault.SubscriptionNotFound {
		return nil
	}
	c.act = act
	return err
}

func (c *call) getQueue() error {
	config, err := c.confirmedConfig()
	switch {
	case c.version == v1 && err == nil:
		return c.noContent()
	case c.version == v1 || unlessMissing(err) != nil:
		return err
	}
	// Later versions describe a missing queue as one with no metadata.
	return c.reply(fasthttp.StatusOK, c.shown(c.metadataOf(config)))
}

type listedQueue struct {
	Name     string   `json:"name"`
	Href     string   `json:"href"`
	Metadata metadata `json:"metadata,omitzero"`
}

type queueListing struct {
	Queues []listedQueue `json:"queues"`
	Links  []link        `json:"links"`
	Count  int           `json:"count,omitzero"`
}

func (c *call) listQueues() error {
	limit, limitErr := c.count("limit", queuePaging)
	detailed, detailedErr := c.flag("detailed")
	if err := cmp.Or(limitErr, detailedErr); err != nil {
		return err
	}
	var listing queueListing
	queues, err := ask(c, func(spool *engine.Spool) (page []engine.QueueInfo, err error) {
		wanted := c.queueFilter(spool)
		match := func(queue string) bool { return c.guard.Allows(queue, access.GetQueueAttributes) && wanted(queue) }
		page, _, err = spool.Queues(uninterrupted, engine.QueueQuery{After: c.parameter("marker"), Limit: limit, Match: match})
		return page, err
	})
	if unlessMissing(err) != nil {
		return err
	}
	if err := c.countQueues(&listing); err != nil {
		return err
	}
	for _, queue := range queues {
		listed := listedQueue{Name: queue.Name, Href: c.queuePath(queue.Name)}
		if detailed {
			listed.Metadata = c.shown(c.metadataOf(queue.Config()))
		}
		listing.Queues = append(listing.Queues, listed)
	}
	if len(queues) > 0 {
		listing.Links = c.next(queues[len(queues)-1].Name)
	} else if c.version == v1 {
		c.ctx.Response.Header.Del("Content-Location")
		return c.noContent()
	}
	return c.reply(fasthttp.StatusOK, listing)
}

func (c *call) countQueues(listing *queueListing) error {
	if c.version < v2 {
		return nil
	}
	wanted, err := c.flag("with_count")
	if !wanted || err != nil {
		return err
	}
	spool, err := ask(c, func(spool *engine.Spool) (engine.SpoolInfo, error) {
		return spool.DescribeSome(uninterrupted, c.caller.Narrowing())
	})
	listing.Count = spool.Queues
	return unlessMissing(err)
}

// queueFilter takes every parameter that v2 gives no other meaning for a metadata key.
func (c *call) queueFilter(spool *engine.Spool) func(string) bool {
	if c.version < v2 {
		return func(string) bool { return true }
	}
	part, wanted := c.parameter("name"), map[string]string{}
	for key, value := range c.ctx.QueryArgs().All() {
		if len(value) > 0 && !slices.Contains([]string{"marker", "limit", "detailed", "with_count", "name"}, string(key)) {
			wanted[string(key)] = string(value)
		}
	}
	return func(name string) bool {
		if !strings.Contains(name, part) || len(wanted) == 0 {
			return strings.Contains(name, part)
		}
		config, _ := spool.Config(uninterrupted, name) // One that has just gone has no metadata.
		return c.metadataOf(config).has(wanted)
	}
}

type end struct {
	Href    string `json:"href"`
	Age     int    `json:"age"`
	Created string `json:"created"`
}

func (c *call) stats() error {
	var ends []engine.MessageInfo
	stats, err := ask(c, func(spool *engine.Spool) (stats engine.Stats, err error) {
		stats, ends, err = spool.Ends(uninterrupted, c.queue)
		return stats, err
	})
	if err != nil && (c.version == v1 || !missing(err)) {
		return err
	}
	free := stats.Visible + stats.Delayed
	counts := object{"free": free, "claimed": stats.Pending, "total": free + stats.Pending}
	for i, name := range []string{"oldest", "newest"} {
		if free+stats.Pending > 0 {
			counts[name] = end{c.messagePath(ends[i].ID), seconds(stats.SampledAt.Sub(ends[i].CreatedAt)), ends[i].CreatedAt.Format(time.RFC3339)}
		}
	}
	return c.reply(fasthttp.StatusOK, object{"messages": counts})
}

func seconds(d time.Duration) int { return int(d / time.Second) }

func duration(seconds int) time.Duration {
	return time.Duration(min(max(seconds, 0), fiftyYears)) * time.Second
}

func (c *call) purge() error {
	body, err := c.body(jsontext.KindBeginObject, 0)
	if err != nil {
		return err
	}
	var asked struct {
		Types *[]string `json:"resource_types"`
	}
	if body == nil {
		asked.Types = &[]string{"messages", "subscriptions"}
	}
	if err := decode(body, &asked); err != nil {
		return err
	}
	if asked.Types == nil || slices.ContainsFunc(*asked.Types, func(kind string) bool { return kind != "messages" && kind != "subscriptions" }) {
		return invalid("resource_types must be a list drawn from messages and subscriptions")
	}
	c.detail = strings.Join(*asked.Types, ",")
	return c.change("queue.purge", func(spool *engine.Spool) error {
		if slices.Contains(*asked.Types, "subscriptions") {
			if err := c.unsubscribeAll(spool); err != nil {
				return err
			}
		}
		if !slices.Contains(*asked.Types, "messages") {
			return nil
		}
		return spool.Purge(uninterrupted, c.queue, engine.PurgeOptions{KeepPending: true})
	})
}
