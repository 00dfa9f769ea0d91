package engine_test

import (
	"archive/zip"
	"io/fs"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/admin"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

// The archive has three clusters that the first release left after a power cut.
// In each, spool "s" has the message "on both", and these members.
const (
	witnessArchive                     = "testdata/witnesses.zip"
	firstCopy, secondCopy, witnessNode = "n2", "n1", "n3"
)

const (
	wholeSpool = "whole"
	// degradedSpool has the message "on one", which the second copy lacks.
	degradedSpool = "degraded"
	// shrinkingSpool has been set to one replica, and the second copy has its own removal in its log.
	shrinkingSpool = "shrinking"
)

// withWitness gives a test the machines of one of those clusters, switched off.
func withWitness(t *testing.T, name string, seed uint64, test func(*cluster)) {
	archive := must(zip.OpenReader(witnessArchive))
	defer archive.Close()
	simulate(t, seed, func(c *cluster) {
		for _, node := range threeNodes {
			c.load(node, must(fs.Sub(archive, name+"/"+node)))
		}
		c.list(threeNodes...)
		test(c)
	})
}

func (c *cluster) requireThreeCopies(texts ...string) {
	c.t.Helper()
	c.settle()
	spool := c.awaitServing(threeNodes...)
	c.requireHolds(spool, texts...)
	for _, text := range texts {
		require.Equal(c.t, 3, c.copiesOf(text), text)
	}
	for _, node := range threeNodes {
		require.Empty(c.t, c.spool(node, "s").RecordedWitness())
	}
}

func TestWitnessIsReplacedByAFullCopy(t *testing.T) {
	for name, texts := range map[string][]string{wholeSpool: {"on both"}, degradedSpool: {"on both", "on one"}} {
		withWitness(t, name, 1, func(c *cluster) {
			c.start(threeNodes...)
			c.putTwice(c.awaitServing(threeNodes...), "after the upgrade")
			c.requireThreeCopies(append(texts, "after the upgrade")...)
		})
	}
}

func TestWitnessIsReplacedWhileTheOtherCopyIsAway(t *testing.T) {
	withWitness(t, degradedSpool, 1, func(c *cluster) {
		c.start(firstCopy, witnessNode)
		spool, _ := c.primaryAmong("s", firstCopy)
		requireKind(t, fault.Unavailable, errOf(spool.Send(ctx, "q", text("refused"))))

		c.awaitServing(firstCopy)
		require.Equal(t, 2, c.copiesOf("on one"))
		c.putTwice(spool, "after the upgrade")
		c.start(secondCopy)
		c.requireThreeCopies("on both", "on one", "after the upgrade")
	})
}

func TestWitnessNeverStandsInForTheOnlyCopy(t *testing.T) {
	withWitness(t, degradedSpool, 1, func(c *cluster) {
		c.start(secondCopy, witnessNode)
		for range 100 { // The witness has the longer log, and the copy lacks a message.
			c.sleep(100 * time.Millisecond)
			require.False(t, c.spool(witnessNode, "s").Own().Available)
			require.False(t, c.spool(secondCopy, "s").Own().Available)
		}
		require.NoError(t, c.spool(witnessNode, "s").Replicas().Rescue(ctx, witnessNode, func(found admin.RecoveryPoint) bool {
			require.False(t, found.HasCopy)
			return false
		}))
		c.start(firstCopy)
		c.requireThreeCopies("on both", "on one")
	})
}

func TestReplacingAWitnessOutlastsAPowerCutAtAnyMoment(t *testing.T) {
	for seed := range uint64(12) {
		withWitness(t, degradedSpool, seed, func(c *cluster) {
			c.start(threeNodes...)
			c.sleep(time.Duration(seed) * 130 * time.Millisecond)
			lost := threeNodes[seed%3]
			c.tearPower(lost)
			c.sleep(5 * time.Second)
			c.start(lost)
			c.requireThreeCopies("on both", "on one")
		})
	}
}

func TestRemovedCopyCannotPutTheWitnessAheadOfTheLastOne(t *testing.T) {
	withWitness(t, shrinkingSpool, 1, func(c *cluster) {
		c.start(secondCopy, witnessNode)
		c.sleep(10 * time.Second)
		c.block([]string{firstCopy}, []string{secondCopy})
		c.start(firstCopy)
		c.requireHolds(c.awaitServing(firstCopy), "on both")
	})
}

func TestWitnessThatAnOlderNodePutsBackIsReplacedAgain(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		spool, _ := c.newSpool("s", engine.Replication{Replicas: 2})
		c.put(spool, "kept")
		require.NoError(t, spool.PlaceWithWitness())
		c.sleep(time.Second)
		c.requireThreeCopies("kept")
	})
}
