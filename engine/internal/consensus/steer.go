package consensus

import (
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"
)

const (
	// replaceTicks is the silence that shows a member to be dead, once its node has offered another.
	replaceTicks = 4
	// noticeTicks lets heartbeats tell of a new roster. A successor that has yet to apply it would not stand.
	noticeTicks = 3
	// patienceTicks is the pause after a handover that failed.
	patienceTicks = 40
)

// steering is a leader's work on its roster and its succession.
type steering struct {
	// offers are by node, and stand until they are taken up or make no sense.
	offers map[string]Member
	// changeAt is the index of the last change that this leader has proposed.
	changeAt uint64
	// rollCallAt is an entry that was logged after a voter was found to be superfluous.
	rollCallAt uint64

	successor    Member
	transferring bool
	patience     int
	// stepAside has the leader hand over to anyone.
	stepAside bool
}

// Place says where the catalog wants the group.
func (g *Group) Place(placement Placement) {
	g.placement, g.rollCallAt = placement, 0
	g.Wake()
}

func (g *Group) consider(offered Member) {
	if !g.Leading() {
		return
	}
	g.Wake()
	switch _, known := g.roster.Find(offered.ID); {
	case known || offered.Node == g.Self.Node:
	case len(g.placement.Nodes) > 0 && g.placement.Wants(offered):
		if g.offers == nil {
			g.offers = map[string]Member{}
		}
		g.offers[offered.Node] = offered
		g.steer()
	case g.applied.Term != g.vote.Term || g.changeAt > g.applied.Index:
		// The roster may be about to change.
	case offered.Witness || g.holdsWhatFormerMembersDid():
		g.Host.Send(offered.Node, Packet{kind: dismissPacket, generation: g.roster.Generation, member: offered.ID, index: g.applied.Index})
	}
}

// holdsWhatFormerMembersDid reports whether a removed replica may delete its
// files. Until its removal took effect, it could be an entry's second copy.
func (g *Group) holdsWhatFormerMembersDid() bool {
	holders := g.roster.count(func(m Member) bool {
		return m.holdsCopy() && (m.ID == g.Self.ID || g.followers[m.ID].match >= g.formerCommit)
	})
	return holders >= min(2, len(g.placement.Nodes))
}

// steer takes the next step towards the placement, and reports whether there
// is any more that it could do. One member changes at a time, through the log.
func (g *Group) steer() (busy bool) {
	g.patience = max(0, g.patience-1)
	if g.transferring && g.node.BasicStatus().LeadTransferee == 0 {
		g.successor, g.transferring, g.patience = Member{}, false, patienceTicks
	}
	// Raft would turn a change into an empty entry while an earlier one may be pending.
	if g.successor.ID != 0 || g.changeAt > g.applied.Index || g.applied.Term != g.vote.Term {
		return true
	}
	if change := g.nextChange(); change != nil {
		if g.node.ProposeConfChange(change) == nil {
			g.changeAt = g.last() + 1
		}
		return true
	}
	successor := g.chooseSuccessor()
	if g.patience == 0 {
		g.successor = successor
	}
	return successor.ID != 0 || len(g.offers) > 0
}

func (g *Group) nextChange() *pb.ConfChange {
	if change := g.nextRemoval(); change != nil {
		return change
	}
	for f := range g.eachFollower {
		if m := f.Member; m.Learner && !m.Witness && !f.lagging {
			m.Learner = false
			result := g.roster.with(m)
			result.LostCopies = false
			return newChange(pb.ConfChangeAddNode, m.ID, result)
		}
	}
	for node, offered := range g.offers {
		sitting, taken := g.roster.On(node)
		if f := g.followers[sitting.ID]; !g.placement.Wants(offered) || sitting.ID == offered.ID || (taken && (f == nil || f.silence <= 1)) {
			delete(g.offers, node)
		}
	}
	for _, node := range g.placement.Nodes {
		if _, taken := g.roster.On(node); !taken && g.offers[node].ID != 0 {
			return newChange(pb.ConfChangeAddLearnerNode, g.offers[node].ID, g.roster.with(g.offers[node]))
		}
	}
	return nil
}

// nextRemoval removes a voter only once a majority of the rest has stored an entry
// that was logged for the purpose, the roll call. A member that seems current may
// have lost its disk while the group slept, and a group that counted on it would
// be stuck for good.
func (g *Group) nextRemoval() *pb.ConfChange {
	answered := func(m Member) bool {
		return g.current(m) && (m.ID == g.Self.ID || g.followers[m.ID].match >= g.rollCallAt)
	}
	waiting := false
	for f := range g.eachFollower {
		switch {
		case !g.removable(f, g.current):
		case !f.Learner && g.rollCallAt == 0:
			g.rollCallAt = g.last() + 1
			return newChange(pb.ConfChangeUpdateNode, g.Self.ID, g.roster)
		case f.Learner || g.removable(f, answered):
			g.rollCallAt = 0
			result := g.roster.without(f.ID)
			if !f.Learner {
				result.LostCopies = len(g.placement.Nodes) > 1 && result.copies() < 2
			}
			return newChange(pb.ConfChangeRemoveNode, f.ID, result)
		default:
			waiting = true
		}
	}
	if !waiting {
		g.rollCallAt = 0
	}
	return nil
}

// removable keeps a copy that is no longer wanted, while it is current, until those
// that are have caught up. It keeps the second copy even if that lags.
func (g *Group) removable(f *follower, alive func(Member) bool) bool {
	offered, rest := g.offers[f.Node], g.roster.without(f.ID)
	if f.holdsCopy() && rest.Voters() < 2 && len(g.placement.Nodes) > 1 {
		return false
	}
	replaced := offered.ID != 0 && offered.ID != f.ID && f.silence >= replaceTicks
	unwanted := !g.placement.Wants(f.Member) && (!f.holdsCopy() || f.lagging || g.filled(alive))
	keepsMajority := 2*rest.count(func(m Member) bool { return !m.Learner && alive(m) }) > rest.Voters()
	return (replaced || unwanted || g.holdsUpWitnessRemoval(f)) && keepsMajority
}

func (g *Group) filled(alive func(Member) bool) bool {
	return !slices.ContainsFunc(g.placement.Nodes, func(node string) bool {
		m, found := g.roster.On(node)
		return !found || !m.holdsCopy() || !alive(m)
	})
}

// chooseSuccessor returns no member if this one should go on leading.
func (g *Group) chooseSuccessor() Member {
	_, staying := g.Host.Standing(g.Self.Node)
	mustGo := g.stepAside || !staying || (!g.placement.Wants(g.Self) && g.filled(g.current))
	for f := range g.eachFollower {
		if f.refilling && !mustGo { // A new leader would have to begin it again.
			return Member{}
		}
	}
	for place, node := range g.placement.Nodes {
		m, found := g.roster.On(node)
		if _, staying := g.Host.Standing(node); found && staying && m.ID != g.Self.ID && m.holdsCopy() && g.current(m) && g.followers[m.ID].streaming && (mustGo || place == 0) {
			return m
		}
	}
	return Member{}
}

// StepAside has a leader hand over as soon as another copy is current.
func (g *Group) StepAside() {
	g.stepAside = true
	g.Wake()
}

// HandingOver reports whether the leader should finish its entries, and call Transfer.
func (g *Group) HandingOver() bool { return g.successor.ID != 0 }

// Transfer starts a handover. If it fails, HandingOver turns false again.
func (g *Group) Transfer() {
	if !g.transferring {
		g.transferring = true
		g.node.TransferLeader(g.successor.ID)
	}
}
