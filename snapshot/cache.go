package snapshot

import "sync"

// maxCachedBytes is enough for 1,000 queues whose messages of 256 bytes are interleaved,
// if each takes 100 in its turn. Past it, more and more reads cost a block of their own.
const maxCachedBytes = 32 << 20

// cache is shared by all packs, so that memory does not grow with their number.
var cache = blockCache{blocks: map[blockID]*packBlock{}}

// blockCache holds the blocks that have been read in part. Most values are read once, so a
// block leaves when it has served as many reads as it has items. A backlog that is taken
// in order thus keeps the cache nearly empty.
type blockCache struct {
	mu     sync.Mutex
	blocks map[blockID]*packBlock
	bytes  int
}

type blockID struct {
	pack uint64
	row  int
}

// use counts a read of a block, and returns nil if it is not cached.
func (c *blockCache) use(id blockID) *packBlock {
	c.mu.Lock()
	defer c.mu.Unlock()
	block := c.blocks[id]
	if block == nil {
		return nil
	}
	block.reads++
	if block.reads >= len(block.items) {
		c.remove(id, block)
	}
	return block
}

// add takes a block that has been loaded for one read.
func (c *blockCache) add(id blockID, block *packBlock) {
	if len(block.items) <= 1 || block.bytes() > maxCachedBytes {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if other := c.blocks[id]; other != nil {
		block.reads = other.reads
		c.remove(id, other)
	}
	block.reads++
	if block.reads >= len(block.items) {
		return
	}
	c.makeRoom(block.bytes())
	c.blocks[id] = block
	c.bytes += block.bytes()
}

// makeRoom evicts in the map's order, which is random. Queues that take turns pass over the
// same blocks again and again, so the oldest block is the one that is needed next.
func (c *blockCache) makeRoom(bytes int) {
	for id, block := range c.blocks {
		if c.bytes+bytes <= maxCachedBytes {
			return
		}
		c.remove(id, block)
	}
}

// forget drops the blocks of a pack.
func (c *blockCache) forget(pack uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, block := range c.blocks {
		if id.pack == pack {
			c.remove(id, block)
		}
	}
}

func (c *blockCache) remove(id blockID, block *packBlock) {
	delete(c.blocks, id)
	c.bytes -= block.bytes()
}
