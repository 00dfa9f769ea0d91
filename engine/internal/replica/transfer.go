package replica

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"

	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
	"github.com/bobbin-queue/bobbin/engine/internal/wire"
	"github.com/bobbin-queue/bobbin/snapshot"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// A leader sends a snapshot to a follower over a connection of its own:
//
//	leader                      follower
//	offer           ------->
//	                <-------    one byte: ready
//	snapshot        ------->
//	                <-------    where its history ends, if the offer includes history
//	history         ------->
//	                <-------    one byte: Raft has been given the snapshot
//
// The leader's side is a stream of blocks. A follower that refuses closes the connection.
var transferFormat = disk.Format{Magic: "BOBBINRF", Version: 1}

// keepLogAfterSnapshot is how long the log after a snapshot stays pinned once that has
// been sent. By then the follower has asked for it, and the followers' own pin keeps it.
const keepLogAfterSnapshot = 40 * consensus.TickEvery

type snapshotOffer struct {
	from, to, term uint64
	withHistory    bool
}

func (o *snapshotOffer) code(c *wire.Codec) {
	c.Flags(&o.withHistory)
	wire.Uint(c, &o.from)
	wire.Uint(c, &o.to)
	wire.Uint(c, &o.term)
}

// SendSnapshot implements consensus.Host.
//
// If this replica cannot read a payload and another copy is current, it gives up and
// hands over, so that the other sends a whole snapshot. If it leads again with the
// damage known, or there is no other, it sends what it can read.
func (s *raftSource) SendSnapshot(to consensus.Member, term uint64) {
	r := s.r
	mustBeWhole := s.damage == nil && s.group.HasOtherCopy()
	offer := snapshotOffer{from: s.group.Self.ID, to: to.ID, term: term, withHistory: r.sendsHistory()}
	logBudget := max(followerLogBytes, r.maintenance.load.PayloadBytes)
	go func() {
		var damage error
		err := s.sendSnapshot(to, offer, logBudget, func(unreadable error) error {
			if store.IsDamage(unreadable) {
				damage = unreadable
			}
			if mustBeWhole || errors.Is(unreadable, store.ErrClosed) {
				return unreadable
			}
			return nil
		})
		if err != nil && !r.loop.isStopping() {
			r.Log.Warn().Err(err).Str("node", to.Node).Msg("could not send a snapshot to a replica, and will try again")
		}
		r.loop.post(func() error {
			s.group.SnapshotSent(to, err == nil)
			if damage != nil && mustBeWhole {
				s.group.RequestTransfer()
			}
			s.noteUnreadable(damage)
			return nil
		})
	}()
}

// sendSnapshot leaves out a payload that it cannot read, unless unreadable returns an error.
func (s *raftSource) sendSnapshot(to consensus.Member, offer snapshotOffer, logBudget int64, unreadable func(error) error) error {
	r := s.r
	conn, err := s.Dial(r.loop.stopping, to.Node)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(r.loop.stopping, func() { _ = conn.Close() })()

	stream, err := snapshot.NewStreamWriter(conn, transferFormat)
	if err != nil {
		return err
	}
	c := wire.Encoder(nil)
	offer.code(&c)
	if err := stream.Put(c.Bytes()); err != nil {
		return err
	}
	if _, err := io.ReadFull(conn, make([]byte, 1)); err != nil {
		return err
	}

	taken, err := r.Snapshot(logBudget)
	if err != nil {
		return err
	}
	defer func() { r.Clock.At(r.Clock.Elapsed()+keepLogAfterSnapshot, func() { r.Release(taken.Pin) }) }()
	contents := taken.Contents()
	if to.Witness {
		contents.Image = state.New(state.Caps{}).Freeze()
	}
	if err := contents.Write(stream.Put, unreadable); err != nil {
		return err
	}
	if offer.withHistory {
		if err := r.sendHistory(conn, stream, taken.At().Index); err != nil {
			return err
		}
	}
	_, err = io.ReadFull(conn, make([]byte, 1))
	return err
}

// incomingSnapshot is a follower's side of a transfer.
type incomingSnapshot struct {
	snapshotOffer
	node   string
	conn   net.Conn
	stream *snapshot.StreamReader
}

var errStaleOffer = errors.New("the snapshot is for another replica, or from an earlier term")

// ReceiveSnapshot takes a snapshot from the leader on another node, and closes conn.
func (r *Replica) ReceiveSnapshot(from string, conn net.Conn) {
	defer conn.Close()
	s, inGroup := r.source.(*raftSource)
	if !inGroup {
		return
	}
	in := &incomingSnapshot{node: from, conn: conn}
	if err := in.readOffer(); err != nil {
		r.Log.Warn().Err(err).Msg("could not begin to receive a snapshot")
		return
	}
	err := r.loop.await(func(done func(error)) error { return s.startReceiving(in, done) })
	if err == nil {
		_, _ = conn.Write([]byte{1}) // If it is lost, Raft's own answer tells the same.
	}
}

func (in *incomingSnapshot) readOffer() (err error) {
	in.stream, err = snapshot.NewStreamReader(bufio.NewReader(in.conn), "the snapshot from "+in.node, transferFormat)
	if err != nil {
		return err
	}
	block, err := in.stream.Next()
	if err != nil {
		return err
	}
	c := wire.Decoder(block)
	in.code(&c)
	return c.Err()
}

// startReceiving writes the snapshot beside the replica's files, as a job. Those are
// replaced only once it is whole, and Raft has agreed that it is still of use.
func (s *raftSource) startReceiving(in *incomingSnapshot, done func(error)) error {
	r := s.r
	if in.to != s.group.Self.ID || in.term < s.group.Term() || s.group.Leading() {
		done(errStaleOffer)
		return nil
	}
	var received *store.Received
	receive := func(ctx context.Context) (err error) {
		defer context.AfterFunc(ctx, func() { _ = in.conn.Close() })()
		if _, err := in.conn.Write([]byte{1}); err != nil {
			return err
		}
		received, err = r.store.Receive(in.stream.Next)
		if err != nil || !in.withHistory {
			return err
		}
		if err := r.receiveHistory(in.conn, in.stream); err != nil {
			return errors.Join(err, r.store.Discard(received))
		}
		return nil
	}
	return r.maintenance.startJob(receive, func(failure error, interrupted bool) error {
		switch {
		case failure != nil:
			r.Log.Warn().Err(failure).Msg("a snapshot was cut short")
			done(failure)
			return nil
		case interrupted:
			done(context.Canceled)
			return r.store.Discard(received)
		}
		err := s.restore(in, received)
		done(err)
		return err
	})
}

// restore offers a snapshot to Raft, which calls Install unless the log has passed it meanwhile.
func (s *raftSource) restore(in *incomingSnapshot, received *store.Received) error {
	s.arriving = received
	err := s.group.Restore(consensus.Member{ID: in.from, Node: in.node}, in.term, received.At, received.Membership)
	unused := s.arriving != nil
	s.arriving = nil
	if err == nil && unused {
		return s.r.store.Discard(received)
	}
	return err
}

// Install implements consensus.Host.
func (s *raftSource) Install() error {
	received := s.arriving
	s.arriving, s.uncommitted = nil, false
	return s.r.installSnapshot(received)
}
