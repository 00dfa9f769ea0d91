package wal

import "sync/atomic"

const (
	// cachedHead is how many full segments at the start of a log stay in the page cache.
	// Consumers that come back start there, so a small backlog never costs them a disk read.
	cachedHead = 4
	// cachedTail is how many segments at the end stay there, the active one included.
	cachedTail = 2
)

// cachePolicy keeps a backlog that nobody is reading out of the kernel's page cache. It would
// push out what other logs need, and to fill fresh pages costs more than to reuse a few.
//
// A log whose older segments are being read is left alone, as its readers will reach the rest.
type cachePolicy struct {
	// tailFrom is the first segment of the tail.
	tailFrom atomic.Uint64
	// readBehind is set by a read before the tail, and cleared at each new segment.
	readBehind atomic.Bool
}

func (c *cachePolicy) noteRead(segment uint64) {
	if segment < c.tailFrom.Load() {
		c.readBehind.Store(true)
	}
}

// evictBehindTail is called once for each active segment. It evicts the segment that has
// just left the tail, unless that is likely to be read soon.
func (d *directory) evictBehindTail(active uint64) {
	if active <= cachedTail {
		return
	}
	left := active - cachedTail
	d.cache.tailFrom.Store(left + 1)
	if !d.cache.readBehind.Swap(false) && d.bytesBefore(left) >= cachedHead*d.options.SegmentBytes {
		d.options.FS.Evict(d.path(left))
	}
}

func (d *directory) bytesBefore(id uint64) (bytes int64) {
	for _, s := range d.list() {
		if s.ID < id {
			bytes += s.Bytes
		}
	}
	return bytes
}
