package index

import (
	"iter"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/sorted"
)

// Expiring finds values by key, and forgets each when it runs out. It holds a queue's
// claims, and the token buckets of its groups. A nil Expiring is empty, and can be read.
type Expiring[K ~uint64 | ~string, V any] struct {
	byKey sorted.Map[K, Dated[V]]
	byEnd sorted.Set[Dated[K]]
}

// Dated is a value with the time at which it runs out.
type Dated[V any] struct {
	Value V
	Until event.Instant
}

// Len returns the number of values.
func (e *Expiring[K, V]) Len() int {
	if e == nil {
		return 0
	}
	return e.byKey.Len()
}

// NewExpiring returns an empty one that can be added to.
func NewExpiring[K ~uint64 | ~string, V any]() *Expiring[K, V] {
	return &Expiring[K, V]{byKey: sorted.NewMap[K, Dated[V]](), byEnd: sorted.NewSet(func(a, b Dated[K]) bool {
		return a.Until < b.Until || (a.Until == b.Until && a.Value < b.Value)
	})}
}

// Set adds a value, or replaces the one with its key.
func (e *Expiring[K, V]) Set(key K, value V, until event.Instant) {
	old, replaced := e.byKey.Set(key, Dated[V]{value, until})
	if replaced {
		e.byEnd.Delete(Dated[K]{key, old.Until})
	}
	e.byEnd.Set(Dated[K]{key, until})
}

// Live returns a value that has not run out at the given time, or else the zero value.
func (e *Expiring[K, V]) Live(key K, now event.Instant) (value V, live bool) {
	if e == nil {
		return value, false
	}
	if found, known := e.byKey.Get(key); known && found.Until > now {
		return found.Value, true
	}
	return value, false
}

// FirstEnd returns when the next value runs out.
func (e *Expiring[K, V]) FirstEnd() event.Instant {
	if e.Len() == 0 {
		return event.Never
	}
	first, _ := e.byEnd.Min()
	return first.Until
}

// Forget drops the values that ran out at or before a time.
func (e *Expiring[K, V]) Forget(through event.Instant) {
	for e.FirstEnd() <= through {
		first, _ := e.byEnd.PopMin()
		e.byKey.Delete(first.Value)
	}
}

// Freeze returns the values as they stand, in the order of their keys.
func (e *Expiring[K, V]) Freeze() iter.Seq2[K, Dated[V]] {
	if e.Len() == 0 {
		return func(func(K, Dated[V]) bool) {}
	}
	return e.byKey.Clone().Scan
}
