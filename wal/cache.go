package wal

import "sync/atomic"

const (
	// cachedHead is how many full segments' worth of a backlog stay in the page cache.
	// Consumers that come back start there, so a small backlog costs them no disk read.
	cachedHead = 4
	// cachedTail is how many segments at the end of the log stay there, the active one included.
	cachedTail = 2
)

// cachePolicy keeps a backlog that nobody is reading out of the kernel's page cache. It would
// push out what other logs need, and to fill fresh pages costs more than to reuse a few.
//
// While segments before the tail are being read or released, nothing is evicted: the newer
// ones will probably be read or recycled too.
type cachePolicy struct {
	// tailFrom is the first segment of the tail, and lastEvicted is 0 if none has been.
	tailFrom, lastEvicted atomic.Uint64
	// used is set when a segment before the tail is read or released.
	used atomic.Bool
	// unusedBytes have left the tail since used was last set. directory.changing guards it.
	unusedBytes int64
}

func (c *cachePolicy) noteUse(segment uint64) {
	if segment < c.tailFrom.Load() {
		c.used.Store(true)
	}
}

// MayBeEvicted reports whether the log may have had a segment dropped from the page cache.
func (l *Log) MayBeEvicted(segment uint64) bool { return l.files.cache.mayBeEvicted(segment) }

func (c *cachePolicy) mayBeEvicted(segment uint64) bool { return segment <= c.lastEvicted.Load() }

// advanceTail moves the tail up to the active segment. It evicts the segment that has thus
// left it, unless that is likely to be used soon.
func (d *directory) advanceTail(active uint64) {
	d.changing.Lock()
	defer d.changing.Unlock()
	c, written := &d.cache, d.writtenThrough(active)
	if len(written) <= cachedTail {
		return
	}
	left := written[len(written)-cachedTail-1]
	if left.ID < c.tailFrom.Load() {
		return
	}
	c.tailFrom.Store(left.ID + 1)
	if c.used.Swap(false) {
		c.unusedBytes = 0
	}
	c.unusedBytes += left.Size
	if c.unusedBytes > cachedHead*d.options.SegmentBytes && d.options.FS.Evict(d.path(left.ID)) {
		c.lastEvicted.Store(left.ID)
	}
}

// writtenThrough lists the segments up to last, without those that were closed empty.
func (d *directory) writtenThrough(last uint64) (written []segment) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, s := range d.manifest.Segments {
		if s.ID <= last && s.End != segmentHeaderSize {
			written = append(written, s)
		}
	}
	return written
}
