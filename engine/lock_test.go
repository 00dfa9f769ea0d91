package engine_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/admin"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// flock takes the lock that another process would, and holds it until the result is closed.
func flock(t *testing.T, path string) (*os.File, error) {
	file := sure(os.Open(path))(t)
	t.Cleanup(func() { _ = file.Close() })
	return file, unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB)
}

func stoppedNodeDir(t *testing.T) (dir, lockFile string) {
	dir = t.TempDir()
	require.NoError(t, sure(engine.Open(dir, engine.Options{}))(t).Close())
	return dir, filepath.Join(dir, "bobbin.lock")
}

func verifyDir(dir string) error {
	return errOf(engine.Options{}.Directory(dir).Verify(func(admin.Finding) {}))
}

// Machines that share a directory over NFS see only each other's lock on the
// file, and the first release takes only the lock on the directory.
func TestEitherLockAloneKeepsOthersOut(t *testing.T) {
	dir, lockFile := stoppedNodeDir(t)
	for _, path := range []string{lockFile, dir} {
		other, err := flock(t, path)
		require.NoError(t, err)
		require.ErrorIs(t, errOf(engine.Open(dir, engine.Options{})), disk.ErrLocked)
		require.ErrorIs(t, verifyDir(dir), disk.ErrLocked)
		require.NoError(t, other.Close())

		node := sure(engine.Open(dir, engine.Options{}))(t)
		require.ErrorIs(t, errOf(flock(t, path)), unix.EWOULDBLOCK)
		require.NoError(t, node.Close())
	}
}

func TestWhatChangesNothingLeavesNoLockFile(t *testing.T) {
	dir, lockFile := stoppedNodeDir(t)
	require.NoError(t, os.Remove(lockFile))
	before := sure(os.Stat(dir))(t).ModTime()
	require.NoError(t, verifyDir(dir))
	require.Equal(t, before, sure(os.Stat(dir))(t).ModTime())

	require.ErrorContains(t, errOf(engine.Open(dir, engine.Options{Standby: true})), "a server's own data")
	require.NoFileExists(t, lockFile)

	empty := t.TempDir()
	require.Error(t, errOf(engine.Options{}.Directory(empty).Restore(ctx, bytes.NewReader(nil), admin.Rewind{})))
	require.Empty(t, sure(os.ReadDir(empty))(t))
}

func TestADirectoryWithOnlyALockFileIsEmpty(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "bobbin.lock"), nil, 0o600))
	require.NoError(t, sure(engine.Open(dir, engine.Options{Standby: true}))(t).Close())
}

func TestAReadOnlyDirectoryCanBeVerifiedAndSalvaged(t *testing.T) {
	if os.Geteuid() == 0 {
		t.Skip("root may write whatever the modes say")
	}
	dir, _ := stoppedNodeDir(t)
	setModes := func(file, directory os.FileMode) {
		require.NoError(t, filepath.WalkDir(dir, func(path string, entry os.DirEntry, _ error) error {
			if entry.IsDir() {
				return os.Chmod(path, directory)
			}
			return os.Chmod(path, file)
		}))
	}
	setModes(0o400, 0o500)
	defer setModes(0o600, 0o700)

	var found findings
	sure(engine.Options{}.Directory(dir).Verify(found.note))(t)
	sure(engine.Options{}.Directory(dir).Salvage(t.TempDir(), found.note))(t)
	require.Empty(t, found.String())
}
