package history

import (
	"slices"
	"sync"
)

const (
	// quietBytes is the log that a spool can write before history takes notice.
	quietBytes    = 32 << 10
	maxInboxBytes = 4 << 20
	// entryOverhead makes many small entries count for the work that they are.
	entryOverhead = 32
)

// inbox has the events of recent entries, which saves reading them back from
// the log with their payloads. Whatever it lacks, the log has.
type inbox struct {
	mu            sync.Mutex
	off, payloads bool
	// eager has the next entry wake the recorder.
	eager   bool
	entries []offered
	held    int
	// logged is the bytes since the last rest, and wanted those to keep since the last wake.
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

// Offer tells of a committed entry. It copies the events, and never waits for the disk.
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
	due, noticed := in.eager || in.wanted >= runBytes, wasQuiet && in.logged >= quietBytes
	if due {
		in.eager, in.wanted = false, 0
	}
	in.mu.Unlock()
	if due {
		r.wake()
	} else if noticed {
		r.restSoon()
	}
}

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

func (in *inbox) rest() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.logged, in.entries = 0, append([]offered(nil), in.entries...)
}

func (in *inbox) wakeAtNext() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.eager = true
}
