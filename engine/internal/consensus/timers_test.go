package consensus

import (
	"testing"

	"github.com/stretchr/testify/require"
	pb "go.etcd.io/raft/v3/raftpb"
)

type quietHost struct{ *fakeHost }

func (quietHost) Send(string, Packet) {}
func (quietHost) Broadcast(Packet)    {}

func TestALateSleepPacketDoesNotStrandAMemberThatMayHaveBeenRemoved(t *testing.T) {
	members := []Member{{ID: 1, Node: "a"}, {ID: 2, Node: "b"}, {ID: 3, Node: "c"}}
	placed, moved := Placement{Nodes: []string{"a", "b", "c"}}, Placement{Nodes: []string{"a", "c", "d"}}
	origin := Origin(Membership{Members: members})
	log := &fakeHost{entries: []Entry{{EntryID: origin.Applied}}}
	g, err := Resume(Config{Self: members[1], Log: log, Host: quietHost{log}}, origin, placed)
	require.NoError(t, err)
	sleepsAfter := func(ticks int) bool {
		for range ticks {
			require.NoError(t, g.Tick())
		}
		heartbeat := &pb.Message{Type: pb.MsgHeartbeat.Enum(), From: &members[0].ID, To: &members[1].ID, Term: new(uint64(2))}
		require.NoError(t, g.Step("a", Packet{kind: sleepPacket, message: heartbeat}))
		require.NoError(t, g.Advance())
		return !g.Awake()
	}

	require.True(t, sleepsAfter(0))
	g.Place(moved)
	require.False(t, sleepsAfter(sleepTicks), "it is no longer wanted")
	g.Place(placed)
	require.False(t, sleepsAfter(0), "it is wanted again, but may have been removed meanwhile")
	require.True(t, sleepsAfter(sleepTicks))
}
