package engine_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

// progressBound is how soon a healthy majority answers, whatever ails the rest.
const progressBound = 5 * time.Second

// ailment is a fault of one node, which the others must ride out.
type ailment struct {
	name   string
	strike func(c *cluster, node string)
	// lasts is how long it goes on once the others have answered.
	lasts time.Duration
}

var ailments = []ailment{
	{"hung disk", (*cluster).hangDisk, 3 * time.Second},
	{"full disk", (*cluster).fillDisk, 2 * leaseLength},
	{"too few files", (*cluster).useUpFiles, 3 * time.Second},
	{"slow links", (*cluster).slowLinks, 3 * time.Second},
	{"long pause", func(c *cluster, node string) { c.pause(node) }, 9 * time.Second},
	{"partition", func(c *cluster, node string) { c.isolate(node) }, time.Second},
	{"power cut", func(c *cluster, node string) { c.tearPower(node) }, time.Second},
}

// checkProgress requires answers when a node falls ill, while it is, and when it returns.
func (s *storm) checkProgress(a ailment) {
	s.amidTraffic(func(keepDoing) {
		s.sleep(between(s.chance, 0, time.Second))
		victim := s.victim()
		a.strike(s.cluster, victim)
		s.requireProgress(victim)
		s.sleep(a.lasts)
		s.requireProgress(victim)
		s.relent()
		s.requireProgress(victim)
	})
	s.settle()
}

// requireProgress has new clients try each spool of several replicas, as those
// that called the ailing node may have to wait for it.
func (s *storm) requireProgress(ailing string) {
	s.locked(func() { s.seen["progress checks"]++ })
	since, healthy := s.time(), without(s.members(), ailing)
	for {
		var stalled []string
		for _, r := range s.records {
			var stored bool
			s.locked(func() { stored = r.lastStored >= since })
			if r.replicated && !stored {
				stalled = append(stalled, r.spool)
				for _, node := range healthy { // A client goes from node to node, and may reach the ailing one before the primary.
					cl := s.newClient(r)
					cl.at = node
					s.callers.Go(cl.send)
				}
			}
		}
		if len(stalled) == 0 {
			return
		}
		require.Less(s.t, s.time()-since, progressBound, "no progress in the spools %v", stalled)
		s.sleep(250 * time.Millisecond)
	}
}

func TestHealthyMajorityAnswersWhateverAilsOneNode(t *testing.T) {
	for _, a := range ailments {
		t.Run(a.name, func(t *testing.T) {
			simulate(t, 2, func(c *cluster) {
				s := newStorm(c)
				s.checkProgress(a)
				s.judge()
				require.NotZero(t, c.seen["sends held to two copies"])
			})
		})
	}
}

func TestQuietPrimaryWhoseDiskHangsIsReplacedAndSaysSo(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		spool, status := c.newSpool("s", engine.Replication{})
		c.put(spool, "before")
		c.sleep(time.Minute)
		frozen := c.node(status.Primary)

		c.hangDisk(status.Primary)
		c.await(progressBound, func() error {
			for _, node := range status.Nodes[1:] {
				if spool = c.spool(node, "s"); spool.Own().Available {
					return nil
				}
			}
			return fmt.Errorf("%s is still the primary", status.Primary)
		})
		c.put(spool, "after")
		require.Equal(t, engine.Health{Problems: []string{"the node's disk has stopped answering"}}, frozen.Health())
		requireKind(t, fault.Unavailable, frozen.Ready(ctx))

		c.repairDisks()
		c.settle()
		require.True(t, frozen.Health().Serving)
		c.requireHolds(c.spool(status.Primary, "s"), "before", "after")
	})
}
