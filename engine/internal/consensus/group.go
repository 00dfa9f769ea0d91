package consensus

import (
	"encoding/binary"
	"fmt"
	"io"
	"log"
	"maps"
	"math/rand/v2"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

// Host is a Group's owner. It is only called from within the Group's methods.
type Host interface {
	// Apply gets each committed entry in turn. It must keep no hold on the data.
	Apply(Entry) error
	// LostLeadership is called before any entry of another leader is stored or applied.
	LostLeadership()
	// SendSnapshot starts to send a snapshot in the background. The Host must call
	// SnapshotSent when that ends.
	SendSnapshot(to Member, term uint64)
	// Install makes durable the snapshot that Restore was given.
	Install() error
	// ReadBatch has another goroutine call the batch's Read. The Host must call BatchRead after that.
	ReadBatch(*Batch)

	Send(node string, packet Packet)
	Broadcast(Packet)
	// PeerStatus says whether a node can be reached, and if so whether it means to stay.
	PeerStatus(node string) (up, staying bool)
	// Now is only for reports. No decision depends on it.
	Now() time.Time
}

// Config is what a Group needs.
type Config struct {
	Self Member
	Log  Log
	Host Host
	// SyncCommits has the commit index sent to the followers at once, and synced
	// before an entry is applied. A restart then never goes back on an applied entry,
	// even before it hears from a leader. It costs a second sync for each entry.
	SyncCommits bool
}

// Group is one member's part in a Raft group. After an error it is of no more use.
type Group struct {
	Config
	node    *raft.RawNode
	storage storage

	membership Membership
	// nodes maps ids to nodes. It also has members that this one has heard from
	// before it has applied their addition.
	nodes     map[uint64]string
	placement Placement
	contacts  map[uint64]contact

	vote Vote
	// savedCommit is the commit index that is on disk, which may trail committed.
	committed, savedCommit uint64
	applied                EntryID
	leader                 uint64
	// arriving is the membership of the snapshot that is being restored.
	arriving Membership
	// proposed is the data of a lone member's entry on its way through Raft.
	// Raft would copy it, and has nobody to send it to, so Raft gets an empty entry.
	proposed []byte
	// Read barriers are numbered in the order in which they start.
	startedBarrier, passedBarrier uint64

	timers
	leadership
}

// Resume returns a member that has applied the log as far as from says.
func Resume(config Config, from Progress, placement Placement) (g *Group, err error) {
	defer catchUnreadable(&err)
	g = &Group{Config: config, placement: placement, vote: from.Vote, applied: from.Applied, committed: from.Applied.Index, savedCommit: from.Applied.Index}
	g.storage.Group, g.contacts = g, map[uint64]contact{}
	g.setMembership(from.Membership)
	// Two runs from one copy of a lone node's files must not give different entries
	// the same index and term, or a standby would take one log for the other.
	if _, member := g.membership.Find(g.Self.ID); member && g.Self.Node == "" {
		g.vote = Vote{Term: g.vote.Term + rand.Uint64N(1<<20)}
	}
	g.node, err = raft.NewRawNode(&raft.Config{
		ID:                        g.Self.ID,
		Storage:                   &g.storage,
		Applied:                   g.applied.Index,
		ElectionTick:              electionTicks,
		HeartbeatTick:             1,
		MaxSizePerMsg:             1 << 20,
		MaxCommittedSizePerReady:  8 << 20,
		MaxInflightMsgs:           256,
		MaxInflightBytes:          16 << 20,
		AsyncStorageWrites:        true,
		PreVote:                   true,
		CheckQuorum:               true,
		StepDownOnRemoval:         true,
		DisableProposalForwarding: true,
		Logger:                    &raft.DefaultLogger{Logger: log.New(io.Discard, "", 0)},
	})
	if err == nil {
		g.begin()
	}
	return g, err
}

// setMembership puts a membership into effect. It uses this node's present name for this
// member, since one that was recorded before the node joined a cluster has none.
func (g *Group) setMembership(membership Membership) {
	if self, found := membership.Find(g.Self.ID); found && self.Node != g.Self.Node {
		self.Node = g.Self.Node
		membership = membership.with(self)
	}
	g.membership, g.nodes = membership, map[uint64]string{}
	for _, m := range membership.Members {
		g.nodes[m.ID] = m.Node
	}
	maps.DeleteFunc(g.contacts, func(id uint64, _ contact) bool { return g.nodes[id] == "" })
	g.trackFollowers()
}

// Membership returns the members as of the last applied entry.
func (g *Group) Membership() Membership { return g.membership }

// Term returns the latest that this member knows of.
func (g *Group) Term() uint64 { return g.vote.Term }

func (g *Group) last() uint64 {
	_, last := g.Log.Span()
	return last
}

// Applied returns the index of the last entry that the Host has been given.
func (g *Group) Applied() uint64 { return g.applied.Index }

// NextIndex returns the index that Propose will give to the next entry, provided
// that Advance has been called since the group was last given anything.
func (g *Group) NextIndex() uint64 { return g.last() + 1 }

// Propose makes data the leader's next entry, sends it to the followers, and syncs
// it here. It keeps no hold on data.
func (g *Group) Propose(data []byte) error {
	g.Wake()
	if len(g.membership.Members) == 1 {
		g.proposed, data = data, nil
		defer func() { g.proposed = nil }()
	}
	if err := g.propose(data); err != nil {
		return err
	}
	return g.Advance()
}

func (g *Group) propose(data []byte) (err error) {
	defer catchUnreadable(&err)
	return g.node.Propose(data)
}

// StartBarrier asks the voters whether this member still leads, by Raft's ReadIndex.
// A majority has said yes once PassedBarrier has reached the result.
func (g *Group) StartBarrier() uint64 {
	g.Wake()
	g.startedBarrier++
	g.node.ReadIndex(binary.LittleEndian.AppendUint64(nil, g.startedBarrier))
	return g.startedBarrier
}

// PassedBarrier returns the last barrier that a majority has answered.
func (g *Group) PassedBarrier() uint64 { return g.passedBarrier }

// Restore offers Raft a snapshot that a leader has sent, and has Host install
// it unless it has come too late.
func (g *Group) Restore(leader Member, term uint64, at EntryID, membership Membership) error {
	if membership.Generation != g.membership.Generation {
		return nil
	}
	g.arriving = membership
	message := &pb.Message{Type: pb.MsgSnap.Enum(), From: &leader.ID, To: &g.Self.ID, Term: &term, Snapshot: snapshotAt(at, membership)}
	if err := g.stepRaft(leader.Node, message, false); err != nil {
		return err
	}
	return g.Advance()
}

// Advance does what Raft asks for until it asks for nothing. Entries leave for
// the followers before they are written here, so the syncs overlap.
func (g *Group) Advance() (err error) {
	defer catchUnreadable(&err)
	if !g.node.HasReady() {
		g.readForFollowers()
		return nil
	}
	for g.node.HasReady() {
		ready := g.node.Ready()
		g.noteRole(&ready)
		g.readProgress()
		for _, state := range ready.ReadStates {
			g.passedBarrier = max(g.passedBarrier, binary.LittleEndian.Uint64(state.RequestCtx))
		}
		for _, m := range ready.Messages {
			if err := g.handle(m); err != nil {
				return err
			}
		}
	}
	for _, f := range g.followers {
		f.probed = false
	}
	g.storage.forget(g.NeededFrom())
	g.readForFollowers()
	return nil
}

// handle carries out one of Raft's messages, and then delivers the responses that waited for it.
func (g *Group) handle(m *pb.Message) (err error) {
	switch m.GetType() {
	case pb.MsgStorageAppend:
		err = g.store(m)
	case pb.MsgStorageApply:
		err = g.apply(m.GetEntries())
	default:
		g.send(m)
	}
	if err != nil {
		return err
	}
	for _, response := range m.GetResponses() {
		if response.GetTo() == g.Self.ID {
			_ = g.node.Step(response) // It refuses only the answers of a member that has left.
		} else {
			g.send(response)
		}
	}
	return nil
}

func (g *Group) entryOf(e *pb.Entry) Entry {
	entry := entryOf(e)
	if g.proposed != nil {
		entry.Data = g.proposed
	}
	return entry
}

// store writes and syncs a vote, a snapshot and entries. A new commit index alone
// is not written: it goes with the next record, and a restart can learn it from the leader.
func (g *Group) store(m *pb.Message) error {
	vote := g.vote
	if m.Term != nil {
		vote, g.committed = Vote{Term: m.GetTerm(), For: m.GetVote()}, m.GetCommit()
	}
	if vote != g.vote {
		g.vote = vote
		if err := g.Log.SaveVote(vote, g.savedCommit); err != nil {
			return err
		}
	}
	if snapshot := m.GetSnapshot().GetMetadata(); snapshot.GetIndex() != 0 {
		if err := g.Host.Install(); err != nil {
			return fmt.Errorf("installing a snapshot: %w", err)
		}
		g.applied, g.savedCommit = EntryID{Index: snapshot.GetIndex(), Term: snapshot.GetTerm()}, snapshot.GetIndex()
		g.storage.recent, g.storage.recentBytes = nil, 0
		g.setMembership(g.arriving)
	}
	for _, e := range m.GetEntries() {
		g.savedCommit = min(g.committed, e.GetIndex())
		if g.Leading() && g.membership.Voters() == 1 { // What the only voter has on disk is committed.
			g.savedCommit = e.GetIndex()
		}
		if err := g.Log.Append(g.entryOf(e), g.savedCommit); err != nil {
			return err
		}
	}
	if len(m.GetEntries()) > 0 {
		g.storage.remember(m.GetEntries())
	}
	return g.Log.Sync()
}

func (g *Group) apply(entries []*pb.Entry) error {
	for _, e := range entries {
		entry := g.entryOf(e)
		// A restart applies the log only as far as the saved commit index. That must
		// cover a change of members, or this one could count votes by a membership that it had left behind.
		if entry.Index > g.savedCommit && (entry.ChangesMembership || g.SyncCommits) {
			if err := g.saveCommit(entries[len(entries)-1].GetIndex()); err != nil {
				return err
			}
		}
		if entry.ChangesMembership {
			change, result, err := parseChange(entry.Data)
			if err != nil {
				return err
			}
			g.node.ApplyConfChange(change)
			g.setMembership(result)
			g.spreadChange(entry.Index)
			// Raft looks at a pending barrier only when an answer arrives. If the change has
			// left one voter, none will. A new barrier passes at once, and covers the old ones.
			if g.Leading() && g.startedBarrier > g.passedBarrier {
				g.StartBarrier()
			}
		}
		g.applied = entry.EntryID
		if err := g.Host.Apply(entry); err != nil {
			return err
		}
	}
	return nil
}

func (g *Group) saveCommit(index uint64) error {
	g.savedCommit = index
	if err := g.Log.SaveVote(g.vote, index); err != nil {
		return err
	}
	return g.Log.Sync()
}

// SaveCommit syncs the commit index, so that the next start can apply all that this
// run has applied without waiting for a leader.
func (g *Group) SaveCommit() error {
	if g.applied.Index <= g.savedCommit {
		return nil
	}
	return g.saveCommit(g.applied.Index)
}
