package consensus

import (
	"testing"

	"github.com/stretchr/testify/require"
	pb "go.etcd.io/raft/v3/raftpb"
)

// A node can be up while its replica is not, as when it has started again with damaged files.
func TestFollowerIsUninformedUntilItAnswers(t *testing.T) {
	leader, other := Member{ID: 1, Node: "a"}, Member{ID: 2, Node: "b"}
	origin := Origin(Membership{Members: []Member{leader, other}})
	d := &fakeHost{entries: []Entry{{EntryID: origin.Applied}}, sent: map[string][]*pb.Message{}}
	g, err := Resume(Config{Self: leader, Log: d, Host: d}, origin, Placement{Nodes: []string{"a", "b"}})
	require.NoError(t, err)
	hear := func(kinds ...pb.MessageType) (uninformed bool) {
		for _, kind := range kinds {
			require.NoError(t, g.Advance())
			m := &pb.Message{Type: &kind, From: &other.ID, To: &leader.ID, Term: new(uint64(2)), Index: new(g.last())}
			require.NoError(t, g.Step(other.Node, Packet{kind: raftPacket, message: m}))
			require.NoError(t, g.Advance())
		}
		require.NoError(t, g.Tick())
		return g.MemberStatuses()[1].Uninformed
	}
	require.NoError(t, g.node.Campaign())
	require.True(t, hear(pb.MsgPreVoteResp, pb.MsgVoteResp), "after the election")
	require.False(t, hear(pb.MsgAppResp))

	g.NodesChanged()
	require.True(t, hear(), "after a node has come or gone")
	require.False(t, hear(pb.MsgHeartbeatResp, pb.MsgHeartbeatResp))
}
