package consensus

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	pb "go.etcd.io/raft/v3/raftpb"
)

// fakeHost is the Log of an initial member, and a Host that keeps what is sent.
type fakeHost struct {
	Host
	entries []Entry // from index 1
	sent    map[string][]*pb.Message
	batches []*Batch
	reads   int
}

func (d *fakeHost) Append(e Entry, _ uint64) error {
	d.entries = append(d.entries[:e.Index-1], e)
	return nil
}

func (d *fakeHost) Term(index uint64) (uint64, bool) {
	if index == 0 || index > uint64(len(d.entries)) {
		return 0, false
	}
	return d.entries[index-1].Term, true
}

func (d *fakeHost) Entry(index uint64) (Entry, error) {
	d.reads++
	return d.entries[index-1], nil
}

func (d *fakeHost) Span() (first, last uint64)         { return 2, uint64(len(d.entries)) }
func (d *fakeHost) Send(node string, p Packet)         { d.sent[node] = append(d.sent[node], p.message) }
func (*fakeHost) SaveVote(Vote, uint64) error          { return nil }
func (*fakeHost) Sync() error                          { return nil }
func (*fakeHost) Apply(Entry) error                    { return nil }
func (*fakeHost) Now() time.Time                       { return time.Time{} }
func (d *fakeHost) ReadBatch(b *Batch)                 { d.batches = append(d.batches, b) }
func (*fakeHost) LostLeadership()                      {}
func (*fakeHost) PeerStatus(string) (up, staying bool) { return true, true }

func TestWitnessIsSentEntriesOnlyWhenNoCopyAnswersAndNeverTheirEvents(t *testing.T) {
	leader, other, witness := Member{ID: 1, Node: "a"}, Member{ID: 2, Node: "b"}, Member{ID: 3, Node: "w", Witness: true}
	origin := Origin(Membership{Members: []Member{leader, other, witness}})
	unsent := Entry{EntryID: EntryID{Index: 2, Term: 1}, Data: []byte("events")}
	d := &fakeHost{entries: []Entry{{EntryID: origin.Applied}, unsent}, sent: map[string][]*pb.Message{}}
	g, err := Resume(Config{Self: leader, Log: d, Host: d}, origin, Placement{Nodes: []string{"a", "b", "w"}})
	require.NoError(t, err)
	hear := func(m *pb.Message) {
		require.NoError(t, g.Advance())
		m.From, m.To, m.Term = &witness.ID, &leader.ID, new(uint64(2))
		require.NoError(t, g.Step(witness.Node, Packet{kind: raftPacket, message: m}))
		require.NoError(t, g.Advance())
	}
	entriesSent := func() (entries []*pb.Entry) {
		for _, m := range d.sent["w"] {
			entries = append(entries, m.GetEntries()...)
		}
		return entries
	}
	hear(&pb.Message{Type: pb.MsgPreVoteResp.Enum()})
	hear(&pb.Message{Type: pb.MsgVoteResp.Enum()})
	for range abandonTicks {
		require.Empty(t, entriesSent())
		require.NoError(t, g.Tick())
		hear(&pb.Message{Type: pb.MsgHeartbeatResp.Enum()})
	}

	d.sent["w"] = nil
	hear(&pb.Message{Type: pb.MsgAppResp.Enum(), Index: new(uint64(2)), Reject: new(true), RejectHint: new(uint64(1))})
	require.Equal(t, unsent.Index, entriesSent()[0].GetIndex())
	require.Empty(t, entriesSent()[0].GetData())
	require.False(t, g.LeaderReady())
}
