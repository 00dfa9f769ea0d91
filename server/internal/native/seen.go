package native

import (
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/client"
)

// ifAsSeen serves a route that acts on a whole queue, unless that is no longer as the
// parameters uid, addedTotal, failedTotal and nackedTotal say.
func ifAsSeen(serve func(*call, engine.SeenQueue) error) func(*call) error {
	return func(c *call) error {
		uid, uidErr := c.queryText("uid")
		added, addedErr := c.queryTotal("addedTotal")
		failed, failedErr := c.queryTotal("failedTotal")
		nacked, nackedErr := c.queryTotal("nackedTotal")
		if err := firstError(uidErr, addedErr, failedErr, nackedErr); err != nil {
			return err
		}
		err := serve(c, c.spool.AsSeen(c.queue, engine.Seen{UID: uid, AddedTotal: added, FailedTotal: failed, NackedTotal: nacked}))
		if fault.KindOf(err) == fault.StaleToken {
			return &client.Error{Status: fasthttp.StatusPreconditionFailed, Kind: "queue_changed", Message: err.Error()}
		}
		return err
	}
}

// ifTopicAsSeen serves a route that changes a topic, unless that no longer has the parameter uid.
func ifTopicAsSeen(serve func(*call, engine.SeenTopic) error) func(*call) error {
	return func(c *call) error {
		uid, err := c.queryText("uid")
		if err != nil {
			return err
		}
		err = serve(c, c.spool.TopicAsSeen(c.topic, uid))
		if fault.KindOf(err) == fault.QueueReplaced {
			return &client.Error{Status: fasthttp.StatusPreconditionFailed, Kind: "topic_replaced", Message: err.Error()}
		}
		return err
	}
}

// queryTotal returns nil for a parameter that is absent.
func (c *call) queryTotal(name string) (total *int64, _ error) {
	if value := c.query(name); value != nil {
		count, err := fasthttp.ParseUint(value)
		if err != nil {
			return nil, invalid("%s must be a whole number from the queue's stats, not %.64q", name, value)
		}
		total = new(int64(count))
	}
	return total, nil
}
