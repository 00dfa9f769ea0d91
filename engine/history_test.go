package engine_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/clock"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// pastRig is a rig with the queue "q" in a real directory, which history needs.
type pastRig struct {
	*rig
	dir string
	fs  *brittleFS
}

// brittleFS is the operating system's, with a size, and a switch that breaks history's files.
type brittleFS struct {
	disk.FS
	broken atomic.Bool
	free   atomic.Int64
}

func (f *brittleFS) Space(string) (disk.Space, error) {
	return disk.Space{Free: f.free.Load(), Total: 1 << 30}, nil
}

func (f *brittleFS) Create(path string) (disk.File, error) {
	if f.broken.Load() && strings.Contains(path, "/history/") {
		return nil, syscall.EIO
	}
	return f.FS.Create(path)
}

func newPastRig(t *testing.T, edit func(*engine.HistorySettings)) *pastRig {
	t.Parallel()
	r := &pastRig{&rig{t: t, clock: clock.NewManual(epoch)}, t.TempDir(), &brittleFS{FS: disk.OS()}}
	r.fs.free.Store(1 << 30)
	r.start()
	t.Cleanup(r.abandon)
	if edit != nil {
		require.NoError(t, r.ConfigureHistory(ctx, edit))
	}
	r.create("q", nil)
	return r
}

func withPayloads(s *engine.HistorySettings) { s.KeepPayloads = true }

func (r *pastRig) start() {
	r.t.Helper()
	var err error
	r.node, err = engine.Open(r.dir, engine.Options{FS: r.fs, Clock: r.clock, Plan: r.plan, MasterKey: r.masterKey})
	require.NoError(r.t, err)
	r.Spool, err = r.node.Spool(engine.DefaultSpool)
	require.NoError(r.t, err)
}

// restart lets meanwhile change the files.
func (r *pastRig) restart(meanwhile func()) {
	r.t.Helper()
	require.NoError(r.t, r.node.Close())
	if meanwhile != nil {
		meanwhile()
	}
	r.start()
}

func (r *pastRig) historyFiles(pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(r.dir, "spools", "000001", "history", pattern))
	require.NoError(r.t, err)
	return paths
}

const segmentFiles = "????????????????????"

func (r *pastRig) info() engine.HistoryInfo {
	r.t.Helper()
	info, err := r.History(ctx)
	require.NoError(r.t, err)
	return info
}

// settle waits for the work that history does in the background.
func (r *pastRig) settle() {
	r.t.Helper()
	require.NoError(r.t, r.ConfigureHistory(ctx, func(*engine.HistorySettings) {}))
}

func (r *pastRig) events(query engine.EventQuery) []engine.Event {
	r.t.Helper()
	feed, err := r.Events(ctx, query)
	require.NoError(r.t, err)
	return r.readAll(feed)
}

func (r *pastRig) readAll(feed *engine.Feed) (all []engine.Event) {
	for more := true; more; {
		more = sure(feed.Read(ctx, 0, func(e engine.Event) error {
			all = append(all, e)
			return nil
		}))(r.t)
	}
	return all
}

func (r *pastRig) messageHistory(queue string, id engine.ID) engine.MessageHistory {
	r.t.Helper()
	messageHistory, err := r.MessageHistory(ctx, queue, id, engine.Position{})
	require.NoError(r.t, err)
	return messageHistory
}

func kinds(events []engine.Event) string {
	var all []string
	for _, e := range events {
		all = append(all, e.Kind)
	}
	return strings.Join(all, " ")
}

func noise(count, size int) []engine.Message {
	messages := make([]engine.Message, count)
	for i := range messages {
		messages[i].Payload = make([]byte, size)
		for j := range messages[i].Payload {
			messages[i].Payload[j] = byte(rand.Uint32())
		}
	}
	return messages
}

func TestAMessagesHistoryOutlivesItsMessageItsQueueAndTheLog(t *testing.T) {
	r := newPastRig(t, nil)
	r.create("dead", nil)
	require.NoError(t, r.UpdateQueue(ctx, "q", "", func(s *engine.Settings) { s.DeadLetter = engine.DeadLetter{Queue: "dead", MaxAttempts: 3} }))
	id := r.put(engine.Message{Payload: []byte("hem"), Group: "g", Delay: time.Second}).IDs[0]
	r.clock.Advance(time.Second)
	lease := r.takeOne().Lease
	r.clock.Advance(time.Second)
	_, err := r.Renew(ctx, lease)
	require.NoError(t, errors.Join(err, r.Nack(ctx, lease)))
	r.checkpoint(1)
	r.takeOne()
	r.clock.Advance(5 * time.Minute)
	for range 2 { // The second finds that it has had its last attempt.
		_, err = r.Receive(ctx, "q", engine.ReceiveOptions{Visibility: &engine.Visibility{Timeout: time.Second}})
		require.NoError(t, err)
		r.clock.Advance(time.Second)
	}
	r.create("again", nil)
	_, err = r.StartRedrive(ctx, "dead", "again", 0)
	require.NoError(t, err)
	moved, err := r.Receive(ctx, "again", engine.ReceiveOptions{Wait: time.Second})
	require.NoError(t, errors.Join(err, r.Ack(ctx, moved[0].Lease), r.DeleteQueue(ctx, "q", "")))

	for range 3 {
		messageHistory := r.messageHistory("q", id)
		require.Equal(t, "sent matured leased renewed nacked leased timed_out held timed_out dead_lettered moved", kinds(messageHistory.Events))
		require.True(t, messageHistory.Complete)
		require.Equal(t, messageHistory, r.messageHistory("dead", id))
		require.Equal(t, engine.Event{
			Position: messageHistory.Events[0].Position, Time: epoch, Kind: "sent", Queue: "q", ID: id, State: engine.Delayed, Until: epoch.Add(time.Second), Size: 3, Group: "g",
		}, messageHistory.Events[0])
		require.Equal(t, epoch.Add(2*time.Second), messageHistory.Events[4].Time)
		require.Equal(t, []any{"q", "again", moved[0].ID}, []any{messageHistory.Events[9].OtherQueue, messageHistory.Events[10].OtherQueue, messageHistory.Events[10].NewID})
		require.Equal(t, "sent leased acked", kinds(r.messageHistory("again", moved[0].ID).Events))
		r.restart(nil)
		r.checkpoint(2)
	}
	for _, wrong := range []engine.ID{{Epoch: 1, Seq: 3}, {Epoch: 2, Seq: 1}, {}, moved[0].ID} {
		_, err = r.MessageHistory(ctx, "q", wrong, engine.Position{})
		requireKind(t, fault.MessageNotFound, err)
	}
}

func TestAMessagesHistoryEndsWithThePurgeThatReachedIt(t *testing.T) {
	r := newPastRig(t, nil)
	r.create("other", nil)
	ids := r.put(text("pending"), text("visible")).IDs
	r.takeOne()
	for _, step := range []error{r.Purge(ctx, "other", engine.PurgeOptions{}), r.Checkpoint(ctx), r.Purge(ctx, "q", engine.PurgeOptions{KeepPending: true}), r.Checkpoint(ctx), r.DeleteQueue(ctx, "q", ""), r.Checkpoint(ctx)} {
		require.NoError(t, step)
	}
	require.Equal(t, "sent leased queue_deleted", kinds(r.messageHistory("q", ids[0]).Events))
	require.Equal(t, "sent purged", kinds(r.messageHistory("q", ids[1]).Events))
}

func TestAFeedResumesAnywhereWithNoGapOrRepeat(t *testing.T) {
	r := newPastRig(t, nil)
	live, err := r.Events(ctx, engine.EventQuery{Oldest: true})
	require.NoError(t, err)
	var followed []engine.Event
	for round := range 6 {
		r.put(text("a"), text("b"), text("c"))
		r.ackAll(r.take(2))
		followed = append(followed, r.readAll(live)...)
		if r.clock.Advance(time.Second); round == 2 {
			r.checkpoint(1)
		}
	}
	r.restart(nil)
	all := r.events(engine.EventQuery{Oldest: true})
	require.Equal(t, "epoch_started queue_created"+strings.Repeat(" sent sent sent leased leased acked acked", 6), kinds(all))
	require.Equal(t, all, followed)
	for i, e := range all[:len(all)-1] {
		require.Equal(t, all[i+1:], r.events(engine.EventQuery{After: e.Position}))
	}
	require.Len(t, r.events(engine.EventQuery{Oldest: true, Queue: "q", Kinds: []string{"acked", "epoch_started"}}), 12)
	require.Empty(t, r.events(engine.EventQuery{}))
	_, err = r.Events(ctx, engine.EventQuery{After: engine.Position{Entry: 1000}})
	requireKind(t, fault.Invalid, err)
}

func TestALongFeedComesInSteps(t *testing.T) {
	r := newPastRig(t, withPayloads)
	for range 6 {
		r.put(engine.Message{Payload: make([]byte, 1<<20)})
	}
	feed := sure(r.Events(ctx, engine.EventQuery{Oldest: true, Kinds: []string{"sent"}}))(t)
	count := 0
	require.True(t, sure(feed.Read(ctx, 0, func(engine.Event) error { count++; return nil }))(t))
	require.Len(t, r.readAll(feed), 6-count)
}

func TestHistoryKeepsToItsAge(t *testing.T) {
	r := newPastRig(t, func(s *engine.HistorySettings) { s.MaxAge = 8 * time.Hour })
	var ids []engine.ID
	for range 12 {
		ids = append(ids, r.put(text("a")).IDs...)
		r.checkpoint(1)
		r.clock.Advance(time.Hour)
	}
	r.settle()
	require.Equal(t, epoch.Add(5*time.Hour), r.info().Since)
	require.Equal(t, engine.MessageHistory{}, r.messageHistory("q", ids[4]))
	require.True(t, r.messageHistory("q", ids[5]).Complete)
	_, err := r.Events(ctx, engine.EventQuery{After: engine.Position{Entry: r.info().First - 1}})
	requireKind(t, fault.NotKept, err)

	r.clock.Advance(8 * time.Hour)
	require.Eventually(t, func() bool { return len(r.historyFiles(segmentFiles)) == 1 }, 10*time.Second, time.Millisecond, "its own timer trims an idle spool")
	require.Zero(t, r.info().Bytes)
	require.Empty(t, r.info().Gaps)
}

func TestHistoryKeepsToItsSizeAndCanStillUndo(t *testing.T) {
	r := newPastRig(t, func(s *engine.HistorySettings) { s.KeepPayloads, s.MaxBytes = true, 1<<20 })
	old := r.put(engine.Message{Payload: []byte("old"), Delay: time.Hour})
	for range 40 {
		r.put(noise(10, 10_000)...)
		r.ackAll(r.take(10))
		r.settle()
	}
	require.InDelta(t, 900<<10, r.info().Bytes, 124<<10)
	require.LessOrEqual(t, len(r.historyFiles("*.base")), 3)
	require.Empty(t, r.messageHistory("q", old.IDs[0]).Events)
	require.NoError(t, r.Purge(ctx, "q", engine.PurgeOptions{}))
	r.replay("q", engine.ReplayOptions{Undo: true})
	require.Empty(t, r.take(1), "it keeps its delay")
	r.clock.Advance(time.Hour)
	require.Equal(t, []string{"old"}, payloads(r.take(10)))
}

func TestTurningHistoryOffErasesIt(t *testing.T) {
	r := newPastRig(t, withPayloads)
	before := r.put(text("a")).IDs[0]
	r.checkpoint(1)
	require.NoError(t, r.ConfigureHistory(ctx, func(s *engine.HistorySettings) { s.Enabled = false }))
	r.restart(nil)
	for _, path := range r.historyFiles("0*") {
		require.Empty(t, sure(os.ReadFile(path))(t), path)
	}
	_, err := r.MessageHistory(ctx, "q", before, engine.Position{})
	requireKind(t, fault.HistoryDisabled, err)
	require.ErrorContains(t, err, `"enabled"`)

	require.NoError(t, r.ConfigureHistory(ctx, func(s *engine.HistorySettings) { s.Enabled = true }))
	r.ackAll(r.take(1))
	messageHistory := r.messageHistory("q", before)
	require.Equal(t, "leased acked", kinds(messageHistory.Events))
	require.False(t, messageHistory.Complete)
}

func sure[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		require.NoError(t, err)
		return value
	}
}

func TestHistoryNeedsTheOperatingSystemsFiles(t *testing.T) {
	r := withQueue(t, nil)
	require.False(t, sure(r.History(ctx))(t).Enabled)
	requireKind(t, fault.HistoryDisabled, r.ConfigureHistory(ctx, withPayloads))
	_, err := r.Events(ctx, engine.EventQuery{})
	require.ErrorContains(t, err, "Options.FS")
}

func TestAFailingOrFullDiskLeavesAGapAndStopsNoAck(t *testing.T) {
	for name, fail := range map[string]func(*brittleFS, bool){
		"failing": func(f *brittleFS, on bool) { f.broken.Store(on) },
		"full":    func(f *brittleFS, on bool) { f.free.Store(map[bool]int64{true: 64 << 20, false: 1 << 30}[on]) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newPastRig(t, nil)
			id := r.put(text("a"), text("b")).IDs[1]
			r.checkpoint(1)
			fail(r.fs, true)
			r.clock.Advance(4 * time.Hour) // The next run opens a segment.
			r.ackAll(r.take(1))
			held := r.takeOne()
			r.checkpoint(2)
			require.True(t, r.node.Health().Serving)
			require.Contains(t, fmt.Sprint(r.node.Health().Problems), "history cannot be written")

			fail(r.fs, false)
			r.clock.Advance(time.Second)
			require.NoError(t, r.Ack(ctx, held.Lease))
			r.checkpoint(1)
			r.restart(nil)
			messageHistory := r.messageHistory("q", id)
			require.Equal(t, "sent gap acked", kinds(messageHistory.Events))
			require.False(t, messageHistory.Complete)
			require.Equal(t, []engine.Gap{messageHistory.Events[1].Lost}, r.info().Gaps)
			require.Equal(t, "gap", kinds(r.events(engine.EventQuery{Oldest: true, Queue: "none"})))
		})
	}
}

func TestWhatAStopLeftUnwrittenComesFromTheLog(t *testing.T) {
	r := newPastRig(t, nil)
	r.put(text("a"))
	r.checkpoint(1)
	synced := len(sure(os.ReadFile(r.historyFiles(segmentFiles)[0]))(t))
	for range 3 { // A long group fills runs, which no checkpoint syncs.
		r.put(slices.Repeat([]engine.Message{{Group: strings.Repeat("g", 128)}}, 1100)...)
	}
	want, path := r.events(engine.EventQuery{Oldest: true}), r.historyFiles(segmentFiles)[0]
	written := sure(os.ReadFile(path))(t)
	require.Greater(t, len(written), synced+200)
	for size := synced; size <= len(written); size += (len(written) - synced) / 7 {
		r.restart(func() { require.NoError(t, os.WriteFile(path, written[:size], 0o600)) })
		require.True(t, slices.Equal(want, r.events(engine.EventQuery{Oldest: true})), "cut at %d", size)
	}
}

func TestHistoryFollowsALogThatWentBack(t *testing.T) {
	r := newPastRig(t, withPayloads)
	r.put(text("kept"))
	spool, saved := filepath.Join(r.dir, "spools", "000001"), filepath.Join(t.TempDir(), "copy")
	r.restart(func() { require.NoError(t, os.CopyFS(saved, os.DirFS(spool))) })
	r.put(text("lost"), text("lost"))
	r.ackAll(r.take(3))
	r.checkpoint(1)
	r.restart(func() {
		require.NoError(t, os.RemoveAll(filepath.Join(saved, "history")))
		require.NoError(t, os.Rename(filepath.Join(spool, "history"), filepath.Join(saved, "history")))
		require.NoError(t, errors.Join(os.RemoveAll(spool), os.Rename(saved, spool)))
	})
	r.put(text("new"))
	require.NoError(t, r.Purge(ctx, "q", engine.PurgeOptions{}))
	require.Equal(t, "epoch_started queue_created sent sent purged", kinds(r.events(engine.EventQuery{Oldest: true})))
	r.replay("q", engine.ReplayOptions{Undo: true})
	require.Equal(t, []string{"kept", "new"}, payloads(r.take(10)))
}

func TestADamagedHistoryKeepsNoQueueFromServing(t *testing.T) {
	r := newPastRig(t, withPayloads)
	id := r.put(text("a")).IDs[0]
	r.checkpoint(1)
	require.NoError(t, r.Purge(ctx, "q", engine.PurgeOptions{}))
	index := r.historyFiles("index")[0]
	content := sure(os.ReadFile(index))(t)
	content[8] = 2
	r.restart(func() { require.NoError(t, os.WriteFile(index, content, 0o600)) })
	r.put(text("b"))
	r.checkpoint(1)
	_, err := r.MessageHistory(ctx, "q", id, engine.Position{})
	requireKind(t, fault.Unavailable, err)
	require.Contains(t, fmt.Sprint(r.node.Health().Problems), "run the release that wrote it")
	require.Equal(t, content, sure(os.ReadFile(index))(t))

	r.restart(func() {
		for _, path := range r.historyFiles("*") {
			require.NoError(t, os.WriteFile(path, noise(1, 300)[0].Payload, 0o600))
		}
	})
	require.Equal(t, []string{"b"}, payloads(r.take(1)))
	require.False(t, r.messageHistory("q", id).Complete)
	_, err = r.PlanReplay(ctx, "q", engine.ReplayOptions{Undo: true})
	requireKind(t, fault.NotKept, err)
}

func TestAQuietSpoolHasNoHistoryFilesAndADeletedOneLeavesNone(t *testing.T) {
	r := newPastRig(t, nil)
	r.put(text("a"))
	r.clock.Advance(time.Hour)
	r.restart(nil)
	require.Empty(t, r.historyFiles("*"))

	account := sure(r.node.Account(engine.DefaultAccount))(t)
	require.NoError(t, sure(account.CreateSpool("side"))(t).ConfigureHistory(ctx, withPayloads))
	require.NotEmpty(t, sure(filepath.Glob(filepath.Join(r.dir, "spools", "000002", "history", "*")))(t))
	require.NoError(t, account.DeleteSpool("side"))
	require.Empty(t, sure(filepath.Glob(filepath.Join(r.dir, "spools", "000002", "*")))(t))
}
