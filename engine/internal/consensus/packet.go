package consensus

import (
	"errors"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-queue/bobbin/engine/internal/wire"
)

type packetKind uint8

// The numbers cross the network.
const (
	raftPacket packetKind = iota + 1
	// sleepPacket is the last heartbeat of a group that has nothing to do.
	sleepPacket
	// wakePacket comes from a member that stops while the others may be asleep.
	wakePacket
	// joinPacket comes from a replica that hears from no leader.
	joinPacket
	// removedPacket answers the joinPacket of a replica that is not needed.
	removedPacket
)

// Packet is what one node's replica tells another's. It may be lost, repeated or late.
type Packet struct {
	kind       packetKind
	generation uint64
	message    *pb.Message
	// member is the one that asks to join, or is told that it was removed.
	member  uint64
	witness bool
	// index is the leader's last applied entry, in a removedPacket. It shows whether the packet is stale.
	index uint64
}

func (p *Packet) codeHeader(c *wire.Codec) {
	wire.Uint(c, &p.kind)
	c.Flags(&p.witness)
	wire.Uint(c, &p.generation)
	wire.Uint(c, &p.member)
	wire.Uint(c, &p.index)
}

// Append adds the packet's encoding to dst.
func (p Packet) Append(dst []byte) []byte {
	c := wire.Encoder(dst)
	p.codeHeader(&c)
	dst, _ = proto.MarshalOptions{}.MarshalAppend(c.Bytes(), p.message) // A message has no field that can be refused.
	return dst
}

// CarriesEntries reports whether the packet is an append. Those can be large, and
// should stay in order. Any other packet is small, and must not wait behind them.
func (p Packet) CarriesEntries() bool { return p.message != nil && p.message.GetType() == pb.MsgApp }

// ParsePacket keeps no hold on data.
func ParsePacket(data []byte) (p Packet, err error) {
	c := wire.Decoder(data)
	p.codeHeader(&c)
	if c.Err() != nil || (p.kind != raftPacket && p.kind != sleepPacket) {
		return p, c.Err()
	}
	p.message = new(pb.Message)
	if err := proto.Unmarshal(c.Bytes(), p.message); err != nil {
		return p, err
	}
	if kind := p.message.GetType(); kind < 0 || raft.IsLocalMsg(kind) || kind == pb.MsgSnap || kind == pb.MsgProp {
		return p, errors.New("consensus: a packet holds a message that no member sends")
	}
	return p, nil
}

// After one of these errors the replica's files are of no more use.
var (
	ErrRemoved = errors.New("the replica is no longer needed")
	ErrLogLost = errors.New("the replica has lost entries that it had acknowledged")
)

// Step takes in a packet from a node.
func (g *Group) Step(from string, p Packet) (err error) {
	defer catchUnreadable(&err)
	if p.generation != g.membership.Generation {
		return nil
	}
	switch p.kind {
	case raftPacket, sleepPacket:
		return g.stepRaft(from, p.message, p.kind == sleepPacket)
	case joinPacket:
		g.handleJoin(Member{ID: p.member, Node: from, Learner: true, Witness: p.witness})
	case removedPacket:
		if p.member == g.Self.ID && p.index >= g.applied.Index && !g.placement.Wants(g.Self) {
			return ErrRemoved
		}
	case wakePacket:
		g.Wake()
	}
	return nil
}

func (g *Group) stepRaft(from string, m *pb.Message, sleep bool) error {
	kind := m.GetType()
	if m.GetTo() != g.Self.ID || (kind == pb.MsgTimeoutNow && g.Self.Witness) {
		return nil
	}
	fromLeader := (kind == pb.MsgApp || kind == pb.MsgHeartbeat) && m.GetTerm() >= g.vote.Term
	if fromLeader && kind == pb.MsgHeartbeat && m.GetCommit() > g.last() {
		return ErrLogLost
	}
	g.nodes[m.GetFrom()] = from
	g.noteContact(m)
	if fromLeader {
		g.silentTicks = 0
	}
	if f := g.followers[m.GetFrom()]; f != nil {
		f.silentTicks = 0
		if kind == pb.MsgHeartbeatResp {
			if f.repeatsItself() {
				return nil
			}
			f.noteHeartbeatAnswer()
		}
	}
	if fromLeader && sleep && g.maySleep() {
		g.asleep = true
	} else if kind != pb.MsgHeartbeatResp {
		g.Wake()
	}
	_ = g.node.Step(m) // It refuses only the answers of those who have left.
	return nil
}

// repeatsItself reports whether another answer to a heartbeat should be kept from Raft.
// While Raft looks for the end of a follower's log, it gathers the same entries again for
// each answer, and a follower that was paused answers thousands at once. One a tick is enough.
func (f *follower) repeatsItself() bool { return f.answeredThisTick && !f.streaming }

func (f *follower) noteHeartbeatAnswer() {
	f.answeredThisTick, f.probed = true, true
	if f.answersNeeded > 0 && f.match >= f.changeIndex {
		f.answersNeeded--
	}
}

// send passes on what Raft has for another member, unless it is not worth sending.
func (g *Group) send(m *pb.Message) {
	kind, f := m.GetType(), g.followers[m.GetTo()]
	switch {
	case g.Self.Witness && (kind == pb.MsgPreVote || kind == pb.MsgVote):
		// A witness has no events to serve, so it never campaigns.
	case kind == pb.MsgSnap && f != nil:
		g.Host.SendSnapshot(f.Member, m.GetTerm())
	case (kind == pb.MsgSnap || kind == pb.MsgApp) && f == nil:
		// The leadership or the member has gone since, and it may have been a witness.
	case kind == pb.MsgApp && len(m.GetEntries()) == 0 && f.streaming && !f.probed && !g.SyncCommits:
		// The message only carries a new commit index, which the next entry or heartbeat will too.
	case g.membership.isWitness(m.GetTo()):
		g.sendToWitness(m)
	case kind == pb.MsgApp && !f.streaming:
		// Raft is looking for the end of the follower's log, and repeats this at each
		// heartbeat. Entries could fill a slow link with copies, so they wait for the answer.
		m.Entries = nil
		g.transmit(m)
	default:
		g.transmit(m)
	}
}

func (g *Group) transmit(m *pb.Message) {
	kind := raftPacket
	if g.asleep && m.GetType() == pb.MsgHeartbeat {
		kind = sleepPacket
	}
	if node, known := g.nodes[m.GetTo()]; known {
		g.Host.Send(node, Packet{kind: kind, generation: g.membership.Generation, message: m})
	}
}

// WakePeers wakes the other members, who would not notice in their sleep that this member has stopped.
func (g *Group) WakePeers() {
	g.Host.Broadcast(Packet{kind: wakePacket, generation: g.membership.Generation})
}
