package consensus

import (
	"testing"

	"github.com/stretchr/testify/require"
	pb "go.etcd.io/raft/v3/raftpb"
)

// desk is the Log of a founder, and a Host that keeps what is sent.
type desk struct {
	Host
	entries []Entry // from index 1
	sent    map[string][]*pb.Message
}

func (d *desk) Append(e Entry, _ uint64) error {
	d.entries = append(d.entries[:e.Index-1], e)
	return nil
}

func (d *desk) Term(index uint64) (uint64, bool) {
	if index == 0 || index > uint64(len(d.entries)) {
		return 0, false
	}
	return d.entries[index-1].Term, true
}

func (d *desk) Span() (first, last uint64)        { return 2, uint64(len(d.entries)) }
func (d *desk) Entry(index uint64) (Entry, error) { return d.entries[index-1], nil }
func (d *desk) Send(node string, p Packet)        { d.sent[node] = append(d.sent[node], p.message) }
func (*desk) SaveVote(Vote, uint64) error         { return nil }
func (*desk) Sync() error                         { return nil }
func (*desk) Apply(Entry) error                   { return nil }
func (*desk) Deposed()                            {}
func (*desk) Standing(string) (up, staying bool)  { return true, true }

func TestWitnessGetsNoEventsFromALeaderThatIsBeingDeposed(t *testing.T) {
	leader, other, witness := Member{ID: 1, Node: "a"}, Member{ID: 2, Node: "b"}, Member{ID: 3, Node: "w", Witness: true}
	origin := Origin(Roster{Members: []Member{leader, other, witness}})
	d := &desk{entries: []Entry{{Mark: origin.Applied}}, sent: map[string][]*pb.Message{}}
	g, err := Resume(Config{Self: leader, Log: d, Host: d}, origin, Placement{Nodes: []string{"a", "b"}, Witness: "w"})
	require.NoError(t, err)
	hear := func(from Member, kind pb.MessageType, term, index uint64) {
		require.NoError(t, g.Step(from.Node, Packet{kind: raftPacket, message: &pb.Message{Type: &kind, From: &from.ID, To: &leader.ID, Term: &term, Index: &index}}))
	}
	for _, granted := range []pb.MessageType{pb.MsgPreVoteResp, pb.MsgVoteResp} {
		require.NoError(t, g.Advance())
		hear(other, granted, 2, 0)
	}
	require.NoError(t, g.Advance())
	require.NoError(t, g.Propose([]byte("events"), func(uint64) {}))
	hear(other, pb.MsgAppResp, 2, 2)
	require.NoError(t, g.Advance())
	require.NotEmpty(t, d.sent["w"])

	hear(witness, pb.MsgAppResp, 2, 2) // Raft makes the next append,
	hear(other, pb.MsgHeartbeat, 3, 0) // which has yet to leave when it steps down.
	require.NoError(t, g.Advance())
	for _, m := range d.sent["w"] {
		for _, e := range m.GetEntries() {
			require.Empty(t, e.GetData())
		}
	}
}
