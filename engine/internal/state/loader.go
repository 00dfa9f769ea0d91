package state

import (
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/index"
	"github.com/bobbin-queue/bobbin/engine/internal/wire"
)

// Numbers and times past these would overflow in use, and no spool comes near them.
const (
	maxNumber = 1 << 60
	maxEpoch  = math.MaxUint32 - 1<<20
)

// Loader rebuilds a state from the blocks of an Image. They may come from another
// machine, so it refuses what would break an invariant that the rules rely on.
// It leaves settings alone: their limits may change, and old images must still load.
type Loader struct {
	state    *State
	hasSpool bool
	queue    *queue
	previous storedMessage
	seen     seqSet
}

// NewLoader returns a Loader that fills s, which must be new. After an error, s must be discarded.
func NewLoader(s *State) *Loader {
	return &Loader{state: s, seen: seqSet{words: map[event.Seq]uint64{}}}
}

// Load takes the next block.
func (l *Loader) Load(block []byte) error {
	c := wire.Decoder(block)
	for len(c.Bytes()) > 0 {
		var t tag
		wire.Uint(&c, &t)
		switch {
		case t >= tagCount:
			c.Unknown("checkpoint item", uint64(t))
		case t == tagSpool && !l.hasSpool:
			l.loadSpool(&c)
		case t == tagQueue && l.hasSpool:
			l.loadQueue(&c)
		case t == tagProgress && l.hasSpool:
			l.loadProgress(&c)
		case t < tagMessage || l.queue == nil:
			expect(&c, false, "an item is out of place")
		case t == tagMessage:
			l.loadMessage(&c)
		case t == tagSibling:
			l.loadSibling(&c)
		case t == tagNote:
			l.loadNote(&c)
		case t == tagGroupBucket:
			l.loadGroupBucket(&c)
		case t == tagSchedule:
			l.loadSchedule(&c)
		case t == tagSubscription:
			l.loadSubscription(&c)
		case t == tagClaim:
			var claim event.Claim
			claim.Code(&c)
			if expect(&c, inRange(claim.Until), "a claim's end is out of range") {
				l.state.addClaim(l.queue, claim)
			}
		default:
			var record index.KeyRecord
			codeKey(&c, &record)
			if expect(&c, inRange(record.Until), "a key's end is out of range") && expect(&c, record.First != 0, "a key stands for no message") {
				l.state.addKey(l.queue, t == tagIdempotencyKey, record)
			}
		}
	}
	return c.Err()
}

// expect fails the decoding unless ok is true, and reports whether decoding can go on.
func expect(c *wire.Codec, ok bool, otherwise string) bool {
	if !ok {
		c.Fail(fmt.Errorf("%w: %s", wire.ErrMalformed, otherwise))
	}
	return c.Err() == nil
}

func inRange(t event.Instant) bool { return 0 <= t && t <= maxNumber }

func (l *Loader) loadSpool(c *wire.Codec) {
	s := l.state
	s.code(c)
	checkEpochs(c, s.epochs, s.lastSeq)
	expect(c, s.timeline.WellFormed(), "the steps of the clock are out of order")
	l.hasSpool = expect(c, inRange(s.now) && s.lastQueue <= maxNumber, "the spool's time or count of queues is out of range")
	for _, deleted := range s.tombstones {
		s.deletedAt[deleted.name] = deleted.at
	}
}

func (l *Loader) loadProgress(c *wire.Codec) {
	var progress event.Progress
	progress.Code(c)
	if expect(c, progress.Name != "" && l.state.progress.Len() < maxProgress, "a replay has no name, or there are too many") {
		l.state.applyProgress(progress)
	}
}

// checkEpochs makes sure that each message has an id.
func checkEpochs(c *wire.Codec, epochs []epoch, lastSeq event.Seq) {
	var previous epoch
	for i, e := range epochs {
		expect(c, e.number > previous.number && previous.after <= e.after && e.after <= lastSeq && (i > 0 || e.after == 0), "epochs are out of order")
		previous = e
	}
	expect(c, lastSeq == 0 || len(epochs) > 0, "there are messages but no epoch")
	expect(c, lastSeq <= maxNumber && previous.number <= maxEpoch, "the latest id is out of range")
}

func (l *Loader) loadQueue(c *wire.Codec) {
	var q queueRecord
	q.code(c)
	s := l.state
	expect(c, q.id != 0 && q.id <= s.lastQueue && s.byID[q.id] == nil && s.byName[q.name] == nil, "a queue is there twice, or was never created")
	expect(c, utf8.ValidString(q.name), "a queue's name is not text")
	if expect(c, q.settings.RateLimit.Burst >= 0 && q.settings.GroupRateLimit.Burst >= 0 && q.bucket.Tokens >= 0 && 0 <= q.bucket.FilledAt && q.bucket.FilledAt <= s.now, "a queue's rate limit is out of range") {
		l.queue, l.previous = s.addQueue(q), storedMessage{}
		s.sweepBy(l.queue, 0) // Due works out when.
	}
}

func (l *Loader) loadMessage(c *wire.Codec) {
	var m storedMessage
	m.code(c, &l.previous)
	if expect(c, l.previous.Seq < m.Seq, "a message is there twice, or out of order") {
		l.previous = m
		l.addMessage(c, &l.previous)
	}
}

func (l *Loader) loadSibling(c *wire.Codec) {
	var size uint32
	wire.Uint(c, &size)
	if expect(c, l.previous.Seq != 0, "an item is out of place") {
		l.previous.advance(size)
		l.addMessage(c, &l.previous)
	}
}

func (l *Loader) addMessage(c *wire.Codec, m *storedMessage) {
	sound := expect(c, m.Seq <= l.state.lastSeq && l.seen.add(m.Seq), "a message is there twice, or was never sent") &&
		expect(c, m.Size <= maxStoredBytes && m.extra.AttributeBytes <= m.Size && inRange(m.CreatedAt), "a message's size or time is out of range") &&
		expect(c, int(m.extra.Origin) <= len(l.queue.origins), "a dead letter's origin is unknown") &&
		expect(c, event.Seq(m.extra.Back) < m.Seq, "a copy has no original")
	if !sound {
		return
	}
	l.state.addMessage(l.queue, &m.Message, m.group, m.Priority())
	if m.extra != (index.Extra{}) {
		l.queue.setExtra(&m.Message, m.extra)
		l.state.hasCopies = l.state.hasCopies || m.extra.Back != 0
	}
}

func (l *Loader) loadNote(c *wire.Codec) {
	var seq event.Seq
	var note index.Note
	codeNote(c, &seq, &note)
	m := l.queue.messages.Get(seq)
	if expect(c, m != nil, "a note is on no message") {
		l.state.setNote(l.queue, m, note)
	}
}

func (l *Loader) loadGroupBucket(c *wire.Codec) {
	var group string
	var dated index.Dated[event.Bucket]
	codeGroupBucket(c, &group, &dated)
	bucket := dated.Value
	if expect(c, bucket.Tokens >= 0 && 0 <= bucket.FilledAt && bucket.FilledAt <= l.state.now && inRange(dated.Until), "a group's rate limit is out of range") {
		l.state.setGroupBucket(l.queue, group, bucket, dated.Until)
	}
}

func (l *Loader) loadSchedule(c *wire.Codec) {
	var schedule event.Schedule
	schedule.Code(c)
	if expect(c, inRange(schedule.From) && (inRange(schedule.Next) || schedule.Next == event.Never), "a schedule's time is out of range") {
		l.state.setSchedule(l.queue, schedule)
	}
}

func (l *Loader) loadSubscription(c *wire.Codec) {
	var sub event.Subscription
	sub.Code(c)
	sound := expect(c, sub.Name != "" && sub.Number != 0 && sub.Number <= uint64(l.state.lastQueue), "a subscription was never made") &&
		expect(c, sub.ExpiresAt > 0 && (inRange(sub.ExpiresAt) || sub.ExpiresAt == event.Never), "a subscription's end is out of range")
	if sound {
		l.state.setSubscription(l.queue, sub)
	}
}

// seqSet is a sparse bitmap. It caches the word last used, as most of a backlog's numbers are consecutive.
type seqSet struct {
	words map[event.Seq]uint64
	at    event.Seq
	word  uint64
}

func (s *seqSet) add(seq event.Seq) (isNew bool) {
	if at := seq / 64; at != s.at {
		s.words[s.at] = s.word
		s.at, s.word = at, s.words[at]
	}
	before := s.word
	s.word |= 1 << (seq % 64)
	return s.word != before
}
