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

// Feed turns a replica's committed entries into news of records. It implements
// replica.Watcher, and outlives the replica if that has to be refilled.
type Feed struct {
	// Nudge is called when there is news.
	Nudge func()

	format atomic.Uint64

	mu sync.Mutex
	// known is the text of each record, as of the last entry.
	known map[event.QueueID]string
	news  []News
	err   error
}

// News is one record that has been stored or removed.
type News struct {
	Record  Record
	Removed bool
}

func sortedNames(writes map[string]string) []string { return slices.Sorted(maps.Keys(writes)) }

// Reset implements replica.Watcher. An empty state is a replica that is yet to
// be refilled, and says nothing of what has been removed.
func (f *Feed) Reset(s *state.State) {
	texts := map[event.QueueID]string{}
	for id, config := range s.Configs {
		texts[id] = config.Properties[recordProperty]
	}
	if len(texts) == 0 {
		return
	}
	f.hear(func() {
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

// Committed implements replica.Watcher.
func (f *Feed) Committed(entry event.Entry) {
	f.hear(func() {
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

func (f *Feed) hear(read func()) {
	f.mu.Lock()
	if f.known == nil {
		f.known = map[event.QueueID]string{}
	}
	read()
	f.mu.Unlock()
	f.Nudge()
}

func (f *Feed) note(id event.QueueID, text string) {
	news, old := News{Removed: text == ""}, f.known[id]
	if text == old {
		return
	}
	f.known[id] = text
	if news.Removed {
		text = old
		delete(f.known, id)
	}
	var err error
	news.Record, err = decode(text)
	if err != nil {
		f.err = fmt.Errorf("%w: a record of the catalog; run the release that wrote it", disk.ErrUnknownFormat)
		return
	}
	if counter, isCounter := news.Record.(Counter); isCounter {
		if counter.Format > event.NewestFormat {
			f.err = fmt.Errorf("%w: the catalog is of format %d, where this release reads up to %d; run the release that wrote it",
				disk.ErrUnknownFormat, counter.Format, event.NewestFormat)
			return
		}
		f.format.Store(max(f.format.Load(), uint64(counter.Format)))
	}
	f.news = append(f.news, news)
}

// Take returns the news of whole entries, in order. After an error there is never any more.
func (f *Feed) Take() (news []News, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.err != nil {
		return nil, f.err
	}
	news, f.news = f.news, nil
	return news, nil
}

// Records returns all that a catalog's state holds.
func Records(s *state.State) (records []Record, err error) {
	feed := Feed{Nudge: func() {}}
	feed.Reset(s)
	all, err := feed.Take()
	for _, news := range all {
		records = append(records, news.Record)
	}
	return records, err
}
