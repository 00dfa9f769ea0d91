package consensus

import (
	pb "go.etcd.io/raft/v3/raftpb"
)

// Raft reads the entries that a follower lacks on the goroutine that also commits,
// and again each time it retries. So it is given only those that are in memory.
// Older ones are read by the Host in the background, a batch at a time, and Raft
// finds them here when it next asks.

const (
	// maxBatchBytes is read for one follower at most once a tick.
	maxBatchBytes = 8 << 20
	// entryOverhead is what an entry counts for beyond its data.
	entryOverhead = 32
)

// Batch is a run of committed entries, read back for a follower that is behind.
type Batch struct {
	follower, from, through uint64
	// entries is empty if the first could not be read.
	entries []*pb.Entry
}

// Read fills the batch, as far as the log can be read. Any goroutine may call it.
func (b *Batch) Read(log Log) {
	for index, bytes := b.from, 0; index <= b.through && bytes < maxBatchBytes; index++ {
		entry, err := log.Entry(index)
		if err != nil {
			return // The follower gets a snapshot once it needs this entry.
		}
		b.entries = append(b.entries, entry.forRaft())
		bytes += len(entry.Data) + entryOverhead
	}
}

// answers reports whether the batch has an entry, or has found it unreadable.
func (b *Batch) answers(index uint64) bool {
	return b != nil && (index == b.from || (index > b.from && index < b.from+uint64(len(b.entries))))
}

// catchUp is a leader's work on a follower that lacks entries which have left memory.
type catchUp struct {
	batch *Batch
	// reading is set while the Host has a batch for it, and readThisTick until the next tick.
	reading, readThisTick bool
}

// readForFollowers drops the batches that have served, and asks for the next.
func (g *Group) readForFollowers() {
	for f := range g.eachFollower {
		through := g.storage.lastOnDiskOnly()
		if f.match >= through || !f.streaming || f.silentTicks >= lagTicks {
			f.batch = nil
			continue
		}
		if f.next > through || f.reading || f.readThisTick || f.batch.answers(f.next) {
			continue
		}
		f.batch, f.reading, f.readThisTick = nil, true, true
		g.Host.ReadBatch(&Batch{follower: f.ID, from: f.next, through: through})
	}
}

// BatchRead reports the end of a Host's ReadBatch.
func (g *Group) BatchRead(batch *Batch) (err error) {
	defer catchUnreadable(&err)
	f := g.followers[batch.follower]
	if f == nil {
		return nil
	}
	g.Wake()
	f.batch, f.reading = batch, false
	if !f.streaming || f.silentTicks > 1 {
		return nil
	}
	// Raft tries to send entries when a follower answers a heartbeat. Making up such an
	// answer saves the wait for the next real one.
	_ = g.node.Step(&pb.Message{Type: pb.MsgHeartbeatResp.Enum(), From: &f.ID, To: &g.Self.ID, Term: new(g.vote.Term)}) // The follower is known.
	return nil
}

// batchFor returns nil if no batch answers for an entry.
func (g *Group) batchFor(index uint64) *Batch {
	for f := range g.eachFollower {
		if f.batch.answers(index) {
			return f.batch
		}
	}
	return nil
}
