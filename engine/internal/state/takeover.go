package state

import (
	"maps"
	"slices"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/index"
)

// Takeover is the first command of a new primary once it has settled the time,
// after a restart as after a failover. A spool that has no identity yet gets the
// one offered. LostTail says that this replica stopped uncleanly: the end of its
// log may be missing, although clients were given ids and tokens from it.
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

// nextEpoch returns the epoch to start after an unclean stop.
//
// A token carries only the low byte of its epoch, so a server that keeps crashing
// comes round to the same byte. Tokens that were lost with the end of the log must
// not match then. They date from the last epoch that is known to have sent a
// message, or from the one after it, so the bytes of those two are skipped.
func (s *State) nextEpoch() uint32 {
	lastSent := s.IDOf(s.lastSeq).Epoch
	next := s.epoch() + 1
	for next > lastSent+1 && uint8(next-lastSent) <= 1 {
		next++
	}
	return next
}

// LeapEpoch starts an epoch far ahead. It follows a restore or a rescue, which
// loses an unknown length of log that may have started epochs of its own. The
// step is random, so that two restores of one backup issue different ids. Its low
// byte is from 32 to 223, so the epoch byte differs from those of recent tokens.
func (d *Decision) LeapEpoch(identity event.Identity, chance uint16) {
	step := uint32(chance&0xff00) + 32 + uint32(chance&0xff)%192
	d.record(&event.EpochStarted{Epoch: d.state.epoch() + step, Identity: identity})
}

// releaseEndlessLeases ends the leases that have no timeout. The reply to such a
// receive may have been lost with the old primary, and nothing else would free its message.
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
