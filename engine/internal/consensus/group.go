// Package consensus commits a spool's entries through a Raft group.
//
// The group has one voter, so an entry is committed once this node has synced
// it. Going through Raft all the same gives every entry an index and a term,
// and leaves one write path and one format for any number of replicas.
package consensus

import (
	"fmt"
	"io"
	"log"
	"math"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
)

// voterID is this node's name within the group.
const voterID = 1

// Mark names an entry.
type Mark struct{ Index, Term uint64 }

// Vote is the promise that a voter must not forget.
type Vote struct{ Term, For uint64 }

// Progress is what a voter needs from its disk to resume.
type Progress struct {
	Last Mark
	Vote Vote
}

// Origin is the Progress of an empty log. Raft wants the first membership to
// come from a snapshot, which takes up index 1.
var Origin = Progress{Last: Mark{Index: 1, Term: 1}, Vote: Vote{Term: 1}}

// Log is a voter's disk.
type Log interface {
	AppendEntry(at Mark, data []byte) error
	AppendVote(Vote) error
	Sync() error
}

// Group is a Raft group as its primary sees it. One goroutine owns it.
type Group struct {
	node *raft.RawNode
	// unapplied holds entries between their sync and their commit.
	unapplied *raft.MemoryStorage
	log       Log
	vote      Vote
	applied   Mark
	// proposed is the data of the entry on its way through Raft. Raft would
	// copy it, and has nobody to send it to, so it goes round.
	proposed []byte
}

// Lead resumes a group whose entries have all been applied, and returns once
// this node is its primary and has committed an entry in its own term.
func Lead(disk Log, from Progress) (*Group, error) {
	g := &Group{unapplied: raft.NewMemoryStorage(), log: disk, vote: from.Vote, applied: from.Last}
	err := g.unapplied.ApplySnapshot(&pb.Snapshot{Metadata: &pb.SnapshotMetadata{
		Index: new(from.Last.Index), Term: new(from.Last.Term), ConfState: &pb.ConfState{Voters: []uint64{voterID}},
	}})
	if err == nil {
		err = g.unapplied.SetHardState(&pb.HardState{Term: new(from.Vote.Term), Vote: new(from.Vote.For), Commit: new(from.Last.Index)})
	}
	if err == nil {
		g.node, err = raft.NewRawNode(g.config())
	}
	if err == nil {
		err = g.node.Campaign()
	}
	if err == nil {
		err = g.settle()
	}
	if err != nil {
		return nil, err
	}
	if status := g.node.BasicStatus(); status.RaftState != raft.StateLeader || g.applied.Term != status.GetTerm() {
		return nil, fmt.Errorf("consensus: the only voter is a %s after its election", status.RaftState)
	}
	return g, nil
}

func (g *Group) config() *raft.Config {
	return &raft.Config{
		ID:                        voterID,
		Storage:                   g.unapplied,
		Applied:                   g.applied.Index,
		ElectionTick:              10,
		HeartbeatTick:             1,
		MaxSizePerMsg:             math.MaxUint64,
		MaxInflightMsgs:           256,
		AsyncStorageWrites:        true,
		PreVote:                   true,
		CheckQuorum:               true,
		StepDownOnRemoval:         true,
		DisableProposalForwarding: true,
		Logger:                    &raft.DefaultLogger{Logger: log.New(io.Discard, "", 0)},
	}
}

// Commit returns once data is a committed entry, and keeps no hold on it. After
// an error the Group is of no more use.
func (g *Group) Commit(data []byte) error {
	want := Mark{Index: g.applied.Index + 1, Term: g.applied.Term}
	g.proposed = data
	defer func() { g.proposed = nil }()
	if err := g.node.Propose(nil); err != nil {
		return err
	}
	if err := g.settle(); err != nil {
		return err
	}
	if g.applied != want {
		return fmt.Errorf("consensus: entry %v was proposed, but %v is the last committed", want, g.applied)
	}
	return nil
}

// settle does what Raft asks for until it asks for nothing.
func (g *Group) settle() error {
	for g.node.HasReady() {
		for _, request := range g.node.Ready().Messages {
			if err := g.serve(request); err != nil {
				return err
			}
			for _, response := range request.GetResponses() {
				if err := g.node.Step(response); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (g *Group) serve(request *pb.Message) error {
	switch entries := request.GetEntries(); request.GetType() {
	case pb.MsgStorageAppend:
		return g.store(entries, Vote{Term: request.GetTerm(), For: request.GetVote()})
	case pb.MsgStorageApply:
		// The primary applied these events when it decided them.
		g.applied = markOf(entries[len(entries)-1])
		return g.unapplied.Compact(g.applied.Index)
	default:
		return fmt.Errorf("consensus: the only voter has a %s to send", request.GetType())
	}
}

func markOf(entry *pb.Entry) Mark { return Mark{Index: entry.GetIndex(), Term: entry.GetTerm()} }

// store leaves out the commit index: all that a lone voter has synced is committed.
func (g *Group) store(entries []*pb.Entry, vote Vote) error {
	for _, entry := range entries {
		if err := g.log.AppendEntry(markOf(entry), g.proposed); err != nil {
			return err
		}
	}
	if vote.Term != 0 && vote != g.vote {
		if err := g.log.AppendVote(vote); err != nil {
			return err
		}
		g.vote = vote
	}
	if err := g.log.Sync(); err != nil {
		return err
	}
	return g.unapplied.Append(entries)
}
