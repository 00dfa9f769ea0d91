package consensus

import (
	"testing"

	"github.com/stretchr/testify/require"
	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-queue/bobbin/engine/internal/fuzztest"
)

func FuzzConsensusPacket(f *testing.F) {
	change, err := proto.Marshal(newChange(pb.ConfChangeAddNode, 2, Membership{Members: []Member{{ID: 1, Node: "a"}, {ID: 2, Node: "b", Witness: true}}}))
	require.NoError(f, err)
	entries := []*pb.Entry{Entry{EntryID: EntryID{2, 1}, Data: []byte("events")}.forRaft(), Entry{EntryID: EntryID{3, 1}, ChangesMembership: true, Data: change}.forRaft()}
	f.Add(Packet{kind: raftPacket, generation: 1, message: &pb.Message{Type: pb.MsgApp.Enum(), Entries: entries}}.Append(nil))
	f.Add(Packet{kind: sleepPacket, message: &pb.Message{Type: pb.MsgHeartbeat.Enum()}}.Append(nil))
	f.Add(Packet{kind: joinPacket, member: 3, witness: true}.Append(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		fuzztest.Bound(t, 2*len(data), 0)
		packet, err := ParsePacket(data)
		if err != nil {
			return
		}
		for _, e := range packet.message.GetEntries() {
			_, _ = entryOf(e).Membership()
		}
		again, err := ParsePacket(packet.Append(nil))
		require.NoError(t, err)
		require.True(t, proto.Equal(packet.message, again.message))
		packet.message, again.message = nil, nil
		require.Equal(t, packet, again)
	})
}
