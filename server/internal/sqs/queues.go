package sqs

import (
	"cmp"
	"encoding/base64"
	"strings"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

const maxListed = 1000

type createQueueInput struct {
	QueueName  string
	Attributes map[string]text `query:"Attribute"`
	Tags       map[text]text   `json:"tags" query:"Tag"`
}

func (c *call) createQueue(in *createQueueInput) (onQueueOutput, error) {
	name := in.QueueName
	stem, fifo := strings.CutSuffix(name, ".fifo")
	switch {
	case name == "":
		return onQueueOutput{}, required("QueueName")
	case len(name) > 80 || !isWord(stem):
		return onQueueOutput{}, invalidParameter.with("a queue name must be %s, counting a last .fifo", wordRule)
	case fifo != strings.EqualFold(string(in.Attributes["FifoQueue"]), "true"):
		return onQueueOutput{}, invalidParameter.with("a name that ends in .fifo and the attribute FifoQueue=true need each other")
	}
	config := defaultConfig(fifo)
	if err := cmp.Or(c.setAttributes(name, &config, in.Attributes), setTags(&config, in.Tags)); err != nil {
		return onQueueOutput{}, err
	}
	_, err := c.spool.CreateConfigured(uninterrupted, name, config, c.coolDown)
	if fault.KindOf(err) == fault.QueueExists {
		err = c.checkSameAttributes(name, config, in.Attributes)
	}
	return onQueueOutput{c.url(name)}, recast(err, fault.QueueDraining, deletedRecently)
}

func (c *call) checkSameAttributes(name string, wanted engine.Config, given map[string]text) error {
	existing, err := c.spool.Queue(uninterrupted, name)
	if err != nil {
		return recast(err, fault.QueueNotFound, deletedRecently)
	}
	asked := engine.QueueInfo{Settings: wanted.Settings, Properties: wanted.Properties, EffectiveRetention: wanted.Retention}
	for _, a := range queueAttributes {
		if _, isGiven := given[a.name]; isGiven && a.get(c, &existing) != a.get(c, &asked) {
			return queueNameExists.with("queue %q exists already, with another %s", name, a.name)
		}
	}
	return nil
}

type onQueueOutput struct {
	QueueURL string `json:"QueueUrl" xml:"QueueUrl"`
}

type getQueueURLInput struct {
	QueueName string
	Owner     string `json:"QueueOwnerAWSAccountId"`
}

func (c *call) getQueueURL(in *getQueueURLInput) (onQueueOutput, error) {
	if in.QueueName == "" {
		return onQueueOutput{}, required("QueueName")
	}
	_, err := c.spool.Config(uninterrupted, in.QueueName)
	return onQueueOutput{c.url(in.QueueName)}, cmp.Or(c.checkAccount(cmp.Or(in.Owner, c.account)), err)
}

type paging struct {
	MaxResults *int
	NextToken  string
}

type listQueuesInput struct {
	QueueNamePrefix string
	paging
}

type listQueuesOutput struct {
	URLs      []string `json:"QueueUrls,omitempty" xml:"QueueUrl"`
	NextToken string   `json:",omitzero" xml:",omitempty"`
}

func (c *call) listQueues(in *listQueuesInput) (listQueuesOutput, error) {
	return c.list(engine.QueueQuery{Prefix: in.QueueNamePrefix}, in.paging)
}

func (c *call) list(query engine.QueueQuery, page paging) (out listQueuesOutput, err error) {
	if query.Limit, err = within("MaxResults", page.MaxResults, 1, maxListed, maxListed); err != nil {
		return out, err
	}
	token, err := base64.RawURLEncoding.DecodeString(page.NextToken)
	after, genuine := strings.CutPrefix(string(token), "after ")
	if page.NextToken != "" && (err != nil || !genuine) {
		return out, invalidParameter.with("NextToken is not one that a listing gave")
	}
	query.After = after
	queues, more, err := c.spool.Queues(uninterrupted, query)
	for _, queue := range queues {
		out.URLs = append(out.URLs, c.url(queue.Name))
	}
	if more && len(queues) > 0 && page.MaxResults != nil {
		out.NextToken = base64.RawURLEncoding.EncodeToString([]byte("after " + queues[len(queues)-1].Name))
	}
	return out, err
}

func (c *call) deleteQueue(in *onQueue) error {
	name, err := c.queue(*in)
	if err != nil {
		return err
	}
	return c.spool.DeleteQueue(uninterrupted, name, "")
}

func (c *call) purgeQueue(in *onQueue) error {
	name, err := c.queue(*in)
	if err != nil {
		return err
	}
	return recast(c.spool.Purge(uninterrupted, name, engine.PurgeOptions{CoolDown: c.coolDown}), fault.TooSoon, purgeInProgress)
}
