package sqs

import (
	"cmp"
	"encoding/base64"
	"strings"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/internal/aws"
)

const maxListed = 1000

type createQueueInput struct {
	QueueName  string
	Attributes map[string]aws.Text   `query:"Attribute"`
	Tags       map[aws.Text]aws.Text `json:"tags" query:"Tag"`
}

func (c *call) createQueue(in *createQueueInput) (onQueueOutput, error) {
	name := in.QueueName
	stem, fifo := strings.CutSuffix(name, ".fifo")
	switch {
	case name == "":
		return onQueueOutput{}, required("QueueName")
	case len(name) > 80 || !aws.IsWord(stem):
		return onQueueOutput{}, invalidParameter.With("a queue name must be %s, counting a last .fifo", aws.WordRule)
	case fifo != strings.EqualFold(string(in.Attributes["FifoQueue"]), "true"):
		return onQueueOutput{}, invalidParameter.With("a name that ends in .fifo and the attribute FifoQueue=true need each other")
	}
	c.target = name
	if err := c.caller.Reach(name); err != nil {
		return onQueueOutput{}, err
	}
	config := defaultConfig(fifo)
	if err := checkSettable(in.Attributes, fifo); err != nil {
		return onQueueOutput{}, err
	}
	if err := c.checkEncryption(in.Attributes); err != nil {
		return onQueueOutput{}, err
	}
	if err := aws.SetTags(&config.Properties, in.Tags); err != nil {
		return onQueueOutput{}, err
	}
	existing, err := c.spool.Queue(uninterrupted, name)
	if fault.KindOf(err) == fault.QueueNotFound {
		err = c.createNew(name, config, in.Attributes)
		if fault.KindOf(err) != fault.QueueExists {
			return onQueueOutput{c.url(name)}, aws.Recast(err, fault.QueueDraining, deletedRecently)
		}
		existing, err = c.spool.Queue(uninterrupted, name) // Another request has just made it.
	}
	c.unchanged = true
	if err == nil {
		err = c.checkSameAttributes(&existing, in.Attributes)
	}
	return onQueueOutput{c.url(name)}, aws.Recast(err, fault.QueueNotFound, deletedRecently)
}

func (c *call) createNew(name string, config engine.Config, given map[string]aws.Text) error {
	if err := c.setAttributes(name, &config, given); err != nil {
		return err
	}
	_, err := c.spool.CreateConfigured(uninterrupted, name, config, c.coolDown)
	if fault.KindOf(err) == fault.RetentionLimit && given["MessageRetentionPeriod"] == "" {
		config.Retention = 0 // Nobody asked for the default, so it gives way to the plan.
		_, err = c.spool.CreateConfigured(uninterrupted, name, config, c.coolDown)
	}
	return err
}

// checkSameAttributes tries each attribute on the queue as it stands, since what
// one means can depend on others that were not given.
func (c *call) checkSameAttributes(existing *engine.QueueInfo, given map[string]aws.Text) error {
	if existing.Draining {
		return deletedRecently.With("queue %q is draining, and will be deleted once it is empty", existing.Name)
	}
	for _, a := range queueAttributes {
		value, isGiven := given[a.name]
		current := a.get(c, existing)
		if !isGiven || string(value) == current {
			continue
		}
		trial := existing.Config()
		if err := a.apply(&change{c, existing.Name, string(value), &trial}); err != nil {
			return err
		}
		// A dead-letter queue is the same one in whichever region it is named.
		deadLetterARN.store(&trial, deadLetterARN.in(existing.Properties))
		if a.get(c, &engine.QueueInfo{Settings: trial.Settings, Properties: trial.Properties, EffectiveRetention: trial.Retention}) != current {
			return queueNameExists.With("queue %q exists already, with another %s", existing.Name, a.name)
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
	if err := c.visit(cmp.Or(in.Owner, c.account)); err != nil {
		return onQueueOutput{}, err
	}
	if _, err := c.open(in.QueueName); err != nil {
		return onQueueOutput{}, err
	}
	// Unlike open, this has a majority confirm that the queue still exists.
	_, err := c.spool.Queue(uninterrupted, in.QueueName)
	return onQueueOutput{c.url(in.QueueName)}, err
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
	query.Limit, err = within("MaxResults", page.MaxResults, 1, maxListed, maxListed)
	if err != nil {
		return out, err
	}
	token, err := base64.RawURLEncoding.DecodeString(page.NextToken)
	after, genuine := strings.CutPrefix(string(token), "after ")
	if page.NextToken != "" && (err != nil || !genuine) {
		return out, invalidParameter.With("NextToken is not one that a listing gave")
	}
	query.After, query.Match = after, c.caller.Reaches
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
	name, _, err := c.queue(*in)
	if err != nil {
		return err
	}
	return c.spool.DeleteQueue(uninterrupted, name, "")
}

func (c *call) purgeQueue(in *onQueue) error {
	name, _, err := c.queue(*in)
	if err != nil {
		return err
	}
	return aws.Recast(c.spool.Purge(uninterrupted, name, engine.PurgeOptions{CoolDown: c.coolDown}), fault.TooSoon, purgeInProgress)
}
