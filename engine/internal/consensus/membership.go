package consensus

import (
	"cmp"
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-queue/bobbin/engine/internal/wire"
)

// Member is one incarnation of a replica. A replica that loses its files has
// forgotten its votes, so it comes back as another Member.
type Member struct {
	ID uint64 `json:"id"`
	// Node is empty on a node that is in no cluster.
	Node string `json:"node,omitzero"`
	// A Learner does not vote until it has caught up.
	Learner bool `json:"learner,omitzero"`
	// A Witness votes, and stores no events. Only the first release made them; see witness.go.
	Witness bool `json:"witness,omitzero"`
}

func (m Member) holdsCopy() bool { return !m.Learner && !m.Witness }

// Membership is who belongs to a group. A node has at most one member in it.
type Membership struct {
	// Generation changes when a new group is forced from one survivor. Packets of
	// any other generation are ignored.
	Generation uint64   `json:"generation"`
	Members    []Member `json:"members"`
	// LostCopies records that the group was left with one copy while more were wanted.
	LostCopies bool `json:"-"`
}

// Code encodes or decodes the membership.
func (ms *Membership) Code(c *wire.Codec) {
	c.Flags(&ms.LostCopies)
	wire.Uint(c, &ms.Generation)
	wire.Count(c, &ms.Members)
	for i := range ms.Members {
		m := &ms.Members[i]
		c.Flags(&m.Learner, &m.Witness)
		wire.Uint(c, &m.ID)
		c.String(&m.Node)
	}
}

// Find returns the member with an id.
func (ms Membership) Find(id uint64) (Member, bool) {
	return ms.first(func(m Member) bool { return m.ID == id })
}

// On returns a node's member.
func (ms Membership) On(node string) (Member, bool) {
	return ms.first(func(m Member) bool { return m.Node == node })
}

func (ms Membership) first(matches func(Member) bool) (Member, bool) {
	if i := slices.IndexFunc(ms.Members, matches); i >= 0 {
		return ms.Members[i], true
	}
	return Member{}, false
}

func (ms Membership) count(matches func(Member) bool) (count int) {
	for _, m := range ms.Members {
		if matches(m) {
			count++
		}
	}
	return count
}

// Voters counts the members that vote.
func (ms Membership) Voters() int { return ms.count(func(m Member) bool { return !m.Learner }) }

// copies counts the voters that store events.
func (ms Membership) copies() int { return ms.count(Member.holdsCopy) }

// Valid reports whether the ids are distinct and not 0, and any members include a voter.
// Raft panics otherwise.
func (ms Membership) Valid() bool {
	ids := map[uint64]bool{0: true}
	for _, m := range ms.Members {
		ids[m.ID] = true
	}
	return len(ids) == 1+len(ms.Members) && (len(ms.Members) == 0 || ms.Voters() > 0)
}

func (ms Membership) without(id uint64) Membership {
	ms.Members = slices.DeleteFunc(slices.Clone(ms.Members), func(m Member) bool { return m.ID == id })
	return ms
}

func (ms Membership) with(member Member) Membership {
	ms = ms.without(member.ID)
	ms.Members = append(ms.Members, member)
	slices.SortFunc(ms.Members, func(a, b Member) int { return cmp.Compare(a.Node, b.Node) })
	return ms
}

func (ms Membership) forRaft() *pb.ConfState {
	state := &pb.ConfState{}
	for _, m := range ms.Members {
		if m.Learner {
			state.Learners = append(state.Learners, m.ID)
		} else {
			state.Voters = append(state.Voters, m.ID)
		}
	}
	return state
}

// newChange returns a change of one member. It carries the whole membership that
// results, so that a replay needs no Raft to follow it.
func newChange(kind pb.ConfChangeType, id uint64, result Membership) *pb.ConfChange {
	c := wire.Encoder(nil)
	result.Code(&c)
	return &pb.ConfChange{Type: &kind, NodeId: &id, Context: c.Bytes()}
}

func parseChange(data []byte) (change *pb.ConfChange, result Membership, err error) {
	change = new(pb.ConfChange)
	if err := proto.Unmarshal(data, change); err != nil {
		return nil, result, err
	}
	c := wire.Decoder(change.GetContext())
	result.Code(&c)
	return change, result, c.Err()
}

// Membership returns the result of an entry that changes the membership.
func (e Entry) Membership() (Membership, error) {
	_, result, err := parseChange(e.Data)
	return result, err
}

// Placement is where the catalog wants a group to be. With no Nodes, it stays where it is.
type Placement struct {
	// Nodes hold copies. The first is the primary whenever it can be.
	Nodes []string `json:"nodes,omitzero"`
	// Witness is set only in a record of the first release. WithoutWitness reads it.
	Witness string `json:"witness,omitzero"`
	// RefuseSingleCopy stops the group from serving while it grows from one copy to two.
	RefuseSingleCopy bool `json:"refuseSingleCopy,omitzero"`
}

// Wants reports whether a member is a copy on the right node.
func (p Placement) Wants(m Member) bool {
	return !m.Witness && (len(p.Nodes) == 0 || slices.Contains(p.Nodes, m.Node))
}
