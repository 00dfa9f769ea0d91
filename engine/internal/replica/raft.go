package replica

import (
	"context"
	"math"
	"net"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
)

// followerLogBytes is the log that a primary keeps, beyond its checkpoints, for a follower that is behind.
const followerLogBytes = 1 << 30

// Raft is the Source of a replica that belongs to a Raft group, which may be a group
// of one. If it is the only voter, it is the primary by the time Run returns.
type Raft struct {
	Peers     Peers
	Placement consensus.Placement
	// SyncCommits is as in consensus.Config.
	SyncCommits bool
}

// Peers is a replica's way to the others of its spool. Only Dial may block.
type Peers interface {
	Send(node string, packet consensus.Packet)
	Broadcast(consensus.Packet)
	// PeerStatus says whether a node can be reached, and if so whether it means to stay.
	PeerStatus(node string) (up, staying bool)
	// Announce says whether requests should come to this node.
	Announce(term uint64, primary bool)
	// Dial returns a connection that the other replica's Refill gets.
	Dial(ctx context.Context, node string) (net.Conn, error)
}

// raftSource drives the group and the commit pipeline, and is the group's Host.
// Its fields belong to the loop.
type raftSource struct {
	Peers
	r     *Replica
	group *consensus.Group
	role

	// otherVoters is set if another node could become the primary.
	otherVoters bool
	// ticking is set while a tick is on its way.
	ticking     bool
	followerPin *store.Pin
	// arriving is the snapshot that Raft is being offered.
	arriving *store.Received
	// counted is the state's counters as of the last entry that was sealed.
	counted state.Counters
}

func (config Raft) attach(r *Replica, files *Loaded) (source, error) {
	s := &raftSource{Peers: config.Peers, r: r, role: role{lostTail: files.LostTail}}
	log := &timedLog{Log: r.store, replica: r}
	group, err := consensus.Resume(consensus.Config{Self: files.Member(), Log: log, Host: s, SyncCommits: config.SyncCommits}, r.store.Progress(), config.Placement)
	if err != nil {
		return nil, err
	}
	s.group, s.followerPin = group, r.store.Pin(math.MaxUint64, followerLogBytes)
	s.publishStatus()
	return s, nil
}

// step advances before it seals, so that only a primary that still leads proposes,
// and again afterwards, to answer the calls that a lone node has just committed.
func (s *raftSource) step() error {
	if err := s.advance(); err != nil {
		return err
	}
	if err := s.r.pipeline.Seal(s.group, s.atBoundary); err != nil {
		return err
	}
	if err := s.r.maintenance.useImageIfCommitted(); err != nil {
		return err
	}
	if err := s.advance(); err != nil {
		return err
	}
	if s.group.Awake() && !s.ticking {
		s.ticking = true
		s.r.Clock.At(s.r.Clock.Elapsed()+consensus.TickEvery, func() { s.r.loop.post(s.tick) })
	}
	return nil
}

func (s *raftSource) advance() error {
	if err := s.group.Advance(); err != nil {
		return err
	}
	s.r.pipeline.Complete(s.group)
	s.r.endStall()
	return s.followLeadership()
}

// atBoundary counts messages once an entry, so that commands pay nothing for it.
func (s *raftSource) atBoundary(index uint64) {
	if s.primary && s.r.CountMessages != nil {
		counters := s.r.state.Counters()
		s.r.CountMessages(s.counted, counters)
		s.counted = counters
	}
	s.r.maintenance.atBoundary(index)
}

func (s *raftSource) tick() error {
	s.ticking = false
	defer s.publishStatus()
	return s.group.Tick()
}

func (s *raftSource) flush() error { return s.group.SaveCommit() }

func (s *raftSource) publishStatus() {
	r, membership := s.r, s.group.Membership()
	s.otherVoters = membership.Voters() > 1
	s.followerPin.Move(s.group.NeededFrom())
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pipeline.RequireBarriers(s.otherVoters)
	r.status = Status{
		Primary: s.announced, Committed: r.store.Progress().Applied.Index, Membership: membership,
		Degraded: s.group.Leading() && s.group.Degraded(), Members: s.group.MemberStatuses(),
	}
}

// Apply implements consensus.Host.
func (s *raftSource) Apply(entry consensus.Entry) error {
	if err := s.discardUncommitted(); err != nil {
		return err
	}
	if err := s.r.applyCommitted(entry, s.primary); err != nil {
		return err
	}
	if !entry.ChangesMembership {
		return nil
	}
	s.publishStatus()
	// A replica that has become a voter has caught up, so any damaged files that it replaces can go.
	if self, found := s.group.Membership().Find(s.group.Self.ID); found && !self.Learner {
		if err := store.DropAside(s.r.FS, s.r.Dir); err != nil {
			s.r.Log.Warn().Err(err).Msg("could not remove the files that a snapshot has replaced")
		}
	}
	return nil
}

// ReadBatch implements consensus.Host.
func (s *raftSource) ReadBatch(batch *consensus.Batch) {
	go func() {
		batch.Read(s.r.store)
		s.r.loop.post(func() error { return s.group.BatchRead(batch) })
	}()
}

// Now implements consensus.Host.
func (s *raftSource) Now() time.Time { return s.r.Clock.Wall() }

// The methods below do nothing on a replica that is in no group.

// Deliver takes in a packet from another node's replica, and keeps no hold on it.
func (r *Replica) Deliver(from string, data []byte) {
	const overhead = 256
	packet, err := consensus.ParsePacket(data)
	if err != nil {
		r.Log.Warn().Err(err).Str("from", from).Msg("dropped a packet that cannot be read")
		return
	}
	if s, inGroup := r.source.(*raftSource); inGroup {
		r.loop.postSized(overhead+len(data), func() error { return s.group.Step(from, packet) })
	}
}

// Place says where the catalog wants the spool.
func (r *Replica) Place(placement consensus.Placement) {
	r.tellGroup(func(s *raftSource) { s.group.Place(placement) })
}

// NodesChanged is for when any node has come, gone, or begun to leave.
func (r *Replica) NodesChanged() { r.tellGroup(func(s *raftSource) { s.group.NodesChanged() }) }

// Wake is for when some node cannot find the primary.
func (r *Replica) Wake() { r.tellGroup(func(s *raftSource) { s.group.Wake() }) }

func (r *Replica) tellGroup(news func(*raftSource)) {
	if s, inGroup := r.source.(*raftSource); inGroup {
		r.loop.post(func() error {
			news(s)
			s.publishStatus()
			return nil
		})
	}
}
