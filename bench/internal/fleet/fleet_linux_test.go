package fleet

import (
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAHungDiskHoldsBackASyncUntilItResumes(t *testing.T) {
	n := new(Node)
	n.WatchSyncs()
	resume, err := n.HangDisk()
	require.NoError(t, err)
	process, exited := exec.Command("sync", t.TempDir()), make(chan struct{})
	require.NoError(t, n.syncs.start(process, exited))
	go func() {
		err = process.Wait()
		close(exited)
	}()
	select {
	case <-exited:
		t.Error("the sync passed a disk that hangs")
	case <-time.After(200 * time.Millisecond):
	}
	resume()
	<-exited
	require.NoError(t, err)
}

func TestTheConnectionsOfALinkShareItsRate(t *testing.T) {
	network, link := newNetwork(), Link{new(Node), new(Node)}
	restore := network.Throttle(1)
	require.InDelta(t, 1000, network.reserve(link, 1000).Seconds(), 100)
	require.InDelta(t, 2000, network.reserve(link, 1000).Seconds(), 100)
	require.InDelta(t, 1000, network.reserve(link.reverse(), 1000).Seconds(), 100)
	restore()
	require.Zero(t, network.reserve(link, 1000))
}
