package state

import (
	"slices"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
)

// PropertiesOf returns a queue's name and properties, or neither if it has gone.
// The caller must not change them.
func (s *State) PropertiesOf(id event.QueueID) (name string, properties map[string]string) {
	q := s.byID[id]
	if q == nil {
		return "", nil
	}
	return q.name, q.settings.Properties
}

// Origins names every queue that a dead letter in this one may have come from:
// those that have sent it one since it was last empty, and those that are set to.
func (d *Decision) Origins(name string) ([]string, error) {
	q, err := d.queue(name)
	if err != nil {
		return nil, err
	}
	return slices.AppendSeq(slices.Clone(q.origins), d.QueueNames("", "", name)), nil
}
