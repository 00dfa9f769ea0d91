package engine_test

import (
	"archive/zip"
	"encoding/json"
	"fmt"
	"io/fs"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
)

// formatOneCluster starts two of the three nodes that the release of format 1
// left. The cluster writes that format until the third, which it returns, starts.
func formatOneCluster(c *cluster) (absent string) {
	c.t.Helper()
	archive := must(zip.OpenReader(specimenDir + "/1.zip"))
	defer archive.Close()
	var left expectation
	require.NoError(c.t, json.Unmarshal(must(fs.ReadFile(archive, "cluster.json")), &left))
	for _, name := range threeNodes {
		c.load(name, must(fs.Sub(archive, name)))
		c.machines[name].skew = left.At.Sub(epoch)
	}
	c.list(threeNodes...)
	c.start(threeNodes[:2]...)
	c.await(settleBound, func() error {
		for _, name := range threeNodes[:2] {
			if err := c.node(name).Ready(ctx); err != nil {
				return err
			}
		}
		return nil
	})
	return threeNodes[2]
}

func (c *cluster) awaitFormat(want event.Format, names ...string) {
	c.t.Helper()
	c.await(settleBound, func() error {
		for _, name := range names {
			if got := c.node(name).Format(); got != want {
				return fmt.Errorf("%s writes format %d", name, got)
			}
		}
		return nil
	})
}

func TestANewClusterWritesTheNewestFormatFromItsStart(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		for _, name := range threeNodes {
			require.Equal(c.t, event.NewestFormat, c.node(name).Format())
		}
	})
}

func TestTheFormatRisesOnlyOnceEveryMemberIsKnownToReadIt(t *testing.T) {
	for name, finish := range map[string]func(c *cluster, absent string){
		"it starts": func(c *cluster, absent string) { c.start(absent) },
		"it is removed": func(c *cluster, absent string) {
			for try := 0; try < 100 && must(c.node(threeNodes[0]).Cluster().RemoveNode(ctx, absent)) > 0; try++ {
				c.sleep(100 * time.Millisecond)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, 1, func(c *cluster) {
				absent := formatOneCluster(c)
				c.sleep(5 * time.Second)
				format := c.node(threeNodes[0]).Format()
				require.Equal(c.t, event.Format1, format)
				refusal := format.Require(event.Format2, "a new feature")
				require.Equal(c.t, fault.Unavailable, fault.KindOf(refusal))
				require.ErrorContains(c.t, refusal, "a new feature needs format 2, and the cluster writes format 1 until every node has been upgraded")

				finish(c, absent)
				c.awaitFormat(event.NewestFormat, threeNodes[:2]...)
			})
		})
	}
}
