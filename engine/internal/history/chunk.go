package history

import (
	"fmt"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/wire"
	"github.com/bobbin-queue/bobbin/wal/archive"
)

// The data of a chunk can be read with nothing before it, and while it still grows:
//
//	chunk: | flags | decode context: time, last seq, epochs | item | ...
//	item:  | count | queue id | name | ... | length | entry |
//
// The one flag says that the entries have their payloads. Events refer to queues by id,
// so an item gives the names of the queues that its entry is the first in the chunk to
// mention. The keys of the chunk's span are the seqs that its events name. A purge or a
// deletion names none, and sets the span's AnyKey.

// chunkBuilder collects entries into a chunk.
type chunkBuilder struct {
	span     archive.Span
	data     []byte
	payloads bool
	named    map[event.QueueID]bool
	skimmer  event.Skimmer
}

// parse is event.ParseEntry, but also accepts the empty entry with which Raft opens a
// term.
func parse(data []byte) (event.Entry, error) {
	if len(data) == 0 {
		return event.Entry{}, nil
	}
	return event.ParseEntry(data)
}

func withoutPayloads(data []byte) []byte {
	entry, _ := parse(data) // If it is malformed, the next reader reports that.
	return data[:len(data)-len(entry.Payloads)]
}

// add appends an entry, and advances decoding past it.
func (b *chunkBuilder) add(position uint64, data []byte, decoding *state.DecodeContext) error {
	entry, err := parse(data)
	if err != nil {
		return err
	}
	c := wire.Encoder(b.data)
	if len(b.data) == 0 {
		b.span, b.named = archive.Span{First: position}, map[event.QueueID]bool{}
		c.Flags(&b.payloads)
		decoding.Code(&c)
	}
	var names []queueName
	name := func(id event.QueueID) {
		if id != 0 && !b.named[id] {
			b.named[id], names = true, append(names, queueName{id, decoding.Queues[id]})
		}
	}
	err = b.skimmer.Skim(entry, func(ev event.Event) {
		decoding.Follow(ev)
		name(ev.Target())
		b.note(ev)
		if b.span.From == 0 {
			b.span.From = int64(decoding.Now)
		}
		if moved, ok := ev.(*event.DeadLettered); ok {
			name(moved.From)
		} else if sent, ok := ev.(*event.Sent); ok {
			for _, route := range sent.Routes() {
				name(route.Queue)
			}
		}
		forgetDeleted(decoding, ev)
	})
	if err != nil {
		return err
	}
	if !b.payloads {
		data = data[:len(data)-len(entry.Payloads)]
	}
	codeNames(&c, &names)
	wire.Uint(&c, new(uint64(len(data))))
	b.data, b.span.Last, b.span.To = append(c.Bytes(), data...), position, int64(decoding.Now)
	return nil
}

// skip advances decoding past an entry, without adding it.
func (b *chunkBuilder) skip(data []byte, decoding *state.DecodeContext) error {
	entry, err := parse(data)
	if err != nil {
		return err
	}
	return b.skimmer.Skim(entry, func(ev event.Event) {
		decoding.Follow(ev)
		forgetDeleted(decoding, ev)
	})
}

func forgetDeleted(decoding *state.DecodeContext, ev event.Event) {
	if _, deleted := ev.(*event.QueueDeleted); deleted {
		delete(decoding.Queues, ev.Target())
	}
}

// finished returns the chunk's span. A chunk with no event has no first time, and gets
// its last.
func (b *chunkBuilder) finished() archive.Span {
	span := b.span
	if span.From == 0 {
		span.From = span.To
	}
	return span
}

// note adds to the span the seqs that an event concerns.
func (b *chunkBuilder) note(ev event.Event) {
	switch e := ev.(type) {
	case *event.Sent:
		b.noteKeys(uint64(e.First), uint64(e.Last()))
	case *event.Purged, *event.QueueDeleted:
		b.span.AnyKey = true
	default:
		seqs := seqsOf(ev)
		for from, to := 0, 1; from < len(seqs); from, to = to, to+1 {
			for to < len(seqs) && seqs[to] == seqs[to-1]+1 {
				to++
			}
			b.noteKeys(uint64(seqs[from]), uint64(seqs[to-1]))
		}
	}
}

// noteKeys adds a range of seqs to the span. To keep the list short it tries to merge the
// range with one of the last few; the archive does the full merge.
func (b *chunkBuilder) noteKeys(low, high uint64) {
	keys := b.span.Keys
	for i := len(keys) - 1; i >= max(0, len(keys)-4); i-- {
		if low <= keys[i][1]+1 && keys[i][0] <= high+1 {
			keys[i] = [2]uint64{min(low, keys[i][0]), max(high, keys[i][1])}
			return
		}
	}
	b.span.Keys = append(b.span.Keys, [2]uint64{low, high})
}

// seqsOf lists the stored messages that an event changes.
func seqsOf(ev event.Event) []event.Seq {
	switch e := ev.(type) {
	case *event.Leased:
		return e.Seqs
	case *event.Renewed:
		return []event.Seq{e.Seq}
	case *event.Extended:
		return e.Seqs
	case *event.DeadLettered:
		return e.Seqs
	case *event.Matured:
		return e.Seqs
	case *event.Changed:
		return e.Seqs
	case *event.Removed:
		return e.Seqs
	}
	return nil
}

type queueName struct {
	id   event.QueueID
	name string
}

func codeNames(c *wire.Codec, names *[]queueName) {
	wire.Count(c, names)
	for i := range *names {
		wire.Uint(c, &(*names)[i].id)
		c.String(&(*names)[i].name)
	}
}

// chunkReader reads a chunk's entries in order.
type chunkReader struct {
	archive.Chunk
	payloads bool
	decoding state.DecodeContext
	// position is that of the entry which next returned last.
	position uint64
	offset   int
	skimmer  event.Skimmer
}

func openChunk(stored archive.Chunk) (*chunkReader, error) {
	r := &chunkReader{Chunk: stored, position: stored.First - 1, decoding: state.DecodeContext{Queues: map[event.QueueID]string{}}}
	if r.Lost {
		return r, nil
	}
	c := wire.Decoder(r.Data)
	c.Flags(&r.payloads)
	r.decoding.Code(&c)
	r.offset = len(r.Data) - len(c.Bytes())
	return r, r.explain(c.Err())
}

func (r *chunkReader) explain(err error) error {
	if err != nil {
		return fmt.Errorf("the history after position %d: %w", r.position, err)
	}
	return nil
}

// next returns the next entry as it is stored. It does not advance the decode context
// past the entry's events.
func (r *chunkReader) next() ([]byte, error) {
	var names []queueName
	var size uint64
	c := wire.Decoder(r.Data[r.offset:])
	codeNames(&c, &names)
	wire.Uint(&c, &size)
	if size > uint64(len(c.Bytes())) {
		c.Fail(wire.ErrMalformed)
	}
	if c.Err() != nil {
		return nil, r.explain(c.Err())
	}
	for _, q := range names {
		r.decoding.Queues[q.id] = q.name
	}
	r.position, r.offset = r.position+1, len(r.Data)-len(c.Bytes())+int(size)
	return c.Bytes()[:size], nil
}

// skim visits the events of the entries up to a position, each after the decode context
// has taken it in. The visitor must keep no part of an event. Once it returns false, skim
// stops at the end of that entry.
func (r *chunkReader) skim(through uint64, visit func(event.Entry, event.Event) bool) error {
	for more := true; more && r.position < min(through, r.Last); {
		data, err := r.next()
		if err != nil {
			return err
		}
		entry, err := parse(data)
		if err == nil {
			err = r.skimmer.Skim(entry, func(ev event.Event) {
				r.decoding.Follow(ev)
				more = more && visit(entry, ev)
			})
		}
		if err != nil {
			return r.explain(err)
		}
	}
	return nil
}
