package state

import (
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/index"
	"github.com/bobbin-queue/bobbin/engine/internal/wire"
)

// These are the layouts of the items in an Image.

func (r *spoolRecord) code(c *wire.Codec) {
	hasTimeline, hasForgotten := !r.timeline.IsZero(), r.undosForgotten != 0
	c.Flags(&hasTimeline, &hasForgotten)
	if hasTimeline {
		r.timeline.Code(c)
	}
	if hasForgotten {
		wire.Uint(c, &r.undosForgotten)
	}
	r.identity.Code(c)
	codeEpochs(c, &r.epochs)
	wire.Int(c, &r.createdAt)
	wire.Int(c, &r.now)
	wire.Int(c, &r.heldUntil)
	wire.Uint(c, &r.lastSeq)
	wire.Uint(c, &r.nextStart)
	wire.Uint(c, &r.lastQueue)
	r.counters.code(c)
	wire.Count(c, &r.tombstones)
	for i := range r.tombstones {
		c.String(&r.tombstones[i].name)
		wire.Int(c, &r.tombstones[i].at)
	}
}

func codeEpochs(c *wire.Codec, epochs *[]epoch) {
	wire.Count(c, epochs)
	for i := range *epochs {
		wire.Uint(c, &(*epochs)[i].number)
		wire.Uint(c, &(*epochs)[i].after)
	}
}

func (r *queueRecord) code(c *wire.Codec) {
	fansOut := r.fanout != FanoutCounters{}
	c.Flags(&r.draining, &fansOut)
	if fansOut {
		for _, counter := range []*int64{&r.fanout.Delivered, &r.fanout.Filtered, &r.fanout.DeadLettered, &r.fanout.Dropped} {
			wire.Int(c, counter)
		}
	}
	wire.Uint(c, &r.id)
	c.String(&r.name)
	wire.Int(c, &r.createdAt)
	wire.Delta(c, &r.modifiedAt, r.createdAt)
	wire.Int(c, &r.purgedAt)
	r.settings.Code(c)
	r.bucket.Code(c)
	r.counters.code(c)
	wire.Count(c, &r.origins)
	for i := range r.origins {
		c.String(&r.origins[i])
	}
	wire.Count(c, &r.redrives)
	for i := range r.redrives {
		r.redrives[i].Code(c)
	}
}

func (n *Counters) code(c *wire.Codec) {
	for _, counter := range []*int64{&n.Added, &n.Acked, &n.Nacked, &n.Released, &n.Failed, &n.Discarded, &n.Expired} {
		wire.Int(c, counter)
	}
}

type storedMessage struct {
	index.Message
	extra index.Extra
	group string
}

// advance turns the message into the sibling that follows it. See tagSibling.
func (m *storedMessage) advance(size uint32) { m.Seq, m.Start, m.Size = m.Seq+1, m.Start+m.Size, size }

// code stores numbers as differences from the previous message. One that is still
// as it was sent, as nearly all of a backlog is, takes only a few bytes.
func (m *storedMessage) code(c *wire.Codec, previous *storedMessage) {
	hasExtra := m.extra != index.Extra{}
	grouped, touched := m.group != "", m.Version != 0 || m.Delay != 0 || m.Retries != 0 || m.State != event.Visible || m.At != m.CreatedAt
	priority := m.Priority()
	hasPriority := priority != 0
	c.Flags(&grouped, &touched, &hasExtra, &hasPriority)
	wire.Delta(c, &m.Seq, previous.Seq)
	wire.Delta(c, &m.Start, previous.Start+previous.Size)
	wire.Uint(c, &m.Size)
	wire.Delta(c, &m.CreatedAt, previous.CreatedAt)
	wire.Uint(c, &m.EpochByte)
	if grouped {
		c.String(&m.group)
	}
	if touched {
		m.State.Code(c)
		wire.Delta(c, &m.At, m.CreatedAt)
		wire.Uint(c, &m.Delay)
		wire.Uint(c, &m.Version)
		wire.Uint(c, &m.Retries)
	} else if c.Decoding() {
		m.State, m.At = event.Visible, m.CreatedAt
	}
	if hasExtra {
		codeExtra(c, &m.extra, &previous.extra)
	}
	if hasPriority {
		event.CodePriority(c, &priority)
		m.SetLane(m.Group(), priority)
	}
}

func codeExtra(c *wire.Codec, x, previous *index.Extra) {
	// A message that was only ever leased can be a dead letter too.
	hasReceivesOrOrigin := x.Receives != 0 || x.Origin != 0
	published := x.Back != 0 || x.Form != event.AsStored
	c.Flags(&hasReceivesOrOrigin, &x.HasVisibilityTimeout, &x.Newcomer, &published)
	if published {
		wire.Uint(c, &x.Back)
		x.Form.Code(c)
	}
	wire.Delta(c, &x.ExpiresAt, previous.ExpiresAt)
	wire.Uint(c, &x.TTLSeconds)
	wire.Uint(c, &x.AttributeBytes)
	wire.Delta(c, &x.Sender, previous.Sender)
	if hasReceivesOrOrigin {
		wire.Uint(c, &x.Receives)
		wire.Uint(c, &x.ReceiveEpochByte)
		wire.Int(c, &x.FirstReceivedAt)
		wire.Delta(c, &x.ReceivedAt, x.FirstReceivedAt)
		wire.Uint(c, &x.Claim)
		wire.Uint(c, &x.Origin)
	}
}

func codeKey(c *wire.Codec, record *index.KeyRecord) {
	c.Fixed(record.Key[:])
	wire.Int(c, &record.Until)
	fingerprinted := record.Fingerprint != 0
	c.Flags(&record.Duplicate, &fingerprinted)
	wire.Uint(c, &record.First)
	wire.Uint(c, &record.Count)
	if fingerprinted {
		wire.Uint(c, &record.Fingerprint)
	}
}

func codeNote(c *wire.Codec, seq *event.Seq, note *index.Note) {
	c.Flags()
	wire.Uint(c, seq)
	c.String(&note.UniqueKey)
	c.String(&note.LastError)
}

func codeGroupBucket(c *wire.Codec, group *string, bucket *index.Dated[event.Bucket]) {
	c.Flags()
	c.String(group)
	bucket.Value.Code(c)
	wire.Delta(c, &bucket.Until, bucket.Value.FilledAt)
}
