package engine_test

import (
	"context"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/clock"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/memory"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

const (
	dataDir  = "/data"
	spoolDir = "/data/spools/000001"
)

var (
	ctx   = context.Background()
	epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
)

// rig is a node on a disk and a clock that the test controls.
type rig struct {
	memory *memory.Limit
	*engine.Spool
	t                       *testing.T
	disk                    *disktest.Disk
	clock                   *clock.Manual
	plan                    engine.Plan
	node                    *engine.Node
	masterKey, oldMasterKey string
}

// newRig has a disk of 16 MiB, so segments are 512 KiB and 2 MiB are reserved.
func newRig(t *testing.T, plan engine.Plan) *rig {
	r := &rig{t: t, disk: disktest.New(), clock: clock.NewManual(epoch), plan: plan}
	r.disk.SetCapacity(16 << 20)
	require.NoError(t, r.open())
	t.Cleanup(r.abandon)
	return r
}

// withQueue returns a rig with the queue "q".
func withQueue(t *testing.T, edit func(*engine.Settings)) *rig {
	r := newRig(t, engine.Plan{})
	r.create("q", edit)
	return r
}

func (r *rig) openOptions() engine.Options {
	return engine.Options{FS: r.disk, Clock: r.clock, Plan: r.plan, Memory: r.memory, MasterKey: r.masterKey, OldMasterKey: r.oldMasterKey}
}

func (r *rig) open() (err error) {
	if r.node, err = engine.Open(dataDir, r.openOptions()); err == nil {
		r.Spool, err = r.node.Spool(engine.DefaultSpool)
	}
	return err
}

func (r *rig) abandon() {
	if r.node != nil {
		_ = r.node.Close()
	}
}

// powerOff loses every byte that was not synced.
func (r *rig) powerOff() {
	r.disk = r.disk.PowerCut(nil)
	r.abandon()
}

func (r *rig) crash() {
	r.t.Helper()
	r.powerOff()
	require.NoError(r.t, r.open())
}

func (r *rig) create(queue string, edit func(*engine.Settings)) {
	r.t.Helper()
	settings := engine.DefaultSettings()
	if edit != nil {
		edit(&settings)
	}
	_, err := r.CreateQueue(ctx, queue, settings)
	require.NoError(r.t, err)
}

func (r *rig) put(messages ...engine.Message) engine.Receipt {
	r.t.Helper()
	receipt, err := r.Send(ctx, "q", messages...)
	require.NoError(r.t, err)
	return receipt
}

func text(payload string) engine.Message { return engine.Message{Payload: []byte(payload)} }

func (r *rig) take(count int) []engine.Delivery {
	r.t.Helper()
	deliveries, err := r.Receive(ctx, "q", engine.ReceiveOptions{Max: count})
	require.NoError(r.t, err)
	return deliveries
}

func (r *rig) takeOne() engine.Delivery {
	r.t.Helper()
	deliveries := r.take(1)
	require.Len(r.t, deliveries, 1)
	return deliveries[0]
}

func payloads(deliveries []engine.Delivery) (texts []string) {
	for _, d := range deliveries {
		texts = append(texts, string(d.Payload))
	}
	return texts
}

func leases(deliveries []engine.Delivery) (all []engine.Lease) {
	for _, d := range deliveries {
		all = append(all, d.Lease)
	}
	return all
}

func (r *rig) ackAll(deliveries []engine.Delivery) {
	r.t.Helper()
	stale, err := r.AckBatch(ctx, leases(deliveries))
	require.NoError(r.t, err)
	require.Empty(r.t, stale)
}

func (r *rig) stats() engine.Stats {
	r.t.Helper()
	spool, err := r.Describe(ctx)
	require.NoError(r.t, err)
	return spool.Stats
}

func (r *rig) checkpoint(times int) {
	r.t.Helper()
	for range times {
		require.NoError(r.t, r.Checkpoint(ctx))
	}
}

// files lists the spool's files of one kind, oldest first.
func files(t *testing.T, fs *disktest.Disk, suffix string) (paths []string) {
	names, err := fs.List(spoolDir)
	require.NoError(t, err)
	for _, name := range names {
		if filepath.Ext(name) == suffix {
			paths = append(paths, filepath.Join(spoolDir, name))
		}
	}
	return paths
}

func requireKind(t *testing.T, want fault.Kind, err error) {
	t.Helper()
	require.Equal(t, want, fault.KindOf(err), "error: %v", err)
}
