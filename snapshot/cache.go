package snapshot

import "sync"

// recentBlocks is shared by all packs, so that memory does not grow with their
// number. Queues are read in order, so the last few blocks serve most reads.
var recentBlocks blockRing

type blockRing struct {
	mu     sync.Mutex
	blocks [32]*packBlock
	oldest int
}

func (r *blockRing) get(pack *Pack, offset int64) *packBlock {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, block := range r.blocks {
		if block != nil && block.pack == pack && block.offset == offset {
			return block
		}
	}
	return nil
}

func (r *blockRing) add(block *packBlock) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.blocks[r.oldest] = block
	r.oldest = (r.oldest + 1) % len(r.blocks)
}
