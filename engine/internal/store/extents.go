package store

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"sync"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/snapshot"
	"github.com/bobbin-queue/bobbin/wal"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// extent is what one read fetches: payloads that lie close together in a segment, or
// anywhere in one pack.
type extent struct {
	count int
	// at is where the entry's payloads start, and skip how far into them the extent does.
	at        wal.Position
	skip      int64
	encrypted bool
	pack      *snapshot.Pack
	found     bool
}

// locate finds the first of refs, and as many after it as one read can fetch.
func (t *payloadTable) locate(refs []event.PayloadRef) extent {
	t.mu.Lock()
	defer t.mu.Unlock()
	ref, place := refs[0], fileOf(t.payloadFiles, refs[0].Seq)
	if place < 0 {
		return extent{count: 1}
	}
	s := t.payloadFiles[place]
	end := ^event.Seq(0)
	if place+1 < len(t.payloadFiles) {
		end = t.payloadFiles[place+1].first
	}
	if s.pack != nil {
		return extent{count: countWithin(refs, s.first, end), pack: s.pack, found: true}
	}
	next := sort.Search(len(s.entries), func(i int) bool { return s.entries[i].first > ref.Seq })
	if next == 0 { // A pack that could not be opened has no entries either.
		return extent{count: 1}
	}
	if next < len(s.entries) {
		end = s.entries[next].first
	}
	count := countClose(refs, end)
	b := s.entries[next-1]
	skip := int64(ref.Start-b.start) + event.PayloadOverhead*int64(ref.Seq-b.first)
	return extent{count: count, at: wal.Position{Segment: s.segment, Offset: int64(b.offset)}, skip: skip, encrypted: s.encrypted, found: true}
}

// countWithin returns how many of refs in a row have seqs from first up to end.
func countWithin(refs []event.PayloadRef, first, end event.Seq) (count int) {
	count = 1
	for count < len(refs) && first <= refs[count].Seq && refs[count].Seq < end {
		count++
	}
	return count
}

func bySeq(a, b event.PayloadRef) int { return cmp.Compare(a.Seq, b.Seq) }

// Priorities and groups pick messages that are not neighbours. To read past the
// payloads between them costs less than a system call for each.
const (
	maxGapBytes  = 8 << 10
	maxSpanBytes = 128 << 10
)

// spans are the buffers of reads that have gaps.
var spans = sync.Pool{New: func() any { return new([maxSpanBytes]byte) }}

// countClose returns how many of refs one read can fetch, in an entry whose seqs are below end.
func countClose(refs []event.PayloadRef, end event.Seq) (count int) {
	hasGaps := false
	for count = 1; count < len(refs); count++ {
		previous, ref := refs[count-1], refs[count]
		if ref.Seq <= previous.Seq || ref.Seq >= end {
			break
		}
		gap := distance(previous, ref) - storedSize(previous)
		hasGaps = hasGaps || gap > 0
		if hasGaps && (gap > maxGapBytes || spanOf(refs[:count+1]) > maxSpanBytes) {
			break
		}
	}
	return count
}

// distance is from the start of one payload to that of a later one in its entry.
func distance(from, to event.PayloadRef) int {
	return int(to.Start-from.Start) + event.PayloadOverhead*int(to.Seq-from.Seq)
}

func spanOf(refs []event.PayloadRef) int {
	last := refs[len(refs)-1]
	return distance(refs[0], last) + storedSize(last)
}

func storedSize(ref event.PayloadRef) int { return event.PayloadOverhead + int(ref.Size) }

func storedBytes(refs []event.PayloadRef) (bytes int) {
	for _, ref := range refs {
		bytes += storedSize(ref)
	}
	return bytes
}

func (s *Store) readFrom(payloadFiles *payloadTable, refs []event.PayloadRef, buffer []byte, got func(i int, payload []byte, err error)) []byte {
	s.payloads.reading.RLock()
	defer s.payloads.reading.RUnlock()
	buffer = slices.Grow(buffer[:0], storedBytes(refs))
	free := buffer[:cap(buffer)]
	for i := 0; i < len(refs); {
		where := payloadFiles.locate(refs[i:])
		batch := refs[i : i+where.count]
		size := storedBytes(batch)
		s.readExtent(where, batch, free[:size], func(payload []byte, err error) {
			got(i, payload, err)
			i++
		})
		free = free[size:]
	}
	return buffer
}

func (s *Store) readExtent(where extent, refs []event.PayloadRef, stored []byte, got func([]byte, error)) {
	switch {
	case s.payloads.closed:
		for range refs {
			got(nil, ErrClosed)
		}
	case !where.found:
		got(nil, fmt.Errorf("%s: %w of message %d", s.dir, errNoFile, refs[0].Seq))
	case where.pack != nil:
		s.readPacked(where.pack, refs, stored, got)
	default:
		readErr := s.readClose(stored, refs, where)
		if where.encrypted && len(refs) > 1 && disk.IsDamage(readErr) {
			s.readSingly(where, refs, stored, got)
			return
		}
		for _, ref := range refs {
			size, err := storedSize(ref), readErr
			payload, intact := event.OpenPayload(ref.Seq, stored[:size])
			if err == nil && !intact {
				offset := where.at.Offset + where.skip + int64(distance(refs[0], ref))
				err = &disk.DamageError{Path: s.log.Path(where.at.Segment), Offset: offset, Reason: "a payload fails its checksum"}
			}
			got(payload, err)
			stored = stored[size:]
		}
	}
}

func (s *Store) readPacked(pack *snapshot.Pack, refs []event.PayloadRef, stored []byte, got func([]byte, error)) {
	keys := make([]uint64, len(refs))
	for i, ref := range refs {
		keys[i] = uint64(ref.Seq)
	}
	pack.GetEach(keys, func(payload []byte, err error) {
		ref := refs[0]
		if err == nil && len(payload) != int(ref.Size) {
			err = &disk.DamageError{Path: s.dir, Reason: fmt.Sprintf("the packed payload of message %d has the wrong size", ref.Seq)}
		}
		n := copy(stored[:ref.Size], payload) // The pack's cache keeps the original.
		got(stored[:n:n], err)
		refs, stored = refs[1:], stored[storedSize(ref):]
	})
}

// readSingly keeps one damaged box from costing the payloads in the others.
func (s *Store) readSingly(where extent, refs []event.PayloadRef, stored []byte, got func([]byte, error)) {
	for i, ref := range refs {
		single := where
		single.skip += int64(distance(refs[0], ref))
		s.readExtent(single, refs[i:i+1], stored[:storedSize(ref)], got)
		stored = stored[storedSize(ref):]
	}
}

// readClose fills stored with the payloads of an extent in a segment, back to back.
func (s *Store) readClose(stored []byte, refs []event.PayloadRef, where extent) error {
	if spanOf(refs) == len(stored) {
		return s.readLog(stored, where)
	}
	span := spans.Get().(*[maxSpanBytes]byte)
	defer spans.Put(span)
	err := s.readLog(span[:spanOf(refs)], where)
	for _, ref := range refs {
		stored = stored[copy(stored[:storedSize(ref)], span[distance(refs[0], ref):]):]
	}
	return err
}

func (s *Store) readLog(p []byte, where extent) error {
	if where.encrypted {
		return s.readEncrypted(p, where.at, where.skip)
	}
	return s.log.ReadAt(p, wal.Position{Segment: where.at.Segment, Offset: where.at.Offset + where.skip})
}
