package catalog

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// Feed turns a replica's committed entries into updates of records. It implements
// replica.Observer, and outlives the replica if that has to be replaced.
type Feed struct {
	// Wake is called when there are updates.
	Wake func()

	format atomic.Uint64

	mu sync.Mutex
	// known is the text of each record, as of the last entry.
	known   map[event.QueueID]string
	updates []Update
	err     error
}

// Update is one record that has been stored or removed.
type Update struct {
	Record  Record
	Removed bool
}

func sortedNames(writes map[string]string) []string { return slices.Sorted(maps.Keys(writes)) }

// Reset implements replica.Observer. An empty state is a replica that is yet to
// get its snapshot, and says nothing of what has been removed.
func (f *Feed) Reset(s *state.State) {
	texts := map[event.QueueID]string{}
	for id, config := range s.Configs {
		texts[id] = config.Properties[recordProperty]
	}
	if len(texts) == 0 {
		return
	}
	f.collect(func() {
		for _, id := range slices.Sorted(maps.Keys(f.known)) {
			if texts[id] == "" {
				f.note(id, "")
			}
		}
		for _, id := range slices.Sorted(maps.Keys(texts)) {
			f.note(id, texts[id])
		}
	})
}

// Committed implements replica.Observer.
func (f *Feed) Committed(entry event.Entry) {
	f.collect(func() {
		_ = entry.EachEvent(func(ev event.Event) { // The replica has read them already.
			switch e := ev.(type) {
			case *event.QueueCreated:
				f.note(e.QueueID, e.Config.Properties[recordProperty])
			case *event.QueueUpdated:
				f.note(e.QueueID, e.Config.Properties[recordProperty])
			case *event.QueueDeleted:
				f.note(e.QueueID, "")
			}
		})
	})
}

func (f *Feed) collect(read func()) {
	f.mu.Lock()
	if f.known == nil {
		f.known = map[event.QueueID]string{}
	}
	read()
	f.mu.Unlock()
	f.Wake()
}

func (f *Feed) note(id event.QueueID, text string) {
	update, old := Update{Removed: text == ""}, f.known[id]
	if text == old {
		return
	}
	f.known[id] = text
	if update.Removed {
		text = old
		delete(f.known, id)
	}
	var err error
	update.Record, err = decode(text)
	if err != nil {
		f.err = fmt.Errorf("%w: a record of the catalog; run the release that wrote it", disk.ErrUnknownFormat)
		return
	}
	if counter, isCounter := update.Record.(Counter); isCounter {
		if counter.Format > event.NewestFormat {
			f.err = fmt.Errorf("%w: the catalog is of format %d, where this release reads up to %d; run the release that wrote it",
				disk.ErrUnknownFormat, counter.Format, event.NewestFormat)
			return
		}
		f.format.Store(max(f.format.Load(), uint64(counter.Format)))
	}
	f.updates = append(f.updates, update)
}

// Take returns the updates of whole entries, in order. After an error there are never any more.
func (f *Feed) Take() (updates []Update, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.err != nil {
		return nil, f.err
	}
	updates, f.updates = f.updates, nil
	return updates, nil
}

// Read returns a snapshot of all that a catalog's state holds.
func Read(s *state.State) (*Snapshot, error) {
	feed := Feed{Wake: func() {}}
	feed.Reset(s)
	updates, err := feed.Take()
	return NewSnapshot(Settings{}).With(updates), err
}

// Format returns the format as of the last committed entry, even if its updates are
// yet to be taken. It is 0 for a catalog that has never been raised.
func (f *Feed) Format() event.Format { return event.Format(f.format.Load()) }
