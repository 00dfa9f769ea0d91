// Package consensus commits a spool's entries through a Raft group.
//
// Raft itself is go.etcd.io/raft. This package gives it our log, and adds what
// it leaves to its user: sleep, and steering the members to where the catalog
// wants them. A lone node runs a group of one, by the same path.
//
// A Group has no goroutine, timer or socket. Its owner feeds it packets, ticks
// and proposals, and then calls Advance.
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
	// Deposed comes before any entry of another leader is stored or applied.
	Deposed()
	// SendSnapshot starts on its way a snapshot, which SnapshotSent must follow.
	SendSnapshot(to Member, term uint64)
	// Install makes durable the snapshot that Restore was given.
	Install() error
	// ReadBatch has another goroutine call the batch's Read, which BatchRead must follow.
	ReadBatch(*Batch)

	Send(node string, packet Packet)
	Broadcast(Packet)
	// Standing says whether a node can be reached, and if so whether it means to stay.
	Standing(node string) (up, staying bool)
	// Now is only for reports. No decision depends on it.
	Now() time.Time
}

// Config is what a Group needs.
type Config struct {
	Self Member
	Log  Log
	Host Host
	// Eager has each commit told to the followers, and synced, before it is applied.
	Eager bool
}

// Group is one member's part in a Raft group. After an error it is of no more use.
type Group struct {
	Config
	node    *raft.RawNode
	storage storage

	roster Roster
	// nodes has the roster's, and those of members that are newer than it.
	nodes     map[uint64]string
	placement Placement
	sightings map[uint64]sighting

	vote                   Vote
	committed, savedCommit uint64
	applied                Mark
	leader                 uint64
	// arriving is the roster of the snapshot that is being restored.
	arriving Roster
	// proposed is the data of a lone member's entry on its way through Raft.
	// Raft would copy it, and has nobody to send it to, so it goes round.
	proposed        []byte
	reads, answered uint64

	pulse
	leadership
}

// Resume returns a member that has applied the log as far as from says.
func Resume(config Config, from Progress, placement Placement) (g *Group, err error) {
	defer catchUnreadable(&err)
	g = &Group{Config: config, placement: placement, vote: from.Vote, applied: from.Applied, committed: from.Applied.Index, savedCommit: from.Applied.Index}
	g.storage.Group, g.sightings = g, map[uint64]sighting{}
	g.adopt(from.Roster)
	// Two runs from one copy of a lone node's files must not give different entries
	// the same mark, or a log-shipping follower would take one log for the other.
	if _, member := g.roster.Find(g.Self.ID); member && g.Self.Node == "" {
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

// adopt goes by this node's present name, which it did not have before it joined a cluster.
func (g *Group) adopt(roster Roster) {
	if self, found := roster.Find(g.Self.ID); found && self.Node != g.Self.Node {
		self.Node = g.Self.Node
		roster = roster.with(self)
	}
	g.roster, g.nodes = roster, map[uint64]string{}
	for _, m := range roster.Members {
		g.nodes[m.ID] = m.Node
	}
	maps.DeleteFunc(g.sightings, func(id uint64, _ sighting) bool { return g.nodes[id] == "" })
	g.trackFollowers()
}

// Roster returns the members as of the last applied entry.
func (g *Group) Roster() Roster { return g.roster }

// Term returns the latest that this member knows of.
func (g *Group) Term() uint64 { return g.vote.Term }

func (g *Group) last() uint64 {
	_, last := g.Log.Span()
	return last
}

// Propose makes data the leader's next entry, after calling placed with its
// index. It keeps no hold on data.
func (g *Group) Propose(data []byte, placed func(index uint64)) error {
	g.Wake()
	placed(g.last() + 1)
	if len(g.roster.Members) == 1 {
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

// Confirm asks the voters whether this member still leads. They have said yes
// once Confirmed has reached the result.
func (g *Group) Confirm() uint64 {
	g.Wake()
	g.reads++
	g.node.ReadIndex(binary.LittleEndian.AppendUint64(nil, g.reads))
	return g.reads
}

// Confirmed returns the last Confirm that has been answered.
func (g *Group) Confirmed() uint64 { return g.answered }

// Restore offers Raft a snapshot that a leader has sent, and has Host install
// it unless it has come too late.
func (g *Group) Restore(leader Member, term uint64, at Mark, roster Roster) error {
	if roster.Generation != g.roster.Generation {
		return nil
	}
	g.arriving = roster
	message := &pb.Message{Type: pb.MsgSnap.Enum(), From: &leader.ID, To: &g.Self.ID, Term: &term, Snapshot: snapshotAt(at, roster)}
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
			g.answered = max(g.answered, binary.LittleEndian.Uint64(state.RequestCtx))
		}
		for _, m := range ready.Messages {
			if err := g.serve(m); err != nil {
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

func (g *Group) serve(m *pb.Message) (err error) {
	switch m.GetType() {
	case pb.MsgStorageAppend:
		err = g.store(m)
	case pb.MsgStorageApply:
		err = g.apply(m.GetEntries())
	default:
		g.send(m)
	}
	for _, response := range m.GetResponses() {
		if err == nil && response.GetTo() == g.Self.ID {
			_ = g.node.Step(response) // It refuses only the answers of a member that has left.
		} else if err == nil {
			g.send(response)
		}
	}
	return err
}

func (g *Group) entryOf(e *pb.Entry) Entry {
	entry := entryOf(e)
	if g.proposed != nil {
		entry.Data = g.proposed
	}
	return entry
}

// store syncs before anything is answered. A commit alone is not worth a write.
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
		g.applied, g.savedCommit = Mark{Index: snapshot.GetIndex(), Term: snapshot.GetTerm()}, snapshot.GetIndex()
		g.storage.recent, g.storage.recentBytes = nil, 0
		g.adopt(g.arriving)
	}
	for _, e := range m.GetEntries() {
		g.savedCommit = min(g.committed, e.GetIndex())
		if g.Leading() && g.roster.Voters() == 1 { // What the only voter has on disk is committed.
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
		// After a restart a member must not go by an older roster than it has acted on.
		if entry.Index > g.savedCommit && (entry.ChangesRoster || g.Eager) {
			if err := g.saveCommit(entries[len(entries)-1].GetIndex()); err != nil {
				return err
			}
		}
		if entry.ChangesRoster {
			change, result, err := parseChange(entry.Data)
			if err != nil {
				return err
			}
			g.node.ApplyConfChange(change)
			g.adopt(result)
			g.spreadChange(entry.Index)
			// Raft counts the answers to a Confirm only when one comes, and a last voter gets none.
			if g.Leading() && g.reads > g.answered {
				g.Confirm()
			}
		}
		g.applied = entry.Mark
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

// SaveCommit lets the next start apply all that this one has.
func (g *Group) SaveCommit() error {
	if g.applied.Index <= g.savedCommit {
		return nil
	}
	return g.saveCommit(g.applied.Index)
}
