package replica

import (
	"sync/atomic"
	"time"
)

// quickSync is the longest that an event loop should wait for the disk, on average. Past
// it, the loop gains more by serving other requests meanwhile than by waking no thread.
const quickSync = time.Millisecond

// inlineCommitter lets an event loop take the loop's steps on its own thread. It implements eventloop.Committer.
type inlineCommitter struct {
	r *Replica
	// syncTime is a moving average, in nanoseconds.
	syncTime atomic.Int64
}

func (c *inlineCommitter) noteSync(took time.Duration) {
	c.syncTime.Store((7*c.syncTime.Load() + int64(took)) / 8)
}

// pays is called under the mutex. A commit that needs other nodes ends on the loop anyway.
func (c *inlineCommitter) pays() bool {
	return !c.r.pipeline.BarriersRequired() && c.syncTime.Load() < int64(quickSync)
}

func (c *inlineCommitter) Wake() { c.r.loop.wake() }

// Commit leaves what has been posted to the loop's own goroutine, as that may be slow.
func (c *inlineCommitter) Commit() {
	r, l := c.r, c.r.loop
	if !l.stepping.TryLock() {
		l.wake()
		return
	}
	defer l.stepping.Unlock()
	if l.failure == nil {
		l.failure = r.source.step()
	}
	if l.failure != nil {
		l.wake()
		return
	}
	r.maintenance.review()
}
