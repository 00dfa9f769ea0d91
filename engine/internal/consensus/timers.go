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
	// electionTicks is the shortest silence after which a follower campaigns. The longest is twice that.
	electionTicks = 12
	// fastElectionTicks is how long members campaign in turn, without waiting for
	// that silence, when they know that nobody leads.
	fastElectionTicks = 12
	// joinTicks is the time between two requests to join, from a member that hears no leader.
	joinTicks = 10
	// sleepTicks is how long a group must be idle before it sleeps.
	sleepTicks = 20
)

// timers is what a member keeps between ticks.
type timers struct {
	asleep bool
	// idleTicks counts since there was work, and silentTicks since a leader was heard.
	idleTicks, silentTicks int
	// fastTicksLeft counts down from fastElectionTicks.
	fastTicksLeft int
	// wakefulTicks counts down from a change of placement.
	wakefulTicks int
}

// begin has the member that is placed first campaign at once, so that a start takes no election timeout.
func (g *Group) begin() {
	g.fastTicksLeft = fastElectionTicks
	if self, found := g.membership.Find(g.Self.ID); found && self.holdsCopy() && g.rank() == 0 {
		_ = g.node.Campaign() // It never fails.
	} else if !found {
		g.askToJoin()
	}
}

// Awake reports whether the group wants ticks.
func (g *Group) Awake() bool { return !g.asleep && (!g.Leading() || len(g.membership.Members) > 1) }

// Wake has the group tick again.
func (g *Group) Wake() { g.asleep, g.idleTicks = false, 0 }

// maySleep reports whether a follower can trust a sleepPacket. One may come late, from a
// leader that has since removed this member, and then nobody would wake it. So a member that
// may have been removed stays awake, and asks to join once it hears from no leader.
func (g *Group) maySleep() bool { return g.placement.Wants(g.Self) && g.wakefulTicks == 0 }

// NodesChanged is for when any node has come, gone, or begun to leave. A member
// whose leader has gone does not wait for Raft's timeout; the pre-vote keeps it
// from unseating one that the others still hear.
func (g *Group) NodesChanged() {
	if g.asleep {
		g.renewContacts()
	}
	g.Wake()
	for f := range g.eachFollower {
		f.answersNeeded = 2 // Its node may have started again, and without it.
	}
	if node, known := g.nodes[g.leader]; known && !g.Leading() {
		if up, _ := g.Host.PeerStatus(node); !up {
			_ = g.node.ForgetLeader() // It never fails.
			g.leader, g.fastTicksLeft = 0, fastElectionTicks
		}
	}
}

// Tick lets time pass.
func (g *Group) Tick() (err error) {
	defer catchUnreadable(&err)
	g.wakefulTicks = max(0, g.wakefulTicks-1)
	switch {
	case g.asleep:
		return nil
	case g.Leading():
		g.idleTicks++
		g.watchFollowers()
		busy := g.reconcile()
		g.asleep = !busy && g.idleTicks >= sleepTicks && g.canSleep()
	default:
		g.silentTicks++
		if g.silentTicks%joinTicks == 0 {
			g.askToJoin()
		}
		g.campaignEarly()
		// Heartbeats come from the leader's loop, which a large entry or a busy machine
		// can hold up. So a leader whose node still answers pings gets twice as long.
		if g.silentTicks%2 == 0 && g.leadersNodeIsUp() {
			return nil
		}
	}
	g.node.Tick()
	return nil
}

func (g *Group) leadersNodeIsUp() (up bool) {
	if node, known := g.nodes[g.leader]; known {
		up, _ = g.Host.PeerStatus(node)
	}
	return up
}

func (g *Group) askToJoin() {
	g.Host.Broadcast(Packet{kind: joinPacket, generation: g.membership.Generation, member: g.Self.ID, witness: g.Self.Witness})
}

// campaignEarly has each member campaign every fourth tick of a fast election. They
// begin two ticks apart, by rank, so that they do not split the vote.
func (g *Group) campaignEarly() {
	if g.fastTicksLeft == 0 {
		return
	}
	sinceStart := fastElectionTicks - g.fastTicksLeft - 2*g.rank()
	g.fastTicksLeft--
	if sinceStart >= 0 && sinceStart%4 == 0 && g.leader == 0 && !g.Self.Witness && g.node.BasicStatus().RaftState != raft.StateCandidate {
		_ = g.node.Campaign() // It never fails.
	}
}

// rank counts the members that can be reached and come before this one in the placement.
func (g *Group) rank() int {
	place := func(node string) uint { return uint(slices.Index(g.placement.Nodes, node)) }
	return g.membership.count(func(m Member) bool {
		up, _ := g.Host.PeerStatus(m.Node)
		return up && m.holdsCopy() && place(m.Node) < place(g.Self.Node)
	})
}
