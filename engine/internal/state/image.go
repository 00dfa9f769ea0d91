package state

import (
	"cmp"
	"slices"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/index"
	"github.com/bobbin-queue/bobbin/engine/internal/wire"
)

// An encoded state is a series of items, each a tag and its fields: the spool,
// then each queue followed by its messages and keys. It is cut into blocks
// between items. Equal states have equal encodings.
type tag uint8

// The numbers are stored.
const (
	tagSpool tag = iota + 1
	tagQueue
	tagMessage
	tagDedupKey
	tagIdempotencyKey
)

const imageBlockBytes = 128 << 10

// Image is a state as it stood at one moment. It can be read on any goroutine
// while the state goes on changing.
type Image struct {
	spool  spoolRecord
	queues []frozenQueue
	// StoredBytes is the size of all its payloads.
	StoredBytes int64
}

type frozenQueue struct {
	queueRecord
	messages           index.FrozenTree
	groups             index.GroupNames
	dedup, idempotency index.KeyLog
}

// Freeze takes time in proportion to the queues and groups, not the messages.
func (s *State) Freeze() *Image {
	image := &Image{spool: s.spoolRecord, queues: make([]frozenQueue, len(s.timers)), StoredBytes: s.gauges.Bytes}
	for i, q := range s.timers {
		image.queues[i] = frozenQueue{q.queueRecord, q.messages.Freeze(), q.groups.Freeze(), q.dedup.Freeze(), q.idempotency.Freeze()}
	}
	return image
}

// Payloads yields every payload that the image needs, in order within a queue.
func (image *Image) Payloads(yield func(event.PayloadRef) bool) {
	for i := range image.queues {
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
	slices.SortFunc(image.queues, func(a, b frozenQueue) int { return cmp.Compare(a.id, b.id) })
	w := &imageWriter{put: put}
	image.spool.code(w.item(tagSpool))
	for i := range image.queues {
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
	previous := &index.Message{}
	for run := range q.messages.Runs {
		if w.err != nil {
			return
		}
		for i := range run {
			group := q.groups.Of(run[i].Group)
			codeMessage(w.item(tagMessage), &run[i], &group, previous)
			previous = &run[i]
		}
	}
	for record := range q.dedup.All {
		codeKey(w.item(tagDedupKey), record)
	}
	for record := range q.idempotency.All {
		codeKey(w.item(tagIdempotencyKey), record)
	}
}

// Loader rebuilds a state from the blocks of an Image.
type Loader struct {
	state    *State
	queue    *queue
	previous index.Message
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
		case t == tagQueue:
			var record queueRecord
			record.code(&c)
			l.queue, l.previous = l.state.addQueue(record), index.Message{}
			l.state.wakeBy(l.queue, 0) // Due works out when.
		case t > tagIdempotencyKey:
			c.Unknown("checkpoint item", uint64(t))
		case t == 0 || l.queue == nil:
			c.Fail(wire.ErrMalformed)
		case t == tagMessage:
			l.loadMessage(&c)
		default:
			var record index.KeyRecord
			codeKey(&c, &record)
			l.state.addKey(l.queue, t == tagIdempotencyKey, record)
		}
	}
	return c.Err()
}

func (l *Loader) loadMessage(c *wire.Codec) {
	var m index.Message
	var group string
	if codeMessage(c, &m, &group, &l.previous); c.Err() == nil {
		l.state.addMessage(l.queue, &m, group)
		l.previous = m
	}
}

func (r *spoolRecord) code(c *wire.Codec) {
	c.Flags()
	r.identity.Code(c)
	wire.Count(c, &r.epochs)
	for i := range r.epochs {
		wire.Uint(c, &r.epochs[i].number)
		wire.Uint(c, &r.epochs[i].after)
	}
	wire.Int(c, &r.createdAt)
	wire.Int(c, &r.now)
	wire.Int(c, &r.heldUntil)
	wire.Uint(c, &r.lastSeq)
	wire.Uint(c, &r.nextStart)
	wire.Uint(c, &r.lastQueue)
	r.counters.code(c)
}

func (r *queueRecord) code(c *wire.Codec) {
	c.Flags(&r.draining)
	wire.Uint(c, &r.id)
	c.String(&r.name)
	wire.Int(c, &r.createdAt)
	r.settings.Code(c)
	r.bucket.Code(c)
	r.counters.code(c)
}

func (n *Counters) code(c *wire.Codec) {
	for _, counter := range []*int64{&n.Added, &n.Acked, &n.Nacked, &n.Released, &n.Failed, &n.Discarded, &n.Expired} {
		wire.Int(c, counter)
	}
}

// codeMessage spends a few bytes on a message that is still as it was sent,
// which is nearly all of a backlog.
func codeMessage(c *wire.Codec, m *index.Message, group *string, previous *index.Message) {
	grouped, touched := *group != "", m.Turn != 0 || m.DelayMillis != 0 || m.Retries != 0 || m.State != event.Visible || m.At != m.CreatedAt
	c.Flags(&grouped, &touched)
	wire.Delta(c, &m.Seq, previous.Seq)
	wire.Delta(c, &m.Start, previous.Start+previous.Size)
	wire.Uint(c, &m.Size)
	wire.Delta(c, &m.CreatedAt, previous.CreatedAt)
	wire.Uint(c, &m.Era)
	if grouped {
		c.String(group)
	}
	if touched {
		m.State.Code(c)
		wire.Delta(c, &m.At, m.CreatedAt)
		wire.Uint(c, &m.DelayMillis)
		wire.Uint(c, &m.Turn)
		wire.Uint(c, &m.Retries)
	} else if c.Decoding() {
		m.State, m.At = event.Visible, m.CreatedAt
	}
}

func codeKey(c *wire.Codec, record *index.KeyRecord) {
	c.Fixed(record.Key[:])
	wire.Int(c, &record.Until)
	record.Code(c)
}
