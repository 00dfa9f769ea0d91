package consensus

import (
	"math"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"
)

// lagTicks is how long a follower may be silent, or behind without advancing,
// before the group stops counting on it.
const lagTicks = 20

// leadership is what a member knows only while it leads.
type leadership struct {
	// followers is nil unless this member leads.
	followers map[uint64]*follower
	// lastAtTick is the end of the log at the previous tick, which a follower
	// must reach to have caught up with a log that never stands still.
	lastAtTick uint64
	// electedAt is the end of the log at the election.
	electedAt uint64
	// formerCommit is the last entry that an earlier membership may have committed.
	formerCommit uint64
	reconciler
}

// follower is what a leader knows of another member.
type follower struct {
	Member
	// match is the last entry that it is known to have, and matchAtTick that of the previous tick.
	match, matchAtTick uint64
	// next is the entry that Raft will send it next.
	next uint64
	// streaming is set once Raft has found the end of its log, and sends it entries as they come.
	streaming         bool
	receivingSnapshot bool
	// probed is set between its answer to a heartbeat and Raft's reaction.
	probed bool
	// answeredThisTick is set once Raft has had its answer to a heartbeat.
	answeredThisTick bool
	// silentTicks counts since it was heard, and stalledTicks since it advanced or was current.
	silentTicks, stalledTicks int
	// lagging is set when the group stops counting on it, and stays so until it has caught up.
	lagging bool
	// It knows that the change of members at changeIndex is committed once it has
	// that entry, and has answered answersNeeded more heartbeats.
	answersNeeded int
	changeIndex   uint64
	catchUp
}

// Leading reports whether this member is Raft's leader, as far as it knows.
func (g *Group) Leading() bool { return g.followers != nil }

// LeaderReady reports whether this member leads, has applied its whole log, and has
// no witness left that could commit an entry in place of a second copy.
func (g *Group) LeaderReady() bool {
	return g.Leading() && g.applied == EntryID{Index: g.last(), Term: g.vote.Term} && !g.membership.hasWitness()
}

// noteRole follows Raft into and out of leadership. It checks the role as well as the
// term, since a leader that has lost its majority steps down without a new term.
func (g *Group) noteRole(ready *raft.Ready) {
	newTerm := !raft.IsEmptyHardState(ready.HardState) && ready.GetTerm() != g.vote.Term
	if ready.SoftState == nil && !newTerm {
		return
	}
	status := g.node.BasicStatus()
	if g.Leading() {
		g.leadership, g.passedBarrier = leadership{}, g.startedBarrier // Nobody waits for those any more.
		g.Wake()
		g.Host.LostLeadership()
	}
	g.leader = status.Lead
	if newTerm || g.leader != 0 {
		g.fastTicksLeft = 0
	}
	if status.RaftState == raft.StateLeader {
		g.followers, g.lastAtTick, g.silentTicks = map[uint64]*follower{}, g.last(), 0
		g.electedAt, g.formerCommit = g.last(), g.last()
		g.trackFollowers()
	}
}

func (g *Group) trackFollowers() {
	if !g.Leading() {
		return
	}
	g.transferDelay = max(g.transferDelay, noticeTicks)
	known := g.followers
	g.followers = map[uint64]*follower{}
	for _, m := range g.membership.Members {
		if m.ID == g.Self.ID {
			continue
		}
		f := known[m.ID]
		if f == nil {
			up, _ := g.Host.PeerStatus(m.Node)
			f = &follower{lagging: m.Learner || !up}
		}
		f.Member, g.followers[m.ID] = m, f
	}
}

// spreadChange keeps the group awake until the followers know that a change of members
// is committed, since until then they would count votes by the old membership. A
// heartbeat carries the commit index. Two must be answered, as the first may be an older one.
func (g *Group) spreadChange(index uint64) {
	g.formerCommit = g.committed
	for _, f := range g.followers {
		f.answersNeeded, f.changeIndex = 2, index
	}
}

// eachFollower goes in the membership's order.
func (g *Group) eachFollower(yield func(*follower) bool) {
	for _, m := range g.membership.Members {
		if f := g.followers[m.ID]; f != nil && !yield(f) {
			return
		}
	}
}

func (g *Group) readProgress() {
	if len(g.followers) == 0 {
		return
	}
	g.node.WithProgress(func(id uint64, _ raft.ProgressType, progress tracker.Progress) {
		if f := g.followers[id]; f != nil {
			f.match, f.next = progress.Match, progress.Next
			f.streaming, f.receivingSnapshot = progress.State == tracker.StateReplicate, progress.State == tracker.StateSnapshot
		}
	})
}

// watchFollowers decides, once a tick, which followers are lagging.
func (g *Group) watchFollowers() {
	g.readProgress()
	for f := range g.eachFollower {
		caughtUp := f.streaming && f.match >= g.lastAtTick
		f.silentTicks, f.stalledTicks = f.silentTicks+1, f.stalledTicks+1
		if caughtUp || f.match > f.matchAtTick {
			f.stalledTicks = 0
		}
		up, _ := g.Host.PeerStatus(f.Node)
		if !up && f.streaming {
			g.node.ReportUnreachable(f.ID)
		}
		f.lagging = !up || f.silentTicks >= lagTicks || f.stalledTicks >= lagTicks || (f.lagging && !caughtUp)
		f.matchAtTick, f.answeredThisTick, f.readThisTick = f.match, false, false
	}
	g.lastAtTick = g.last()
}

// canSleep reports whether every follower that can be reached has the whole log.
// The leader must also have stopped keeping entries for the others: it does so after
// some ticks of silence, and a sleeping group would keep them for ever.
func (g *Group) canSleep() bool {
	for f := range g.eachFollower {
		if up, _ := g.Host.PeerStatus(f.Node); up && (f.lagging || f.match < g.last() || f.answersNeeded > 0) {
			return false
		}
	}
	return g.LeaderReady() && g.startedBarrier == g.passedBarrier && g.NeededFrom() > g.last()
}

// current reports whether a member is the leader, or a follower that keeps up with it.
func (g *Group) current(m Member) bool {
	f := g.followers[m.ID]
	return m.ID == g.Self.ID || (f != nil && !f.lagging)
}

// currentCopies counts the nodes on which a leader is storing new entries.
func (g *Group) currentCopies() int {
	return g.membership.count(func(m Member) bool { return m.holdsCopy() && g.current(m) })
}

// Degraded reports whether a leader has one current copy where more are wanted.
func (g *Group) Degraded() bool { return len(g.placement.Nodes) > 1 && g.currentCopies() < 2 }

// BelowMinReplicas reports whether a leader must refuse to serve, for want of a second copy.
//
// A majority of two or more voters is at least two of them, so Raft itself keeps
// a group of full copies from committing on one. That leaves a leader that is the
// only voter. It serves if the group is growing from one replica, since it is no
// less safe than it has been, but not if the group has lost its other copies.
func (g *Group) BelowMinReplicas() bool {
	if g.membership.hasWitness() {
		return g.Degraded()
	}
	mustWait := g.membership.LostCopies || g.placement.RefuseSingleCopy
	return mustWait && len(g.placement.Nodes) > 1 && g.membership.copies() < 2
}

// HasOtherCopy reports whether a leader has a current copy to hand over to.
func (g *Group) HasOtherCopy() bool { return g.currentCopies() > 1 }

// SafeToRemove reports whether a leader's group would keep a copy and a majority without it.
func (g *Group) SafeToRemove() bool {
	others := g.membership.count(func(m Member) bool { return m.ID != g.Self.ID && !m.Learner && g.current(m) })
	return g.HasOtherCopy() && 2*others > g.membership.Voters()
}

// NeededFrom returns the first entry that a follower which is listening lacks.
func (g *Group) NeededFrom() uint64 {
	needed := uint64(math.MaxUint64)
	for _, f := range g.followers {
		if f.silentTicks < 10*lagTicks && f.match > 0 && !f.receivingSnapshot {
			needed = min(needed, f.match+1)
		}
	}
	return needed
}

// SnapshotSent reports the end of a Host's SendSnapshot.
func (g *Group) SnapshotSent(to Member, delivered bool) {
	status := raft.SnapshotFailure
	if delivered {
		status = raft.SnapshotFinish
	}
	g.Wake()
	g.node.ReportSnapshot(to.ID, status)
}
