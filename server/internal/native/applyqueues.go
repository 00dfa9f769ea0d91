package native

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/settings"
	"github.com/bobbin-queue/bobbin/server/client"
	"github.com/bobbin-queue/bobbin/server/internal/access"
	"github.com/bobbin-queue/bobbin/server/internal/sqs"
)

// declaredQueue is a declaration, and what the spool has of that name.
type declaredQueue struct {
	*client.QueueDeclaration
	exists bool
	stored engine.QueueInfo
	// push is nil if none is declared.
	push *engine.Push
}

func (p *comparison) compareQueues() error {
	// All are read first, since one may name a later one for its dead letters.
	queues := make([]declaredQueue, len(p.Queues))
	p.declaredQueues = map[string]engine.Config{}
	for i := range queues {
		queues[i].QueueDeclaration = &p.Queues[i]
		if err := p.readQueue(&queues[i]); err != nil {
			return about("queue", queues[i].Name, err)
		}
	}
	for i := range queues {
		q := &queues[i]
		if err := p.compareQueue(q); err != nil {
			return about("queue", q.Name, err)
		}
		if err := p.compareSchedules(q); err != nil {
			return err
		}
	}
	if p.Prune {
		return p.pruneQueues()
	}
	return nil
}

func (p *comparison) readQueue(q *declaredQueue) (err error) {
	if _, repeated := p.declaredQueues[q.Name]; repeated {
		return invalid("it is declared twice")
	}
	if err := p.guard.Check(q.Name, access.GetQueueAttributes); err != nil {
		return err
	}
	q.stored, err = p.present.Queue(uninterrupted, q.Name)
	q.exists = err == nil
	switch {
	case fault.KindOf(err) == fault.QueueNotFound:
		q.stored.Settings = engine.DefaultSettings()
	case err != nil:
		return err
	case q.stored.Draining:
		return fault.New(fault.QueueDraining, "it is draining, and can be made anew once it has gone")
	}
	if q.Push != nil {
		if q.Push.URL != "" && q.Push.Secret == "" { // One that the server made would be shown to nobody.
			return invalid("its push needs a secret")
		}
		q.push = new(q.stored.Settings.Push)
		if err := p.applyPush(q.Name, &pushChange{Push: *q.Push}, q.push); err != nil {
			return err
		}
	}
	config := q.stored.Config()
	err = p.putQueueOver(q, &config)
	p.declaredQueues[q.Name] = config
	return err
}

// putQueueOver puts what is declared over a config.
func (p *comparison) putQueueOver(q *declaredQueue, config *engine.Config) error {
	if refusal := settings.Apply(&config.Settings, q.Settings, settings.Setting.JSONName); refusal != nil {
		return invalid("%v", refusal)
	}
	setIfGiven(&config.Push, q.push)
	p.pruneTags(&config.Properties, q.Tags)
	return firstError(sqs.Declare(p.api.node, config, q.Attributes, q.Tags), p.api.zaqarLimits.Declare(p.draft.Plan(), config, q.Metadata))
}

func (p *comparison) compareQueue(q *declaredQueue) error {
	from, to := q.stored.Config(), p.declaredQueues[q.Name]
	change := client.Change{Action: actionOn(q.exists), Kind: "queue", Name: q.Name, Fields: queueFields(from).changesTo(queueFields(to))}
	if q.exists && len(change.Fields) == 0 {
		return nil
	}
	// A rule that names another declared queue waits until that is as it is declared.
	target, ruleWaits := p.declaredQueues[to.DeadLetter.Queue]
	ruleWaits = ruleWaits && to.DeadLetter != from.DeadLetter
	if ruleWaits && (target.FIFO != to.FIFO || to.DeadLetter.Queue == q.Name) {
		return invalid("its dead-letter queue must be another, which is FIFO exactly if this one is")
	}
	first := to
	if ruleWaits {
		first.DeadLetter = from.DeadLetter
	}
	losses, err := p.retentionLosses(q, to)
	err = firstError(
		p.guard.Check(q.Name, withTagging(change.Fields, access.SetQueueAttributes, "TagQueue", "UntagQueue")...),
		p.guard.CheckDeadLetters(q.Name, from.DeadLetter, to.DeadLetter),
		p.present.CheckConfig(uninterrupted, q.Name, first), err)
	if err == nil && to.Retention != from.Retention {
		err = p.draft.CheckRetention(uninterrupted, q.Name, to.Retention)
	}
	change.Loses = strings.Join(append(losses, lostTags(from.Properties, to.Properties)...), ", and ")

	var steps [stages]func() error
	steps[configuring] = func() error { return p.configureQueue(q, first) }
	if ruleWaits {
		steps[linking] = func() error {
			return p.spool.UpdateQueue(uninterrupted, q.Name, q.stored.UID, func(s *engine.Settings) { s.DeadLetter = to.DeadLetter })
		}
	}
	p.add(change, steps)
	return err
}

// configureQueue edits a queue that exists, so as to keep what has changed since it was read, such as a bookmark.
func (p *comparison) configureQueue(q *declaredQueue, config engine.Config) error {
	if !q.exists {
		_, err := p.spool.CreateConfigured(uninterrupted, q.Name, config, 0)
		return err
	}
	return p.spool.Configure(uninterrupted, q.Name, func(stored *engine.Config) error {
		err := p.putQueueOver(q, stored)
		stored.DeadLetter = config.DeadLetter
		return err
	})
}

// retentionLosses tells of a retention that cuts short the life of stored messages.
func (p *comparison) retentionLosses(q *declaredQueue, to engine.Config) ([]string, error) {
	current, stored := q.stored.EffectiveRetention, q.stored.Stats.Total
	if stored == 0 || to.Retention == 0 || (current != 0 && to.Retention >= current) {
		return nil, nil
	}
	expiring, err := p.spool.WouldExpire(uninterrupted, q.Name, to.Retention)
	return []string{describeExpiry(expiring, stored)}, err
}

func describeExpiry(atOnce, stored int64) string {
	switch {
	case atOnce == 0:
		return "its " + messageCount(stored) + " sooner, and none at once"
	case atOnce >= stored:
		return "its " + messageCount(atOnce) + " at once"
	}
	return fmt.Sprintf("%d of its %s at once, and the rest sooner", atOnce, messageCount(stored))
}

func (p *comparison) compareSchedules(q *declaredQueue) (err error) {
	var stored []engine.Schedule
	if q.exists && (p.Prune || len(q.Schedules) > 0) {
		stored, err = everyPage(func(s *engine.Schedule) string { return s.Name }, func(after string) ([]engine.Schedule, bool, error) {
			return p.spool.Schedules(uninterrupted, q.Name, after, maxBatchMessages)
		})
		if err = firstError(p.guard.Check(q.Name, access.ReceiveMessage), err); err != nil {
			return err
		}
	}
	undeclared := map[string]fields{}
	for _, schedule := range stored {
		undeclared[schedule.Name] = scheduleFields(schedule)
	}
	for i := range q.Schedules {
		given := &q.Schedules[i]
		if err := p.compareSchedule(q.Name, given, undeclared[given.Name]); err != nil {
			return about("schedule", q.Name+"/"+given.Name, err)
		}
		delete(undeclared, given.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(undeclared)) {
		if !p.Prune {
			break
		}
		change := client.Change{Action: deletion, Kind: "schedule", Name: q.Name + "/" + name, Loses: "its times and its message"}
		p.add(change, [stages]func() error{deleting: func() error { return p.spool.DeleteSchedule(uninterrupted, q.Name, name) }})
		err = p.guard.Check(q.Name, access.SetQueueAttributes)
	}
	return err
}

// compareSchedule takes nil for one that is not stored.
func (p *comparison) compareSchedule(queue string, given *client.Schedule, stored fields) error {
	headers, err := headerTexts{given.Headers, given.HeaderTypes}.over(nil)
	schedule := engine.Schedule{Name: given.Name, Cron: given.Cron, TimeZone: given.TimeZone, Paused: given.Paused, Message: engine.Message{
		Payload: given.BodyBase64, Headers: headers, Delay: fromSeconds(given.DelaySeconds), Group: given.Group, Priority: given.Priority, UniqueKey: given.UniqueKey,
	}}
	if given.Body != nil {
		schedule.Message.Payload = []byte(*given.Body)
	}
	if given.Body != nil && given.BodyBase64 != nil {
		return invalid("give only one of body and bodyBase64")
	}
	change := client.Change{Action: actionOn(stored != nil), Kind: "schedule", Name: queue + "/" + given.Name, Fields: stored.changesTo(scheduleFields(schedule))}
	if err != nil || len(change.Fields) == 0 {
		return err
	}
	p.add(change, [stages]func() error{linking: func() error {
		_, _, err := p.spool.SetSchedule(uninterrupted, queue, schedule)
		return err
	}})
	return firstError(p.guard.Check(queue, access.SetQueueAttributes, access.SendMessage), schedule.Check(p.api.node.Clock().Wall()))
}

func (p *comparison) pruneQueues() error {
	isStray := func(name string) bool {
		_, isDeclared := p.declaredQueues[name]
		return !isDeclared
	}
	stray, err := everyPage(func(q *engine.QueueInfo) string { return q.Name }, func(after string) ([]engine.QueueInfo, bool, error) {
		return p.spool.Queues(uninterrupted, engine.QueueQuery{After: after, Match: isStray, Limit: maxBatchMessages})
	})
	for _, q := range stray {
		if err := p.guard.Check(q.Name, access.DeleteQueue); err != nil {
			return err
		}
		change := client.Change{Action: deletion, Kind: "queue", Name: q.Name, Loses: "its settings and " + messageCount(q.Stats.Total)}
		shown := p.spool.AsSeen(q.Name, engine.Seen{UID: q.UID, AddedTotal: &q.Stats.AddedTotal})
		p.add(change, [stages]func() error{deleting: func() error {
			_, err := shown.Delete(uninterrupted, false)
			return err
		}})
		p.doomed = append(p.doomed, fmt.Sprint(q.UID, " ", q.Stats.AddedTotal))
	}
	return err
}
