package catalog

import (
	"context"
	"fmt"
	"slices"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/replica"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// Number stands for the catalog among the numbers of spools.
const Number = 0

const recordProperty = "record"

// Change is records to store and remove, all or none. It crosses the network as JSON.
type Change struct {
	// Base is the snapshot that the change is built on. It does not show the change's own writes.
	Base    *Snapshot `json:"-"`
	Counter Counter
	// Writes has each record's JSON by its name, or "" to remove it.
	Writes map[string]string
	// Removed lists what the change deletes or revokes.
	Removed []Record `json:"-"`
	err     error
}

// NewChange starts an empty change.
func NewChange(base *Snapshot) *Change { return &Change{Base: base, Counter: base.Counter} }

func nameOf(record Record) string {
	kind, id := record.identity()
	return fmt.Sprintf("%s.%x", kind, event.KeyOf(id))
}

// Put stores a record, in place of any with the same identity.
func (c *Change) Put(record Record) {
	text, err := encode(record)
	if err != nil {
		c.err = fault.New(fault.Invalid, "text must be valid UTF-8")
	}
	c.write(record, text)
}

// Revoke stores a key without its secret.
func (c *Change) Revoke(key Key) {
	if key.OldSecret != "" {
		c.Put(replacedSecret(&key, key.OldSecret))
	}
	key.Secret, key.OldSecret = "", ""
	c.Put(key)
	c.Removed = append(c.Removed, key)
}

// Remove deletes a record.
func (c *Change) Remove(record Record) {
	c.write(record, "")
	c.Removed = append(c.Removed, record)
}

func (c *Change) write(record Record, text string) {
	if c.Writes == nil {
		c.Writes = map[string]string{}
	}
	c.Writes[nameOf(record)] = text
}

// NextNumber returns a number that no spool or generation has had. It skips the
// strays, which name directories that the catalog has never known of.
func (c *Change) NextNumber(strays []uint64) uint64 {
	for c.Counter.Last++; slices.Contains(strays, c.Counter.Last); c.Counter.Last++ {
		c.Counter.Skipped = append(slices.Clip(c.Counter.Skipped), c.Counter.Last)
	}
	return c.Counter.Last
}

// RaiseFormat has the cluster write a newer format.
func (c *Change) RaiseFormat(format event.Format) {
	c.Counter.Format = format
	c.Put(c.Counter)
}

// Finish gives the change the next version.
func (c *Change) Finish() error {
	c.Counter.Version++
	c.Put(c.Counter)
	return c.err
}

// Version returns that of the last change.
func Version(d *state.Decision) uint64 {
	stored, _ := d.Queue(nameOf(Counter{})) // Before the first change there is none.
	record, _ := decode(stored.Config.Properties[recordProperty])
	counter, _ := record.(Counter)
	return counter.Version
}

// Commit stores a change on the primary, as one entry, unless another has taken its version.
func Commit(ctx context.Context, primary *replica.Replica, change Change) (taken bool, err error) {
	names := sortedNames(change.Writes)
	err = primary.TransactEach(ctx, len(names), func(d *state.Decision, i int) {
		if i == 0 {
			taken = Version(d)+1 == change.Counter.Version
		}
		if text := change.Writes[names[i]]; taken && text == "" {
			_, _ = d.DeleteQueue(names[i], "", false) // It can only be gone already.
		} else if taken {
			d.PutRecord(names[i], map[string]string{recordProperty: text})
		}
	})
	return taken, err
}
