package consensus

import (
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"
)

// The first release gave a group of two copies a witness: a third voter that
// stores only the number of each entry. With it, one copy could commit alone.
// This file is what it takes to replace one by a full copy.
//
// A witness still votes, and follows a leader of that release, but never campaigns.
// A leader of this release takes no commands while its membership has one. It removes
// the witness, whose node then deletes its files and joins as any new replica does.

// abandonTicks is how long a leader with a witness waits for a silent copy.
const abandonTicks = 60

// WithoutWitness returns the placement with a full copy in the place of any witness.
func (p Placement) WithoutWitness() Placement {
	if p.Witness != "" {
		p.Nodes = append(slices.Clone(p.Nodes), p.Witness)
		p.Witness = ""
	}
	return p
}

func (r Membership) hasWitness() bool {
	return slices.ContainsFunc(r.Members, func(m Member) bool { return m.Witness })
}

func (r Membership) isWitness(id uint64) bool {
	m, found := r.Find(id)
	return found && m.Witness
}

// holdsUpWitnessRemoval reports whether a copy has been silent for so long that
// it must leave first, as the group would have no majority without the witness.
// The copy keeps its files, and joins again when it is back.
func (g *Group) holdsUpWitnessRemoval(f *follower) bool {
	return f.holdsCopy() && f.silentTicks >= abandonTicks && g.membership.hasWitness()
}

// needsWitness reports whether a leader cannot change its membership by the copies alone.
func (g *Group) needsWitness() bool {
	for f := range g.eachFollower {
		if g.holdsUpWitnessRemoval(f) {
			return true
		}
	}
	return g.membership.copies() < 2
}

// sendToWitness keeps the witness's log from getting ahead of the copies' where
// it can, since a witness that is ahead votes for none of them.
func (g *Group) sendToWitness(m *pb.Message) {
	switch {
	case g.awaitsOwnRemoval():
		// This leader is about to leave. Anything that it sent could put the witness ahead
		// of the copy that stays, which could then never be elected.
	case m.GetType() != pb.MsgApp:
		g.transmit(m)
	case g.needsWitness():
		m.Entries = withoutEvents(m.GetEntries())
		g.transmit(m)
	}
}

// awaitsOwnRemoval reports whether an entry that has yet to be applied removes this member.
func (g *Group) awaitsOwnRemoval() bool {
	for index := g.applied.Index + 1; index <= g.last(); index++ {
		stored, _ := g.storage.Entries(index, index+1, 0) // It fails only for entries that are applied.
		entry := entryOf(stored[0])
		if !entry.ChangesMembership {
			continue
		}
		result, _ := entry.Membership() // Applying it reports one that cannot be read.
		if _, stays := result.Find(g.Self.ID); !stays {
			return true
		}
	}
	return false
}

func withoutEvents(entries []*pb.Entry) []*pb.Entry {
	stripped := slices.Clone(entries)
	for i, e := range entries {
		if e.GetType() == pb.EntryNormal {
			stripped[i] = &pb.Entry{Index: e.Index, Term: e.Term}
		}
	}
	return stripped
}
