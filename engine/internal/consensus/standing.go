package consensus

import (
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
)

// sighting is the last that was heard of another member. Followers keep them too,
// so that a new leader can say where the old one stopped.
type sighting struct {
	// index is an entry that the member is known to have had.
	index uint64
	at    time.Time
}

func (g *Group) noteSighting(m *pb.Message) {
	seen := g.sightings[m.GetFrom()]
	switch kind := m.GetType(); {
	case kind == pb.MsgApp || kind == pb.MsgHeartbeat:
		seen.index = max(seen.index, m.GetCommit())
	case kind == pb.MsgAppResp && !m.GetReject():
		seen.index = max(seen.index, m.GetIndex())
	case kind != pb.MsgHeartbeatResp:
		return
	}
	seen.at = g.Host.Now()
	g.sightings[m.GetFrom()] = seen
}

// renewSightings is for the end of a sleep. Any node that went down would have
// ended it sooner, so the members that were current have been so until now.
func (g *Group) renewSightings() {
	for id, seen := range g.sightings {
		f := g.followers[id]
		if id == g.leader || (f != nil && !f.lagging) {
			seen.at = g.Host.Now()
			g.sightings[id] = seen
		}
	}
}

// Standing is a member as its leader sees it.
type Standing struct {
	Member
	Leads, Lagging, Refilling bool
	// Uninformed is set while it may still go by an earlier roster.
	Uninformed bool
	// Behind counts the committed entries that it is not known to have.
	Behind uint64
	// BehindUnknown is set if nothing is known of its log. Behind then counts from this leader's election.
	BehindUnknown bool
	// LastSeen is when a member that lags was last heard from, if it has been.
	LastSeen time.Time
}

// Standings is nil unless this member leads.
func (g *Group) Standings() (all []Standing) {
	for _, m := range g.roster.Members {
		if f := g.followers[m.ID]; f != nil {
			all = append(all, g.standingOf(f))
		} else if g.Leading() {
			all = append(all, Standing{Member: m, Leads: true})
		}
	}
	return all
}

func (g *Group) standingOf(f *follower) Standing {
	standing := Standing{Member: f.Member, Lagging: f.lagging, Refilling: f.refilling, Uninformed: f.owed > 0}
	seen := g.sightings[f.ID]
	has := max(f.match, seen.index)
	if has == 0 && !f.Learner {
		standing.BehindUnknown, has = true, g.electedAt
	}
	standing.Behind = g.committed - min(has, g.committed)
	if f.lagging {
		standing.LastSeen = seen.at
	}
	return standing
}
