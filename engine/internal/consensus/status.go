package consensus

import (
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
)

// contact is the last that was heard of another member. Followers keep contacts too,
// so that a new leader can say where the old one stopped.
type contact struct {
	// index is an entry that the member is known to have had.
	index uint64
	at    time.Time
}

func (g *Group) noteContact(m *pb.Message) {
	seen := g.contacts[m.GetFrom()]
	switch kind := m.GetType(); {
	case kind == pb.MsgApp || kind == pb.MsgHeartbeat:
		seen.index = max(seen.index, m.GetCommit())
	case kind == pb.MsgAppResp && !m.GetReject():
		seen.index = max(seen.index, m.GetIndex())
	case kind != pb.MsgHeartbeatResp:
		return
	}
	seen.at = g.Host.Now()
	g.contacts[m.GetFrom()] = seen
}

// renewContacts is called when a change among the nodes wakes the group. No packet
// has passed during the sleep, but a node that went down would have ended it sooner.
// So the members that were current then count as seen now.
func (g *Group) renewContacts() {
	for id, seen := range g.contacts {
		f := g.followers[id]
		if id == g.leader || (f != nil && !f.lagging) {
			seen.at = g.Host.Now()
			g.contacts[id] = seen
		}
	}
}

// MemberStatus is a member as its leader sees it. It crosses the network as JSON.
type MemberStatus struct {
	Member
	Leads, Lagging bool
	// ReceivingSnapshot keeps the name by which nodes of format 1 send it.
	ReceivingSnapshot bool `json:"Refilling"`
	// Uninformed is set until it is known to have applied the last change of members, and
	// has answered since the election and since any node came or went.
	Uninformed bool
	// Behind counts the committed entries that it is not known to have.
	Behind uint64
	// BehindUnknown is set if nothing is known of its log. Behind then counts from this leader's election.
	BehindUnknown bool
	// LastSeen is when a member that lags was last heard from, if it has been.
	LastSeen time.Time
}

// MemberStatuses is nil unless this member leads.
func (g *Group) MemberStatuses() (all []MemberStatus) {
	for _, m := range g.membership.Members {
		if f := g.followers[m.ID]; f != nil {
			all = append(all, g.statusOf(f))
		} else if g.Leading() {
			all = append(all, MemberStatus{Member: m, Leads: true})
		}
	}
	return all
}

func (g *Group) statusOf(f *follower) MemberStatus {
	status := MemberStatus{Member: f.Member, Lagging: f.lagging, ReceivingSnapshot: f.receivingSnapshot, Uninformed: f.answersNeeded > 0 || !f.streaming}
	seen := g.contacts[f.ID]
	has := max(f.match, seen.index)
	if has == 0 && !f.Learner {
		status.BehindUnknown, has = true, g.electedAt
	}
	status.Behind = g.committed - min(has, g.committed)
	if f.lagging {
		status.LastSeen = seen.at
	}
	return status
}
