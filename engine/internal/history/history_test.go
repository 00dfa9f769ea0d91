package history

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine/clock"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/space"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/settings"
	"github.com/bobbin-queue/bobbin/wal/crypt"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

var ctx = context.Background()

// journal is a spool's log in memory. It remembers every state that it passed through.
type journal struct {
	t        *testing.T
	clock    *clock.Manual
	state    *state.State
	entries  [][]byte
	images   []*state.Image
	released uint64
}

func newJournal(t *testing.T) *journal {
	j := &journal{t: t, clock: clock.NewManual(time.Unix(1e9, 0)), state: state.New(state.Caps{})}
	j.entries, j.images = [][]byte{nil}, []*state.Image{j.state.Freeze()}
	j.commit(func(d *state.Decision) { d.Takeover(event.Identity{}, false) })
	j.commit(func(d *state.Decision) { _, _ = d.CreateQueue("q", event.Config{Settings: settings.Default()}, 0) })
	return j
}

func (j *journal) commit(command func(*state.Decision)) {
	var d state.Decision
	var entry event.Builder
	d.Begin(j.state, j.Now())
	command(&d)
	for _, ev := range d.Events() {
		entry.Add(ev)
		j.state.Apply(ev)
	}
	j.entries, j.images = append(j.entries, slices.Clone(entry.Finish())), append(j.images, j.state.Freeze())
}

func payloadOf(seq event.Seq) []byte {
	payload := make([]byte, 3000+seq)
	_, _ = rand.NewChaCha8([32]byte{byte(seq)}).Read(payload)
	return payload
}

// step takes ten minutes, sends two messages and removes one.
func (j *journal) step() {
	j.clock.Advance(10 * time.Minute)
	next := j.state.DecodeContext().LastSeq + 1
	j.commit(func(d *state.Decision) {
		send := state.Send{Queue: "q"}
		for _, seq := range []event.Seq{next, next + 1} {
			send.Messages = append(send.Messages, event.Message{Size: uint32(len(payloadOf(seq))), Payload: payloadOf(seq)})
		}
		_, err := d.Send(&send)
		require.NoError(j.t, err)
	})
	j.commit(func(d *state.Decision) { require.NoError(j.t, d.DiscardBySeq("q", []event.Seq{next})) })
}

func (j *journal) Committed() uint64        { return uint64(len(j.entries) - 1) }
func (j *journal) Timeline() event.Timeline { return event.Timeline{} }
func (j *journal) Ages() Ages               { return Ages{Now: j.Now()} }

func (j *journal) Now() event.Instant { return event.Instant(j.clock.Wall().UnixMicro()) }

func (j *journal) Entry(index uint64) ([]byte, error) {
	if index <= j.released {
		return nil, errors.New("released")
	}
	return j.entries[index], nil
}

func (j *journal) WithSnapshot(_ context.Context, use func(Snapshot) error) error {
	return use(Snapshot{j.Committed(), j.images[j.Committed()], func(refs []event.PayloadRef, _ []byte, got func(int, []byte, error)) []byte {
		for i, ref := range refs {
			got(i, payloadOf(ref.Seq), nil)
		}
		return nil
	}})
}

// record returns a recorder that was not started, and so works only when it is called.
func (j *journal) record(dir string, files disk.FS) *Recorder {
	guard, err := space.NewGuard(disk.OS(), filepath.Dir(dir), j.clock)
	require.NoError(j.t, err)
	r := New(Config{Dir: dir, FS: crypt.Files{FS: files}, Clock: j.clock, Space: guard, Source: j},
		Settings{Payloads: true, MaxAge: time.Hour, MaxBytes: 1 << 30}, j.released, j.images[j.released].DecodeContext())
	j.t.Cleanup(r.Close)
	return r
}

func (j *journal) checkpoint(r *Recorder) {
	r.SyncThrough(j.Committed())
	j.released = j.Committed()
}

func encoded(t *testing.T, image *state.Image) (all []byte) {
	require.NoError(t, image.Encode(func(block []byte) error { all = append(all, block...); return nil }))
	return all
}

func (j *journal) requireStateAt(reader *Reader, index uint64) {
	past, err := reader.StateAt(ctx, index)
	require.NoError(j.t, err)
	require.Equal(j.t, encoded(j.t, j.images[index]), encoded(j.t, past.State.Freeze()))
	var want, got []event.Seq
	for ref := range j.images[index].Payloads {
		want = append(want, ref.Seq)
	}
	require.NoError(j.t, past.Payloads(ctx, want, func(seq event.Seq, payload []byte) error {
		require.True(j.t, slices.Equal(payloadOf(seq), payload))
		got = append(got, seq)
		return nil
	}))
	require.Equal(j.t, want, got)
}

func TestACopyGivesEveryStateThatItCovers(t *testing.T) {
	j, target := newJournal(t), t.TempDir()
	r := j.record(t.TempDir(), disk.OS())
	for range 20 {
		j.step()
		require.NoError(t, r.Maintain(ctx))
	}
	j.step()
	require.NoError(t, r.Copy(j.Committed(), func(name string, size int64, content io.Reader) error {
		data, err := io.ReadAll(content)
		require.EqualValues(t, size, len(data))
		return errors.Join(err, os.WriteFile(filepath.Join(target, name), data, 0o600))
	}))
	reader, err := Open(target, crypt.Files{FS: disk.OS()})
	require.NoError(t, err)
	defer reader.Close()
	require.Equal(t, j.Committed(), reader.Last)
	for back := range uint64(7) { // An hour, and the step after it.
		at := j.Now().Add(-time.Duration(back)*10*time.Minute + time.Minute)
		index, err := reader.IndexAt(ctx, at)
		require.NoError(t, err)
		require.Equal(t, j.Committed()-2*back, index)
		j.requireStateAt(reader, index)
		j.requireStateAt(reader, index-1)
	}
	_, err = reader.IndexAt(ctx, j.Now().Add(-2*time.Hour))
	require.Equal(t, fault.NotKept, fault.KindOf(err))
	_, err = reader.StateAt(ctx, 4)
	require.Equal(t, fault.NotKept, fault.KindOf(err))
	_, err = reader.StateAt(ctx, reader.Last+1)
	require.Equal(t, fault.Invalid, fault.KindOf(err))
}

func TestABreakInTheLogIsAGapWithANewBaseAfterIt(t *testing.T) {
	for name, jumps := range map[string]bool{"a snapshot": true, "an entry that cannot be read": false} {
		j := newJournal(t)
		r := j.record(t.TempDir(), disk.OS())
		require.NoError(t, r.Maintain(ctx))
		j.step()
		if j.released = j.Committed(); jumps {
			r.SkipTo(j.released, j.state.DecodeContext())
		}
		reader, err := r.Reader(ctx)
		require.NoError(t, err)
		require.Equal(t, []Gap{{3, 4}}, reader.Gaps(), name)
		_, err = reader.StateAt(ctx, 4)
		require.ErrorContains(t, err, "lacks positions 3 to 4")

		require.NoError(t, r.Maintain(ctx))
		j.step()
		reader, err = r.Reader(ctx)
		require.NoError(t, err)
		j.requireStateAt(reader, 2)
		j.requireStateAt(reader, 6)
	}
}

// crashFS knows what a power cut would leave before each change: the names
// as they stand, and of each file its synced bytes and some of the rest.
type crashFS struct {
	disk.FS
	synced map[string]int64
	before func()
}

func (p *crashFS) Create(path string) (disk.File, error) {
	p.before()
	p.synced[path] = 0
	file, err := p.FS.Create(path)
	return crashFile{file, p, path}, err
}

func (p *crashFS) Open(path string) (disk.File, error) {
	file, err := p.FS.Open(path)
	return crashFile{file, p, path}, err
}

func (p *crashFS) Rename(from, to string) error {
	p.before()
	p.synced[to] = p.synced[from]
	return p.FS.Rename(from, to)
}

func (p *crashFS) Remove(path string) error {
	p.before()
	return p.FS.Remove(path)
}

func (*crashFS) SyncDir(string) error { return nil }

type crashFile struct {
	disk.File
	fs   *crashFS
	path string
}

func (f crashFile) Sync() (err error) {
	f.fs.before()
	f.fs.synced[f.path], err = f.Size()
	return err
}

func (p *crashFS) afterPowerCut(t *testing.T, dir string, chance *rand.Rand) string {
	survivor := t.TempDir()
	names, err := p.List(dir)
	require.NoError(t, err)
	for _, name := range names {
		data, err := os.ReadFile(filepath.Join(dir, name))
		synced := p.synced[filepath.Join(dir, name)]
		data = data[:synced+chance.Int64N(int64(len(data))-synced+1)]
		require.NoError(t, errors.Join(err, os.WriteFile(filepath.Join(survivor, name), data, 0o600)))
	}
	return survivor
}

func TestAPowerCutAtEveryStepLeavesEveryEventOnceAndAStateToUndoFrom(t *testing.T) {
	j, dir, chance, cuts := newJournal(t), t.TempDir(), rand.New(rand.NewPCG(1, 2)), 0
	files := &crashFS{FS: disk.OS(), synced: map[string]int64{}}
	files.before = func() {
		cuts++
		next := j.record(files.afterPowerCut(t, dir, chance), &crashFS{FS: disk.OS(), synced: map[string]int64{}, before: func() {}})
		defer next.Close()
		require.NoError(t, next.Maintain(ctx))
		reader, err := next.Reader(ctx)
		require.NoError(t, err)
		require.LessOrEqual(t, reader.First, max(12, j.Committed())-11, "the last hour is kept")

		var want, got []string
		for index := max(reader.First, 3); index <= j.Committed(); index++ {
			want = append(want, fmt.Sprint(index, map[bool]string{true: " sent sent", false: " discarded"}[index%2 == 1]))
		}
		cursor := Cursor{Position: Position{Entry: max(reader.First, 3)}}
		require.NoError(t, cursor.Read(ctx, reader, func(e Event) error {
			if e.Position.Ordinal <= 1 {
				got = append(got, fmt.Sprint(e.Position.Entry))
			}
			got = append(got, e.Kind)
			return nil
		}))
		require.Equal(t, strings.Join(want, " "), strings.Join(got, " "), "cut %d", cuts)
		j.requireStateAt(reader, max(14, j.Committed())-12)
		j.requireStateAt(reader, j.Committed())
	}
	r := j.record(dir, files)
	require.NoError(t, r.Maintain(ctx))
	for step := range 13 {
		if j.step(); step%2 == 0 {
			j.checkpoint(r)
		}
		require.NoError(t, r.Maintain(ctx))
	}
	reader, err := r.Reader(ctx)
	require.NoError(t, err)
	require.Greater(t, reader.First, uint64(8), "the cuts met no trimming")
	t.Log(cuts, "power cuts")
}

// A replay, a backup or the sender of a snapshot can outlast the replica that it reads from.
func TestAClosedRecorderLeavesItsDirectoryAlone(t *testing.T) {
	j, dir := newJournal(t), filepath.Join(t.TempDir(), "history")
	r := j.record(dir, disk.OS())
	j.checkpoint(r)
	j.step()
	reader, err := r.Reader(ctx)
	require.NoError(t, err)
	r.Close()
	require.NoError(t, os.RemoveAll(dir))

	err = new(Cursor).Read(ctx, reader, func(Event) error { return nil })
	require.NoDirExists(t, dir, "a late read")
	require.Equal(t, fault.Unavailable, fault.KindOf(r.Classify(err)))
	r.SyncThrough(j.Committed())
	require.NoDirExists(t, dir, "a late sync")
	require.Empty(t, r.Warnings())
}
