// Package sorted has maps and sets that keep their order. They are B-trees, and need a lock of their owner's.
//
// They are interfaces for the sake of the build. Go compiles every method of a generic struct
// again in each package that can reach it through a field, and the state's trees have 3,000.
// For the same reason, no method of a generic type should call NewMap or NewSet.
package sorted

import (
	"cmp"

	"github.com/tidwall/btree"
)

// Map is in the order of its keys.
type Map[K cmp.Ordered, V any] interface {
	Len() int
	Get(key K) (value V, found bool)
	Set(key K, value V) (old V, replaced bool)
	Delete(key K) (old V, found bool)
	Min() (key K, value V, found bool)
	Scan(yield func(K, V) bool)
	// Ascend is Scan from a key on.
	Ascend(from K, yield func(K, V) bool)
	// Clone takes constant time. Another goroutine may read the clone while this one changes.
	Clone() Map[K, V]
}

// NewMap returns an empty one.
func NewMap[K cmp.Ordered, V any]() Map[K, V] { return treeMap[K, V]{new(btree.Map[K, V])} }

type treeMap[K cmp.Ordered, V any] struct{ *btree.Map[K, V] }

func (m treeMap[K, V]) Clone() Map[K, V] { return treeMap[K, V]{m.Copy()} }

// Set holds no two items of which neither comes before the other. Its methods are as those of Map.
type Set[T any] interface {
	Len() int
	Set(item T) (old T, replaced bool)
	// Load is Set, but quicker for an item that comes last.
	Load(item T) (old T, replaced bool)
	Delete(item T) (old T, found bool)
	Min() (item T, found bool)
	Max() (item T, found bool)
	PopMin() (item T, found bool)
	Scan(yield func(T) bool)
	Ascend(from T, yield func(T) bool)
	Clone() Set[T]
}

// NewSet returns an empty one.
func NewSet[T any](before func(a, b T) bool) Set[T] {
	return treeSet[T]{btree.NewBTreeGOptions(before, btree.Options{NoLocks: true})}
}

type treeSet[T any] struct{ *btree.BTreeG[T] }

func (s treeSet[T]) Clone() Set[T] { return treeSet[T]{s.Copy()} }
