package engine_test

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/admin"
	"github.com/bobbin-queue/bobbin/wal/crypt"
	"github.com/bobbin-queue/bobbin/wal/disk"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

var firstKey, secondKey = strings.Repeat("01", 32), strings.Repeat("fe", 32)

// encryptedRig has live payloads in a pack and in the log.
func encryptedRig(t *testing.T) (r *rig, live map[engine.ID]string) {
	r = emptyRig(t)
	r.masterKey = firstKey
	require.NoError(t, r.open())
	r.create("q", nil)
	r.sparseBacklog()
	r.checkpoint(3)
	r.put(bulky(20, 100), bulky(21, 9000), bulky(22, 100))
	return r, r.held()
}

func values(live map[engine.ID]string) []string { return slices.Collect(maps.Values(live)) }

func (r *rig) clearData() []string { return r.node.Cluster().Encryption(ctx)[0].Clear }

func TestAWrongOrMissingKeyChangesNothingAndIsNoDamage(t *testing.T) {
	r, live := encryptedRig(t)
	require.Empty(t, r.clearData())
	r.powerOff()
	require.Empty(t, holders(contents(r.disk), values(live)...))
	refuses := func(key, reason string) {
		r.masterKey = key
		_, verified := r.openOptions().Directory(dataDir).Verify(func(found admin.Finding) { t.Errorf("%+v", found) })
		_, salvaged := r.openOptions().Directory(dataDir).Salvage(salvageDir, func(found admin.Finding) { t.Errorf("%+v", found) })
		for _, err := range []error{r.refusal(), verified, salvaged} {
			require.ErrorIs(t, err, crypt.ErrKey)
			require.ErrorContains(t, err, reason)
			require.False(t, disk.IsDamage(err))
		}
	}
	refuses("", "no master key is given")
	refuses(secondKey, "another master key")

	whole := r.disk.Durable()
	require.NoError(t, r.disk.Remove(dataDir+"/keyring"))
	require.NoError(t, r.disk.Remove(dataDir+"/keyring.copy"))
	refuses("", "no master key is given")
	refuses(firstKey, "is missing")
	another := must(crypt.MasterKeys{Current: firstKey}.Load(r.disk, dataDir))
	require.NoError(t, another.Save(r.disk, dataDir))
	refuses(firstKey, "another directory's")

	r.disk = whole
	require.NoError(t, r.open())
	require.Equal(t, live, r.held())
}

func TestAPowerCutAtEveryStepOfTurningEncryptionOnLosesNothing(t *testing.T) {
	start := smallRig(t)
	live, acked := start.leaveRemains()
	start.powerOff()
	for step, interrupted := 0, true; interrupted; step++ {
		inBubble(t, func(t *testing.T) {
			r := rigOn(t, start.disk.Durable())
			r.masterKey = firstKey
			reboot := r.disk.CutPowerAfter(step, rand.New(rand.NewPCG(uint64(step), 5)))
			if r.open() == nil {
				r.pass(time.Second)
			}
			r.disk, interrupted = reboot()
			r.abandon()
			require.NoError(t, r.open(), "step %d", step)
			r.pass(time.Second)
			require.Equal(t, live, r.held(), "step %d", step)
			require.Empty(t, r.clearData(), "step %d", step)
			require.Empty(t, holders(contents(r.disk.Durable()), append(values(live), acked...)...), "step %d", step)
		})
	}
}

func TestAPowerCutAtEveryStepOfARotationLosesNothing(t *testing.T) {
	start, live := encryptedRig(t)
	start.shutDown()
	for step, interrupted := 0, true; interrupted; step++ {
		r := rigOn(t, start.disk.Durable())
		r.masterKey, r.oldMasterKey = secondKey, firstKey
		reboot := r.disk.CutPowerAfter(step, rand.New(rand.NewPCG(uint64(step), 6)))
		_ = r.open() // It fails once the power is off.
		r.disk, interrupted = reboot()
		r.abandon()
		require.NoError(t, r.open(), "step %d", step)
		r.oldMasterKey = ""
		r.restart()
		require.Equal(t, live, r.held(), "step %d", step)
		r.shutDown()
	}
}

func TestDamageToEncryptedPayloadsCostsOnlyTheirNeighbours(t *testing.T) {
	r, _ := encryptedRig(t)
	last := r.put(bulky(30, 4092), bulky(31, 4092), bulky(32, 4092)).IDs[2] // Each fills one box.
	live := r.held()
	r.checkpoint(1)
	r.shutDown()
	require.Empty(t, r.verify())
	segments := files(t, r.disk, ".seg")
	path := slices.MaxFunc(segments, func(a, b string) int { return len(r.disk.Bytes(a)) - len(r.disk.Bytes(b)) })
	r.flip(path, len(r.disk.Bytes(path))-1)
	require.Contains(t, r.verify(), "encrypted bytes fail their check")
	require.NotEmpty(t, r.salvage())
	delete(live, last)
	require.Equal(t, live, r.held())
}

func TestAnEncryptedServersBackupNeedsItsKey(t *testing.T) {
	original, live := encryptedRig(t)
	backup := original.backup()
	require.Empty(t, holders(map[string]string{"backup": string(backup)}, values(live)...))

	r := emptyRig(t)
	for _, r.masterKey = range []string{"", secondKey} {
		require.ErrorIs(t, r.restore(backup), crypt.ErrKey)
		require.Empty(t, sure(r.disk.List(dataDir))(t))
	}
	r.oldMasterKey = firstKey
	require.ErrorContains(t, r.restore(backup[:len(backup)-1]), "the backup is damaged")
	require.NoError(t, r.restore(backup))
	r.oldMasterKey = ""
	require.NoError(t, r.open())
	require.Equal(t, live, r.held())
	require.Empty(t, r.clearData())
	require.Empty(t, holders(contents(r.disk), values(live)...))
}

func TestAFollowerOfAnEncryptedServerNeedsAKeyOfItsOwn(t *testing.T) {
	t.Parallel()
	primary := newSite(t, disktest.New(), engine.Options{MasterKey: firstKey})
	require.NoError(t, primary.start())
	primary.create("q", nil)
	secret := bulky(1, 100)
	primary.put(secret)

	follower := newFollower(t, lineTo(primary.node))
	require.ErrorIs(t, <-follower.ended, crypt.ErrKey)
	follower.halt()
	follower.options.MasterKey = secondKey
	require.NoError(t, follower.follow(lineTo(primary.node)))
	follower.awaitStateOf(primary)
	require.Empty(t, holders(contents(follower.disk), string(secret.Payload)))
}

func TestHistoryIsKeptAndEncryptedWithTheRest(t *testing.T) {
	r := newPastRig(t, withPayloads)
	purged := bulky(1, 300)
	r.put(purged)
	require.NoError(t, r.Purge(ctx, "q", engine.PurgeOptions{}))
	require.NoError(t, r.Checkpoint(ctx))
	events := historyOf(r.Spool)

	r.restart(func() { r.masterKey = firstKey })
	require.Eventually(t, func() bool {
		r.clock.Advance(0)
		return len(r.clearData()) == 0
	}, time.Minute, time.Millisecond)
	require.Equal(t, events, historyOf(r.Spool)[:len(events)])
	for _, path := range must(filepath.Glob(r.dir + "/spools/000001/history/0*")) {
		content := must(os.ReadFile(path))
		require.False(t, bytes.Contains(content, []byte("BOBBINHR\x01")) || bytes.HasPrefix(content, []byte("BOBBINCP")) || bytes.HasPrefix(content, []byte("BOBBINPK")), path)
	}

	purge := events[slices.IndexFunc(events, func(e engine.Event) bool { return e.Kind == "purged" })]
	options, dir := engine.Options{MasterKey: firstKey, Clock: r.clock}, t.TempDir()
	sure(options.Directory(dir).Restore(ctx, bytes.NewReader(r.backup()), admin.Rewind{Before: purge.Position.Entry}))(t)
	rewound := sure(engine.Open(dir, options))(t)
	defer rewound.Close()
	require.Equal(t, []string{string(purged.Payload)}, payloads(must(must(rewound.Spool(engine.DefaultSpool)).Receive(ctx, "q", engine.ReceiveOptions{}))))
}
