package archive_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/wal/archive"
	"github.com/bobbin-queue/bobbin/wal/crypt"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// Chunk n holds the positions 10n+1 to 10n+10 and the key n. A segment holds three chunks.
func spanOf(n int) archive.Span {
	return archive.Span{First: uint64(10*n + 1), Last: uint64(10*n + 10), From: int64(n), To: int64(n + 1), Keys: [][2]uint64{{uint64(n), uint64(n)}}}
}

func dataOf(n int) []byte {
	data := make([]byte, 700)
	_, _ = rand.NewChaCha8([32]byte{byte(n)}).Read(data)
	return data
}

func appendRun(l *archive.Log, n int) error {
	return l.Append(spanOf(n), dataOf(n), func(s archive.Segment) bool { return s.Bytes > 2000 })
}

func everything(archive.Span) bool { return true }

func newLog(t *testing.T, dir string, chunks ...int) *archive.Log {
	l := archive.New(dir, crypt.Files{FS: disk.OS()})
	t.Cleanup(func() { require.NoError(t, l.Idle()) })
	for _, n := range chunks {
		require.NoError(t, appendRun(l, n))
	}
	return l
}

// read lists chunks by number, and what is lost by position.
func read(t *testing.T, l *archive.Log, first, last uint64, want func(archive.Span) bool) string {
	var found []string
	for chunk, err := range l.Scan(first, last, want) {
		if n := int(chunk.First / 10); !assert.NoError(t, err) || chunk.Lost {
			found = append(found, fmt.Sprintf("lost:%d-%d", chunk.First, chunk.Last))
		} else {
			assert.Equal(t, archive.Chunk{Span: spanOf(n), Data: dataOf(n)}, chunk)
			found = append(found, fmt.Sprint(n))
		}
	}
	return strings.Join(found, " ")
}

func TestScanGivesChunksAndGapsInOrder(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "history")
	require.Equal(t, "lost:1-5", read(t, newLog(t, dir), 1, 5, everything))
	require.NoDirExists(t, dir, "only an append makes it")

	written := newLog(t, dir, 1, 2, 3, 4, 7, 8)
	for _, l := range []*archive.Log{written, newLog(t, dir)} {
		require.Equal(t, "lost:1-10 1 2 3 4 lost:51-70 7 8 lost:91-95", read(t, l, 1, 95, everything))
		require.Equal(t, "2 3", read(t, l, 30, 31, everything))
		require.Equal(t, "3 lost:51-70", read(t, l, 11, 90, func(s archive.Span) bool { return s.Overlaps(3, 3) }))
		require.ErrorContains(t, appendRun(l, 8), "cannot follow 90")
	}
}

func TestTrimAndRewind(t *testing.T) {
	dir := t.TempDir()
	l := newLog(t, dir, 0, 1, 2, 3, 4, 5, 6, 7)
	require.NoError(t, l.Trim(59))
	require.NoError(t, l.Rewind(55))
	require.Equal(t, "lost:1-30 3 4 lost:51-80", read(t, l, 1, 80, everything))
	require.NoError(t, appendRun(l, 5))
	require.Equal(t, "3 4 5", read(t, newLog(t, dir), 31, 60, everything))

	require.NoError(t, l.Trim(60))
	require.NoError(t, appendRun(l, 2), "an empty log starts anywhere")
	require.Equal(t, "2 lost:31-60", read(t, newLog(t, dir), 21, 60, everything))
}

func TestScatteredKeysAreWidenedAndNeverLost(t *testing.T) {
	span := archive.Span{First: 1, Last: 1, Keys: [][2]uint64{{1 << 40, 1 << 40}}}
	for range 1000 {
		key := rand.Uint64N(1 << 20)
		span.Keys = append(span.Keys, [2]uint64{key, key + 3})
	}
	l := newLog(t, t.TempDir())
	require.NoError(t, l.Append(span, nil, nil))
	segments, err := l.Segments()
	require.NoError(t, err)
	require.LessOrEqual(t, len(segments[0].Keys), 32)
	require.False(t, segments[0].Overlaps(1<<21, 1<<39))
	for _, keys := range span.Keys {
		require.True(t, segments[0].Overlaps(keys[1], keys[1]))
	}
}

func edit(t *testing.T, path string, change func([]byte) []byte) {
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	if data = change(data); data == nil {
		require.NoError(t, os.Remove(path))
	} else {
		require.NoError(t, os.WriteFile(path, data, 0o600))
	}
}

func TestDamageLosesChunksAndSaysSo(t *testing.T) {
	const middle, tail = "00000000000000000004", "00000000000000000007"
	flip := func(at int) func([]byte) []byte { return func(b []byte) []byte { b[at] ^= 1; return b } }
	for name, c := range map[string]struct {
		file   string
		change func([]byte) []byte
		want   string
	}{
		"data":            {middle, flip(1000), "0 1 2 3 lost:41-50 5 6 7 8"},
		"a span":          {middle, flip(26), "0 1 2 lost:31-40 4 5 6 7 8"},
		"a length":        {middle, func(b []byte) []byte { b[1] = 0x7f; return b }, "0 1 2 lost:31-60 6 7 8"},
		"an emptied file": {middle, func(b []byte) []byte { return b[:0] }, "0 1 2 lost:31-60 6 7 8"},
		"a missing file":  {middle, func([]byte) []byte { return nil }, "0 1 2 lost:31-60 6 7 8"},
		"a torn tail":     {tail, func(b []byte) []byte { return b[:1000] }, "0 1 2 3 4 5 6 lost:71-80 8"},
		"zeros after it":  {tail, func(b []byte) []byte { return append(b, make([]byte, 100)...) }, "0 1 2 3 4 5 6 7 8"},
		"the index":       {"index", flip(30), "0 1 2 3 4 5 6 7 8"},
	} {
		dir := t.TempDir()
		require.NoError(t, newLog(t, dir, 0, 1, 2, 3, 4, 5, 6, 7).Idle())
		edit(t, filepath.Join(dir, c.file), c.change)
		require.Equal(t, c.want, read(t, newLog(t, dir, 8), 1, 90, everything), name)
	}
}

func contents(t *testing.T, dir string) map[string][]byte {
	names, err := disk.OS().List(dir)
	require.NoError(t, err)
	files := map[string][]byte{}
	for _, name := range names {
		files[name], err = os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
	}
	return files
}

func TestAnotherReleasesFilesAreLeftAlone(t *testing.T) {
	for file, change := range map[string]func([]byte) []byte{
		"index": func(b []byte) []byte { b[8] = 99; return b },
		"00000000000000000001": func(b []byte) []byte {
			record := b[2:]
			record[8] = 99
			end := 16 + binary.LittleEndian.Uint32(record[12:])
			binary.LittleEndian.PutUint32(record[end:], disk.Checksum(0, record[:end]))
			return b
		},
	} {
		dir := t.TempDir()
		require.NoError(t, newLog(t, dir, 0).Idle())
		edit(t, filepath.Join(dir, file), change)
		before, l := contents(t, dir), newLog(t, dir)
		require.ErrorIs(t, appendRun(l, 1), disk.ErrUnknownFormat)
		require.ErrorIs(t, l.Trim(100), disk.ErrUnknownFormat)
		require.Equal(t, before, contents(t, dir))
	}
}

func TestReadersOfOldSegmentsRunBesideTheWriter(t *testing.T) {
	l := newLog(t, t.TempDir(), 0, 1, 2, 3, 4, 5, 6, 7, 8)
	var readers sync.WaitGroup
	for n := range 9 {
		readers.Go(func() {
			for range 50 {
				assert.Equal(t, fmt.Sprint(n), read(t, l, spanOf(n).First, spanOf(n).Last, everything))
			}
		})
	}
	for n := 9; n < 20; n++ {
		require.NoError(t, appendRun(l, n))
	}
	readers.Wait()
}

func TestACopyIsOfOneMoment(t *testing.T) {
	l, target, next := newLog(t, t.TempDir(), 0, 1, 2, 3), t.TempDir(), 4
	require.NoError(t, l.Copy(func(name string, size int64, content io.Reader) error {
		require.NoError(t, appendRun(l, next))
		require.NoError(t, l.Trim(1000))
		next++
		var data bytes.Buffer
		_, err := io.CopyN(&data, content, size)
		require.NoError(t, err)
		return os.WriteFile(filepath.Join(target, name), data.Bytes(), 0o600)
	}))
	require.Equal(t, "0 1 2 3 lost:41-50", read(t, newLog(t, target), 1, 50, everything))
	require.NoError(t, l.Trim(30))
	require.Equal(t, "lost:1-30 3", read(t, l, 1, 40, everything))
}
