package engine

import (
	"context"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/replica"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/token"
)

// PropertyIndex finds the properties of a spool's queues without waiting for the
// spool, so it can be used ahead of every call and within ReceiveOptions.Alive.
// It is meant for one request: it falls behind once the primary moves, and on a
// standby at once. The zero value is empty.
type PropertyIndex struct{ index *replica.PropertyIndex }

// PropertyIndex fails wherever the spool would refuse to serve.
func (s *Spool) PropertyIndex() (PropertyIndex, error) {
	r, err := s.local()
	if err != nil {
		return PropertyIndex{}, err
	}
	index, err := r.Properties()
	return PropertyIndex{index}, err
}

// Empty reports whether no queue has any properties.
func (x PropertyIndex) Empty() bool { return x.index == nil || x.index.Empty() }

// Of returns none for a queue that does not exist.
func (x PropertyIndex) Of(queue string) Properties {
	if x.Empty() {
		return Properties{}
	}
	return Properties{x.index.Of(queue)}
}

// OfTopic is Of for a topic.
func (x PropertyIndex) OfTopic(topic string) Properties { return x.Of(event.TopicQueue(topic)) }

// QueueOf names the queue of a lease or a handle, or returns "" if that has no
// properties. It does not check that the token is genuine.
func (x PropertyIndex) QueueOf(leaseOrHandle []byte) string {
	if x.Empty() {
		return ""
	}
	return x.index.Name(token.UnverifiedQueue(leaseOrHandle))
}

// QueueOf names the queue of a lease or a handle, or returns "" if that has gone. It does
// not check that the token is genuine. Unlike a PropertyIndex, it takes the spool's mutex.
func (s *Spool) QueueOf(leaseOrHandle []byte) (string, error) {
	r, err := s.local()
	if err != nil {
		return "", err
	}
	return r.QueueName(token.UnverifiedQueue(leaseOrHandle)), nil
}

// Origins names the queues to which a redrive with no destination may send this one's messages.
// A subscription that it may send them to is named by the topic or the queue that it is to.
func (s *Spool) Origins(ctx context.Context, queue string) ([]string, error) {
	names, err := decide(ctx, s, func(d *state.Decision) ([]string, error) { return d.Origins(queue) })
	for i, name := range names {
		source, _ := event.OutboxOf(name)
		names[i], _ = event.TopicOf(source)
	}
	return names, err
}

// DeletedProperties returns the last properties of each queue that had the name at
// some time between from and to, and has since been deleted: a replay can reach
// its messages still. A zero to is now.
func (s *Spool) DeletedProperties(ctx context.Context, queue string, from, to time.Time) (all []Properties, err error) {
	recorder, reader, err := s.readHistory(ctx)
	if err != nil {
		return nil, err
	}
	configs, err := reader.DeletedConfigs(ctx, queue, instantOr(from, 0), instantOr(to, event.Never))
	for _, config := range configs {
		all = append(all, Properties{config.Properties})
	}
	return all, recorder.Classify(err)
}
