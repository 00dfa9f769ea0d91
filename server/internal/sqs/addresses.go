package sqs

import (
	"cmp"
	"strings"

	"github.com/bobbin-queue/bobbin/engine"
)

func (c *call) arn(queue string) string {
	return "arn:aws:sqs:" + c.region + ":" + c.account + ":" + queue
}

// queueOfARN returns "" unless the ARN is of this region and account.
func (c *call) queueOfARN(arn string) string {
	if queue, ours := strings.CutPrefix(arn, c.arn("")); ours {
		return queue
	}
	return ""
}

func (c *call) url(queue string) string { return c.gate.BaseURL(c.ctx) + "/" + c.account + "/" + queue }

// onQueue is the input that names a queue.
type onQueue struct {
	QueueURL string `json:"QueueUrl"`
}

// queue finds one that the caller may do the action to. It goes by the path
// alone, of QueueUrl or else of the request.
func (c *call) queue(in onQueue) (name string, config engine.Config, err error) {
	path := cmp.Or(in.QueueURL, c.path)
	if _, rest, absolute := strings.Cut(path, "://"); absolute {
		_, path, _ = strings.Cut(rest, "/")
	}
	switch first, second, twoSegments := strings.Cut(strings.Trim(path, "/"), "/"); {
	case first == "" && in.QueueURL == "":
		err = required("QueueUrl")
	case first == "" || strings.Contains(second, "/"):
		err = invalidAddress.with("%.200q is not a queue's URL, which looks like %s", cmp.Or(in.QueueURL, c.path), c.url("NAME"))
	case !twoSegments:
		name = first
	case first == "queue": // ElasticMQ's older URLs have this.
		name = second
	default:
		name, err = second, c.visit(first)
	}
	if err == nil {
		config, err = c.open(name)
	}
	return name, config, err
}

// configure changes a queue's config, unless edit refuses.
func (c *call) configure(in onQueue, edit func(name string, config *engine.Config) error) error {
	name, _, err := c.queue(in)
	if err != nil {
		return err
	}
	return c.spool.Configure(uninterrupted, name, func(config *engine.Config) error { return edit(name, config) })
}
