package state

import (
	"cmp"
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
	image.progress = s.progress.Copy().Scan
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
	// An original can be in the image along with its copies, so every message must be noted.
	var seen *seqSet
	if image.hasCopies {
		seen = &seqSet{words: map[event.Seq]uint64{}}
	}
	for i := range image.inOrder() {
		for leaf, extras := range image.queues[i].messages.Leaves {
			for j := range leaf {
				ref := leaf[j].PayloadRef
				if extras != nil {
					ref = extras[j].PayloadOf(&leaf[j])
				}
				if (seen == nil || seen.add(ref.Seq)) && !yield(ref) {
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
	var none index.Extra
	for leaf, extras := range q.messages.Leaves {
		if w.err != nil {
			return
		}
		for i := range leaf {
			extra := &none
			if extras != nil {
				extra = &extras[i]
			}
			// In a leaf with no extras, only the first message can differ in them from the one before.
			if previous.isFollowedBySibling(&leaf[i]) && ((extras == nil && i > 0) || *extra == previous.extra) {
				previous.advance(leaf[i].Size)
				wire.Uint(w.item(tagSibling), &previous.Size)
				continue
			}
			m := storedMessage{Message: leaf[i], extra: *extra, group: q.groups.Of(leaf[i].Group())}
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
