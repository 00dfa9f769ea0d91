package state

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/index"
	"github.com/bobbin-queue/bobbin/engine/settings"
)

// checkDeadLetter refuses a dead-letter rule that the named queue may not be
// given. As in SQS, a rule is checked only when it is set: it stays if its
// dead-letter queue is later deleted or changes its policy.
func (s *State) checkDeadLetter(source string, config event.Config) error {
	rule := config.DeadLetter
	target := s.byName[rule.Queue]
	switch {
	case rule.Queue == source:
		return fault.New(fault.Invalid, "queue %q cannot be its own dead-letter queue", source)
	case rule.Queue == "" || (target == nil && rule.Create):
		return nil
	case target == nil:
		return fault.New(fault.Invalid, "the dead-letter queue %q does not exist; create it first", rule.Queue)
	case target.settings.FIFO != config.FIFO:
		return fault.New(fault.Invalid, "queue %q and its dead-letter queue %q must both be FIFO, or both standard", source, rule.Queue)
	case !target.allowsDeadLetters(s.caps.AccountNumber, source):
		return fault.New(fault.DeadLetterDenied, "the RedriveAllowPolicy of queue %q does not let queue %q in", rule.Queue, source)
	}
	return nil
}

// allowsDeadLetters evaluates the queue's RedriveAllowPolicy for a source queue.
func (q *queue) allowsDeadLetters(account, source string) bool {
	stored := q.settings.Properties[settings.RedriveAllowProperty]
	if stored == "" {
		return true
	}
	var policy struct {
		Permission string   `json:"redrivePermission"`
		Sources    []string `json:"sourceQueueArns"`
	}
	if err := json.Unmarshal([]byte(stored), &policy); err != nil {
		return false
	}
	return policy.Permission == "allowAll" || slices.ContainsFunc(policy.Sources, func(arn string) bool {
		// The form is arn:partition:sqs:region:account:queue, and every region names the same queues.
		parts := strings.SplitN(arn, ":", 6)
		return len(parts) == 6 && parts[2] == "sqs" && parts[4] == account && parts[5] == source
	})
}

// canDeadLetter reports whether the queue has a dead-letter rule, and somewhere to move messages now.
func (s *State) canDeadLetter(q *queue) bool {
	rule := q.settings.DeadLetter
	if rule.Queue == "" || rule.Queue == q.name { // A restored queue, or one from format 1, can name itself.
		return false
	}
	if target := s.byName[rule.Queue]; target != nil {
		return !target.draining
	}
	return rule.Create && !s.atQueueCap()
}

// exhausted reports whether a visible message has had all the attempts that its
// queue's dead-letter rule allows. A dead letter keeps its count, so it is first
// delivered once in its new queue. Otherwise two queues that name each other
// would pass it back and forth for ever.
func (d *Decision) exhausted(q *queue, m *index.Message) bool {
	extra := q.messages.Extra(m.Seq)
	attempts := int(extra.Receives)
	if d.sharesRules() {
		attempts = q.attempts(m)
	}
	return attempts >= q.settings.DeadLetter.MaxAttempts && !extra.Newcomer
}

// moveDeadLetters moves messages of a queue for which canDeadLetter is true. It
// may create the dead-letter queue, so a decision calls it at most once.
func (d *Decision) moveDeadLetters(q *queue, seqs ...event.Seq) {
	rule := q.settings.DeadLetter
	moved := &event.DeadLettered{From: q.id, Seqs: seqs}
	if target := d.state.byName[rule.Queue]; target != nil {
		moved.QueueID, moved.Restamp = target.id, target.settings.FIFO
	} else {
		config := event.Config{Settings: settings.Default()}
		config.FIFO = q.settings.FIFO // A group's dead letters keep their order.
		moved.QueueID, moved.Restamp = d.recordQueue(rule.Queue, config).id, config.FIFO
	}
	d.record(moved)
	if rule.TTL > 0 {
		d.record(&event.Extended{QueueID: moved.QueueID, Seqs: seqs, TTLSeconds: WholeSeconds(rule.TTL)})
	}
}

// Origins names every queue that a dead letter in this one may have come from:
// those that have sent it one since it was last empty, and those whose rule names it.
func (d *Decision) Origins(name string) ([]string, error) {
	q, err := d.queue(name)
	if err != nil {
		return nil, err
	}
	return slices.AppendSeq(slices.Clone(q.origins), d.QueueNames("", "", name)), nil
}
