package zaqar

import (
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

// StoredMetadata returns the keys that have been set on a queue.
func StoredMetadata(properties engine.Properties) map[string]jsontext.Value {
	return parseStored(properties.Get(metadataProperty))
}

// Declare sets keys of a queue's metadata, as a v2 patch would, and leaves the others alone.
func (l Limits) Declare(plan engine.Plan, config *engine.Config, declared map[string]jsontext.Value) error {
	if len(declared) == 0 {
		return nil
	}
	l = l.withDefaults()
	if err := l.declare(plan, config, declared); err != nil {
		return fault.New(fault.Invalid, "%v", err)
	}
	return nil
}

func (l *Limits) declare(plan engine.Plan, config *engine.Config, declared metadata) error {
	all := metadata(StoredMetadata(config.Properties))
	for _, key := range slices.Sorted(maps.Keys(declared)) {
		if key == deadLetterKey || key == maxClaimsKey || key == deadLetterTTLKey {
			return invalid("%s cannot be declared as metadata; a queue has one dead-letter rule, which is its dead_letter", key)
		}
		// A file's tables have no order, so the same one must not be stored as two texts.
		value := declared[key].Clone()
		if err := value.Compact(jsontext.ReorderRawObjects(true)); err != nil {
			return err
		}
		if string(value) == string(all[key]) {
			continue
		}
		if err := l.checkReserved(plan, key, value); err != nil {
			return err
		}
		all[key] = value
	}
	return l.keepMetadata(config, all)
}
