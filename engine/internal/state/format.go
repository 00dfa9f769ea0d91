package state

import (
	"cmp"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
)

// Format returns the newest format that the decision's events may use.
func (d *Decision) Format() event.Format { return cmp.Or(d.state.caps.Format, event.NewestFormat) }

// Require refuses a feature whose events some member of the cluster cannot read yet.
func (d *Decision) Require(needed event.Format, feature string) error {
	return d.Format().Require(needed, feature)
}
