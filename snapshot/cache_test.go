package snapshot

import (
	"encoding/binary"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/wal/crypt"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// meteredFS counts what is done to real files.
type meteredFS struct {
	disk.FS
	opens, bytesRead int
}

type meteredFile struct {
	disk.File
	meter *meteredFS
}

func (m *meteredFS) Open(path string) (disk.File, error) {
	m.opens++
	file, err := m.FS.Open(path)
	return meteredFile{file, m}, err
}

func (f meteredFile) ReadAt(p []byte, offset int64) (int, error) {
	f.meter.bytesRead += len(p)
	return f.File.ReadAt(p, offset)
}

// noisePack has keys from 0, and values that begin with their key and do not compress.
func noisePack(t *testing.T, count, valueBytes int) (*Pack, *meteredFS) {
	meter, path := &meteredFS{FS: disk.OS()}, filepath.Join(t.TempDir(), "pack")
	noise, value := rand.NewChaCha8([32]byte{}), make([]byte, valueBytes)
	require.NoError(t, WritePack(t.Context(), crypt.Files{FS: meter}, path, func(put func(uint64, []byte) error) (err error) {
		for key := uint64(0); key < uint64(count) && err == nil; key++ {
			_, _ = noise.Read(value)
			binary.LittleEndian.PutUint64(value, key)
			err = put(key, value)
		}
		return err
	}))
	pack, err := OpenPack(crypt.Files{FS: meter}, path)
	require.NoError(t, err)
	meter.opens, meter.bytesRead = 0, 0
	return pack, meter
}

// readStride gets count keys a stride apart, and returns those that failed.
func readStride(t *testing.T, pack *Pack, first, stride, count int) (failed map[uint64]error) {
	keys := make([]uint64, count)
	for i := range keys {
		keys[i] = uint64(first + i*stride)
	}
	failed, left := map[uint64]error{}, keys
	pack.GetEach(keys, func(value []byte, err error) {
		if err != nil {
			failed[left[0]] = err
		} else if binary.LittleEndian.Uint64(value) != left[0] {
			t.Errorf("key %d has another's value", left[0])
		}
		left = left[1:]
	})
	require.Empty(t, left)
	return failed
}

func cachedBytes(pack uint64) (bytes int) {
	cache.mu.Lock()
	defer cache.mu.Unlock()
	for id, block := range cache.blocks {
		if id.pack == pack {
			bytes += block.bytes()
		}
	}
	return bytes
}

func TestQueuesThatTakeTurnsReadEachBlockOnceAndLeaveNoneCached(t *testing.T) {
	const queues, each, valueBytes = 200, 100, 256
	pack, meter := noisePack(t, queues*each, valueBytes)
	for _, queue := range rand.New(rand.NewPCG(1, 1)).Perm(queues) {
		require.Empty(t, readStride(t, pack, queue, queues, each))
	}
	require.Less(t, meter.bytesRead, queues*each*valueBytes*11/10)
	require.LessOrEqual(t, meter.opens, queues)
	require.Zero(t, cachedBytes(pack.id))
}

func TestScatteredValuesCostASmallBlockEachAndOneOpening(t *testing.T) {
	pack, meter := noisePack(t, 10_000, 256)
	require.Empty(t, readStride(t, pack, 7, 100, 100))
	require.Less(t, meter.bytesRead, 100*smallBlockBytes)
	require.Equal(t, 1, meter.opens)
}

func TestTheCacheIsBoundedAndGivesUpAPackThatIsGone(t *testing.T) {
	const blocks = maxCachedBytes / largeBlockBytes * 9 / 8
	pack, _ := noisePack(t, 2*blocks, largeBlockBytes/2)
	require.Empty(t, readStride(t, pack, 0, 2, blocks))
	id := pack.id
	require.LessOrEqual(t, cachedBytes(id), maxCachedBytes)
	require.Greater(t, cachedBytes(id), maxCachedBytes/2)
	runtime.KeepAlive(pack)

	require.Eventually(t, func() bool {
		runtime.GC()
		return cachedBytes(id) == 0
	}, time.Minute, time.Millisecond)
}

func TestAFailureCostsOnlyTheKeysThatItTouches(t *testing.T) {
	pack, _ := noisePack(t, 1000, 256)
	content, err := os.ReadFile(pack.path)
	require.NoError(t, err)
	content[pack.offsetOf(pack.rowOf(500))+100] ^= 1
	require.NoError(t, os.WriteFile(pack.path, content, 0o600))
	failed := readStride(t, pack, 0, 100, 11)
	require.Len(t, failed, 2)
	require.True(t, disk.IsDamage(failed[500]))
	require.ErrorIs(t, failed[1000], ErrNoKey)

	require.NoError(t, os.Remove(pack.path))
	failed = readStride(t, pack, 1, 50, 3) // The blocks of 1 and 101 are cached.
	require.Len(t, failed, 1)
	require.ErrorIs(t, failed[51], fs.ErrNotExist)
}
