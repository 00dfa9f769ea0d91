package engine_test

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/admin"
	"github.com/bobbin-queue/bobbin/engine/clock"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/wal/disk"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

func (r *rig) backup() []byte {
	r.t.Helper()
	var file bytes.Buffer
	sure(admin.Backup(ctx, lineTo(r.node), &file))(r.t)
	return file.Bytes()
}

func (r *rig) restore(backup []byte) error {
	return errOf(r.openOptions().Directory(dataDir).Restore(ctx, bytes.NewReader(backup), admin.Rewind{}))
}

func emptyRig(t *testing.T) *rig {
	r := rigOn(t, disktest.New())
	r.disk.SetCapacity(2 << 20)
	return r
}

func TestARestoreHasEveryMessageAndLeaseInANewEpoch(t *testing.T) {
	original := smallRig(t)
	original.sparseBacklog()
	original.checkpoint(3)
	original.put(text("leased"), text(""))
	leased := original.takeOne()
	sure(original.node.CreateSpool("side"))(t)
	backup, want := original.backup(), original.held()
	lost := original.put(text("after the backup")).IDs[0]

	r := emptyRig(t)
	require.NoError(t, r.restore(backup))
	require.NoError(t, r.open())
	require.Equal(t, want, r.held())
	require.Len(t, r.node.Spools(), 2)
	require.NoError(t, r.Ack(ctx, leased.Lease))
	require.Greater(t, r.put(text("new")).IDs[0].Epoch, lost.Epoch)

	r.shutDown()
	before := contents(r.disk)
	require.ErrorContains(t, r.restore(backup), "is not empty")
	require.Equal(t, before, contents(r.disk))
}

func TestABackupThatIsCutOrDamagedAnywhereIsRefused(t *testing.T) {
	original := smallRig(t)
	original.put(text("a"), text("b"))
	backup := original.backup()
	refuse := func(broken []byte) error {
		r := emptyRig(t)
		err := r.restore(broken)
		require.Error(t, err)
		require.Empty(t, sure(r.disk.List(dataDir))(t))
		return err
	}
	for at := range backup {
		require.ErrorContains(t, refuse(backup[:at]), "the backup is damaged")
		flipped := slices.Clone(backup)
		flipped[at] ^= 1
		if err := refuse(flipped); 8 <= at && at < disk.FormatSize {
			require.ErrorIs(t, err, disk.ErrUnknownFormat)
		} else {
			require.ErrorContains(t, err, "the backup is damaged")
		}
	}
	require.ErrorContains(t, refuse(slices.Concat(backup, backup)), "goes on after its end")
}

func TestABackupFailsRatherThanLeaveOutAPayload(t *testing.T) {
	r := smallRig(t)
	r.put(text("a payload to rot"))
	r.flip(r.locate(".seg", "a payload to rot"))
	var file bytes.Buffer
	require.ErrorContains(t, errOf(admin.Backup(ctx, lineTo(r.node), &file)), "cannot read a payload")
	require.ErrorContains(t, emptyRig(t).restore(file.Bytes()), "ends early")
}

func TestARestoreThatLosesPowerNeverServesAPart(t *testing.T) {
	original := smallRig(t)
	original.put(text("a"), text("b"))
	backup, want := original.backup(), original.held()
	for step, interrupted := 0, true; interrupted; step++ {
		r := emptyRig(t)
		reboot := r.disk.CutPowerAfter(step, rand.New(rand.NewPCG(uint64(step), 9)))
		failure := r.restore(backup)
		r.disk, interrupted = reboot()
		if err := r.open(); failure == nil || (err == nil && r.stats().AddedTotal > 0) {
			require.NoError(t, err, "step %d", step)
			require.Equal(t, want, r.held(), "step %d", step)
		}
		r.abandon()
	}
}

// rewound returns a running rig, or the refusal of a restore that has left nothing behind.
func (r *pastRig) rewound(backup []byte, rewind admin.Rewind) (*rig, error) {
	past := &pastRig{&rig{t: r.t, clock: clock.NewManual(r.clock.Wall())}, r.t.TempDir(), r.fs}
	if _, err := (engine.Options{Clock: past.clock}).Directory(past.dir).Restore(ctx, bytes.NewReader(backup), rewind); err != nil {
		require.Empty(r.t, sure(os.ReadDir(past.dir))(r.t))
		return nil, err
	}
	past.start()
	r.t.Cleanup(past.abandon)
	return past.rig, nil
}

func TestARestoreRewindsToAnyPositionOrTimeInItsHistory(t *testing.T) {
	r := newPastRig(t, nil)
	r.put(text("in the base"))
	r.clock.Advance(time.Second)
	r.put(text("acked later"))
	r.clock.Advance(time.Second)
	require.NoError(t, r.ConfigureHistory(ctx, withPayloads))
	type moment struct {
		next uint64
		at   time.Time
		held map[engine.ID]string
	}
	var moments []moment
	for _, step := range []func(){
		func() { r.put(noise(40, 20<<10)...) },
		func() { r.ackAll(r.take(3)[1:]) },
		func() { require.NoError(t, r.DeleteQueue(ctx, "q", "")); r.create("q", nil) },
		func() { r.put(text("last")) },
	} {
		r.clock.Advance(time.Second)
		step()
		moments = append(moments, moment{r.info().Last + 1, r.clock.Wall(), r.held()})
	}
	backup := r.backup()
	for _, m := range moments {
		for _, rewind := range []admin.Rewind{{Before: m.next}, {At: m.at}} {
			require.Equal(t, m.held, sure(r.rewound(backup, rewind))(t).held(), "%+v", rewind)
		}
	}

	for rewind, kind := range map[admin.Rewind]fault.Kind{
		{Before: 3}: fault.NotKept, {Before: 1000}: fault.NotKept, {At: epoch}: fault.NotKept, {At: epoch.Add(time.Hour)}: fault.NotKept,
		{At: epoch, Spool: "none"}: fault.SpoolNotFound, {At: epoch, Before: 3}: fault.Invalid, {Spool: "default"}: fault.Invalid,
	} {
		requireKind(t, kind, errOf(r.rewound(backup, rewind)))
	}
}

func TestARewindNamesTheSettingThatItLacks(t *testing.T) {
	r := newPastRig(t, withPayloads)
	plain := sure(r.node.CreateSpool("plain"))(t)
	r.put(text("early"))
	at, want := r.clock.Wall(), r.held()
	r.clock.Advance(time.Second)
	r.put(text("late"))
	sure(plain.CreateQueue(ctx, "late", engine.DefaultSettings()))(t)
	sure(sure(r.node.CreateSpool("newer"))(t).CreateQueue(ctx, "late", engine.DefaultSettings()))(t)
	backup := r.backup()

	require.ErrorContains(t, errOf(r.rewound(backup, admin.Rewind{At: at})), `spool plain: the spool's history has no payloads, as its history setting "keepPayloads" is false`)
	past := sure(r.rewound(backup, admin.Rewind{At: at, Spool: "default/default"}))(t)
	require.Equal(t, want, past.held())
	require.Equal(t, 1, sure(sure(past.node.Spool("plain"))(t).Describe(ctx))(t).Queues)
	past = sure(r.rewound(backup, admin.Rewind{At: at, Spool: "newer"}))(t)
	require.Zero(t, sure(sure(past.node.Spool("newer"))(t).Describe(ctx))(t).Queues)
}

func TestABackupReportsAnOutputThatFails(t *testing.T) {
	closed, output := io.Pipe()
	require.NoError(t, closed.Close())
	require.ErrorIs(t, errOf(admin.Backup(ctx, lineTo(smallRig(t).node), output)), io.ErrClosedPipe)
}
