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
	// formerCommit is the last entry that an earlier roster may have committed.
	formerCommit uint64
	steering
}

type follower struct {
	Member
	match, matchAtTick uint64
	// next is the entry that Raft will send it next.
	next      uint64
	streaming bool
	refilling bool
	// probed is set between its answer to a heartbeat and Raft's reaction.
	probed bool
	// answeredThisTick is set once Raft has had its answer to a heartbeat.
	answeredThisTick bool
	silence, stuck   int
	// lagging lasts until it has caught up.
	lagging bool
	// owed counts the heartbeats that it must yet answer, once it has the change
	// of roster at owedFor, to have heard that this is committed.
	owed    int
	owedFor uint64
	catchUp
}

// Leading reports whether this member is Raft's leader, as far as it knows.
func (g *Group) Leading() bool { return g.followers != nil }

// InOffice reports whether this member leads, has applied its whole log, and has
// no witness left that could commit an entry in place of a second copy.
func (g *Group) InOffice() bool {
	return g.Leading() && g.applied == Mark{Index: g.last(), Term: g.vote.Term} && !g.roster.hasWitness()
}

// noteRole checks the role as well as the term, as a leader that has lost its
// majority steps down within one.
func (g *Group) noteRole(ready *raft.Ready) {
	newTerm := !raft.IsEmptyHardState(ready.HardState) && ready.GetTerm() != g.vote.Term
	if ready.SoftState == nil && !newTerm {
		return
	}
	status := g.node.BasicStatus()
	if g.Leading() {
		g.leadership, g.answered = leadership{}, g.reads // Nobody waits for those any more.
		g.Wake()
		g.Host.Deposed()
	}
	g.leader = status.Lead
	if newTerm || g.leader != 0 {
		g.haste = 0
	}
	if status.RaftState == raft.StateLeader {
		g.followers, g.lastAtTick, g.silence = map[uint64]*follower{}, g.last(), 0
		g.electedAt, g.formerCommit = g.last(), g.last()
		g.trackFollowers()
	}
}

func (g *Group) trackFollowers() {
	if !g.Leading() {
		return
	}
	g.patience = max(g.patience, noticeTicks)
	known := g.followers
	g.followers = map[uint64]*follower{}
	for _, m := range g.roster.Members {
		if m.ID == g.Self.ID {
			continue
		}
		f := known[m.ID]
		if f == nil {
			up, _ := g.Host.Standing(m.Node)
			f = &follower{lagging: m.Learner || !up}
		}
		f.Member, g.followers[m.ID] = m, f
	}
}

// spreadChange waits for two answers, as the first may be to an older heartbeat.
// Until a follower hears of the commit it would count votes by the old roster.
func (g *Group) spreadChange(index uint64) {
	g.formerCommit = g.committed
	for _, f := range g.followers {
		f.owed, f.owedFor = 2, index
	}
}

// eachFollower goes in the roster's order.
func (g *Group) eachFollower(yield func(*follower) bool) {
	for _, m := range g.roster.Members {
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
			f.streaming, f.refilling = progress.State == tracker.StateReplicate, progress.State == tracker.StateSnapshot
		}
	})
}

func (g *Group) watchFollowers() {
	g.readProgress()
	for f := range g.eachFollower {
		caughtUp := f.streaming && f.match >= g.lastAtTick
		f.silence, f.stuck = f.silence+1, f.stuck+1
		if caughtUp || f.match > f.matchAtTick {
			f.stuck = 0
		}
		up, _ := g.Host.Standing(f.Node)
		if !up && f.streaming {
			g.node.ReportUnreachable(f.ID)
		}
		f.lagging = !up || f.silence >= lagTicks || f.stuck >= lagTicks || (f.lagging && !caughtUp)
		f.matchAtTick, f.answeredThisTick, f.readThisTick = f.match, false, false
	}
	g.lastAtTick = g.last()
}

// settled reports whether every follower that can be reached has the whole log.
// The others must have been given up, as silence is not counted in sleep.
func (g *Group) settled() bool {
	for f := range g.eachFollower {
		if up, _ := g.Host.Standing(f.Node); up && (f.lagging || f.match < g.last() || f.owed > 0) {
			return false
		}
	}
	return g.InOffice() && g.reads == g.answered && g.NeededFrom() > g.last()
}

func (g *Group) current(m Member) bool {
	f := g.followers[m.ID]
	return m.ID == g.Self.ID || (f != nil && !f.lagging)
}

// currentCopies counts the nodes on which a leader is storing new entries.
func (g *Group) currentCopies() int {
	return g.roster.count(func(m Member) bool { return m.holdsCopy() && g.current(m) })
}

// Degraded reports whether a leader has one current copy where more are wanted.
func (g *Group) Degraded() bool { return len(g.placement.Nodes) > 1 && g.currentCopies() < 2 }

// Shorthanded reports whether a leader must refuse to serve, for want of a second copy.
//
// A majority of two or more voters is at least two of them, so Raft itself keeps
// a group of full copies from committing on one. That leaves a leader that is the
// only voter. It serves if the group is growing from one replica, since it is no
// less safe than it has been, but not if the group has lost its other copies.
func (g *Group) Shorthanded() bool {
	if g.roster.hasWitness() {
		return g.Degraded()
	}
	mustWait := g.roster.LostCopies || g.placement.RefuseSingleCopy
	return mustWait && len(g.placement.Nodes) > 1 && g.roster.copies() < 2
}

// HasOtherCopy reports whether a leader has a current copy to hand over to.
func (g *Group) HasOtherCopy() bool { return g.currentCopies() > 1 }

// Dispensable reports whether a leader's group would keep a copy and a majority without it.
func (g *Group) Dispensable() bool {
	others := g.roster.count(func(m Member) bool { return m.ID != g.Self.ID && !m.Learner && g.current(m) })
	return g.HasOtherCopy() && 2*others > g.roster.Voters()
}

// NeededFrom returns the first entry that a follower which is listening lacks.
func (g *Group) NeededFrom() uint64 {
	needed := uint64(math.MaxUint64)
	for _, f := range g.followers {
		if f.silence < 10*lagTicks && f.match > 0 && !f.refilling {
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
