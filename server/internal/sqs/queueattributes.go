package sqs

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/settings"
	"github.com/bobbin-queue/bobbin/server/internal/aws"
	"github.com/bobbin-queue/bobbin/server/internal/policy"
)

const (
	maxMessageBytes = 1 << 20
	maxVisibility   = 43_200
	maxRetention    = 1_209_600
	maxDelay        = 900
	maxWait         = 20
	dedupWindow     = 5 * time.Minute
)

func defaultConfig(fifo bool) engine.Config {
	config := engine.Config{Settings: engine.DefaultSettings()}
	config.LeaseTimeout, config.Retention, config.FIFO = 30*time.Second, 4*24*time.Hour, fifo
	if fifo {
		config.DedupWindow = dedupWindow
	}
	return config
}

// kept is an attribute that no setting of the engine stands for. It is stored
// among the queue's properties, unless it has its default.
type kept struct{ key, otherwise string }

var (
	receiveWait        = kept{"sqs.ReceiveMessageWaitTimeSeconds", "0"}
	contentBasedDedup  = kept{"sqs.ContentBasedDeduplication", "false"}
	throughputLimit    = kept{"sqs.FifoThroughputLimit", "perQueue"}
	accessPolicy       = kept{policy.Property, ""}
	redriveAllowPolicy = kept{settings.RedriveAllowProperty, ""}
	// deadLetterARN is the target in a RedrivePolicy, if that was given in another region than the server's.
	deadLetterARN = kept{"sqs.DeadLetterTargetArn", ""}
)

func (k kept) in(properties engine.Properties) string {
	return cmp.Or(properties.Get(k.key), k.otherwise)
}

func (k kept) number(properties engine.Properties) int {
	number, _ := strconv.Atoi(k.in(properties)) // It was checked when it was set.
	return number
}

func (k kept) store(config *engine.Config, value string) {
	if value == k.otherwise {
		value = ""
	}
	config.Properties = config.Properties.With(k.key, value)
}

func (k kept) get(_ *call, q *engine.QueueInfo) string { return k.in(q.Properties) }

// setter stores a value once check has put it in its usual form.
func (k kept) setter(check func(string) (string, error)) func(*change) error {
	return func(ch *change) error {
		value, err := check(ch.value)
		k.store(ch.config, value)
		return err
	}
}

// change is one attribute being set.
type change struct {
	*call
	queue, value string
	config       *engine.Config
}

type queueAttribute struct {
	name string
	// get returns "" for an attribute that is absent.
	get func(*call, *engine.QueueInfo) string
	// set is nil for one that is read-only.
	set      func(*change) error
	fifoOnly bool
}

// queueAttributes are set in this order.
var queueAttributes = []queueAttribute{
	{name: "VisibilityTimeout",
		get: counting(func(q *engine.QueueInfo) int64 { return int64(seconds(q.Settings.LeaseTimeout, maxVisibility)) }),
		set: func(ch *change) error { return ch.setSeconds(&ch.config.LeaseTimeout, 0, maxVisibility) }},
	{name: "MessageRetentionPeriod",
		get: counting(func(q *engine.QueueInfo) int64 {
			return int64(cmp.Or(seconds(q.EffectiveRetention, maxRetention), maxRetention))
		}),
		set: func(ch *change) error { return ch.setSeconds(&ch.config.Retention, 60, maxRetention) }},
	{name: "DelaySeconds",
		get: counting(func(q *engine.QueueInfo) int64 { return int64(seconds(q.Settings.Delay, maxDelay)) }),
		set: func(ch *change) error { return ch.setSeconds(&ch.config.Delay, 0, maxDelay) }},
	{name: "MaximumMessageSize",
		get: counting(func(q *engine.QueueInfo) int64 { return int64(cmp.Or(q.Settings.MaxMessageBytes, maxMessageBytes)) }),
		set: func(ch *change) (err error) {
			ch.config.MaxMessageBytes, err = parseNumber(ch.value, 1024, maxMessageBytes)
			return err
		}},
	{name: "ReceiveMessageWaitTimeSeconds", get: receiveWait.get, set: receiveWait.setter(numberIn(0, maxWait))},
	{name: "Policy", get: accessPolicy.get, set: accessPolicy.setter(checkPolicy)},
	{name: "RedrivePolicy", get: (*call).redrivePolicy, set: (*change).setRedrivePolicy},
	{name: "RedriveAllowPolicy", get: redriveAllowPolicy.get, set: redriveAllowPolicy.setter(checkAllowPolicy)},

	{name: "SqsManagedSseEnabled", get: (*call).managedEncryption, set: (*change).setManagedEncryption},
	{name: "KmsDataKeyReusePeriodSeconds", get: (*call).kmsReusePeriod, set: kmsReusePeriod.setter(numberIn(60, 86_400))},
	{name: "KmsMasterKeyId", get: (*call).kmsKey, set: kmsKey.setter(checkKMSKey)},

	{name: "FifoQueue", fifoOnly: true, get: func(_ *call, q *engine.QueueInfo) string { return strconv.FormatBool(q.Settings.FIFO) }, set: func(ch *change) error {
		if !strings.EqualFold(ch.value, "true") {
			return invalidAttributeValue.With("it is fixed when the queue is created")
		}
		return nil
	}},
	{name: "ContentBasedDeduplication", fifoOnly: true, get: contentBasedDedup.get, set: contentBasedDedup.setter(boolean)},
	{name: "FifoThroughputLimit", fifoOnly: true, get: throughputLimit.get, set: throughputLimit.setter(either("perQueue", "perMessageGroupId"))},
	{name: "DeduplicationScope", fifoOnly: true, get: func(_ *call, q *engine.QueueInfo) string {
		if q.Settings.DedupPerGroup {
			return "messageGroup"
		}
		return "queue"
	}, set: func(ch *change) error {
		scope, err := either("queue", "messageGroup")(ch.value)
		ch.config.DedupPerGroup = scope == "messageGroup"
		return err
	}},

	{name: "QueueArn", get: func(c *call, q *engine.QueueInfo) string { return c.arn(q.Name) }},
	{name: "CreatedTimestamp", get: counting(func(q *engine.QueueInfo) int64 { return q.CreatedAt.Unix() })},
	{name: "LastModifiedTimestamp", get: counting(func(q *engine.QueueInfo) int64 { return q.ModifiedAt.Unix() })},
	{name: "ApproximateNumberOfMessages", get: counting(func(q *engine.QueueInfo) int64 { return q.Stats.Visible })},
	{name: "ApproximateNumberOfMessagesNotVisible", get: counting(func(q *engine.QueueInfo) int64 { return q.Stats.Pending + q.Stats.Failed })},
	{name: "ApproximateNumberOfMessagesDelayed", get: counting(func(q *engine.QueueInfo) int64 { return q.Stats.Delayed })},
}

func counting(count func(*engine.QueueInfo) int64) func(*call, *engine.QueueInfo) string {
	return func(_ *call, q *engine.QueueInfo) string { return strconv.FormatInt(count(q), 10) }
}

// seconds brings a setting that another API chose into SQS's range.
func seconds(d time.Duration, limit int) int { return min(limit, int((d+time.Second-1)/time.Second)) }

func parseNumber(value string, low, high int) (int, error) {
	number, err := strconv.Atoi(value)
	if err != nil || number < low || number > high {
		return 0, invalidAttributeValue.With("it must be a whole number from %d to %d, not %.40q", low, high, value)
	}
	return number, nil
}

func numberIn(low, high int) func(string) (string, error) {
	return func(value string) (string, error) {
		number, err := parseNumber(value, low, high)
		return strconv.Itoa(number), err
	}
}

func either(one, other string) func(string) (string, error) {
	return func(value string) (string, error) {
		if value != one && value != other {
			return "", invalidAttributeValue.With("it must be %s or %s, not %.40q", one, other, value)
		}
		return value, nil
	}
}

func boolean(value string) (string, error) { return either("true", "false")(strings.ToLower(value)) }

func (ch *change) setSeconds(setting *time.Duration, low, high int) error {
	number, err := parseNumber(ch.value, low, high)
	*setting = time.Duration(number) * time.Second
	return err
}

func attributeNamed(name string) *queueAttribute {
	if at := slices.IndexFunc(queueAttributes, func(a queueAttribute) bool { return a.name == name }); at >= 0 {
		return &queueAttributes[at]
	}
	return nil
}

// apply names the attribute in a refusal. An error of the engine keeps its kind,
// by which a request is passed to a new primary.
func (a queueAttribute) apply(ch *change) error {
	err := a.set(ch)
	if refused, ok := errors.AsType[*aws.Refusal](err); ok {
		return refused.With("the attribute %s is refused: %v", a.name, err)
	}
	return err
}

// checkSettable refuses what is wrong whatever the queue's other attributes are.
func checkSettable(given map[string]aws.Text, fifo bool) error {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		switch a := attributeNamed(name); {
		case a == nil || a.set == nil:
			return invalidAttributeName.With("a queue has no attribute %.80q that can be set", name)
		case a.fifoOnly && !fifo:
			return invalidAttributeName.With("only a FIFO queue has the attribute %s", name)
		case !engine.IsText(string(given[name])):
			return invalidAttributeValue.With("the attribute %s %s", name, engine.TextRule)
		}
	}
	return nil
}

// setAttributes may leave config half changed when it refuses.
func (c *call) setAttributes(queue string, config *engine.Config, given map[string]aws.Text) error {
	if err := checkSettable(given, config.FIFO); err != nil {
		return err
	}
	for _, a := range queueAttributes {
		if value, isGiven := given[a.name]; isGiven {
			if err := a.apply(&change{c, queue, string(value), config}); err != nil {
				return err
			}
		}
	}
	if throughputLimit.in(config.Properties) == "perMessageGroupId" && !config.DedupPerGroup {
		return invalidAttributeValue.With("FifoThroughputLimit=perMessageGroupId needs DeduplicationScope=messageGroup")
	}
	return nil
}

type setQueueAttributesInput struct {
	onQueue
	Attributes map[string]aws.Text `query:"Attribute"`
}

func (c *call) setQueueAttributes(in *setQueueAttributesInput) error {
	if len(in.Attributes) == 0 {
		return required("Attributes")
	}
	if err := c.checkEncryption(in.Attributes); err != nil {
		return err
	}
	return c.configure(in.onQueue, func(name string, config *engine.Config) error { return c.setAttributes(name, config, in.Attributes) })
}

type getQueueAttributesInput struct {
	onQueue
	AttributeNames []string `query:"AttributeName"`
}

type getQueueAttributesOutput struct {
	Attributes pairs[string] `json:",omitempty" xml:"Attribute"`
}

func (c *call) getQueueAttributes(in *getQueueAttributesInput) (out getQueueAttributesOutput, err error) {
	name, _, err := c.queue(in.onQueue)
	if err != nil {
		return out, err
	}
	queue, err := c.spool.Queue(uninterrupted, name)
	if err != nil {
		return out, err
	}
	for _, asked := range in.AttributeNames {
		if asked != "All" && attributeNamed(asked) == nil {
			return out, invalidAttributeName.With("a queue has no attribute %.80q", asked)
		}
	}
	out.Attributes = pairs[string]{}
	for _, a := range queueAttributes {
		if value := a.get(c, &queue); value != "" && (queue.Settings.FIFO || !a.fifoOnly) && asks(in.AttributeNames, a.name) {
			out.Attributes[a.name] = value
		}
	}
	return out, nil
}

func asks(names []string, name string) bool {
	return slices.Contains(names, "All") || slices.Contains(names, name)
}
