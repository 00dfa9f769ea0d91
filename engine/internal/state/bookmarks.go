package state

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
)

// A bookmark says how far an import has come. It is a property of the queue, which changes in
// the same entry as the messages are stored. So an import that is run again, however much later,
// stores nothing twice. The property holds the time of that change, a space, and the importer's text.

const (
	bookmarkPrefix = "import."
	// maxBookmarks are kept for a queue. One more takes the place of that which has rested longest.
	maxBookmarks     = 16
	maxBookmarkBytes = 64 << 10

	// maxImportedOrigins bounds a list that a queue keeps until it is purged, and that need name no real queues.
	maxImportedOrigins = 10_000

	// MaxImportedBytes is more than MaxPayloadBytes, since a message grows when it is read in an SNS envelope.
	MaxImportedBytes = 3 << 20
)

// BookmarkMove changes the bookmark of a name. An empty text is no bookmark.
type BookmarkMove struct{ Name, From, To string }

// BookmarkIn returns the text of one that is among a queue's properties.
func BookmarkIn(properties map[string]string, name string) string {
	_, text, _ := strings.Cut(properties[bookmarkPrefix+name], " ")
	return text
}

// Import stores messages and moves a bookmark, or does neither. It reports whether the bookmark
// was at From. If it is at To instead, this is a retry, which succeeds and stores nothing.
func (d *Decision) Import(send *Send, move BookmarkMove) (inStep bool, err error) {
	if err := move.check(); err != nil {
		return false, err
	}
	q, err := d.queue(send.Queue)
	if err != nil {
		return false, err
	}
	if stored := BookmarkIn(q.settings.Properties, move.Name); stored != move.From {
		return stored == move.To, nil
	}
	if send.DiskFull && len(send.Messages) == 0 && move.To != "" { // Send refuses the others.
		return false, fault.New(fault.DiskFull, "the disk is nearly full, and has no room for a bookmark")
	}
	config := q.settings
	config.Properties = move.over(config.Properties, d.now)
	if err := d.checkConfig(config); err != nil {
		return false, err
	}
	if err := q.checkOrigins(send.Replay); err != nil {
		return false, err
	}
	if len(send.Messages) > 0 {
		d.dropHeldKeys(send)
		if _, err := d.Send(send); err != nil {
			return false, err
		}
	}
	d.record(&event.QueueUpdated{QueueID: q.id, Config: config})
	return true, nil
}

// checkOrigins takes nil for a batch that has no dead letters.
func (q *queue) checkOrigins(batch *ReplayBatch) error {
	if batch == nil {
		return nil
	}
	added := map[string]bool{}
	for _, record := range batch.Records {
		if record.Origin != "" && !slices.Contains(q.origins, record.Origin) {
			added[record.Origin] = true
		}
	}
	if len(added) > 0 && len(q.origins)+len(added) > maxImportedOrigins {
		return fault.New(fault.Invalid, "an import can bring a queue to at most %d origins (fixed bound, scope: queue)", maxImportedOrigins)
	}
	return nil
}

func (move BookmarkMove) check() error {
	if len(move.To) > maxBookmarkBytes || move.To == move.From {
		return fault.New(fault.Invalid, "a bookmark must change, and has at most %d bytes (fixed bound, scope: request)", maxBookmarkBytes)
	}
	return CheckKey("bookmark's name", "request", move.Name)
}

// over returns the properties with the bookmark moved, or nil if that leaves none.
func (move BookmarkMove) over(stored map[string]string, now event.Instant) map[string]string {
	properties := maps.Collect(maps.All(stored))
	delete(properties, bookmarkPrefix+move.Name)
	if move.To != "" {
		others := slices.DeleteFunc(slices.Sorted(maps.Keys(properties)), func(key string) bool { return !strings.HasPrefix(key, bookmarkPrefix) })
		if len(others) >= maxBookmarks {
			delete(properties, slices.MinFunc(others, func(a, b string) int { return strings.Compare(properties[a], properties[b]) }))
		}
		properties[bookmarkPrefix+move.Name] = fmt.Sprintf("%019d %s", now, move.To)
	}
	if len(properties) == 0 {
		return nil
	}
	return properties
}

// dropHeldKeys lets a message in without its unique key, where a send would drop it as a
// duplicate. A dead-letter queue may have several with one key, and an import must lose none.
func (d *Decision) dropHeldKeys(send *Send) {
	taken := map[string]bool{}
	for i := range send.Messages {
		m := &send.Messages[i]
		if key := m.UniqueKey; key != "" {
			if taken[key] || d.KeyHolder(send.Queue, key) != 0 {
				m.UniqueKey = ""
			}
			taken[key] = true
		}
	}
}
