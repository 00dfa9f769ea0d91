package catalog

import (
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// Rebuild returns the state of a catalog that holds the records. Of two with one identity, the later stays.
func Rebuild(records []Record, now event.Instant) (*state.State, error) {
	var change Change
	for _, record := range records {
		change.Put(record)
	}
	s := state.New(state.Caps{})
	var d state.Decision
	for _, name := range sortedNames(change.Writes) {
		d.Begin(s, now)
		d.PutRecord(name, map[string]string{recordProperty: change.Writes[name]})
		for _, ev := range d.Events() {
			s.Apply(ev)
		}
	}
	return s, change.err
}
