package consensus

import (
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"
)

const (
	// replaceTicks is the silence that shows a member to be dead, once another on its node has asked to join.
	replaceTicks = 4
	// noticeTicks is the pause between a change of members and a transfer of leadership,
	// for heartbeats to spread the change. A successor that has yet to apply it would not campaign.
	noticeTicks = 3
	// transferRetryTicks is the pause after a transfer of leadership that failed.
	transferRetryTicks = 40
)

// reconciler is a leader's work on moving the membership, and the leadership, to the placement.
type reconciler struct {
	// joiners are the replicas that have asked to join, by node. Each stays until it is
	// added or is no longer wanted.
	joiners map[string]Member
	// changeAt is the index of the last change that this leader has proposed.
	changeAt uint64
	// probeAt is the index of the entry that tests the voters before a removal, or 0. See nextRemoval.
	probeAt uint64

	// successor is the member chosen to lead next, and transferring is set once Raft has been told.
	successor    Member
	transferring bool
	// transferDelay counts down the ticks until a successor may be chosen.
	transferDelay int
	// mustTransfer has the leader hand over to any current copy, and not only to the first in the placement.
	mustTransfer bool
}

// Place says where the catalog wants the group.
func (g *Group) Place(placement Placement) {
	g.placement, g.probeAt, g.wakefulTicks = placement, 0, joinTicks
	g.Wake()
}

// handleJoin answers a replica that hears from no leader: it adds one that is wanted,
// and tells one that is not that it may delete its files.
func (g *Group) handleJoin(joiner Member) {
	if !g.Leading() {
		return
	}
	g.Wake()
	switch _, known := g.membership.Find(joiner.ID); {
	case known || joiner.Node == g.Self.Node:
	case len(g.placement.Nodes) > 0 && g.placement.Wants(joiner):
		if g.joiners == nil {
			g.joiners = map[string]Member{}
		}
		g.joiners[joiner.Node] = joiner
		g.reconcile()
	case g.applied.Term != g.vote.Term || g.changeAt > g.applied.Index:
		// The membership may be about to change.
	case joiner.Witness || g.holdsWhatFormerMembersDid():
		g.Host.Send(joiner.Node, Packet{kind: removedPacket, generation: g.membership.Generation, member: joiner.ID, index: g.applied.Index})
	}
}

// holdsWhatFormerMembersDid reports whether a removed replica may delete its
// files. Until its removal took effect, it could be an entry's second copy.
func (g *Group) holdsWhatFormerMembersDid() bool {
	holders := g.membership.count(func(m Member) bool {
		return m.holdsCopy() && (m.ID == g.Self.ID || g.followers[m.ID].match >= g.formerCommit)
	})
	return holders >= min(2, len(g.placement.Nodes))
}

// reconcile takes the next step towards the placement, and reports whether there
// is any more that it could do. One member changes at a time, through the log.
func (g *Group) reconcile() (busy bool) {
	g.transferDelay = max(0, g.transferDelay-1)
	if g.transferring && g.node.BasicStatus().LeadTransferee == 0 {
		g.successor, g.transferring, g.transferDelay = Member{}, false, transferRetryTicks
	}
	// Raft would turn a change into an empty entry while an earlier one may be pending.
	if g.successor.ID != 0 || g.changeAt > g.applied.Index || g.applied.Term != g.vote.Term {
		return true
	}
	if change := g.nextChange(); change != nil {
		err := g.node.ProposeConfChange(change)
		if err == nil { // Otherwise the next tick tries again.
			g.changeAt = g.last() + 1
		}
		return true
	}
	successor := g.chooseSuccessor()
	if g.transferDelay == 0 {
		g.successor = successor
	}
	return successor.ID != 0 || len(g.joiners) > 0
}

func (g *Group) nextChange() *pb.ConfChange {
	if change := g.nextRemoval(); change != nil {
		return change
	}
	for f := range g.eachFollower {
		if m := f.Member; m.Learner && !m.Witness && !f.lagging {
			m.Learner = false
			result := g.membership.with(m)
			result.LostCopies = false
			return newChange(pb.ConfChangeAddNode, m.ID, result)
		}
	}
	for node, joiner := range g.joiners {
		member, taken := g.membership.On(node)
		f := g.followers[member.ID]
		// A node has one replica. If its member still answers, the request was an old one.
		stale := taken && (f == nil || f.silentTicks <= 1)
		if stale || member.ID == joiner.ID || !g.placement.Wants(joiner) {
			delete(g.joiners, node)
		}
	}
	for _, node := range g.placement.Nodes {
		if _, taken := g.membership.On(node); !taken && g.joiners[node].ID != 0 {
			return newChange(pb.ConfChangeAddLearnerNode, g.joiners[node].ID, g.membership.with(g.joiners[node]))
		}
	}
	return nil
}

// nextRemoval returns the next step in removing a member, or nil.
//
// After a voter leaves, the others must be able to make a majority, or the group is
// stuck for good. A member that seems current may have lost its disk while the group
// slept. So the leader first logs a probe, a change that changes nothing, and removes
// the voter only once a majority of the others has stored that. A learner needs no probe.
func (g *Group) nextRemoval() *pb.ConfChange {
	answered := func(m Member) bool {
		return g.current(m) && (m.ID == g.Self.ID || g.followers[m.ID].match >= g.probeAt)
	}
	waiting := false
	for f := range g.eachFollower {
		switch {
		case !g.removable(f, g.current):
		case !f.Learner && g.probeAt == 0:
			g.probeAt = g.last() + 1
			return newChange(pb.ConfChangeUpdateNode, g.Self.ID, g.membership)
		case f.Learner || g.removable(f, answered):
			g.probeAt = 0
			result := g.membership.without(f.ID)
			if !f.Learner {
				result.LostCopies = len(g.placement.Nodes) > 1 && result.copies() < 2
			}
			return newChange(pb.ConfChangeRemoveNode, f.ID, result)
		default:
			waiting = true
		}
	}
	if !waiting {
		g.probeAt = 0
	}
	return nil
}

// removable reports whether a follower should leave, given which members count as alive.
// A current copy that is no longer wanted stays until the wanted ones have caught up.
// The last copy beside the leader's stays even if it lags.
func (g *Group) removable(f *follower, alive func(Member) bool) bool {
	joiner, rest := g.joiners[f.Node], g.membership.without(f.ID)
	if f.holdsCopy() && rest.Voters() < 2 && len(g.placement.Nodes) > 1 {
		return false
	}
	replaced := joiner.ID != 0 && joiner.ID != f.ID && f.silentTicks >= replaceTicks
	unwanted := !g.placement.Wants(f.Member) && (!f.holdsCopy() || f.lagging || g.placementFilled(alive))
	keepsMajority := 2*rest.count(func(m Member) bool { return !m.Learner && alive(m) }) > rest.Voters()
	return (replaced || unwanted || g.holdsUpWitnessRemoval(f)) && keepsMajority
}

// placementFilled reports whether every node of the placement has a live copy that votes.
func (g *Group) placementFilled(alive func(Member) bool) bool {
	return !slices.ContainsFunc(g.placement.Nodes, func(node string) bool {
		m, found := g.membership.On(node)
		return !found || !m.holdsCopy() || !alive(m)
	})
}

// chooseSuccessor returns no member if this one should go on leading.
func (g *Group) chooseSuccessor() Member {
	_, staying := g.Host.PeerStatus(g.Self.Node)
	mustGo := g.mustTransfer || !staying || (!g.placement.Wants(g.Self) && g.placementFilled(g.current))
	for f := range g.eachFollower {
		if f.receivingSnapshot && !mustGo { // A new leader would have to send it again from the start.
			return Member{}
		}
	}
	for place, node := range g.placement.Nodes {
		m, found := g.membership.On(node)
		_, staying := g.Host.PeerStatus(node)
		canLead := found && staying && m.ID != g.Self.ID && m.holdsCopy() && g.current(m) && g.followers[m.ID].streaming
		if canLead && (mustGo || place == 0) {
			return m
		}
	}
	return Member{}
}

// RequestTransfer has a leader choose a successor as soon as another copy is current.
func (g *Group) RequestTransfer() {
	g.mustTransfer = true
	g.Wake()
}

// TransferPending reports whether the leader has chosen a successor. Its owner should then
// stop proposing, wait for its entries to commit, and call Transfer.
func (g *Group) TransferPending() bool { return g.successor.ID != 0 }

// Transfer has the successor campaign at once. If that fails, TransferPending turns false again.
func (g *Group) Transfer() {
	if !g.transferring {
		g.transferring = true
		g.node.TransferLeader(g.successor.ID)
	}
}
