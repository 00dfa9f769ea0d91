package peer

import (
	"slices"
	"sync"
)

// maxQueuedBytes is what may wait for one connection. Past it, a packet is
// dropped unless its flow has nothing waiting.
const maxQueuedBytes = 64 << 20

// fairQueue holds packets for one connection. A flow is the packets of one spool. Flows
// take turns, so a packet waits behind at most one packet of each busy spool. Within a
// flow, packets keep their order.
type fairQueue struct {
	pushed chan struct{}

	mu    sync.Mutex
	flows map[uint64][][]byte
	// turns lists the flows that have packets, with the next to be served first.
	turns []uint64
	bytes int
}

func newFairQueue() *fairQueue {
	return &fairQueue{pushed: make(chan struct{}, 1), flows: map[uint64][][]byte{}}
}

func (q *fairQueue) push(flow uint64, packet []byte) {
	q.mu.Lock()
	defer q.mu.Unlock()
	waiting := q.flows[flow]
	if len(waiting) == 0 {
		q.turns = append(q.turns, flow)
	} else if q.bytes >= maxQueuedBytes {
		return
	}
	q.flows[flow] = append(waiting, packet)
	q.bytes += len(packet)
	select {
	case q.pushed <- struct{}{}:
	default:
	}
}

func (q *fairQueue) pop() (packet []byte, found bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.turns) == 0 {
		return nil, false
	}
	flow := q.turns[0]
	q.turns = slices.Delete(q.turns, 0, 1)
	waiting := q.flows[flow]
	packet, waiting[0] = waiting[0], nil
	q.bytes -= len(packet)
	if len(waiting) == 1 {
		delete(q.flows, flow)
	} else {
		q.flows[flow] = waiting[1:]
		q.turns = append(q.turns, flow)
	}
	return packet, true
}

// drain yields packets until none is waiting.
func (q *fairQueue) drain(yield func([]byte) bool) {
	for {
		packet, found := q.pop()
		if !found || !yield(packet) {
			return
		}
	}
}
