package state

import (
	"cmp"
	"encoding/binary"
	"iter"
	"slices"
	"sync"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/index"
	"github.com/bobbin-queue/bobbin/engine/internal/wire"
)

// An encoded state is a series of items, each a tag and its fields: the spool, its
// replays, then each queue followed by its messages and all else that it has. It is cut into blocks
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
	// tagSibling is a message that was sent right after the one before it, and differs
	// from it only in size, as most of a batch does. Only that size is stored.
	tagSibling

	// These need Format2.
	tagNote
	tagGroupBucket
	tagSchedule
	tagSubscription
	tagProgress
	tagCount
)

const imageBlockBytes = 128 << 10

// Image is a state as it stood at one moment. It can be read on any goroutine
// while the state goes on changing.
type Image struct {
	spool     spoolRecord
	progress  iter.Seq2[string, event.Progress]
	queues    []frozenQueue
	sorted    sync.Once
	hasCopies bool
	// StoredBytes is the size of the payloads of all its Messages, with each copy's counted anew.
	Messages, StoredBytes int64
}

// Now returns the image's latest stamp.
func (image *Image) Now() event.Instant { return image.spool.now }

type frozenQueue struct {
	queueRecord
	messages           index.FrozenTree
	groups             index.GroupNames
	dedup, idempotency index.KeyLog
	claims             iter.Seq2[event.ClaimID, index.Dated[event.Claim]]
	groupBuckets       iter.Seq2[string, index.Dated[event.Bucket]]
	notes              iter.Seq2[event.Seq, index.Note]
	schedules          iter.Seq2[string, *event.Schedule]
	subscriptions      *subscriptions
}

// Freeze returns the state as it stands. It takes time in proportion to the queues
// and groups, not the messages.
func (s *State) Freeze() *Image {
	image := &Image{spool: s.spoolRecord, queues: make([]frozenQueue, len(s.timers)), Messages: s.gauges.Total, StoredBytes: s.gauges.Bytes, hasCopies: s.hasCopies}
	image.progress = s.progress.Clone().Scan
	for i, q := range s.timers {
		image.queues[i] = frozenQueue{
			q.queueRecord, q.messages.Freeze(), q.groups.Freeze(), q.dedup.Freeze(), q.idempotency.Freeze(),
			q.claims.Freeze(), q.groupBuckets.Freeze(), q.notes.Freeze(), q.freezeSchedules(""), q.subscriptions.freeze(),
		}
	}
	return image
}

// inOrder returns the queues by id. They are sorted here and not in Freeze, which
// runs while the spool is locked.
func (image *Image) inOrder() []frozenQueue {
	image.sorted.Do(func() { slices.SortFunc(image.queues, func(a, b frozenQueue) int { return cmp.Compare(a.id, b.id) }) })
	return image.queues
}

// Payloads yields every payload that the image needs, once, however many copies share it.
func (image *Image) Payloads(yield func(event.PayloadRef) bool) {
	visit := yield
	if image.hasCopies { // An original can be in the image along with its copies, so every message must be noted.
		seen := seqSet{words: map[event.Seq]uint64{}}
		visit = func(ref event.PayloadRef) bool { return !seen.add(ref.Seq) || yield(ref) }
	}
	for i := range image.inOrder() {
		if !image.queues[i].messages.Payloads(visit) {
			return
		}
	}
}

// Encode hands the image to put in blocks, which a Loader takes back.
func (image *Image) Encode(put func(block []byte) error) error {
	w := &imageWriter{put: put}
	image.spool.code(w.item(tagSpool))
	for _, progress := range image.progress {
		progress.Code(w.item(tagProgress))
	}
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
	for leaf, extras := range q.messages.Leaves {
		if w.err != nil {
			return
		}
		for at := w.writeSiblings(&previous, leaf, extras, 0); at < len(leaf); at = w.writeSiblings(&previous, leaf, extras, at+1) {
			m := storedMessage{Message: leaf[at], group: q.groups.Of(leaf[at].Group())}
			if extras != nil {
				m.extra = extras[at]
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
		claim.Value.Code(w.item(tagClaim))
	}
	for seq, note := range q.notes {
		codeNote(w.item(tagNote), &seq, &note)
	}
	for group, bucket := range q.groupBuckets {
		codeGroupBucket(w.item(tagGroupBucket), &group, &bucket)
	}
	for _, schedule := range q.schedules {
		schedule.Code(w.item(tagSchedule))
	}
	for sub := range q.subscriptions.after("") {
		sub.Code(w.item(tagSubscription))
	}
}

// writeSiblings writes a leaf's messages from an index on, for as long as each is a sibling of the one
// before, and returns the index of the first that is not. It bypasses the codec, as they are most of a backlog.
func (w *imageWriter) writeSiblings(previous *storedMessage, leaf []index.Message, extras []index.Extra, at int) int {
	if previous.Seq == 0 || (extras == nil && previous.extra != index.Extra{}) {
		return at
	}
	block, last := w.codec.Bytes(), &previous.Message
	for ; at < len(leaf) && leaf[at].IsSiblingOf(last) && (extras == nil || extras[at] == previous.extra); at++ {
		if len(block) >= imageBlockBytes {
			w.codec = wire.Encoder(block)
			w.flush()
			block = w.codec.Bytes()
		}
		last = &leaf[at]
		block = binary.AppendUvarint(append(block, byte(tagSibling)), uint64(last.Size))
	}
	w.codec, previous.PayloadRef = wire.Encoder(block), last.PayloadRef
	return at
}
