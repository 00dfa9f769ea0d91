package consensus

import (
	"slices"
	"time"

	"go.etcd.io/raft/v3"
)

// TickEvery is the time between two calls of Tick.
const TickEvery = 50 * time.Millisecond

// These are counted in ticks.
const (
	// electionTicks is the shortest silence after which a follower stands. The longest is twice that.
	electionTicks = 12
	// hasteTicks is how long members stand by turns, when they know that nobody leads.
	hasteTicks = 12
	offerTicks = 10
	sleepTicks = 20
)

// pulse is what a member keeps between ticks.
type pulse struct {
	asleep bool
	// quiet counts the ticks since there was work, and silence those since a leader was heard.
	quiet, silence int
	haste          int
}

func (g *Group) begin() {
	g.haste = hasteTicks
	if self, found := g.roster.Find(g.Self.ID); found && self.holdsCopy() && g.rank() == 0 {
		_ = g.node.Campaign() // It never fails.
	} else if !found {
		g.offer()
	}
}

// Awake reports whether the group wants ticks.
func (g *Group) Awake() bool { return !g.asleep && (!g.Leading() || len(g.roster.Members) > 1) }

// Wake has the group tick again.
func (g *Group) Wake() { g.asleep, g.quiet = false, 0 }

// NodesChanged is for when any node has come, gone, or begun to leave. A member
// whose leader has gone does not wait for Raft's timeout; the pre-vote keeps it
// from unseating one that the others still hear.
func (g *Group) NodesChanged() {
	if g.asleep {
		g.renewSightings()
	}
	g.Wake()
	if node, known := g.nodes[g.leader]; known && !g.Leading() {
		if up, _ := g.Host.Standing(node); !up {
			_ = g.node.ForgetLeader() // It never fails.
			g.leader, g.haste = 0, hasteTicks
		}
	}
}

// Tick lets time pass.
func (g *Group) Tick() (err error) {
	defer catchUnreadable(&err)
	switch {
	case g.asleep:
		return nil
	case g.Leading():
		g.quiet++
		g.watchFollowers()
		g.asleep = !g.steer() && g.quiet >= sleepTicks && g.settled()
	default:
		g.silence++
		if g.silence%offerTicks == 0 {
			g.offer()
		}
		g.hurry()
	}
	g.node.Tick()
	return nil
}

func (g *Group) offer() {
	g.Host.Broadcast(Packet{kind: offerPacket, generation: g.roster.Generation, member: g.Self.ID, witness: g.Self.Witness})
}

// hurry staggers the members, so that they do not split the vote.
func (g *Group) hurry() {
	if g.haste == 0 {
		return
	}
	turn := hasteTicks - g.haste - 2*g.rank()
	g.haste--
	if turn >= 0 && turn%4 == 0 && g.leader == 0 && !g.Self.Witness && g.node.BasicStatus().RaftState != raft.StateCandidate {
		_ = g.node.Campaign() // It never fails.
	}
}

// rank counts the members that can be reached and have a better claim to lead.
func (g *Group) rank() int {
	place := func(node string) uint { return uint(slices.Index(g.placement.Nodes, node)) }
	return g.roster.count(func(m Member) bool {
		up, _ := g.Host.Standing(m.Node)
		return up && m.holdsCopy() && place(m.Node) < place(g.Self.Node)
	})
}
