package engine_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/admin"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

const salvageDir = "/salvaged"

type findings struct{ strings.Builder }

func (f *findings) note(found admin.Finding) { fmt.Fprintf(f, "%s: %s\n", found.Spool, found.Text) }

func (r *rig) verify() string {
	r.t.Helper()
	var found findings
	before := contents(r.disk)
	sure(engine.Options{FS: r.disk, MasterKey: r.masterKey}.Directory(dataDir).Verify(found.note))(r.t)
	require.True(r.t, maps.Equal(before, contents(r.disk)), "it changed the files")
	return found.String()
}

// salvage leaves the rig running on the result, and returns the report.
func (r *rig) salvage() string {
	r.t.Helper()
	var found findings
	r.disk.SetCapacity(16 << 20)
	before, options := contents(r.disk), engine.Options{FS: r.disk, Clock: r.clock, MasterKey: r.masterKey}
	sure(options.Directory(dataDir).Salvage(salvageDir, found.note))(r.t)
	require.True(r.t, maps.Equal(before, contents(r.disk)), "it changed the original")
	r.node = sure(engine.Open(salvageDir, options))(r.t)
	r.Spool = sure(r.node.Spool(engine.DefaultSpool))(r.t)
	return found.String()
}

func TestASoundDirectoryVerifiesAndIsSalvagedWhole(t *testing.T) {
	r, live := packedRig(t)
	require.Empty(t, r.verify())
	require.Empty(t, r.salvage())
	require.Equal(t, live, r.held())
}

func TestATornTailIsNoDamage(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		r, _ := tornRig(t)
		require.Empty(t, r.verify())
	})
}

func TestSalvageKeepsWhatCameAfterADamagedRecord(t *testing.T) {
	r := smallRig(t)
	ids := r.put(text("acked later"), text("stays")).IDs
	lost := r.put(text("a payload to rot"), text("its neighbour")).IDs
	after := r.put(text("after")).IDs[0]
	r.ackAll(r.take(1))
	r.shutDown()
	path, offset := r.locate(".seg", "a payload to rot")
	r.flip(path, offset)
	require.Contains(t, r.verify(), path+" is damaged")

	var dumped []engine.Event
	var gaps findings
	require.NoError(t, engine.Dump(engine.Options{FS: r.disk}.Directory(dataDir), "default", func(e engine.Event) error {
		dumped = append(dumped, e)
		return nil
	}, gaps.note))
	require.Equal(t, "epoch_started queue_created sent sent sent leased acked", kinds(dumped))
	require.Equal(t, []any{after, "q"}, []any{dumped[4].ID, dumped[4].Queue})
	require.Contains(t, gaps.String(), "is lost")

	require.Contains(t, r.salvage(), fmt.Sprintf("dropped the 2 messages %s to %s", lost[0], lost[1]))
	require.Equal(t, map[engine.ID]string{ids[1]: "stays", after: "after"}, r.held())
	require.Greater(t, r.put(text("new")).IDs[0].Epoch, after.Epoch)
}

func TestSalvageNamesAQueueWhoseCreationIsLost(t *testing.T) {
	r := smallRig(t)
	r.create("forgotten-name", nil)
	sure(r.Send(ctx, "forgotten-name", text("orphan")))(t)
	r.shutDown()
	r.flip(r.locate(".seg", "forgotten-name"))
	require.Contains(t, r.salvage(), "it is now salvaged-2")
	require.Equal(t, []string{"orphan"}, payloads(sure(r.Receive(ctx, "salvaged-2", engine.ReceiveOptions{Max: 9}))(t)))
}

func TestSalvageDropsOnlyTheMessagesOfALostPack(t *testing.T) {
	r, live := packedRig(t)
	pack := files(t, r.disk, ".pack")[0]
	require.NoError(t, r.disk.Remove(pack))
	require.Contains(t, r.verify(), pack)
	report, held := r.salvage(), r.held()
	require.Contains(t, slices.Collect(maps.Values(held)), "in the log")
	for id, payload := range live {
		require.NotEqual(t, held[id] == payload, strings.Contains(report, "dropped message "+id.String()+" of queue q"), report)
	}
}

func TestSalvageDoesWithoutTheCatalogTheManifestAndTheNodesFile(t *testing.T) {
	r := smallRig(t)
	id := r.put(text("kept")).IDs[0]
	sure(sure(r.node.CreateSpool("side"))(t).CreateQueue(ctx, "q", engine.DefaultSettings()))(t)
	r.shutDown()
	for path := range contents(r.disk) {
		if strings.HasPrefix(path, dataDir+"/catalog/") || path == dataDir+"/node" || path == spoolDir+"/manifest" {
			require.NoError(t, r.disk.Remove(path))
		}
	}
	require.Contains(t, r.verify(), "(catalog): ")
	require.Contains(t, r.salvage(), "one that was revoked may work again")
	require.Equal(t, map[engine.ID]string{id: "kept"}, r.held())
	require.Equal(t, 1, sure(sure(r.node.Spool("salvaged-2"))(t).Describe(ctx))(t).Queues)
}

func TestTheOfflineToolsRefuseARunningNodeAndALaterFormat(t *testing.T) {
	r := smallRig(t)
	options := engine.Options{FS: r.disk, Clock: r.clock}
	salvage := func(into string) error { return errOf(options.Directory(dataDir).Salvage(into, new(findings).note)) }
	require.ErrorIs(t, salvage(salvageDir), disk.ErrLocked)
	r.shutDown()
	require.ErrorContains(t, salvage(dataDir+"/inner"), "is within")
	r.flip(files(t, r.disk, ".seg")[0], 8)
	require.ErrorIs(t, errOf(options.Directory(dataDir).Verify(new(findings).note)), disk.ErrUnknownFormat)
	require.ErrorIs(t, salvage(salvageDir), disk.ErrUnknownFormat)
	require.Empty(t, sure(r.disk.List(salvageDir))(t))
}

// Whatever rots, a salvage serves, invents nothing, and loses nothing without saying so.
func TestSalvageAfterRandomCorruption(t *testing.T) {
	original, sent := smallRig(t), map[engine.ID]string{}
	original.create("fifo", func(s *engine.Settings) { s.FIFO = true })
	for i := range 40 {
		message := bulky(i, 2<<10)
		sent[original.put(message).IDs[0]] = string(message.Payload)
		sure(original.Send(ctx, "fifo", engine.Message{Group: fmt.Sprint(i % 3)}))(t)
		if i%3 == 0 {
			original.ackAll(append(original.take(1), sure(original.Receive(ctx, "fifo", engine.ReceiveOptions{Max: 1}))(t)...))
		}
		if i%15 == 14 {
			original.checkpoint(1)
		}
	}
	live := original.held()
	original.shutDown()
	paths := slices.DeleteFunc(slices.Sorted(maps.Keys(contents(original.disk))), func(path string) bool { return !strings.HasPrefix(path, spoolDir) })
	for seed := range uint64(60) {
		r, chance := rigOn(t, original.disk.Durable()), rand.New(rand.NewPCG(seed, 10))
		for range 1 + seed%8 {
			path := paths[chance.IntN(len(paths))]
			if used := len(strings.TrimRight(string(r.disk.Bytes(path)), "\x00")); used > disk.FormatSize {
				r.flip(path, disk.FormatSize+chance.IntN(used-disk.FormatSize))
			}
		}
		verdict, report, held := r.verify(), r.salvage(), map[engine.ID]string{}
		if errOf(r.Queue(ctx, "q")) == nil {
			held = r.held()
		}
		for id, payload := range held {
			require.Equal(t, sent[id], payload, "seed %d", seed)
		}
		for id := range live {
			require.True(t, held[id] != "" || (verdict != "" && report != ""), "seed %d lost %s in silence", seed, id)
		}
		r.shutDown()
	}
}

func TestSalvageStrandsNoMessageThatTheLostLeasesWouldHaveSaved(t *testing.T) {
	r := smallRig(t)
	r.create("other", nil)
	r.put(text("recovered"))
	require.NoError(t, r.Fail(ctx, r.takeOne().Lease))
	sure(r.Send(ctx, "other", text("a payload to rot")))(t)
	sure(r.RecoverFailed(ctx, "q"))(t)
	r.put(text("spared"))
	r.take(2)
	require.NoError(t, r.Purge(ctx, "q", engine.PurgeOptions{KeepPending: true}))
	r.shutDown()
	r.flip(r.locate(".seg", "a payload to rot"))
	require.Contains(t, r.salvage(), "a purge of queue q is undone")
	require.Equal(t, []string{"spared", "recovered"}, payloads(r.take(9)))
}

func TestSalvageSaysThatTheLastEntryIsLost(t *testing.T) {
	r := smallRig(t)
	r.put(text("a payload to rot"))
	r.shutDown()
	r.flip(r.locate(".seg", "a payload to rot"))
	require.Contains(t, r.salvage(), "whatever came after entry 4, of 2030-01-01T00:00:00Z, is lost")
}
