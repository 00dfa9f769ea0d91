package consensus

import (
	"testing"

	"github.com/stretchr/testify/require"
	pb "go.etcd.io/raft/v3/raftpb"
)

func TestFollowerThatAnswersStaleHeartbeatsIsCaughtUpOnceAndOffTheLoop(t *testing.T) {
	const missed, entryBytes = 20, 1 << 20
	leader, quick, paused := Member{ID: 1, Node: "a"}, Member{ID: 2, Node: "b"}, Member{ID: 3, Node: "c"}
	origin := Origin(Membership{Members: []Member{leader, quick, paused}})
	d := &fakeHost{entries: []Entry{{EntryID: origin.Applied}}, sent: map[string][]*pb.Message{}}
	g, err := Resume(Config{Self: leader, Log: d, Host: d}, origin, Placement{Nodes: []string{"a", "b", "c"}})
	require.NoError(t, err)
	hear := func(from Member, kind pb.MessageType, index uint64) {
		m := &pb.Message{Type: &kind, From: &from.ID, To: &leader.ID, Term: new(uint64(2)), Index: &index}
		require.NoError(t, g.Step(from.Node, Packet{kind: raftPacket, message: m}))
		require.NoError(t, g.Advance())
	}
	require.NoError(t, g.Advance())
	hear(quick, pb.MsgPreVoteResp, 0)
	hear(quick, pb.MsgVoteResp, 0)
	for range missed {
		require.NoError(t, g.Propose(make([]byte, entryBytes)))
		hear(quick, pb.MsgAppResp, g.last())
	}

	d.sent["c"], d.reads = nil, 0
	for range 1000 {
		hear(paused, pb.MsgHeartbeatResp, 0)
	}
	require.Zero(t, d.reads)
	require.LessOrEqual(t, len(d.sent["c"]), 1)

	var has, received uint64 = 1, 0
	for ticks := 0; has < g.last(); ticks++ {
		require.Less(t, ticks, 10)
		require.LessOrEqual(t, len(d.batches), 1)
		before := d.reads
		for _, batch := range d.batches {
			batch.Read(d)
			require.NoError(t, g.BatchRead(batch))
		}
		require.LessOrEqual(t, d.reads-before, 1+maxBatchBytes/entryBytes)

		d.batches, before = nil, d.reads
		require.NoError(t, g.Tick())
		hear(quick, pb.MsgHeartbeatResp, 0)
		hear(paused, pb.MsgHeartbeatResp, 0)
		for ; len(d.sent["c"]) > 0; d.sent["c"] = d.sent["c"][1:] {
			if m := d.sent["c"][0]; m.GetType() == pb.MsgApp {
				received += uint64(len(m.GetEntries()))
				has = m.GetIndex() + uint64(len(m.GetEntries()))
				hear(paused, pb.MsgAppResp, has)
			}
		}
		require.Equal(t, before, d.reads)
	}
	require.EqualValues(t, missed+1, received)
	require.Equal(t, missed+1, d.reads)
}
