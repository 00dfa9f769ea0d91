package index

import (
	"slices"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
)

const keyChunkSize = 1024

// KeyRecord is one run of the answer that a key stands for. A key's records
// are adjacent.
type KeyRecord struct {
	Key   event.Key
	Until event.Instant
	event.Run
	// Fingerprint stands for the messages that were sent under the key, or is 0.
	Fingerprint uint64
}

// Keys remembers answers, each until its own end. Memory is reclaimed in the order
// that keys came, so one that has run out may wait for an earlier one that has
// not. The zero Keys is empty.
type Keys struct {
	records KeyLog
	// offsets gives each key's first record, counting from the first ever added.
	offsets map[event.Key]int
}

// KeyLog is a queue of records, in chunks that are only ever appended to.
type KeyLog struct {
	chunks     [][]KeyRecord
	head, tail int
}

func (l KeyLog) at(offset int) *KeyRecord {
	return &l.chunks[offset/keyChunkSize-l.head/keyChunkSize][offset%keyChunkSize]
}

// All yields the records, oldest first.
func (l KeyLog) All(yield func(*KeyRecord) bool) {
	for offset := l.head; offset < l.tail && yield(l.at(offset)); offset++ {
		continue
	}
}

// Len returns the number of records.
func (k *Keys) Len() int { return k.records.tail - k.records.head }

// Add appends a record. It extends the answer of the record before it if that
// has the same key and end.
func (k *Keys) Add(record KeyRecord) {
	l := &k.records
	if k.Len() == 0 {
		*k = Keys{offsets: map[event.Key]int{}}
	}
	if k.Len() == 0 || !l.at(l.tail-1).sameAnswer(&record) {
		k.offsets[record.Key] = l.tail
	}
	if l.tail%keyChunkSize == 0 {
		// The first chunk grows by itself, as most queues have few keys.
		l.chunks = append(l.chunks, make([]KeyRecord, 0, min(l.tail, keyChunkSize)))
	}
	last := &l.chunks[len(l.chunks)-1]
	*last = append(*last, record)
	l.tail++
}

func (r *KeyRecord) sameAnswer(other *KeyRecord) bool {
	return r.Key == other.Key && r.Until == other.Until
}

// Answer returns what a key stands for at a given time, or nil.
func (k *Keys) Answer(key event.Key, now event.Instant) (answer []event.Run) {
	offset, known := k.offsets[key]
	if !known || k.records.at(offset).Until <= now {
		return nil
	}
	for first := k.records.at(offset); offset < k.records.tail && k.records.at(offset).sameAnswer(first); offset++ {
		answer = append(answer, k.records.at(offset).Run)
	}
	return answer
}

// Fingerprint returns the fingerprint of a key that has an Answer.
func (k *Keys) Fingerprint(key event.Key) uint64 { return k.records.at(k.offsets[key]).Fingerprint }

// FirstEnd returns when the oldest key runs out.
func (k *Keys) FirstEnd() event.Instant {
	if k.Len() == 0 {
		return event.Never
	}
	return k.records.at(k.records.head).Until
}

// Forget drops the keys that ran out at or before a time.
func (k *Keys) Forget(through event.Instant) {
	for l := &k.records; k.FirstEnd() <= through; {
		if key := l.at(l.head).Key; k.offsets[key] == l.head {
			delete(k.offsets, key)
		}
		l.head++
		if l.head%keyChunkSize == 0 {
			l.chunks[0], l.chunks = nil, l.chunks[1:]
		}
	}
	if k.Len() == 0 {
		*k = Keys{} // A map never shrinks by itself.
	}
}

// Freeze returns the records as they stand.
func (k *Keys) Freeze() KeyLog {
	frozen := k.records
	frozen.chunks = slices.Clone(frozen.chunks)
	return frozen
}
