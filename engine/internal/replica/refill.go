package replica

import (
	"bufio"
	"cmp"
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

// A refill is a stream of blocks: an offer, then a snapshot. The follower
// answers with one byte when it is ready, and another once Raft has had its say.
// If the offer says so, history is sent between the snapshot and that second byte.
var refillFormat = disk.Format{Magic: "BOBBINRF", Version: 1}

// lingerTicks is how long a snapshot keeps the log after it, so that its
// follower can ask for that.
const lingerTicks = 40

type refillOffer struct {
	from, to, term uint64
	withHistory    bool
}

func (o *refillOffer) code(c *wire.Codec) {
	c.Flags(&o.withHistory)
	wire.Uint(c, &o.from)
	wire.Uint(c, &o.to)
	wire.Uint(c, &o.term)
}

func (h host) ReadBatch(batch *consensus.Batch) {
	go func() {
		batch.Read(h.store)
		h.post(func() error { return h.group.BatchRead(batch) })
	}()
}

func (h host) SendSnapshot(to consensus.Member, term uint64) {
	// A payload that this node cannot read is a reason to let another do it, once.
	mustBeWhole := h.damage == nil && h.group.HasOtherCopy()
	offer, logBudget := refillOffer{h.group.Self.ID, to.ID, term, h.sendsHistory()}, max(followerLogBytes, h.upkeep.load.PayloadBytes)
	go func() {
		var damage error
		err := h.sendSnapshot(to, offer, logBudget, func(unreadable error) error {
			if store.IsDamage(unreadable) {
				damage = unreadable
			}
			if mustBeWhole || errors.Is(unreadable, store.ErrClosed) {
				return unreadable
			}
			return nil
		})
		if err != nil && h.stopping.Err() == nil {
			h.Log.Warn().Err(err).Str("node", to.Node).Msg("could not refill a replica, and will try again")
		}
		h.post(func() error {
			h.group.SnapshotSent(to, err == nil)
			if damage != nil && mustBeWhole {
				h.group.StepAside()
			}
			return h.suspect(damage)
		})
	}()
}

func (l *loop) sendSnapshot(to consensus.Member, offer refillOffer, logBudget int64, unreadable func(error) error) error {
	conn, err := l.Peers.Dial(l.stopping, to.Node)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(l.stopping, func() { _ = conn.Close() })()
	stream, err := snapshot.NewStreamWriter(conn, refillFormat)
	c := wire.Encoder(nil)
	offer.code(&c)
	if err = cmp.Or(err, stream.Put(c.Bytes())); err != nil {
		return err
	}
	if _, err := io.ReadFull(conn, make([]byte, 1)); err != nil {
		return err
	}
	taken, err := l.Snapshot(logBudget)
	if err != nil {
		return err
	}
	defer func() { l.Clock.At(l.Clock.Elapsed()+lingerTicks*consensus.TickEvery, func() { l.Release(taken.Pin) }) }()
	contents := taken.Contents()
	if to.Witness {
		contents.Image = state.New(state.Caps{}).Freeze()
	}
	if err := contents.Write(stream.Put, unreadable); err != nil {
		return err
	}
	if offer.withHistory {
		if err := l.sendHistory(conn, stream, taken.At().Index); err != nil {
			return err
		}
	}
	_, err = io.ReadFull(conn, make([]byte, 1))
	return err
}

// Refill takes a snapshot from the primary on another node, and closes conn.
func (r *Replica) Refill(from string, conn net.Conn) {
	defer conn.Close()
	var offer refillOffer
	stream, err := snapshot.NewStreamReader(bufio.NewReader(conn), "the snapshot from "+from, refillFormat)
	if err == nil {
		var block []byte
		block, err = stream.Next()
		c := wire.Decoder(block)
		offer.code(&c)
		err = cmp.Or(err, c.Err())
	}
	if err != nil {
		r.Log.Warn().Err(err).Msg("could not begin a refill")
		return
	}
	restored := make(chan bool, 1)
	r.loop.post(func() error { return r.loop.startRefill(from, offer, conn, stream, restored) })
	select {
	case ok := <-restored:
		if ok {
			_, _ = conn.Write([]byte{1}) // If it is lost, Raft's own answer tells the same.
		}
	case <-r.loop.stopping.Done():
	}
}

func (l *loop) startRefill(from string, offer refillOffer, conn net.Conn, stream *snapshot.StreamReader, restored chan<- bool) error {
	if offer.to != l.group.Self.ID || offer.term < l.group.Term() || l.group.Leading() {
		restored <- false
		return nil
	}
	if err := l.interruptUpkeep(); err != nil {
		return err
	}
	var received *store.Received
	l.startJob(func(ctx context.Context) (err error) {
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
		_, err = conn.Write([]byte{1})
		if err == nil {
			received, err = l.store.Receive(stream.Next)
		}
		if err != nil || !offer.withHistory {
			return err
		}
		if err := l.receiveHistory(conn, stream); err != nil {
			return errors.Join(err, l.store.Discard(received))
		}
		return nil
	}, func(failure error, interrupted bool) (err error) {
		defer func() { restored <- failure == nil && !interrupted && err == nil }()
		if failure != nil {
			l.Log.Warn().Err(failure).Msg("a refill was cut short")
			return nil
		}
		l.upkeep.arrived = received
		if !interrupted {
			err = l.group.Restore(consensus.Member{ID: offer.from, Node: from}, offer.term, received.At, received.Roster)
		}
		if l.upkeep.arrived != nil && err == nil {
			err = l.store.Discard(received)
		}
		l.upkeep.arrived = nil
		return err
	})
	return nil
}

func (h host) Install() error {
	arrived := h.upkeep.arrived
	h.upkeep.arrived = nil
	h.secureHistory(h.store.Progress().Applied.Index)
	if err := h.store.Install(arrived); err != nil {
		return err
	}
	if h.history != nil {
		h.history.Jump(arrived.At.Index, arrived.State.Legend())
	}
	h.astray = false
	h.adopt(arrived.State)
	h.Log.Info().Uint64("index", arrived.At.Index).Int64("messages", arrived.State.Gauges().Total).Msg("refilled from a snapshot")
	return nil
}
