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
	// places gives each key's first record, counting from the first ever added.
	places map[event.Key]int
}

// KeyLog is a queue of records, in chunks that are only ever appended to.
type KeyLog struct {
	chunks     [][]KeyRecord
	head, tail int
}

func (l KeyLog) at(place int) *KeyRecord {
	return &l.chunks[place/keyChunkSize-l.head/keyChunkSize][place%keyChunkSize]
}

// All yields the records, oldest first.
func (l KeyLog) All(yield func(*KeyRecord) bool) {
	for place := l.head; place < l.tail && yield(l.at(place)); place++ {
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
		*k = Keys{places: map[event.Key]int{}}
	}
	if k.Len() == 0 || !l.at(l.tail-1).sameAnswer(&record) {
		k.places[record.Key] = l.tail
	}
	if l.tail%keyChunkSize == 0 {
		l.chunks = append(l.chunks, nil)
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
	place, known := k.places[key]
	if !known || k.records.at(place).Until <= now {
		return nil
	}
	for first := k.records.at(place); place < k.records.tail && k.records.at(place).sameAnswer(first); place++ {
		answer = append(answer, k.records.at(place).Run)
	}
	return answer
}

// Fingerprint returns that of a key which has an Answer.
func (k *Keys) Fingerprint(key event.Key) uint64 { return k.records.at(k.places[key]).Fingerprint }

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
		if key := l.at(l.head).Key; k.places[key] == l.head {
			delete(k.places, key)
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
