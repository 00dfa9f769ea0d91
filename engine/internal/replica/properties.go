package replica

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// PropertyIndex holds the properties of the queues that have any, apart from the
// state, so that a request can consult them without waiting for the replica's mutex.
type PropertyIndex struct {
	// size spares a spool that has no properties even this mutex.
	size   atomic.Int64
	mu     sync.RWMutex
	names  map[event.QueueID]string
	byName map[string]map[string]string
}

func newPropertyIndex(s *state.State) *PropertyIndex {
	index := &PropertyIndex{names: map[event.QueueID]string{}, byName: map[string]map[string]string{}}
	for id, config := range s.Configs {
		if len(config.Properties) > 0 {
			index.update(s, id)
		}
	}
	return index
}

// follow takes in an event that has just been applied. An index that nobody has
// asked for is nil, and ignores it.
func (index *PropertyIndex) follow(s *state.State, ev event.Event) {
	if index == nil {
		return
	}
	switch ev.(type) {
	case *event.QueueCreated, *event.QueueUpdated, *event.QueueDeleted:
		index.update(s, ev.Target())
	}
}

func (index *PropertyIndex) update(s *state.State, id event.QueueID) {
	index.mu.Lock()
	defer index.mu.Unlock()
	delete(index.byName, index.names[id])
	delete(index.names, id)
	name, properties := s.PropertiesOf(id)
	if len(properties) > 0 {
		index.names[id], index.byName[name] = name, properties
	}
	index.size.Store(int64(len(index.names)))
}

// Empty reports whether no queue has any properties.
func (index *PropertyIndex) Empty() bool { return index.size.Load() == 0 }

// Of returns a queue's properties, which the caller must not change.
func (index *PropertyIndex) Of(queue string) map[string]string {
	index.mu.RLock()
	defer index.mu.RUnlock()
	return index.byName[queue]
}

// Name returns "" for a queue that has no properties.
func (index *PropertyIndex) Name(id event.QueueID) string {
	index.mu.RLock()
	defer index.mu.RUnlock()
	return index.names[id]
}

// Properties returns an index that keeps up with every change for as long as the
// replica serves. A standby decides no change itself, so its index is only as of this call.
func (r *Replica) Properties() (*PropertyIndex, error) {
	if index := r.properties.Load(); index != nil {
		return index, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch refusal := r.pipeline.Refusal(); {
	case errors.Is(refusal, ErrReadOnly):
		return newPropertyIndex(r.state), nil
	case refusal != nil:
		return nil, refusal
	case r.properties.Load() == nil:
		r.properties.Store(newPropertyIndex(r.state))
	}
	return r.properties.Load(), nil
}

// QueueName returns "" for a queue that does not exist.
func (r *Replica) QueueName(id event.QueueID) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	name, _ := r.state.PropertiesOf(id)
	return name
}

// Gauges returns those of a queue by its stored name, or zeros.
func (r *Replica) Gauges(queue string) state.Gauges {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.state.GaugesOf(queue)
}
