package host

import (
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/peer"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

const (
	diskProbeEvery = time.Second
	// hungAfterProbes is how many probes must come due while one is still waiting.
	// They are counted, not timed, so that a paused process does not blame its disk.
	hungAfterProbes = 2

	diskProbeName = "probe"
	diskProbeText = "Bobbin rewrites this file to see that the disk answers. Nothing reads it.\n"
)

// diskWatch is the network of a node in a cluster, cut off while its disk hangs.
//
// A disk that hangs returns no error, and an idle group exchanges no heartbeats,
// so nothing else would tell the other nodes to take over. Once this node falls
// silent they do, and end the calls that they have passed to it.
type diskWatch struct {
	peer.Network
	host *Host
	hung atomic.Bool

	probing sync.WaitGroup
	// file is nil until a probe has made it. Only the running probe uses it.
	file disk.File

	mu sync.Mutex
	// waiting is set while a probe runs, and missed counts those that came due meanwhile.
	waiting, closed bool
	missed          int
	cancel          func()
}

// wrap returns the network that the node's mesh should use.
func (w *diskWatch) wrap(h *Host, network peer.Network) peer.Network {
	w.host, w.Network, w.cancel = h, network, func() {}
	return w
}

func (w *diskWatch) Start(receiver peer.Receiver) {
	w.Network.Start(receiver)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.schedule()
}

// Send carries the pings and the heartbeats.
func (w *diskWatch) Send(address string, packet []byte) {
	if !w.hung.Load() {
		w.Network.Send(address, packet)
	}
}

func (w *diskWatch) Close() {
	w.Network.Close()
	w.mu.Lock()
	w.closed = true
	w.cancel()
	w.mu.Unlock()
	w.probing.Wait()
	if w.file != nil {
		_ = w.file.Close() // It holds nothing of value.
		_ = w.host.FS.Remove(w.path())
	}
}

func (w *diskWatch) path() string { return filepath.Join(w.host.Dir, diskProbeName) }

func (w *diskWatch) schedule() {
	clock := w.host.Clock
	w.cancel = clock.At(clock.Elapsed()+diskProbeEvery, w.tick)
}

func (w *diskWatch) tick() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return
	}
	w.schedule()
	if !w.waiting {
		w.waiting, w.missed = true, 0
		w.probing.Go(w.probe)
		return
	}
	w.missed++
	if w.missed == hungAfterProbes {
		w.hung.Store(true)
		go func() { // The log may be on the same disk.
			w.host.Log.Error().Msg("the disk has stopped answering; the other nodes take over until it does")
		}()
	}
}

func (w *diskWatch) probe() {
	_ = w.write() // An error is an answer too, and the replicas meet it for themselves.
	w.mu.Lock()
	w.waiting = false
	wasHung := w.hung.Swap(false)
	w.mu.Unlock()
	if wasHung {
		w.host.Log.Info().Msg("the disk answers again")
	}
}

func (w *diskWatch) write() error {
	if w.file == nil {
		file, err := w.host.FS.Create(w.path())
		if err != nil {
			return err
		}
		w.file = file
	}
	if _, err := w.file.WriteAt([]byte(diskProbeText), 0); err != nil {
		return err
	}
	return w.file.Sync()
}
