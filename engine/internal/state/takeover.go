package state

import (
	"maps"
	"slices"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/index"
)

// Takeover is decided by a new primary, and so after a restart, once it has the time.
// A spool without an identity gets the one offered. LostTail says that this
// replica stopped uncleanly, so the end of its log may be missing, with ids and
// tokens that were given out.
func (d *Decision) Takeover(offered event.Identity, lostTail bool) {
	s := d.state
	if s.epoch() == 0 {
		d.record(&event.EpochStarted{Epoch: 1, Identity: offered})
		return
	}
	if lostTail {
		d.record(&event.EpochStarted{Epoch: s.nextEpoch(), Identity: s.identity})
	}
	for _, id := range slices.Sorted(maps.Keys(s.byID)) {
		d.releaseEndlessLeases(s.byID[id])
	}
}

// LeapEpoch follows the loss of an unknown length of log, which may have started
// epochs of its own. Two copies that leap from one place should land apart, so
// the step is left to chance; it avoids the eras of the nearest tokens.
func (d *Decision) LeapEpoch(identity event.Identity, chance uint16) {
	step := uint32(chance&0xff00) + 32 + uint32(chance&0xff)%192
	d.record(&event.EpochStarted{Epoch: d.state.epoch() + step, Identity: identity})
}

// releaseEndlessLeases frees what would otherwise be held for ever by a worker
// that may have lost the answer to its receive.
func (d *Decision) releaseEndlessLeases(q *queue) {
	var endless []event.Seq
	q.messages.Scan(0, hasPending, func(m *index.Message) bool {
		if m.At == event.Never {
			endless = append(endless, m.Seq)
		}
		return true
	})
	if len(endless) > 0 {
		d.record(&event.Changed{QueueID: q.id, Seqs: endless, Cause: event.ByTakeover, To: event.Visible, At: d.now})
	}
}
