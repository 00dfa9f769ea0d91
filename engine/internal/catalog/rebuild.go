package catalog

import (
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// Rebuild returns the state of a new catalog that holds a snapshot's records.
func Rebuild(from *Snapshot, now event.Instant) (*state.State, error) {
	var change Change
	change.Put(from.Counter)
	putAll(&change, from.Nodes)
	putAll(&change, from.Plans)
	putAll(&change, from.Declared)
	putAll(&change, from.Accounts)
	putAll(&change, from.Keys)
	putAll(&change, from.Used)
	putAll(&change, from.Secrets)
	putAll(&change, from.Spools)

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

func putAll[K comparable, R Record](change *Change, records map[K]R) {
	for _, record := range records {
		change.Put(record)
	}
}
