package replica

import (
	"fmt"
	"path/filepath"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine/clock"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/commit"
	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/metrics"
	"github.com/bobbin-queue/bobbin/engine/internal/space"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
	"github.com/bobbin-queue/bobbin/engine/settings"
	"github.com/bobbin-queue/bobbin/wal/crypt"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

const spoolDir = "/spool"

// noPeers is the network of a lone node.
type noPeers struct{ Peers }

func (noPeers) PeerStatus(string) (up, staying bool) { return true, true }
func (noPeers) Announce(uint64, bool)                {}

// startLone starts the only replica of a spool, from the files on a disk.
func startLone(t *testing.T, files *disktest.Disk) *Replica {
	guard, err := space.NewGuard(files, spoolDir, clock.System())
	require.NoError(t, err)
	loaded, err := Load(Config{
		Dir: spoolDir, FS: crypt.Files{FS: files}, Clock: clock.System(), Space: guard, Meter: metrics.NewMeter(),
		NotPrimary: fault.New(fault.NotPrimary, "not the primary"), Ended: func(error) {},
	})
	require.NoError(t, err)
	r, err := loaded.Run(Raft{Peers: noPeers{}}, nil)
	require.NoError(t, err)
	t.Cleanup(func() { _ = r.Close() }) // Its disk may have lost power.
	return r
}

// newSpool returns a new disk, and a replica on it that has the queue "q".
func newSpool(t *testing.T) (*disktest.Disk, *Replica) {
	files := disktest.New()
	files.SetCapacity(16 << 20)
	alone := consensus.Membership{Members: []consensus.Member{{ID: 1}}}
	require.NoError(t, store.Create(crypt.Files{FS: files}, spoolDir, store.Bootstrap{ID: 1, Membership: alone}))
	r := startLone(t, files)
	require.NoError(t, r.Transact(t.Context(), func(d *state.Decision) error {
		_, err := d.CreateQueue("q", event.Config{Settings: settings.Default()}, 0)
		return err
	}))
	return files, r
}

func submitSend(t *testing.T, r *Replica, queue string, payload []byte) commit.Future {
	return r.Submit(t.Context(), func(d *state.Decision) error {
		_, err := d.Send(&state.Send{Queue: queue, Messages: []event.Message{{Size: uint32(len(payload)), Payload: payload}}})
		return err
	})
}

func TestSendsThatOneGoroutineSubmitsShareAFewSyncs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const sends, syncTakes = 200, 50 * time.Millisecond
		files, r := newSpool(t)
		var syncs atomic.Int64
		files.Intercept(func(op disktest.Op) error {
			if op.Name == "sync" && filepath.Ext(op.Path) == ".seg" {
				syncs.Add(1)
				time.Sleep(syncTakes)
			}
			return nil
		})

		var futures []commit.Future
		var buffer []byte // Submit keeps no hold on a payload.
		for i := range sends {
			buffer = fmt.Append(buffer[:0], i)
			futures = append(futures, submitSend(t, r, "q", buffer))
			time.Sleep(syncTakes / 100)
		}
		refused := submitSend(t, r, "missing", nil)
		for _, f := range futures {
			require.NoError(t, f.Wait())
		}
		require.Equal(t, fault.QueueNotFound, fault.KindOf(refused.Wait()))
		require.LessOrEqual(t, syncs.Load(), int64(4))

		restarted := startLone(t, files.PowerCut(nil))
		var stored []state.MessageView
		require.NoError(t, restarted.Transact(t.Context(), func(d *state.Decision) (err error) {
			stored, err = d.Messages("q", state.Filter{Limit: sends + 1})
			return err
		}))
		var reading Reading
		restarted.Read(stored, &reading)
		require.Len(t, reading.Payloads, sends)
		for i, payload := range reading.Payloads {
			require.Equal(t, fmt.Sprint(i), string(payload))
		}
	})
}
