package cluster

import (
	"context"
	"fmt"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/host"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// scrubWait is how long a scrub waits for a replica that is behind.
const scrubWait = 10 * time.Second

// ScrubbedCopy is what a scrub has done for one copy of a spool.
type ScrubbedCopy struct {
	// Node is empty on a lone node. A Standby is no node, and has only its id there.
	Node    string
	Standby bool
	// Problem is why the copy may still hold removed messages, or empty if it holds none.
	Problem string
}

// Scrub has every node remove what is left on its disk of the messages that are gone by
// now, and erase its history of the spool. It lists each node that has a copy or could not
// be asked, and each standby that is known to follow the spool. On a standby, it scrubs that
// alone, as far as it has come.
func (c *Cluster) Scrub(ctx context.Context, s *host.Spool) (copies []ScrubbedCopy, err error) {
	var start scrubStart
	if c.readOnly == nil {
		start, err = startScrub.OnPrimary(ctx, s, struct{}{})
		if err != nil {
			return nil, err
		}
	}
	for _, answer := range askAll(ctx, c, s, scrubReplica, start.Committed) {
		if answer.err != nil {
			copies = append(copies, ScrubbedCopy{Node: answer.node, Problem: answer.err.Error()})
		} else if hasCopy := answer.output; hasCopy {
			copies = append(copies, ScrubbedCopy{Node: answer.node})
		}
	}
	for _, id := range start.Standbys {
		copies = append(copies, ScrubbedCopy{Node: fmt.Sprintf("%x", id), Standby: true, Problem: "a server cannot call its followers; scrub it by its own URL"})
	}
	return copies, nil
}

// scrubStart is what the primary knows as a scrub begins.
type scrubStart struct {
	Committed uint64
	Standbys  []uint64
}

var startScrub = NewRead("start scrub", func(ctx context.Context, s *host.Spool, _ struct{}) (scrubStart, error) {
	r, err := s.Primary(ctx)
	if err != nil {
		return scrubStart{}, err
	}
	return scrubStart{r.Status().Committed, r.Standbys()}, nil
})

// scrubReplica first waits until the replica knows of every removal up to an entry.
var scrubReplica = NewWrite("scrub", func(ctx context.Context, s *host.Spool, through uint64) (hasCopy bool, err error) {
	h, r := s.Host, s.Running()
	if r == nil {
		if names, err := disk.ListIfExists(h.FS, s.Dir()); err != nil || len(names) == 0 {
			return false, err
		}
		return true, fault.New(fault.Unavailable, "its replica is not running")
	}
	for deadline := h.Clock.Elapsed() + scrubWait; !r.CanScrub(through); h.Sleep(ctx, retryPause) {
		if h.Clock.Elapsed() >= deadline || h.Closed() || ctx.Err() != nil {
			return true, fault.New(fault.Unavailable, "its replica has not caught up")
		}
	}
	if err := r.Scrub(ctx); err != nil {
		return true, fault.New(fault.Unavailable, "%v", err)
	}
	return true, nil
})
