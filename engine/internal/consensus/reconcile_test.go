package consensus

import (
	"testing"

	"github.com/stretchr/testify/require"
	pb "go.etcd.io/raft/v3/raftpb"
)

// isolatedHost is a fakeHost whose pings say that every other node is down.
type isolatedHost struct{ *fakeHost }

func (isolatedHost) PeerStatus(node string) (up, staying bool) { return node == "a", node == "a" }

func TestLaggingSecondCopyStaysUntilItsSuccessorHasFilled(t *testing.T) {
	leader, other := Member{ID: 1, Node: "a"}, Member{ID: 2, Node: "b"}
	origin := Origin(Membership{Members: []Member{leader, other}})
	d := &fakeHost{entries: []Entry{{EntryID: origin.Applied}}, sent: map[string][]*pb.Message{}}
	g, err := Resume(Config{Self: leader, Log: d, Host: isolatedHost{d}}, origin, Placement{Nodes: []string{"a", "c"}})
	require.NoError(t, err)
	hear := func(kind pb.MessageType) {
		require.NoError(t, g.Advance())
		m := &pb.Message{Type: &kind, From: &other.ID, To: &leader.ID, Term: new(uint64(2)), Index: new(g.last())}
		require.NoError(t, g.Step(other.Node, Packet{kind: raftPacket, message: m}))
		require.NoError(t, g.Advance())
	}
	hear(pb.MsgPreVoteResp)
	hear(pb.MsgVoteResp)
	for range 2 * lagTicks {
		require.NoError(t, g.Tick())
		hear(pb.MsgAppResp)
	}
	require.True(t, g.LeaderReady())
	require.Equal(t, []Member{leader, other}, g.Membership().Members)
}
