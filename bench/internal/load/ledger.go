package load

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
)

const (
	defaultPayloadBytes = 256
	numberBytes         = 8
	noiseBytes          = 16 << 20
)

// noise is what payloads are cut from. It is far wider than a compressor's
// window, so they do not compress.
var noise = sync.OnceValue(func() []byte {
	random := make([]byte, noiseBytes+MaxPayloadBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(random) // It never fails.
	return random
})

// ledger numbers the messages of a run, and checks off those that come back.
type ledger struct {
	payloadBytes int
	issued       atomic.Uint64

	mu                sync.Mutex
	seen              []uint64 // a bit for each number
	repeated, altered int
}

func (l *ledger) noiseFor(number uint64) []byte {
	return noise()[number*uint64(l.payloadBytes+1)%noiseBytes:][:l.payloadBytes-numberBytes]
}

// issue fills payloads with the next messages, unless limit is reached, and
// returns those that it filled.
func (l *ledger) issue(payloads [][]byte, limit uint64) [][]byte {
	for {
		first := l.issued.Load()
		count := min(uint64(len(payloads)), limit-first)
		if !l.issued.CompareAndSwap(first, first+count) {
			continue
		}
		for i := range count {
			payloads[i] = append(binary.BigEndian.AppendUint64(slices.Grow(payloads[i][:0], l.payloadBytes), first+i), l.noiseFor(first+i)...)
		}
		return payloads[:count]
	}
}

const notIssued = ^uint64(0)

// identify returns a payload's number, or notIssued if no such payload was sent.
func (l *ledger) identify(payload []byte) uint64 {
	if len(payload) == l.payloadBytes {
		if number := binary.BigEndian.Uint64(payload); number < l.issued.Load() && bytes.Equal(payload[numberBytes:], l.noiseFor(number)) {
			return number
		}
	}
	return notIssued
}

func (l *ledger) checkOff(numbers []uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, number := range numbers {
		if number == notIssued {
			l.altered++
			continue
		}
		for uint64(len(l.seen)) <= number/64 {
			l.seen = append(l.seen, 0)
		}
		if l.seen[number/64]&(1<<(number%64)) != 0 {
			l.repeated++
		}
		l.seen[number/64] |= 1 << (number % 64)
	}
}

// audit expects every message once: nothing failed, and no lease timed out.
func (l *ledger) audit() error {
	lost := l.issued.Load()
	for _, word := range l.seen {
		lost -= uint64(bits.OnesCount64(word))
	}
	if lost > 0 || l.repeated > 0 || l.altered > 0 {
		return fmt.Errorf("of %d acknowledged messages, %d were lost, %d came again and %d were altered", l.issued.Load(), lost, l.repeated, l.altered)
	}
	return nil
}
