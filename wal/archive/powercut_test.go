package archive_test

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/wal/archive"
	"github.com/bobbin-queue/bobbin/wal/crypt"
	"github.com/bobbin-queue/bobbin/wal/disk"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

// shadowed repeats every change to a real directory on a disk that can lose
// power. What the library appends behind its back counts as unsynced, so the
// library's own syncs are not relied on.
type shadowed struct {
	disk.FS
	t      *testing.T
	dir    string
	shadow *disktest.Disk
}

func shadow(t *testing.T) *shadowed {
	s := &shadowed{disk.OS(), t, t.TempDir(), disktest.New()}
	require.NoError(t, s.shadow.MakeDir(s.dir))
	return s
}

// follow brings the shadow's copy of a file up to date.
func (s *shadowed) follow(path string) (disk.File, error) {
	data, err := os.ReadFile(path)
	require.NoError(s.t, err)
	file, err := s.shadow.Open(path)
	if had := len(s.shadow.Bytes(path)); err == nil && had < len(data) {
		_, err = file.WriteAt(data[had:], int64(had))
	} else if err == nil && had > len(data) {
		err = file.Truncate(int64(len(data)))
	}
	return file, err
}

func (s *shadowed) Create(path string) (disk.File, error) {
	if _, err := s.shadow.Create(path); err != nil {
		return nil, err
	}
	file, err := s.FS.Create(path)
	return shadowedFile{file, s, path}, err
}

func (s *shadowed) Open(path string) (disk.File, error) {
	file, err := s.FS.Open(path)
	return shadowedFile{file, s, path}, err
}

func (s *shadowed) Rename(from, to string) error {
	return cmp.Or(s.shadow.Rename(from, to), s.FS.Rename(from, to))
}

func (s *shadowed) Remove(path string) error {
	return cmp.Or(s.shadow.Remove(path), s.FS.Remove(path))
}
func (s *shadowed) SyncDir(dir string) error { return s.shadow.SyncDir(dir) }

type shadowedFile struct {
	disk.File
	fs   *shadowed
	path string
}

func (f shadowedFile) Sync() error {
	file, err := f.fs.follow(f.path)
	if err != nil {
		return err
	}
	return file.Sync()
}

// boot puts what survived a power cut in a real directory.
func (s *shadowed) boot(survivor *disktest.Disk) *shadowed {
	next := shadow(s.t)
	names, err := survivor.List(s.dir)
	require.NoError(s.t, err)
	for _, name := range names {
		file, err := next.Create(filepath.Join(next.dir, name))
		require.NoError(s.t, err)
		_, err = file.WriteAt(survivor.Bytes(filepath.Join(s.dir, name)), 0)
		require.NoError(s.t, errors.Join(err, file.Sync(), file.Close()))
	}
	require.NoError(s.t, next.SyncDir(next.dir))
	return next
}

// promise is the chunks that must survive: from the first that no trim was asked
// to remove, up to the last that was synced.
type promise struct{ from, to int }

func writeAndTrim(l *archive.Log, kept *promise) error {
	for n := range 11 {
		err := appendRun(l, n)
		switch {
		case err != nil:
		case n == 1 || n == 4 || n == 7 || n == 10:
			if err = l.Sync(); err == nil {
				kept.to = n + 1
			}
		case n == 8:
			kept.from = 6
			err = l.Trim(60)
		}
		if err != nil {
			return err
		}
	}
	kept.to = 7
	if err := l.Rewind(70); err != nil {
		return err
	}
	kept.from = 7
	return l.Trim(70)
}

// requireWhole also carries on from where the log ends, as its owner would.
func requireWhole(t *testing.T, l *archive.Log, kept promise, when string) {
	segments, err := l.Segments()
	require.NoError(t, err, when)
	from, to := kept.from, kept.from
	if len(segments) > 0 {
		from, to = int(segments[0].First/10), int(segments[len(segments)-1].Last/10)
	}
	if kept.from < kept.to {
		require.True(t, from <= kept.from && to >= kept.to, "%s: it has chunks %d to %d, and promised %v", when, from, to, kept)
	}
	require.NoError(t, appendRun(l, to), when)
	var want []string
	for n := from; n <= to; n++ {
		want = append(want, fmt.Sprint(n))
	}
	require.Equal(t, strings.Join(want, " "), read(t, l, spanOf(from).First, spanOf(to).Last, everything), when)
	require.NoError(t, l.Idle())
}

func TestAPowerCutAtEveryStepLeavesNoGapOrRepeat(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			for step, interrupted := 0, true; interrupted; step++ {
				chance, fs, kept := rand.New(rand.NewPCG(seed, uint64(step))), shadow(t), promise{}
				reboot, l := fs.shadow.CutPowerAfter(step, chance), archive.New(fs.dir, crypt.Files{FS: fs})
				err := errors.Join(writeAndTrim(l, &kept), l.Idle())
				var survivor *disktest.Disk
				survivor, interrupted = reboot()
				require.True(t, err == nil || interrupted, err)
				require.True(t, interrupted || step > 40, "the cuts reach too little")

				// The power fails again while the tail is mended.
				fs = fs.boot(survivor)
				reboot = fs.shadow.CutPowerAfter(chance.IntN(3), chance)
				_, _ = archive.New(fs.dir, crypt.Files{FS: fs}).Segments()
				survivor, _ = reboot()
				fs = fs.boot(survivor)
				requireWhole(t, archive.New(fs.dir, crypt.Files{FS: fs}), kept, fmt.Sprint("step ", step))
			}
		})
	}
}

func TestTheLogGoesOnAfterAnyCallFails(t *testing.T) {
	t.Parallel()
	for step, failed := 0, true; failed; step++ {
		fs, kept, calls := shadow(t), promise{}, 0
		fs.shadow.Intercept(func(op disktest.Op) error {
			if op.Name == "create" || op.Name == "sync" || op.Name == "syncdir" {
				if calls++; calls == step+1 {
					return syscall.EIO
				}
			}
			return nil
		})
		l := archive.New(fs.dir, crypt.Files{FS: fs})
		err := writeAndTrim(l, &kept)
		failed = calls > step
		require.Equal(t, failed, errors.Is(err, syscall.EIO), "step %d: %v", step, err)
		fs.shadow.Intercept(nil)
		requireWhole(t, l, kept, fmt.Sprint("step ", step))
	}
}

func TestAPowerCutAtEveryStepOfEncryptingLosesNothing(t *testing.T) {
	t.Parallel()
	keys, err := crypt.MasterKeys{Current: strings.Repeat("ab", 32)}.Load(disktest.New(), "/")
	require.NoError(t, err)
	encrypt := func(l *archive.Log) error { return errors.Join(l.Encrypt(func(int64) error { return nil }), l.Idle()) }
	for step, interrupted := 0, true; interrupted; step++ {
		fs := shadow(t)
		l := archive.New(fs.dir, crypt.Files{FS: fs})
		for n := range 7 {
			require.NoError(t, appendRun(l, n))
		}
		require.NoError(t, errors.Join(l.Sync(), l.Close()))
		reboot := fs.shadow.CutPowerAfter(step, rand.New(rand.NewPCG(uint64(step), 3)))
		err := encrypt(archive.New(fs.dir, crypt.Files{FS: fs, Keys: keys}))
		var survivor *disktest.Disk
		survivor, interrupted = reboot()
		require.True(t, err == nil || interrupted, err)

		fs = fs.boot(survivor)
		l = archive.New(fs.dir, crypt.Files{FS: fs, Keys: keys})
		require.NoError(t, encrypt(l))
		requireWhole(t, l, promise{0, 7}, fmt.Sprint("step ", step))
		for n := range 7 {
			for _, err := range archive.New(fs.dir, crypt.Files{FS: fs}).Scan(spanOf(n).First, spanOf(n).Last, everything) {
				require.ErrorIs(t, err, crypt.ErrKey, "step %d", step)
			}
		}
	}
}
