package engine_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/clock"
	"github.com/bobbin-queue/bobbin/snapshot"
	"github.com/bobbin-queue/bobbin/wal/archive"
	"github.com/bobbin-queue/bobbin/wal/crypt"
	"github.com/bobbin-queue/bobbin/wal/disk"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

// The process shares its zstd codecs. If a bubble made their channels, no other
// test could use them.
var warmCodecs = sync.OnceValue(func() error { return errors.Join(warmSnapshots(), warmHistory()) })

func warmHistory() error {
	dir, err := os.MkdirTemp("", "warm")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	log := archive.New(dir, crypt.Files{FS: disk.OS()})
	err = log.Append(archive.Span{First: 1, Last: 1}, make([]byte, 4096), nil)
	for _, unread := range log.Scan(1, 1, func(archive.Span) bool { return true }) {
		err = errors.Join(err, unread)
	}
	return errors.Join(err, log.Close())
}

func warmSnapshots() error {
	fs := disktest.New()
	if err := fs.MakeDir("/"); err != nil {
		return err
	}
	if err := snapshot.WriteCheckpoint(context.Background(), crypt.Files{FS: fs}, "/warm", func(put func([]byte) error) error { return put(make([]byte, 4096)) }); err != nil {
		return err
	}
	return snapshot.ReadCheckpoint(crypt.Files{FS: fs}, "/warm", func([]byte) error { return nil })
}

// inBubble lets a test wait for background work with synctest.Wait, and turns
// a call that would hang into a failure.
func inBubble(t *testing.T, test func(*testing.T)) {
	require.NoError(t, warmCodecs())
	synctest.Test(t, test)
}

func runInBubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { inBubble(t, test) })
}

// pass lets time go by, and all that it sets off come to rest. It needs a bubble.
func (r *rig) pass(d time.Duration) {
	synctest.Wait()
	r.clock.Advance(d)
	synctest.Wait()
}

// idle leaves the spool alone for long enough to give back space.
func (r *rig) idle() {
	for range 10 {
		r.pass(3 * time.Second)
	}
}

// rigOn does not open the node, since that may be the step under test.
func rigOn(t *testing.T, fs *disktest.Disk) *rig {
	r := &rig{t: t, disk: fs, clock: clock.NewManual(epoch)}
	t.Cleanup(r.abandon)
	return r
}

// smallRig has the queue "q" on a disk of 2 MiB, so that little traffic rolls
// its 64 KiB segments and brings checkpoints due.
func smallRig(t *testing.T) *rig {
	r := rigOn(t, disktest.New())
	r.disk.SetCapacity(2 << 20)
	require.NoError(t, r.open())
	r.create("q", nil)
	return r
}

func (r *rig) shutDown() {
	r.t.Helper()
	require.NoError(r.t, r.node.Close())
}

func (r *rig) restart() {
	r.t.Helper()
	r.shutDown()
	require.NoError(r.t, r.open())
}

// bulky is a message that compression cannot shrink, and that its number alone reproduces.
func bulky(number, size int) engine.Message {
	var seed [32]byte
	copy(seed[:], fmt.Sprint(number))
	payload := make([]byte, size)
	_, _ = rand.NewChaCha8(seed).Read(payload)
	return engine.Message{Payload: payload}
}

func (r *rig) list(queue string) (all []engine.MessageInfo) {
	r.t.Helper()
	for query, more := (engine.MessageQuery{}), true; more; {
		page, follows, err := r.Messages(ctx, queue, query)
		require.NoError(r.t, err)
		if all, more = append(all, page...), follows; more {
			query.After = page[len(page)-1].ID
		}
	}
	return all
}

// held reads every payload of "q", whatever its state, and changes nothing.
func (r *rig) held() map[engine.ID]string {
	r.t.Helper()
	held := map[engine.ID]string{}
	for _, m := range r.list("q") {
		_, payload, err := r.Inspect(ctx, m.Handle)
		require.NoError(r.t, err)
		held[m.ID] = string(payload)
	}
	return held
}

// sparseBacklog spreads a few live messages over several segments, and returns them.
func (r *rig) sparseBacklog() map[engine.ID]string {
	r.t.Helper()
	live := map[engine.ID]string{}
	for i := range 8 {
		survivor := bulky(i, 300)
		survivor.Delay = time.Hour
		live[r.put(survivor, bulky(-1, 20<<10)).IDs[0]] = string(survivor.Payload)
	}
	r.ackAll(r.take(8))
	return live
}

// contents is every file under the data directory.
func contents(fs *disktest.Disk) map[string]string {
	all := map[string]string{}
	for paths := []string{dataDir}; len(paths) > 0; paths = paths[1:] {
		names, notDir := fs.List(paths[0])
		if notDir != nil {
			all[paths[0]] = string(fs.Bytes(paths[0]))
		}
		for _, name := range names {
			paths = append(paths, filepath.Join(paths[0], name))
		}
	}
	return all
}

func changesDisk(op disktest.Op) bool {
	return !slices.Contains([]string{"open", "read", "list", "space", "lock"}, op.Name)
}

func syncsLog(op disktest.Op) bool { return op.Name == "sync" && filepath.Ext(op.Path) == ".seg" }

// count tallies the chosen disk operations from now on.
func (r *rig) count(chosen func(disktest.Op) bool) *atomic.Int64 {
	seen := new(atomic.Int64)
	r.disk.Intercept(func(op disktest.Op) error {
		if chosen(op) {
			seen.Add(1)
		}
		return nil
	})
	return seen
}

// failWhen makes the chosen disk operations fail from now on.
func (r *rig) failWhen(chosen func(disktest.Op) bool) {
	r.disk.Intercept(func(op disktest.Op) error {
		if chosen(op) {
			return syscall.EIO
		}
		return nil
	})
}

const longPoll = 20 * time.Second

type polled struct {
	deliveries []engine.Delivery
	err        error
}

// park starts a receive on "q", and returns once it waits. It needs a bubble.
func (r *rig) park(options engine.ReceiveOptions) <-chan polled {
	r.t.Helper()
	options.Wait = longPoll
	spool, answer := r.Spool, make(chan polled, 1)
	go func() {
		deliveries, err := spool.Receive(ctx, "q", options)
		answer <- polled{deliveries, err}
	}()
	synctest.Wait()
	require.Empty(r.t, answer, "the receive did not wait")
	return answer
}

func (r *rig) delivered(answer <-chan polled) []string {
	r.t.Helper()
	synctest.Wait()
	require.NotEmpty(r.t, answer, "the receive still waits")
	got := <-answer
	require.NoError(r.t, got.err)
	return payloads(got.deliveries)
}
