package history

import (
	"slices"
	"sync"
)

const (
	// quietBytes is how much a spool can log before that sets the recorder's idle timer.
	quietBytes    = 32 << 10
	maxInboxBytes = 4 << 20
	// entryOverhead makes many small entries count for the work that they are.
	entryOverhead = 32
)

// inbox caches the events of recently committed entries, which saves reading them back
// from the log along with their payloads. An entry that it lacks is read from the log.
type inbox struct {
	mu            sync.Mutex
	off, payloads bool
	// wakeOnNext makes the next entry wake the recorder.
	wakeOnNext bool
	// entries are in the order of their indexes, and take held bytes.
	entries []offered
	held    int
	// logged counts the bytes committed since the recorder was last idle, and wanted
	// those that it has to keep since it was last woken.
	logged, wanted int
}

type offered struct {
	index  uint64
	events []byte
}

func (in *inbox) configure(settings Settings) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.off, in.payloads, in.entries, in.held = settings.Off, settings.Payloads, nil, 0
}

// Offer tells the recorder of a committed entry. It is on the commit path, so it only
// copies the events, and never waits for the disk.
func (r *Recorder) Offer(index uint64, data []byte) {
	in := &r.inbox
	in.mu.Lock()
	if in.off {
		in.mu.Unlock()
		return
	}
	wasQuiet, kept := in.logged < quietBytes, data
	if !in.payloads {
		kept = withoutPayloads(data)
		if in.held+len(kept) <= maxInboxBytes {
			in.entries, in.held = append(in.entries, offered{index, slices.Clone(kept)}), in.held+len(kept)+entryOverhead
		}
	}
	in.logged, in.wanted = in.logged+len(data)+entryOverhead, in.wanted+len(kept)+entryOverhead
	due, noticed := in.wakeOnNext || in.wanted >= chunkBytes, wasQuiet && in.logged >= quietBytes
	if due {
		in.wakeOnNext, in.wanted = false, 0
	}
	in.mu.Unlock()
	if due {
		r.wake()
	} else if noticed {
		r.idleSoon()
	}
}

// take removes the entries up to an index, and returns the one at that index if it had
// it.
func (in *inbox) take(index uint64) (events []byte, found bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for len(in.entries) > 0 && in.entries[0].index <= index {
		first := in.entries[0]
		in.entries[0], in.entries, in.held = offered{}, in.entries[1:], in.held-len(first.events)-entryOverhead
		events, found = first.events, first.index == index
	}
	return events, found
}

// shrink frees the memory that a burst of entries took.
func (in *inbox) shrink() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.logged, in.entries = 0, append([]offered(nil), in.entries...)
}

func (in *inbox) wakeAtNext() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.wakeOnNext = true
}
