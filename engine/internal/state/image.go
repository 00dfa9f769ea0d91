package state

import (
	"cmp"
	"slices"
	"sync"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/index"
	"github.com/bobbin-queue/bobbin/engine/internal/wire"
)

// An encoded state is a series of items, each a tag and its fields: the spool,
// then each queue followed by its messages, keys and claims. It is cut into blocks
// between items. Equal states have equal encodings.
type tag uint8

// The numbers are stored.
const (
	tagSpool tag = iota + 1
	tagQueue
	tagMessage
	tagDedupKey
	tagIdempotencyKey
	tagClaim
)

const imageBlockBytes = 128 << 10

// Image is a state as it stood at one moment. It can be read on any goroutine
// while the state goes on changing.
type Image struct {
	spool  spoolRecord
	queues []frozenQueue
	sorted sync.Once
	// StoredBytes is the size of the payloads of all its Messages.
	Messages, StoredBytes int64
}

// Now returns its latest stamp.
func (image *Image) Now() event.Instant { return image.spool.now }

type frozenQueue struct {
	queueRecord
	messages           index.FrozenTree
	groups             index.GroupNames
	dedup, idempotency index.KeyLog
	claims             index.FrozenClaims
}

// Freeze takes time in proportion to the queues and groups, not the messages.
func (s *State) Freeze() *Image {
	image := &Image{spool: s.spoolRecord, queues: make([]frozenQueue, len(s.timers)), Messages: s.gauges.Total, StoredBytes: s.gauges.Bytes}
	for i, q := range s.timers {
		image.queues[i] = frozenQueue{q.queueRecord, q.messages.Freeze(), q.groups.Freeze(), q.dedup.Freeze(), q.idempotency.Freeze(), q.claims.Freeze()}
	}
	return image
}

// inOrder leaves the sorting to the first reader, as Freeze holds up the spool.
func (image *Image) inOrder() []frozenQueue {
	image.sorted.Do(func() { slices.SortFunc(image.queues, func(a, b frozenQueue) int { return cmp.Compare(a.id, b.id) }) })
	return image.queues
}

// Payloads yields every payload that the image needs, in order within a queue.
func (image *Image) Payloads(yield func(event.PayloadRef) bool) {
	for i := range image.inOrder() {
		for run := range image.queues[i].messages.Runs {
			for j := range run {
				if !yield(run[j].PayloadRef) {
					return
				}
			}
		}
	}
}

// Encode hands the image to put in blocks, which a Loader takes back.
func (image *Image) Encode(put func(block []byte) error) error {
	w := &imageWriter{put: put}
	image.spool.code(w.item(tagSpool))
	for i := range image.inOrder() {
		w.writeQueue(&image.queues[i])
	}
	w.flush()
	return w.err
}

type imageWriter struct {
	put   func([]byte) error
	codec wire.Codec
	err   error
}

func (w *imageWriter) item(t tag) *wire.Codec {
	if len(w.codec.Bytes()) >= imageBlockBytes {
		w.flush()
	}
	wire.Uint(&w.codec, &t)
	return &w.codec
}

func (w *imageWriter) flush() {
	if w.err == nil {
		w.err = w.put(w.codec.Bytes())
	}
	w.codec = wire.Encoder(w.codec.Bytes()[:0])
}

func (w *imageWriter) writeQueue(q *frozenQueue) {
	q.code(w.item(tagQueue))
	var previous storedMessage
	for run, extras := range q.messages.Runs {
		if w.err != nil {
			return
		}
		for i := range run {
			m := storedMessage{Message: run[i], group: q.groups.Of(run[i].Group)}
			if extras != nil {
				m.extra = extras[i]
			}
			m.code(w.item(tagMessage), &previous)
			previous = m
		}
	}
	for record := range q.dedup.All {
		codeKey(w.item(tagDedupKey), record)
	}
	for record := range q.idempotency.All {
		codeKey(w.item(tagIdempotencyKey), record)
	}
	for _, claim := range q.claims {
		claim.Code(w.item(tagClaim))
	}
}

// Loader rebuilds a state from the blocks of an Image.
type Loader struct {
	state    *State
	queue    *queue
	previous storedMessage
}

// NewLoader fills s, which must be new.
func NewLoader(s *State) *Loader { return &Loader{state: s} }

// Load takes the next block.
func (l *Loader) Load(block []byte) error {
	c := wire.Decoder(block)
	for len(c.Bytes()) > 0 {
		var t tag
		switch wire.Uint(&c, &t); {
		case t == tagSpool:
			l.state.code(&c)
			for _, deleted := range l.state.tombstones {
				l.state.deletedAt[deleted.name] = deleted.at
			}
		case t == tagQueue:
			var record queueRecord
			record.code(&c)
			l.queue, l.previous = l.state.addQueue(record), storedMessage{}
			l.state.wakeBy(l.queue, 0) // Due works out when.
		case t > tagClaim:
			c.Unknown("checkpoint item", uint64(t))
		case t == 0 || l.queue == nil:
			c.Fail(wire.ErrMalformed)
		case t == tagMessage:
			l.loadMessage(&c)
		case t == tagClaim:
			var claim event.Claim
			claim.Code(&c)
			l.state.addClaim(l.queue, claim)
		default:
			var record index.KeyRecord
			codeKey(&c, &record)
			l.state.addKey(l.queue, t == tagIdempotencyKey, record)
		}
	}
	return c.Err()
}

func (l *Loader) loadMessage(c *wire.Codec) {
	var m storedMessage
	if m.code(c, &l.previous); c.Err() != nil {
		return
	}
	if l.state.addMessage(l.queue, &m.Message, m.group); m.extra != (index.Extra{}) {
		l.queue.setExtra(&m.Message, m.extra)
	}
	l.previous = m
}
