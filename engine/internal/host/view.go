package host

import (
	"cmp"
	"maps"
	"slices"

	"github.com/bobbin-queue/bobbin/engine/internal/catalog"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
)

// View is one version of the catalog, with this node's Spool for each spool in it. It never changes.
type View struct {
	*catalog.Snapshot
	// Groups has a Spool for each Raft group: the catalog, and then the spools by number.
	Groups []*Spool
}

// View returns the latest.
func (h *Host) View() *View { return h.view.Load() }

// Hosted is Groups without the catalog.
func (v *View) Hosted() []*Spool { return v.Groups[1:] }

// Spool returns nil if no spool has the number.
func (v *View) Spool(number uint64) *Spool {
	i, found := slices.BinarySearchFunc(v.Groups, number, func(s *Spool, number uint64) int { return cmp.Compare(s.Number, number) })
	if !found {
		return nil
	}
	return v.Groups[i]
}

func (h *Host) publish(view *View) {
	if h.Observe != nil {
		h.Observe(view)
	}
	h.view.Store(view)
}

// nextView gives each Spool its record and caps from a new snapshot. It also
// returns the spools whose replicas may have to change, deleted ones included.
func (h *Host) nextView(snapshot *catalog.Snapshot) (next *View, changed []*Spool) {
	old := h.View()
	next = &View{Snapshot: snapshot, Groups: []*Spool{h.Catalog}}
	if !maps.Equal(old.Nodes, snapshot.Nodes) { // Every node has a replica of the catalog.
		record := *h.Catalog.Record()
		record.Placement.Nodes = snapshot.NodeNames()
		h.Catalog.record.Store(&record)
		changed = append(changed, h.Catalog)
	}
	for _, record := range catalog.Sorted(snapshot.Spools) {
		s, caps := old.Spool(record.Number), capsOf(snapshot, record.Account)
		if s == nil {
			s = h.newSpool(record)
		}
		if old.Spools[record.Number] != record || s.caps != caps {
			s.record.Store(record)
			s.caps = caps
			changed = append(changed, s)
		}
		next.Groups = append(next.Groups, s)
	}
	for _, s := range old.Hosted() {
		if snapshot.Spools[s.Number] == nil {
			changed = append(changed, s)
		}
	}
	return next, changed
}

// capsOf returns what bounds the decisions of the primaries of an account's spools.
func capsOf(snapshot *catalog.Snapshot, account string) state.Caps {
	plan := snapshot.CapsOf(account)
	return state.Caps{
		Queues: plan.Queues, Messages: plan.Messages, StoredBytes: plan.StoredBytes, Retention: plan.Retention,
		AccountNumber: snapshot.Accounts[account].Number,
	}
}
