package catalog

import (
	"cmp"
	"maps"
	"slices"
)

// Snapshot is the catalog at one version, as one node has it. Nothing that it holds may be changed.
type Snapshot struct {
	// Settings are the node's own, and are not stored.
	Settings Settings

	Counter Counter
	// Nodes is empty on a lone node.
	Nodes    map[string]Node
	Plans    map[string]Plan
	Declared map[string]Declared
	Accounts map[string]Account
	Used     map[string]Used
	Secrets  map[string]Secret
	// Keys are by id, and Spools by number. A record keeps its pointer until it changes.
	Keys   map[string]*Key
	Spools map[uint64]*Spool

	// incarnations tell an account from a deleted one of the same name.
	incarnations    map[string]uint64
	lastIncarnation uint64
}

// NewSnapshot returns an empty catalog.
func NewSnapshot(settings Settings) *Snapshot { return &Snapshot{Settings: settings} }

// With returns the snapshot that the updates lead to.
func (s *Snapshot) With(updates []Update) *Snapshot {
	next := *s
	next.Nodes, next.Plans, next.Declared = clone(s.Nodes), clone(s.Plans), clone(s.Declared)
	next.Accounts, next.incarnations = clone(s.Accounts), clone(s.incarnations)
	next.Keys, next.Spools, next.Used, next.Secrets = clone(s.Keys), clone(s.Spools), clone(s.Used), clone(s.Secrets)
	for _, update := range updates {
		next.apply(update)
	}
	return &next
}

func (s *Snapshot) apply(update Update) {
	switch record := update.Record.(type) {
	case Counter:
		s.Counter = record
	case Node:
		set(s.Nodes, record.Name, record, update.Removed)
	case Plan:
		set(s.Plans, record.Name, record, update.Removed)
	case Declared:
		set(s.Declared, record.Node, record, update.Removed)
	case Key:
		set(s.Keys, record.ID, &record, update.Removed)
	case Used:
		set(s.Used, record.Key, record, update.Removed)
	case Secret:
		set(s.Secrets, record.Name, record, update.Removed)
	case Spool:
		set(s.Spools, record.Number, &record, update.Removed)
	case Account:
		if _, exists := s.Accounts[record.Name]; !exists || update.Removed {
			s.lastIncarnation++
			set(s.incarnations, record.Name, s.lastIncarnation, update.Removed)
		}
		set(s.Accounts, record.Name, record, update.Removed)
	}
}

func clone[K comparable, V any](m map[K]V) map[K]V {
	if m == nil {
		return map[K]V{}
	}
	return maps.Clone(m)
}

func set[K comparable, V any](m map[K]V, key K, value V, remove bool) {
	if remove {
		delete(m, key)
	} else {
		m[key] = value
	}
}

// Sorted returns a map's values in the order of their keys.
func Sorted[K cmp.Ordered, V any](m map[K]V) []V {
	values := make([]V, 0, len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[key])
	}
	return values
}

// NodeNames lists the members of the cluster in order.
func (s *Snapshot) NodeNames() []string { return slices.Sorted(maps.Keys(s.Nodes)) }

// Staying lists, in order, the nodes that are not being removed.
func Staying(nodes map[string]Node) (names []string) {
	for _, node := range Sorted(nodes) {
		if !node.Leaving {
			names = append(names, node.Name)
		}
	}
	return names
}

// WasDeleted reports whether a number belonged to a spool that has been deleted.
// It is false for a number that the catalog has never given out: only an event
// deletes messages, so a directory of that number is neither removed nor reused.
func (s *Snapshot) WasDeleted(number uint64) bool {
	return s.Spools[number] == nil && number <= s.Counter.Last && !slices.Contains(s.Counter.Skipped, number)
}
