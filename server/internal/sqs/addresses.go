package sqs

import (
	"cmp"
	"strings"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/aws"
	"github.com/bobbin-queue/bobbin/server/internal/policy"
)

func (c *call) arn(queue string) string {
	return "arn:aws:sqs:" + c.region + ":" + c.account + ":" + queue
}

// arnLike returns a queue's ARN in the region of one that a client gave, or in
// the server's if it gave none.
func (c *call) arnLike(given, queue string) string {
	arn := policy.ParseARN(given)
	if arn == (policy.ARN{}) {
		return c.arn(queue)
	}
	arn.Account, arn.Queue = c.account, queue
	return arn.String()
}

// queueOfARN returns "" unless the ARN is of this account. Its region is
// ignored, as clients build ARNs with whichever they were configured for.
func (c *call) queueOfARN(text string) string {
	arn := policy.ParseARN(text)
	if arn.Account != c.account {
		return ""
	}
	return arn.Queue
}

// olderURLSegment stands in place of the account in ElasticMQ's older URLs.
const olderURLSegment = "queue"

// isQueuePath reports whether a request's path is that of a queue's URL.
func isQueuePath(path string) bool {
	first, name, _ := strings.Cut(strings.Trim(path, "/"), "/")
	return name != "" && !strings.Contains(name, "/") && (first == olderURLSegment || aws.AccountPattern.MatchString(first))
}

func (c *call) url(queue string) string { return c.gate.BaseURL(c.ctx) + "/" + c.account + "/" + queue }

// onQueue is the input that names a queue.
type onQueue struct {
	QueueURL string `json:"QueueUrl"`
}

// queue finds one that the caller may do the action to. It goes by the path
// alone, of QueueUrl or else of the request.
func (c *call) queue(in onQueue) (name string, config engine.Config, err error) {
	path := c.path
	if in.QueueURL != "" {
		path = c.pathOf(in.QueueURL)
	}
	switch first, second, twoSegments := strings.Cut(strings.Trim(path, "/"), "/"); {
	case first == "" && in.QueueURL == "":
		err = required("QueueUrl")
	case first == "" || strings.Contains(second, "/"):
		err = invalidAddress.With("%.200q is not a queue's URL, which looks like %s", cmp.Or(in.QueueURL, c.path), c.url("NAME"))
	case !twoSegments:
		name = first
	case first == olderURLSegment:
		name = second
	default:
		name, err = second, c.visit(first)
	}
	if err == nil {
		config, err = c.open(name)
	}
	return name, config, err
}

// pathOf returns a queue URL's path, less the public URL's if it starts with that.
func (c *call) pathOf(queueURL string) string {
	path := queueURL
	_, hostAndPath, absolute := strings.Cut(queueURL, "://")
	if absolute {
		slash := strings.IndexByte(hostAndPath, '/')
		if slash < 0 {
			return ""
		}
		path = hostAndPath[slash:]
	}
	rest, prefixed := strings.CutPrefix(path, c.gate.PathPrefix())
	if prefixed && strings.HasPrefix(rest, "/") {
		return rest
	}
	return path
}

// configure changes a queue's config, unless edit refuses.
func (c *call) configure(in onQueue, edit func(name string, config *engine.Config) error) error {
	name, _, err := c.queue(in)
	if err != nil {
		return err
	}
	return c.spool.Configure(uninterrupted, name, func(config *engine.Config) error { return edit(name, config) })
}
