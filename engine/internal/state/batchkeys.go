package state

import "github.com/bobbin-queue/bobbin/engine/internal/event"

// fewKeys are quicker to go through than to put in a map. A batch of SQS has at most 10.
const fewKeys = 16

// batchKeys are the new dedup keys of one send.
type batchKeys struct {
	events  []event.KeyRemembered
	answers []event.Run
	byKey   map[event.Key][]event.Run // nil for a few keys
}

func newBatchKeys(count int) batchKeys {
	b := batchKeys{events: make([]event.KeyRemembered, 0, count), answers: make([]event.Run, 0, count)}
	if count > fewKeys {
		b.byKey = make(map[event.Key][]event.Run, count)
	}
	return b
}

func (b *batchKeys) add(queue event.QueueID, key event.Key, until event.Instant, seq event.Seq) {
	b.answers = append(b.answers, event.Run{First: seq, Count: 1})
	answer := b.answers[len(b.answers)-1:]
	b.events = append(b.events, event.KeyRemembered{QueueID: queue, Key: key, Until: until, Answer: answer})
	if b.byKey != nil {
		b.byKey[key] = answer
	}
}

// answer returns nil for a key that has not been added.
func (b *batchKeys) answer(key event.Key) []event.Run {
	if b.byKey != nil {
		return b.byKey[key]
	}
	for i := range b.events {
		if b.events[i].Key == key {
			return b.events[i].Answer
		}
	}
	return nil
}
