package sqs

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/bobbin-queue/bobbin/engine"
)

var (
	accountPattern = regexp.MustCompile(`^[0-9]{12}$`)
	regionPattern  = regexp.MustCompile(`^[a-z0-9-]{1,32}$`)
)

// addresses spells queues as URLs and ARNs.
type addresses struct{ account, baseURL, arnPrefix string }

func newAddresses(options Options) (addresses, error) {
	account, region := cmp.Or(options.Account, "000000000000"), cmp.Or(options.Region, "us-east-1")
	base, err := url.Parse(options.BaseURL)
	switch {
	case !accountPattern.MatchString(account):
		return addresses{}, fmt.Errorf("the SQS account must be 12 digits, not %q", account)
	case !regionPattern.MatchString(region):
		return addresses{}, fmt.Errorf("the SQS region must look like us-east-1, not %q", region)
	case options.BaseURL != "" && (err != nil || base.Host == "" || (base.Scheme != "http" && base.Scheme != "https") ||
		strings.TrimSuffix(options.BaseURL, "/") != base.Scheme+"://"+base.Host):
		return addresses{}, fmt.Errorf("the base of SQS queue URLs must look like https://queue.example.com:9324, with nothing after the port")
	}
	return addresses{account, strings.TrimSuffix(options.BaseURL, "/"), "arn:aws:sqs:" + region + ":" + account + ":"}, nil
}

func (a addresses) arn(queue string) string { return a.arnPrefix + queue }

// queueOfARN returns "" unless the ARN is of this region and account.
func (a addresses) queueOfARN(arn string) string {
	if queue, ours := strings.CutPrefix(arn, a.arnPrefix); ours {
		return queue
	}
	return ""
}

// url names the host that the client used, which it can therefore reach.
func (c *call) url(queue string) string {
	return cmp.Or(c.baseURL, "http://"+string(c.ctx.Request.Header.Host())) + "/" + c.account + "/" + queue
}

// onQueue is the input that names a queue.
type onQueue struct {
	QueueURL string `json:"QueueUrl"`
}

// queue goes by the path alone, of QueueUrl or else of the request.
func (c *call) queue(in onQueue) (string, error) {
	path := cmp.Or(in.QueueURL, c.path)
	if _, rest, absolute := strings.Cut(path, "://"); absolute {
		_, path, _ = strings.Cut(rest, "/")
	}
	account, name, twoSegments := strings.Cut(strings.Trim(path, "/"), "/")
	switch {
	case account == "" && in.QueueURL == "":
		return "", required("QueueUrl")
	case account == "" || strings.Contains(name, "/"):
		return "", invalidAddress.with("%.200q is not a queue's URL, which looks like %s", cmp.Or(in.QueueURL, c.path), c.url("NAME"))
	case !twoSegments:
		return account, nil
	case account == "queue": // ElasticMQ's older URLs have this.
		return name, nil
	}
	return name, c.checkAccount(account)
}

func (a addresses) checkAccount(account string) error {
	if account != a.account {
		return noSuchQueue.with("the account %.40q has no queues here; this server's is %s", account, a.account)
	}
	return nil
}

// configOf finds a queue along with its config.
func (c *call) configOf(in onQueue) (name string, config engine.Config, err error) {
	if name, err = c.queue(in); err == nil {
		config, err = c.spool.Config(uninterrupted, name)
	}
	return name, config, err
}

// configure changes a queue's config, unless edit refuses.
func (c *call) configure(in onQueue, edit func(name string, config *engine.Config) error) error {
	name, err := c.queue(in)
	if err != nil {
		return err
	}
	return c.spool.Configure(uninterrupted, name, func(config *engine.Config) error { return edit(name, config) })
}
