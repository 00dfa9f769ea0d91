package load

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"time"
)

const packedBatch = 100

// packing is how a backlog lies in packs, and in what order it is taken.
type packing struct {
	// The queues get so many messages in a run, one queue after another.
	queues, run int
	// apart empties each queue before the next. Otherwise they take turns, a batch each.
	apart bool
}

// drain loads a backlog, has a scrub move it into packs, and times its taking.
func (p packing) drain(ctx context.Context, t *trial) ([]figure, error) {
	batches := max(1, cmp.Or(t.config.Messages, 1_000_000)/packedBatch)
	p.queues = min(p.queues, batches)
	batches -= batches % p.queues
	q, err := t.spread(ctx, p.queues, batches)
	if err != nil {
		return nil, err
	}
	t.queue, t.limit = q, uint64(batches*packedBatch)
	queueOf := func(payload []byte) string { return q.names[int(binary.BigEndian.Uint64(payload))/p.run%p.queues] }
	if _, err := t.sendPipelined(ctx, pipelineDepth, queueOf); err != nil {
		return nil, err
	}
	if _, err := q.Admin().Scrub(ctx, "default", "default"); err != nil {
		return nil, err
	}
	if err := t.checkPacked(); err != nil {
		return nil, err
	}
	for _, index := range p.order(batches) {
		q.waiting <- int32(index)
	}

	start, before := time.Now(), t.server.Usage()
	if err := t.drainWith(ctx, shape{consumers: 4, batch: packedBatch}); err != nil {
		return nil, err
	}
	after := t.server.Usage()
	return []figure{
		{rateUnit, float64(t.limit) / t.lastAck.Sub(start).Seconds()},
		{cpuUnit, (after.CPU - before.CPU).Seconds() * 1e6 / float64(t.limit)},
		{"resident MB", after.Resident / megabyte},
	}, nil
}

// order returns the queue of each receive. Workers know nothing of the order of the sends.
func (p packing) order(batches int) (order []int) {
	queues, batchesEach := rand.Perm(p.queues), batches/p.queues
	if !p.apart {
		return slices.Repeat(queues, batchesEach)
	}
	for _, queue := range queues {
		order = append(order, slices.Repeat([]int{queue}, batchesEach)...)
	}
	return order
}

// checkPacked goes by the size of the packs, as payloads do not compress.
func (t *trial) checkPacked() error {
	var packed uint64
	for path, size := range t.server.Nodes[0].Files() {
		if filepath.Ext(path) == ".pack" {
			packed += uint64(size)
		}
	}
	if payloads := t.limit * uint64(t.ledger.payloadBytes-numberBytes); packed < payloads {
		return fmt.Errorf("the packs have %d bytes, too few for %d of payloads", packed, payloads)
	}
	return nil
}
