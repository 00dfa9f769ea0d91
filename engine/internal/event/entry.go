package event

import (
	"encoding/binary"
	"slices"

	"github.com/bobbin-queue/bobbin/engine/internal/wire"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// An entry is one group commit:
//
//	| version | first payload's Seq | its Start | length of events | events | payloads |
//
// The four numbers are varints. Each payload is | sum, u32 | bytes |, with the
// sum seeded by its Seq, so that it can be read and checked in place.
const (
	entryVersion = 1
	maxSpareRoom = 64 << 10

	// PayloadOverhead is what a stored payload takes beyond its own bytes.
	PayloadOverhead = 4
)

// Entry is a parsed entry. It points into the bytes that it came from.
type Entry struct {
	First    Seq
	Start    uint32
	events   []byte
	Payloads []byte
}

func (e *Entry) codeHeader(c *wire.Codec, eventBytes *uint64) {
	version := uint64(entryVersion)
	wire.Uint(c, &version)
	if version != entryVersion {
		c.Unknown("entry version", version)
	}
	wire.Uint(c, &e.First)
	wire.Uint(c, &e.Start)
	wire.Uint(c, eventBytes)
}

// ParseEntry splits an encoded entry into its parts.
func ParseEntry(data []byte) (Entry, error) {
	var e Entry
	var eventBytes uint64
	c := wire.Decoder(data)
	e.codeHeader(&c, &eventBytes)
	if eventBytes > uint64(len(c.Bytes())) {
		c.Fail(wire.ErrMalformed)
	}
	if c.Err() != nil {
		return Entry{}, c.Err()
	}
	e.events, e.Payloads = c.Bytes()[:eventBytes], c.Bytes()[eventBytes:]
	return e, nil
}

// EachEvent decodes the events in order. An unknown one is an error, never skipped.
func (e Entry) EachEvent(visit func(Event)) error { return e.decode(nil, visit) }

// Skimmer decodes entries with few allocations, by reusing the most frequent events.
type Skimmer struct {
	stamped Stamped
	sent    Sent
	leased  Leased
	removed Removed
	key     KeyRemembered
}

// Skim is EachEvent for a visitor that keeps no part of an event.
func (s *Skimmer) Skim(e Entry, visit func(Event)) error { return e.decode(s, visit) }

func (s *Skimmer) blank(k kind) Event {
	switch {
	case s == nil:
	case k == kindStamped:
		return &s.stamped
	case k == kindSent:
		s.sent = Sent{Messages: s.sent.Messages[:0]}
		return &s.sent
	case k == kindLeased:
		s.leased = Leased{Seqs: s.leased.Seqs}
		return &s.leased
	case k == kindRemoved:
		return &s.removed
	case k == kindKeyRemembered:
		s.key = KeyRemembered{Answer: s.key.Answer}
		return &s.key
	}
	if newEvent, known := blank[k]; known {
		return newEvent()
	}
	return nil
}

func (e Entry) decode(reuse *Skimmer, visit func(Event)) error {
	c := wire.Decoder(e.events)
	for len(c.Bytes()) > 0 {
		var k kind
		wire.Uint(&c, &k)
		decoded := reuse.blank(k)
		if decoded == nil {
			c.Unknown("event kind", uint64(k))
			break
		}
		decoded.code(&c)
		if c.Err() == nil {
			visit(decoded)
		}
	}
	return c.Err()
}

// Builder collects events into an entry. The zero Builder is empty.
type Builder struct {
	entry Entry
	codec wire.Codec
	// buffer has the payloads, from the offset room on. Finish writes the header and
	// the events into the space before them, so that the payloads are not copied again.
	buffer []byte
	room   int
}

// Add encodes an event, and copies the payloads that it brings.
func (b *Builder) Add(ev Event) {
	b.codec = wire.Encoder(append(b.entry.events, byte(ev.kind())))
	ev.code(&b.codec)
	b.entry.events = b.codec.Bytes()

	sent, ok := ev.(*Sent)
	if !ok {
		return
	}
	buffer := b.buffer
	if len(buffer) == b.room {
		b.entry.First, b.entry.Start = sent.First, sent.Start
	}
	for i := range sent.Messages {
		payload := sent.Messages[i].Payload
		buffer = binary.LittleEndian.AppendUint32(buffer, payloadSum(sent.First+Seq(i), payload))
		buffer = append(buffer, payload...)
	}
	buffer = append(buffer, make([]byte, PayloadOverhead*sent.Copies())...)
	b.buffer = buffer
}

// Size returns the bytes of events and payloads so far.
func (b *Builder) Size() int { return len(b.entry.events) + len(b.buffer) - b.room }

// Finish empties the Builder, and returns the encoded entry, which is good until its next call.
func (b *Builder) Finish() []byte {
	events, eventBytes := b.entry.events, uint64(len(b.entry.events))
	b.codec = wire.Encoder(events) // The header is built behind them, which takes no buffer of its own.
	b.entry.codeHeader(&b.codec, &eventBytes)
	front := b.codec.Bytes()
	if len(front) > b.room {
		more := len(front) - b.room + min(len(front), maxSpareRoom)
		b.buffer, b.room = slices.Insert(b.buffer, 0, make([]byte, more)...), b.room+more
	}
	encoded := b.buffer[b.room-len(front):]
	copy(encoded[copy(encoded, front[len(events):]):], events)
	b.entry, b.buffer = Entry{events: front[:0]}, b.buffer[:b.room]
	return encoded
}

func payloadSum(seq Seq, payload []byte) uint32 { return disk.Checksum(uint32(seq), payload) }

// OpenPayload checks a payload as it is stored, and returns its own bytes.
func OpenPayload(seq Seq, stored []byte) (payload []byte, intact bool) {
	if len(stored) < PayloadOverhead {
		return nil, false
	}
	payload = stored[PayloadOverhead:len(stored):len(stored)]
	return payload, binary.LittleEndian.Uint32(stored) == payloadSum(seq, payload)
}

// PayloadsOf returns the entry's stored payloads, starting with the first of the given send.
func (e Entry) PayloadsOf(sent *Sent) []byte {
	offset := uint64(sent.Start-e.Start) + PayloadOverhead*uint64(sent.First-e.First)
	return e.Payloads[min(offset, uint64(len(e.Payloads))):]
}
