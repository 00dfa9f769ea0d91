package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"slices"
	"sort"
	"sync"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/snapshot"
	"github.com/bobbin-queue/bobbin/wal"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// payloadTable says which file holds each payload. Payloads are logged in the order of
// their seqs and packs keep that order, so each file covers a range of its own, and the
// table needs no row for each message.
type payloadTable struct {
	mu           sync.Mutex
	payloadFiles []*payloadFile
	// reading is held for reading during each read. Compaction takes it for writing
	// before it frees a file that has left the table, so that no file is removed or
	// recycled under a reader.
	reading sync.RWMutex
	closed  bool
}

// payloadFile is a segment or a pack. It covers the seqs from first up to the first of
// the next file.
type payloadFile struct {
	first event.Seq

	segment uint64
	entries []entryPayloads

	packNumber uint64
	packed     int64 // the bytes put in, before compression
	pack       *snapshot.Pack

	// sparse and damaged are what the last checkpoint found. They are not stored.
	sparse, damaged bool
}

func (s *payloadFile) isPack() bool { return s.packNumber != 0 }

// entryPayloads locates the payloads of one entry, which lie back to back from offset in
// their segment. First and start are the Seq and Start of the first one's
// event.PayloadRef, so a later one's distance from it follows from its own ref.
type entryPayloads struct {
	first  event.Seq
	start  uint32
	offset uint32
}

func (t *payloadTable) add(segment uint64, b entryPayloads) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.payloadFiles) == 0 || t.payloadFiles[len(t.payloadFiles)-1].segment != segment {
		t.payloadFiles = append(t.payloadFiles, &payloadFile{first: b.first, segment: segment})
	}
	last := t.payloadFiles[len(t.payloadFiles)-1]
	last.entries = append(last.entries, b)
}

// freeze returns the files as they are now. It copies the last, the only one that can
// still grow.
func (t *payloadTable) freeze() []*payloadFile {
	t.mu.Lock()
	defer t.mu.Unlock()
	frozen := slices.Clone(t.payloadFiles)
	if last := len(frozen) - 1; last >= 0 {
		frozen[last] = new(*frozen[last])
	}
	return frozen
}

func (t *payloadTable) replace(edit func([]*payloadFile) []*payloadFile) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.payloadFiles = edit(t.payloadFiles)
}

// fileOf returns the index of the file that covers seq, or -1.
func fileOf(payloadFiles []*payloadFile, seq event.Seq) int {
	return sort.Search(len(payloadFiles), func(i int) bool { return payloadFiles[i].first > seq }) - 1
}

// extent is what one read fetches: payloads that lie back to back in a segment, or a
// single one in a pack.
type extent struct {
	count int
	at    wal.Position
	pack  *snapshot.Pack
	found bool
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
	if s.isPack() {
		return extent{count: 1, pack: s.pack, found: s.pack != nil}
	}
	next, end := sort.Search(len(s.entries), func(i int) bool { return s.entries[i].first > ref.Seq }), ^event.Seq(0)
	if next == 0 {
		return extent{count: 1}
	}
	if next < len(s.entries) {
		end = s.entries[next].first
	} else if place+1 < len(t.payloadFiles) {
		end = t.payloadFiles[place+1].first
	}
	count := 1
	for count < len(refs) && refs[count].Seq == ref.Seq+event.Seq(count) && refs[count].Seq < end {
		count++
	}
	b := s.entries[next-1]
	offset := int64(b.offset) + int64(ref.Start-b.start) + event.PayloadOverhead*int64(ref.Seq-b.first)
	return extent{count: count, at: wal.Position{Segment: s.segment, Offset: offset}, found: true}
}

func bySeq(a, b event.PayloadRef) int { return cmp.Compare(a.Seq, b.Seq) }

func storedBytes(refs []event.PayloadRef) (bytes int) {
	for _, ref := range refs {
		bytes += event.PayloadOverhead + int(ref.Size)
	}
	return bytes
}

// ReadPayloads calls got for each of refs in turn, with its verified payload or
// the reason that there is none. The payloads lie in buffer, which it grows as
// needed and returns.
func (s *Store) ReadPayloads(refs []event.PayloadRef, buffer []byte, got func(i int, payload []byte, err error)) []byte {
	return s.readFrom(&s.payloads, refs, buffer, got)
}

// PayloadReader is the type of Store.ReadPayloads, and of other sources of payloads.
type PayloadReader func(refs []event.PayloadRef, buffer []byte, got func(i int, payload []byte, err error)) []byte

// readBatchBytes is about how much PayloadReader.Each has in memory at once.
const readBatchBytes = 256 << 10

// Each calls visit for each of refs in the order of their seqs, with the payload or the
// reason that it cannot be read. The payload is only valid during the call. Each stops at an
// error from visit, and at a shortage of files or memory, which says nothing about a payload.
func (read PayloadReader) Each(refs iter.Seq[event.PayloadRef], visit func(seq event.Seq, payload []byte, unreadable error) error) error {
	sorted := slices.SortedFunc(refs, bySeq)
	var buffer []byte
	for len(sorted) > 0 {
		count := 0
		for bytes := 0; count < len(sorted) && bytes < readBatchBytes; count++ {
			bytes += event.PayloadOverhead + int(sorted[count].Size)
		}
		// Visit after the read: it may be slow, and a read in progress holds up compaction.
		payloads, failures := make([][]byte, count), make([]error, count)
		buffer = read(sorted[:count], buffer, func(i int, payload []byte, err error) { payloads[i], failures[i] = payload, err })
		for i, ref := range sorted[:count] {
			if disk.IsShortage(failures[i]) {
				return failures[i]
			}
			if err := visit(ref.Seq, payloads[i], failures[i]); err != nil {
				return err
			}
		}
		sorted = sorted[count:]
	}
	return nil
}

// ErrClosed reports a read from a replica that has stopped.
var ErrClosed = errors.New("the spool's files are closed")

var errNoFile = errors.New("no file holds the payload")

// IsLost reports whether a payload is damaged or missing. After any other failure,
// reading it again may work.
func IsLost(err error) bool {
	return disk.IsDamage(err) || errors.Is(err, errNoFile) || errors.Is(err, snapshot.ErrNoKey) || errors.Is(err, fs.ErrNotExist)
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
		payload, err := where.pack.Get(uint64(refs[0].Seq))
		if err == nil && len(payload) != int(refs[0].Size) {
			err = &disk.DamageError{Path: s.dir, Reason: fmt.Sprintf("the packed payload of message %d has the wrong size", refs[0].Seq)}
		}
		n := copy(stored, payload) // The pack's cache keeps the original.
		got(stored[:n:n], err)
	default:
		readErr := s.log.ReadAt(stored, where.at)
		for _, ref := range refs {
			size, err := event.PayloadOverhead+int(ref.Size), readErr
			payload, intact := event.OpenPayload(ref.Seq, stored[:size])
			if err == nil && !intact {
				err = &disk.DamageError{Path: s.log.Path(where.at.Segment), Offset: where.at.Offset, Reason: "a payload fails its checksum"}
			}
			got(payload, err)
			stored, where.at.Offset = stored[size:], where.at.Offset+int64(size)
		}
	}
}
