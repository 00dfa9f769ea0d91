package engine_test

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/admin"
	"github.com/bobbin-queue/bobbin/engine/clock"
)

var newSpecimen = flag.String("specimen", "", "write a new specimen of this `name` to "+specimenDir)

// TestWriteSpecimen shows that this version keeps the promise for what it writes itself.
func TestWriteSpecimen(t *testing.T) {
	files := fstest.MapFS{}
	inBubble(t, func(t *testing.T) { writeLone(t, files) })
	writeEncrypted(t, files)
	simulate(t, 1, func(c *cluster) { writeCluster(c, files) })
	checkSpecimen(t, files)
	if *newSpecimen == "" || t.Failed() {
		return
	}
	file, err := os.OpenFile(filepath.Join(specimenDir, *newSpecimen+".zip"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	require.NoError(t, err)
	defer file.Close()
	archive := zip.NewWriter(file)
	require.NoError(t, archive.AddFS(files))
	require.NoError(t, archive.Close())
}

func addFile(files fstest.MapFS, path string, content []byte) {
	files[path] = &fstest.MapFile{Data: content, Mode: 0o600, ModTime: epoch}
}

// flipIn damages the first place in a directory's segments that has some text, or repairs it again.
func flipIn(t *testing.T, dir, after string) {
	for _, path := range must(filepath.Glob(dir + "/*.seg")) {
		if content := must(os.ReadFile(path)); bytes.Contains(content, []byte(after)) {
			require.NoError(t, os.WriteFile(path, flipBit(content, bytes.Index(content, []byte(after))+len(after)), 0o600))
			return
		}
	}
	t.Fatalf("%s does not hold %q", dir, after)
}

// writeLone has every event in the log of one spool, and their outcome in the checkpoint of another.
func writeLone(t *testing.T, files fstest.MapFS) {
	r := &rig{t: t, clock: clock.NewManual(epoch)}
	open := func(dir string) {
		r.node = must(engine.Open(dir, engine.Options{Clock: r.clock}))
		r.Spool = must(r.node.Spool(engine.DefaultSpool))
	}
	const logDir = "/spools/000001"
	first, dir := t.TempDir(), t.TempDir()
	open(first)
	require.NoError(t, r.ConfigureHistory(ctx, withPayloads))
	r.create("q", func(s *engine.Settings) { s.Retention = time.Hour })
	r.put(text("outlives a leap"))
	r.put(text("a torn write"))
	synctest.Wait()
	require.NoError(t, os.CopyFS(dir, os.DirFS(first)))
	r.abandon()
	flipIn(t, dir+logDir, "a torn")
	r.clock.Jump(3 * time.Hour)
	open(dir)
	defer r.abandon()

	require.Empty(t, must(r.History(ctx)).Gaps) // It has now taken the entry that is about to be damaged.
	flipIn(t, dir+logDir, "outlives")
	require.Empty(t, r.take(1))
	flipIn(t, dir+logDir, "outlives")
	r.pass(time.Minute)
	r.pass(2 * time.Hour)

	account := must(r.node.CreateAccount(engine.AccountInfo{Name: "acme", Number: "123456789012", Plan: "business"}))
	require.NoError(t, errOf(account.DeclareKey(engine.KeyInfo{ID: "live", Role: engine.RoleFull, Spool: engine.DefaultSpool, Label: "a label"}, secretOf("live"))))
	require.NoError(t, errOf(account.DeclareKey(engine.KeyInfo{ID: "revoked", Role: engine.RoleAdmin}, secretOf("revoked"))))
	narrow := engine.KeyInfo{ID: "narrow", Role: engine.RoleWorker, Queues: []string{"a*", "b"}, ExpiresAt: epoch.Add(900 * day)}
	require.NoError(t, errOf(account.DeclareRotatingKey(narrow, secretOf("narrow"), secretOf("old"))))
	saved := must(r.node.CreateSpool("saved"))
	require.NoError(t, saved.ConfigureHistory(ctx, withPayloads))
	want := expectation{Tokens: fill(t, r.pass, r.Spool, saved)}
	for range 2 {
		require.NoError(t, saved.Checkpoint(ctx))
		require.NoError(t, r.node.CheckpointCatalog(ctx))
	}
	r.node.KeyWithID("narrow").NoteUse()
	r.pass(2 * time.Second)
	r.node.Audit(engine.Act{Action: "queue.purge", Outcome: engine.Done, Account: "acme", Target: "q"})
	must(r.node.SharedSecret("signing", func() string { return "a secret" }))
	require.NoError(t, account.RevokeKey("revoked"))
	require.NoError(t, r.node.Cluster().KeepDeclaredKeys([]string{"live"}))

	var backup bytes.Buffer
	require.NoError(t, errOf(admin.Backup(ctx, shipper{r.node}, &backup)))
	addFile(files, "backup", backup.Bytes())
	want.At, want.Catalog = r.clock.Wall(), asJSON(catalogOf(r.node))
	for _, spool := range []*engine.Spool{r.Spool, saved} {
		want.Queues, want.History = append(want.Queues, asJSON(queuesOf(spool))), append(want.History, asJSON(historyOf(spool)))
	}
	addFile(files, "lone.json", must(json.Marshal(want)))
	require.NoError(t, r.node.Close())
	addDir(t, files, "lone", dir)
}

// writeEncrypted leaves a payload in a pack and one in the log, under two data keys, and a purged one in history.
func writeEncrypted(t *testing.T, files fstest.MapFS) {
	r := &pastRig{rig: &rig{t: t, clock: clock.NewManual(epoch)}, dir: t.TempDir()}
	open := func(options engine.Options) {
		options.Clock = r.clock
		r.node = must(engine.Open(r.dir, options))
		r.Spool = must(r.node.Spool(engine.DefaultSpool))
	}
	open(engine.Options{MasterKey: secondKey})
	require.NoError(t, r.ConfigureHistory(ctx, withPayloads))
	r.create("q", nil)
	r.create("purged", nil)
	r.put(text("packed"))
	r.scrub()
	r.shutDown()
	open(engine.Options{MasterKey: firstKey, OldMasterKey: secondKey})
	require.NoError(t, r.ConfigureHistory(ctx, withPayloads)) // It waits for a base.
	must(r.Send(ctx, "purged", text("purged")))
	require.NoError(t, r.Purge(ctx, "purged", engine.PurgeOptions{}))
	r.checkpoint(1)
	r.put(text("logged"))
	addFile(files, "encrypted.backup", r.backup())
	r.shutDown()
	addDir(t, files, "encrypted", r.dir)
}

func addDir(t *testing.T, files fstest.MapFS, name, dir string) {
	require.NoError(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			addFile(files, name+"/"+path, must(os.ReadFile(filepath.Join(dir, path))))
		}
		return err
	}))
}

// writeCluster leaves a spool of two replicas with its third copy, a replica that was refilled, and changes of members in its log.
func writeCluster(c *cluster, files fstest.MapFS) {
	c.form(threeNodes...)
	spool, status := c.newSpool("s", engine.Replication{Replicas: 2})
	want := expectation{Tokens: fill(c.t, c.sleep, spool)}
	c.wipe(status.Nodes[1])
	c.start(status.Nodes[1])
	c.settle()
	require.NoError(c.t, c.node("n1").Cluster().AddNode("n2", addressOf("n2")))
	c.settle()
	want.At, want.Queues = epoch.Add(c.time()), []any{asJSON(queuesOf(spool))}
	addFile(files, "cluster.json", must(json.Marshal(want)))
	c.cutPower(threeNodes...)
	for _, name := range threeNodes {
		for path, content := range contents(c.machines[name].disk) {
			addFile(files, name+strings.TrimPrefix(path, dataDir), []byte(content))
		}
	}
}

// shipper is a LogSource with no server between.
type shipper struct{ node *engine.Node }

func (s shipper) Log(ctx context.Context, spool uint64, query string) (io.ReadCloser, error) {
	send, err := s.node.Shipper().Ship(ctx, spool, query)
	if err != nil {
		return nil, err
	}
	output, input := io.Pipe()
	go func() { input.CloseWithError(send(ctx, input)) }()
	return output, nil
}

// fill does to each spool all that can be done to one.
func fill(t *testing.T, pass func(time.Duration), spools ...*engine.Spool) (all []tokens) {
	for _, s := range spools {
		create := func(name string, settings engine.Settings, messages ...engine.Message) {
			config := engine.Config{Settings: settings, Properties: engine.Properties{}.Edit(func(p map[string]string) { p["tag"] = name })}
			require.NoError(t, errOf(s.CreateConfigured(ctx, name, config, 0)))
			for _, m := range messages {
				require.NoError(t, errOf(s.Send(ctx, name, m)))
			}
		}
		create("brief", engine.Settings{LeaseTimeout: time.Second, MaxRetries: 5, DedupWindow: time.Second},
			text("times out"), engine.Message{Payload: []byte("matures"), Delay: time.Second, DedupKey: "forgotten"}, engine.Message{Payload: []byte("expires"), TTL: 2 * time.Second})
		must(s.Receive(ctx, "brief", engine.ReceiveOptions{}))
		create("dead", engine.Settings{})
		create("poison", engine.Settings{DeadLetter: engine.DeadLetter{Queue: "dead", MaxAttempts: 1, TTL: day}}, text("moved home"), text("stays dead"))
		must(s.Claim(ctx, "poison", 2, engine.ClaimTerms{Length: time.Second}))
		pass(10 * time.Second)
		must(s.Claim(ctx, "poison", 2, engine.ClaimTerms{Length: time.Second}))
		task := must(s.StartRedrive(ctx, "dead", "", 1))
		pass(500 * time.Millisecond)
		must(s.CancelRedrive(ctx, "dead", task.StartedAt))

		create("late", engine.Settings{FIFO: true, LeaseTimeout: day}, engine.Message{Payload: []byte("recovered"), Group: "g"}, engine.Message{Payload: []byte("in flight"), Group: "g"})
		require.NoError(t, s.Fail(ctx, must(s.Receive(ctx, "late", engine.ReceiveOptions{}))[0].Lease))
		must(s.Receive(ctx, "late", engine.ReceiveOptions{}))
		must(s.RecoverFailed(ctx, "late"))
		create("left", engine.Settings{}, text("failed"))
		require.NoError(t, s.Fail(ctx, must(s.Receive(ctx, "left", engine.ReceiveOptions{}))[0].Lease))
		must(s.StartRedrive(ctx, "left", "dead", 0))
		pass(time.Second)

		create("jobs", engine.Settings{
			LeaseTimeout: day, MaxMessageBytes: 2000, MaxPending: 3, MaxPendingPerGroup: 2, GroupRateLimit: engine.RateLimit{Interval: day, Burst: 2},
		}, engine.Message{Group: "g", Priority: 9, UniqueKey: "k", Headers: []engine.Header{{Name: "a", Value: "b"}}}, engine.Message{DeliverAt: epoch.Add(300 * day)})
		require.NoError(t, s.FailWith(ctx, must(s.Receive(ctx, "jobs", engine.ReceiveOptions{}))[0].Lease, "an error"))
		must(s.RedriveByError(ctx, "jobs", "dead", 0, "another error"))
		for name, cron := range map[string]string{"kept": "@yearly", "deleted": "@every 1s"} {
			_, _, err := s.SetSchedule(ctx, "jobs", engine.Schedule{Name: name, Cron: cron, TimeZone: "Asia/Tokyo", Message: unique("tick", "tick")})
			require.NoError(t, err)
		}
		pass(time.Second)
		pass(time.Second) // This tick is skipped.
		require.NoError(t, s.DeleteSchedule(ctx, "jobs", "deleted"))
		require.NoError(t, s.UpdateQueue(ctx, "jobs", "", func(s *engine.Settings) { s.Paused = true }))

		fillTopics(t, pass, s)

		create("purged", engine.Settings{}, text("purged"))
		require.NoError(t, s.Purge(ctx, "purged", engine.PurgeOptions{}))
		create("undone", engine.Settings{}, text("undone"))
		require.NoError(t, s.FailWith(ctx, must(s.Receive(ctx, "undone", engine.ReceiveOptions{}))[0].Lease, "an error"))
		require.NoError(t, s.Purge(ctx, "undone", engine.PurgeOptions{}))
		if must(s.History(ctx)).KeepPayloads {
			undo := must(s.PlanReplay(ctx, "undone", engine.ReplayOptions{Undo: true}))
			must(undo.Run(ctx, func(engine.ReplayProgress) error { return nil }))
			undo.Close()
		}
		create("deleted", engine.Settings{}, bulky(1, 20000))
		require.NoError(t, s.DeleteQueue(ctx, "deleted", ""))
		create("draining", engine.Settings{}, text("last"))
		must(s.Send(ctx, "draining", text("a"), text("batch"), text("of three")))
		must(s.DrainQueue(ctx, "draining", ""))

		create("work", engine.Settings{
			LeaseTimeout: day, MaxRetries: 3, DedupWindow: 5 * time.Minute, Retention: 7 * day,
			RateLimit: engine.RateLimit{Interval: time.Second, Burst: 100}, Backoff: engine.Backoff{Initial: time.Hour, Max: 2 * time.Hour},
		}, text("acked"), text("nacked"), text("released"), text("failed"), text("recovered"), text("discarded"), text("leased"))
		got := must(s.Receive(ctx, "work", engine.ReceiveOptions{Max: 7}))
		require.NoError(t, s.Ack(ctx, got[0].Lease))
		require.NoError(t, s.Nack(ctx, got[1].Lease))
		require.NoError(t, s.Release(ctx, got[2].Lease, time.Hour))
		require.NoError(t, s.Fail(ctx, got[4].Lease))
		must(s.RecoverFailed(ctx, "work"))
		require.NoError(t, s.Fail(ctx, got[3].Lease))
		require.NoError(t, s.Discard(ctx, got[5].Lease))
		must(s.Renew(ctx, got[6].Lease))
		must(s.Send(ctx, "work", engine.Message{Payload: []byte("detailed"), Attributes: []byte("attributes"), TTL: day, Sender: 7, DedupKey: "remembered"}))
		must(s.SendOnce(ctx, "work", "remembered", text("once")))
		require.NoError(t, s.UpdateQueue(ctx, "work", "", func(s *engine.Settings) { s.Delay = time.Minute }))

		create("fifo", engine.Settings{FIFO: true, DedupPerGroup: true, DedupWindow: time.Minute},
			engine.Message{Payload: []byte("first"), Group: "g"}, engine.Message{Payload: []byte("second"), Group: "g"})
		held := must(s.Receive(ctx, "fifo", engine.ReceiveOptions{Visibility: &engine.Visibility{Timeout: time.Hour, RequestID: "attempt"}}))
		create("claims", engine.Settings{}, engine.Message{Payload: []byte("claimed"), TTL: time.Minute})
		claim := must(s.Claim(ctx, "claims", 1, engine.ClaimTerms{Length: time.Hour, Grace: time.Hour}))
		require.NoError(t, s.RenewClaim(ctx, "claims", claim.ID, engine.ClaimTerms{Length: 2 * time.Hour}))
		all = append(all, tokens{Lease: got[6].Lease, Hold: held[0].Lease, Claim: claim.ID})
	}
	return all
}

func fillTopics(t *testing.T, pass func(time.Duration), s *engine.Spool) {
	subscribe := func(source engine.Source, to string, edit func(*engine.Subscription)) {
		_, _, err := s.Subscribe(ctx, source, to, func(sub *engine.Subscription, _ bool) error {
			edit(sub)
			return nil
		})
		require.NoError(t, err)
	}
	push := engine.Push{URL: "http://never-called.test/", Secret: "whsec_" + strings.Repeat("A", 32), Headers: `{"A":"b"}`, Concurrency: 2, Timeout: time.Minute, Held: true}
	for name, settings := range map[string]engine.Settings{"copies": {}, "wrapped": {}, "replayed": {FIFO: true}, "pushed": {Push: push}} {
		must(s.CreateQueue(ctx, name, settings))
	}
	must(s.CreateTopic(ctx, "t", engine.TopicConfig{}))
	require.NoError(t, s.UpdateTopic(ctx, "t", func(c *engine.TopicConfig) error {
		c.MaxMessageBytes = 2000
		return nil
	}))
	subscribe(ofTopic, "copies", func(sub *engine.Subscription) { sub.Filter = `{"kind":["paid"]}` })
	subscribe(ofTopic, "wrapped", func(sub *engine.Subscription) { sub.Wrapped = true })
	subscribe(ofTopic, "missing", func(sub *engine.Subscription) { sub.DeadLetterQueue = "copies" })
	subscribe(ofTopic, "gone", func(*engine.Subscription) {})
	subscribe(ofTopic, push.URL, func(sub *engine.Subscription) { sub.ExpiresAt = epoch.Add(300 * day) })
	subscribe(engine.Source{Queue: "pushed"}, push.URL, func(*engine.Subscription) {})
	must(s.Publish(ctx, "t", ofKind("paid", "published"), engine.Message{Payload: []byte("through SNS"), SNS: &engine.SNSParts{Subject: "a subject"}}))
	must(s.Send(ctx, "pushed", text("told of")))
	require.NoError(t, s.Unsubscribe(ctx, ofTopic, "gone"))
	for _, target := range must(s.PushTargets(ctx)) {
		if target.Source == ofTopic {
			taken, _, err := s.TakeForPush(ctx, target.Key, 1, 1<<20)
			require.NoError(t, cmp.Or(err, s.GiveUp(ctx, taken[0].Lease, "an error", true)))
		}
	}

	must(s.CreateTopic(ctx, "archived", engine.TopicConfig{FIFO: true, Archive: 300 * day}))
	must(s.Publish(ctx, "archived", engine.Message{Payload: []byte("archived"), Group: "g", DedupKey: "k"}))
	subscribe(engine.Source{Topic: "archived"}, "replayed", func(sub *engine.Subscription) {
		sub.Replay = engine.ArchiveReplay{Status: engine.ReplayRunning, From: epoch}
	})
	pass(time.Second)
	must(s.CreateTopic(ctx, "deleted", engine.TopicConfig{}))
	require.NoError(t, s.DeleteTopic(ctx, "deleted"))
}
