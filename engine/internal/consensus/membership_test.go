package consensus

import (
	"testing"

	"github.com/stretchr/testify/require"
	pb "go.etcd.io/raft/v3/raftpb"
)

// election is the leader of three, whose followers say only what a test has them say.
type election struct {
	*Group
	t         *testing.T
	followers []Member
	// removed lists the nodes that have been told to delete their replica.
	removed []string
}

type removalHost struct {
	*fakeHost
	election *election
}

func (h removalHost) Send(node string, p Packet) {
	if p.kind == removedPacket {
		h.election.removed = append(h.election.removed, node)
	}
}

// elect returns a leader whose first entry is yet to be committed.
func elect(t *testing.T, nodes ...string) *election {
	members := []Member{{ID: 1, Node: "a"}, {ID: 2, Node: "b"}, {ID: 3, Node: "c"}}
	origin := Origin(Membership{Members: members})
	log := &fakeHost{entries: []Entry{{EntryID: origin.Applied}}}
	e := &election{t: t, followers: members[1:]}
	var err error
	e.Group, err = Resume(Config{Self: members[0], Log: log, Host: removalHost{log, e}}, origin, Placement{Nodes: nodes})
	require.NoError(t, err)
	require.NoError(t, e.Advance())
	e.answer(pb.MsgPreVoteResp, 0)
	e.answer(pb.MsgVoteResp, 0)
	require.True(t, e.Leading())
	return e
}

func (e *election) answer(kind pb.MessageType, index uint64) {
	for _, from := range e.followers {
		message := &pb.Message{Type: &kind, From: &from.ID, To: &e.Self.ID, Term: new(uint64(2)), Index: &index}
		require.NoError(e.t, e.Step(from.Node, Packet{kind: raftPacket, message: message}))
		require.NoError(e.t, e.Advance())
	}
}

func (e *election) commitAll() { e.answer(pb.MsgAppResp, e.last()) }

// idle passes time, in which the followers are alive and store nothing.
func (e *election) idle() {
	for range 3 {
		require.NoError(e.t, e.Tick())
		e.answer(pb.MsgHeartbeatResp, 0)
	}
}

func (e *election) askToJoin(id uint64, node string) {
	e.handleJoin(Member{ID: id, Node: node, Learner: true})
	require.NoError(e.t, e.Advance())
}

func TestAChangeOfMembersWaitsUntilTheOneBeforeIsCommitted(t *testing.T) {
	e := elect(t, "a", "b", "c", "d", "e")
	first := e.last()
	e.askToJoin(4, "d")
	e.askToJoin(5, "e")
	e.idle()
	require.Equal(t, first, e.last(), "an earlier leader's change may be pending")

	for added := range 2 {
		e.commitAll()
		e.idle()
		require.Len(t, e.Membership().Members, 3+added)
		require.Equal(t, first+uint64(added)+1, e.last(), "one change is in the log, once")
	}
	e.commitAll()
	require.Len(t, e.Membership().Members, 5)
}

func TestAReplicaIsNotRemovedWhileAChangeMayAddIt(t *testing.T) {
	e := elect(t, "a", "b", "c", "d")
	e.commitAll()
	e.askToJoin(4, "d")
	e.Place(Placement{Nodes: []string{"a", "b", "c"}})
	e.askToJoin(4, "d")
	require.Empty(t, e.removed)

	e.commitAll()
	e.idle()
	e.commitAll()
	e.askToJoin(4, "d")
	require.Equal(t, []string{"d"}, e.removed)
}

func TestAVoterLeavesOnlyOnceThoseThatStayHaveStoredANewEntry(t *testing.T) {
	e := elect(t, "a", "b", "c")
	e.commitAll()
	e.Place(Placement{Nodes: []string{"a", "b"}})
	e.idle()
	probe := e.last()

	// Node b answers heartbeats, but may have lost its disk. Only c stores the probe.
	both := e.followers
	e.followers = both[1:]
	e.commitAll()
	e.followers = both
	e.idle()
	require.Equal(t, probe, e.last(), "nothing more is proposed")

	e.commitAll()
	e.idle()
	e.commitAll()
	require.Len(t, e.Membership().Members, 2)
}

func TestAVoterStaysWhileTheRestCouldNotMakeAMajority(t *testing.T) {
	e := elect(t, "a", "b", "c")
	e.commitAll()
	e.followers = e.followers[:1] // Node c falls silent.
	for range lagTicks {
		e.idle()
	}
	// Neither is wanted. If b went first, the leader would depend on c for good.
	e.Place(Placement{Nodes: []string{"a"}})
	for len(e.Membership().Members) == 3 {
		before := e.last()
		e.idle()
		require.Greater(t, e.last(), before)
		e.commitAll()
	}
	_, kept := e.Membership().On("b")
	require.True(t, kept)
}
