package catalog

import "github.com/bobbin-queue/bobbin/engine/internal/event"

// RaiseFormat has the cluster write a newer format.
func (c *Change) RaiseFormat(format event.Format) {
	c.Counter.Format = format
	c.Put(c.Counter)
}

// Format returns the format as of the last committed entry, even if its news is
// yet to be taken. It is 0 for a catalog that has never been raised.
func (f *Feed) Format() event.Format { return event.Format(f.format.Load()) }
