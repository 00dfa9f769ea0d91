package engine_test

import (
	"archive/zip"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/admin"
	"github.com/bobbin-queue/bobbin/engine/clock"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/history"
	"github.com/bobbin-queue/bobbin/engine/internal/shipping"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
	"github.com/bobbin-queue/bobbin/wal/crypt"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// A specimen is what one version wrote: the directories of a lone node and of
// three in a cluster, a backup, and what each held. It is never changed or removed.
const specimenDir = "testdata/specimens"

// expectation has a place in each list for each spool.
type expectation struct {
	At              time.Time
	Catalog         any
	Queues, History []any
	Tokens          []tokens
}

type tokens struct {
	Lease, Hold engine.Lease
	Claim       engine.ClaimID `json:",string"`
}

func eachSpecimen(t *testing.T, use func(name string, files fs.FS)) {
	paths := must(filepath.Glob(specimenDir + "/*.zip"))
	require.NotEmpty(t, paths)
	for _, path := range paths {
		archive := must(zip.OpenReader(path))
		use(filepath.Base(path), archive)
		require.NoError(t, archive.Close())
	}
}

func TestWhatEveryVersionWroteOpensWhole(t *testing.T) {
	eachSpecimen(t, func(name string, files fs.FS) { t.Run(name, func(t *testing.T) { checkSpecimen(t, files) }) })
}

func unpack(t *testing.T, files fs.FS, name string) (dir string) {
	dir = t.TempDir()
	require.NoError(t, os.CopyFS(dir, must(fs.Sub(files, name))))
	return dir
}

func checkSpecimen(t *testing.T, files fs.FS) {
	var lone, clustered expectation
	require.NoError(t, json.Unmarshal(must(fs.ReadFile(files, "lone.json")), &lone))
	require.NoError(t, json.Unmarshal(must(fs.ReadFile(files, "cluster.json")), &clustered))
	options := engine.Options{Clock: clock.NewManual(lone.At)}
	open := func(dir string) []*engine.Spool {
		must(options.Directory(dir).Verify(func(found admin.Finding) { t.Errorf("%+v", found) }))
		node := must(engine.Open(dir, options))
		t.Cleanup(func() { require.NoError(t, node.Close()) })
		requireWithin(t, "catalog", lone.Catalog, asJSON(catalogOf(node)))
		require.NotNil(t, node.KeyWithSecret([]byte(secretOf("live"))))
		require.Len(t, node.Spools(), len(lone.Queues))
		return node.Spools()
	}
	restore := func(rewind admin.Rewind) []*engine.Spool {
		dir := t.TempDir()
		must(options.Directory(dir).Restore(ctx, bytes.NewReader(must(fs.ReadFile(files, "backup"))), rewind))
		return open(dir)
	}

	var purge engine.Event
	for i, spool := range open(unpack(t, files, "lone")) {
		events := historyOf(spool)
		requireWithin(t, "history", lone.History[i], asJSON(events))
		requireAsLeft(t, spool, lone, i)
		purge = events[slices.IndexFunc(events, func(e engine.Event) bool { return e.Kind == "purged" })]
		undo := must(spool.PlanReplay(ctx, "purged", engine.ReplayOptions{Undo: true}))
		must(undo.Run(ctx, func(engine.ReplayProgress) error { return nil }))
		undo.Close()
		for _, unpurged := range []*engine.Spool{spool, restore(admin.Rewind{Spool: spool.Name(), Before: purge.Position.Entry})[i]} {
			require.Equal(t, []string{"purged"}, payloads(must(unpurged.Receive(ctx, "purged", engine.ReceiveOptions{}))))
		}
	}
	for i, spool := range restore(admin.Rewind{}) {
		requireAsLeft(t, spool, lone, i)
	}
	simulate(t, 1, func(c *cluster) {
		for _, name := range threeNodes {
			c.load(name, must(fs.Sub(files, name)))
			c.machines[name].skew = clustered.At.Sub(epoch)
		}
		c.form(threeNodes...)
		c.locked(func() { // Only the witness of specimen 1, on n3, needs a refill.
			require.LessOrEqual(c.t, c.seen["logged: refilled from a snapshot"], 1)
			require.Empty(c.t, c.machines["n1"].refilled)
			require.Empty(c.t, c.machines["n2"].refilled)
		})
		spool, _ := c.primaryAmong("s", threeNodes...)
		requireAsLeft(c.t, spool, clustered, 0)
	})
	if backup, err := fs.ReadFile(files, "encrypted.backup"); err == nil { // Format 1 had no encryption.
		checkEncrypted(t, unpack(t, files, "encrypted"), backup)
	}
}

func checkEncrypted(t *testing.T, dir string, backup []byte) {
	options, restored := engine.Options{Clock: clock.NewManual(epoch), MasterKey: firstKey}, t.TempDir()
	must(options.Directory(restored).Restore(ctx, bytes.NewReader(backup), admin.Rewind{}))
	for _, from := range []string{dir, restored} {
		node := must(engine.Open(from, options))
		spool := must(node.Spool(engine.DefaultSpool))
		require.Equal(t, []string{"packed", "logged"}, payloads(must(spool.Receive(ctx, "q", engine.ReceiveOptions{Max: 3}))))
		if from == dir {
			undo := must(spool.PlanReplay(ctx, "purged", engine.ReplayOptions{Undo: true}))
			must(undo.Run(ctx, func(engine.ReplayProgress) error { return nil }))
			undo.Close()
			require.Equal(t, []string{"purged"}, payloads(must(spool.Receive(ctx, "purged", engine.ReceiveOptions{}))))
		}
		require.NoError(t, node.Close())
	}
}

func (c *cluster) load(name string, files fs.FS) {
	into := c.machines[name].disk
	require.NoError(c.t, fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return cmp.Or(err, into.MakeDir(filepath.Join(dataDir, path)))
		}
		return disk.Replace(into, filepath.Join(dataDir, path), func(w io.Writer) error { return errOf(w.Write(must(fs.ReadFile(files, path)))) })
	}))
}

// requireAsLeft also uses what no listing shows: tokens, remembered keys, and the order of a group.
func requireAsLeft(t *testing.T, s *engine.Spool, want expectation, place int) {
	requireWithin(t, s.Name(), want.Queues[place], asJSON(queuesOf(s)))
	held := want.Tokens[place]
	require.NoError(t, s.Ack(ctx, held.Lease))
	require.Len(t, must(s.FindClaim(ctx, "claims", held.Claim)).Messages, 1)
	require.Len(t, must(s.Send(ctx, "work", engine.Message{DedupKey: "remembered"})).Duplicates, 1)
	require.True(t, must(s.SendOnce(ctx, "work", "remembered", text("once"))).Repeat)
	hold := engine.ReceiveOptions{Visibility: &engine.Visibility{Timeout: time.Hour}}
	require.Empty(t, must(s.Receive(ctx, "fifo", hold)))
	require.NoError(t, ackHold(s, "fifo", held.Hold))
	require.Equal(t, []string{"second"}, payloads(must(s.Receive(ctx, "fifo", hold))))
}

func catalogOf(node *engine.Node) (all []any) {
	for _, account := range node.Accounts() {
		all = append(all, account.Info(), account.Keys())
		for _, spool := range account.Spools() {
			all = append(all, spool.Name(), spool.UID(), must(spool.History(ctx)).HistorySettings)
		}
	}
	acts, _, err := node.Acts(ctx, engine.AuditQuery{})
	for _, act := range must(acts, err) {
		all = append(all, act)
	}
	return all
}

func queuesOf(s *engine.Spool) map[string]any {
	all := map[string]any{}
	queues, _, err := s.Queues(ctx, engine.QueueQuery{})
	for _, q := range must(queues, err) {
		messages := must(s.Read(ctx, q.Name, engine.MessageQuery{}))
		for i := range messages {
			messages[i].Age = 0
		}
		q.Stats.SampledAt = time.Time{}
		schedules, _, err := s.Schedules(ctx, q.Name, "", 0)
		all[q.Name] = map[string]any{
			"queue": q, "tag": q.Properties.Get("tag"), "messages": messages, "tasks": must(s.Redrives(ctx, q.Name)), "schedules": must(schedules, err),
		}
	}
	topics, _, err := s.Topics(ctx, engine.TopicQuery{})
	for _, topic := range must(topics, err) {
		subscriptions, _, err := s.Subscriptions(ctx, engine.Source{Topic: topic.Name}, "", 0)
		all["topic "+topic.Name] = map[string]any{"topic": topic, "subscriptions": must(subscriptions, err)}
	}
	for _, target := range must(s.PushTargets(ctx)) {
		all["push "+target.Key] = []any{target.Push.URL, target.Backlog}
	}
	return all
}

func historyOf(s *engine.Spool) []engine.Event {
	_, _, events, err := s.OwnHistory(ctx)
	return must(events, err)
}

func asJSON(value any) (generic any) {
	err := json.Unmarshal(must(json.Marshal(value)), &generic)
	return must(generic, err)
}

// renamedFields gives today's names for the Go fields that a specimen's lists call otherwise.
var renamedFields = map[string]string{"Holds": "Receives", "FirstHeldAt": "FirstReceivedAt"}

// requireWithin lets a later version show more of a thing than the one that wrote it.
func requireWithin(t *testing.T, path string, want, got any) {
	switch want := want.(type) {
	case map[string]any:
		require.IsType(t, want, got, path)
		for key := range want {
			requireWithin(t, path+"."+key, want[key], got.(map[string]any)[cmp.Or(renamedFields[key], key)])
		}
	case []any:
		require.Len(t, got, len(want), path)
		for i := range want {
			requireWithin(t, fmt.Sprintf("%s[%d]", path, i), want[i], got.([]any)[i])
		}
	default:
		require.Equal(t, want, got, path)
	}
}

// declared finds a pattern's group in the source below some directories.
func declared(t *testing.T, pattern string, dirs ...string) (found []string) {
	for _, dir := range dirs {
		require.NoError(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			if filepath.Ext(path) == ".go" && !must(filepath.Match("*_test.go", filepath.Base(path))) {
				for _, match := range regexp.MustCompile(pattern).FindAllSubmatch(must(os.ReadFile(path)), -1) {
					found = append(found, string(match[1]))
				}
			}
			return err
		}))
	}
	require.NotEmpty(t, found)
	return found
}

// A release that adds a kind of event, record or file fails this until it adds a specimen.
func TestTheSpecimensHoldEveryKindOfEventAndFile(t *testing.T) {
	var stored []byte
	logged, backedUp := map[string]bool{}, map[string]bool{"gap": true}
	eachSpecimen(t, func(_ string, files fs.FS) {
		require.NoError(t, fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() && filepath.Ext(path) != ".json" {
				stored = append(stored, bytes.TrimRight(must(fs.ReadFile(files, path)), "\x00")...)
			}
			return err
		}))
		noteLogged(t, unpack(t, files, "lone/spools/000001"), logged)
		noteBackedUp(t, must(fs.ReadFile(files, "backup")), backedUp)
	})
	for _, name := range declared(t, `func \(\*(\w+)\) kind\(\) kind`, "internal/event") {
		require.True(t, logged["*event."+name], "no log has the event %s", name)
	}
	for _, kind := range history.Kinds {
		require.True(t, backedUp[kind], "no backup has the event %s", kind)
	}
	for _, kind := range declared(t, `identity\(\) \(kind, id string\) +\{ return "(\w+)"`, "internal/catalog") {
		require.True(t, bytes.Contains(stored, []byte(`{"`+kind+`":{`)), "no catalog has the record %s", kind)
	}
	neverStored := []string{"BOBBINPR", "BOBBINRF", "BOBBINLS"}
	for _, magic := range without(declared(t, `Magic: "(\w+)"`, ".", "../wal", "../snapshot"), neverStored...) {
		require.True(t, bytes.Contains(stored, []byte(magic)), "no file has the format %s", magic)
	}
}

func noteLogged(t *testing.T, dir string, seen map[string]bool) {
	log := store.Examination{Repairer: state.Repairer{Note: t.Errorf}, Visit: func(_ uint64, data []byte, _ *state.DecodeContext) error {
		if len(data) == 0 {
			return nil
		}
		return must(event.ParseEntry(data)).EachEvent(func(e event.Event) { seen[fmt.Sprintf("%T", e)] = true })
	}}
	require.NoError(t, log.Run(crypt.Files{FS: disk.OS()}, dir))
	require.NoError(t, log.Close())
}

func noteBackedUp(t *testing.T, backup []byte, seen map[string]bool) {
	require.NoError(t, shipping.ReadBackup(bytes.NewReader(backup), crypt.MasterKeys{}, func(part *shipping.Reader) error {
		dir := t.TempDir()
		must(store.SkimSnapshot(part.Block))
		require.NoError(t, part.Files(func(name string, copyTo func(io.Writer) error) error {
			return disk.Replace(disk.OS(), filepath.Join(dir, name), copyTo)
		}))
		reader := must(history.Open(dir, crypt.Files{FS: disk.OS()}))
		defer reader.Close()
		cursor := history.Cursor{Position: history.Position{Entry: reader.First}}
		return cursor.Read(ctx, reader, func(e history.Event) error {
			if _, isTopic := event.TopicOf(e.Queue); isTopic { // Its queue is hidden, and the engine shows it so.
				e.Kind = strings.Replace(e.Kind, "queue_", "topic_", 1)
			}
			seen[e.Kind] = true
			return nil
		})
	}))
}
