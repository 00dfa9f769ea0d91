package store

import (
	"errors"
	"io/fs"
	"iter"
	"slices"
	"sort"
	"sync"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/snapshot"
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

	segment   uint64
	encrypted bool
	entries   []entryPayloads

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

func (t *payloadTable) add(segment uint64, encrypted bool, b entryPayloads) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.payloadFiles) == 0 || t.payloadFiles[len(t.payloadFiles)-1].segment != segment {
		t.payloadFiles = append(t.payloadFiles, &payloadFile{first: b.first, segment: segment, encrypted: encrypted})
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

// RecentFrom returns the first seq in the last two segments, which the kernel most likely still has in memory.
func (s *Store) RecentFrom() event.Seq {
	t, from := &s.payloads, ^event.Seq(0)
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, f := range slices.Backward(t.payloadFiles[max(0, len(t.payloadFiles)-2):]) {
		if f.isPack() || s.log.MayBeEvicted(f.segment) {
			break
		}
		from = f.first
	}
	return from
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
