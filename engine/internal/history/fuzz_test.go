package history

import (
	"encoding/binary"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine/internal/fuzztest"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/wal/archive"
	"github.com/bobbin-queue/bobbin/wal/crypt"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

func sampleRun(t testing.TB) *chunkBuilder {
	b, decoding := &chunkBuilder{payloads: true}, state.New(state.Caps{}).DecodeContext()
	for i, entry := range fuzztest.Sample(t).Entries {
		require.NoError(t, b.add(uint64(1+i), entry, &decoding))
	}
	return b
}

func FuzzHistoryRun(f *testing.F) {
	f.Add(sampleRun(f).data)
	f.Fuzz(func(t *testing.T, data []byte) {
		fuzztest.Bound(t, len(data), 0)
		r, err := openChunk(archive.Chunk{Span: archive.Span{First: 1, Last: math.MaxUint64}, Data: data})
		if err == nil {
			require.Error(t, r.skim(math.MaxUint64, (&eventDecoder{chunkReader: r, emit: func(Event) {}}).visit), "the data ends before its span")
		}
	})
}

// resumHead gives a segment's first run the checksum that its head should have.
func resumHead(segment []byte) []byte {
	segment = slices.Clone(segment)
	if _, skip := binary.Uvarint(segment); skip > 0 && len(segment) >= skip+disk.FormatSize+4 {
		chunk := segment[skip:]
		if end := disk.FormatSize + 4 + int(binary.LittleEndian.Uint32(chunk[disk.FormatSize:])); end+4 <= len(chunk) {
			binary.LittleEndian.PutUint32(chunk[end:], disk.Checksum(0, chunk[:end]))
		}
	}
	return segment
}

func FuzzHistorySegment(f *testing.F) {
	const name, maxRunBytes = "00000000000000000001", 256 << 20
	dir, never := f.TempDir(), func(archive.Segment) bool { return false }
	written := archive.New(dir, crypt.Files{FS: disk.OS()})
	for first := range uint64(2) {
		require.NoError(f, written.Append(archive.Span{First: 1 + 5*first, Last: 5 + 5*first, Keys: [][2]uint64{{1, 2}}}, []byte("a run"), never))
	}
	require.NoError(f, written.Idle())
	seed, err := os.ReadFile(filepath.Join(dir, name))
	require.NoError(f, err)
	f.Add(seed)
	f.Fuzz(func(t *testing.T, segment []byte) {
		fuzztest.Bound(t, len(segment), maxRunBytes)
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), resumHead(segment), 0o600))
		log, next := archive.New(dir, crypt.Files{FS: disk.OS()}), uint64(1)
		defer func() { _ = log.Idle() }()
		for chunk, err := range log.Scan(1, 20, everything) {
			if err != nil {
				return
			}
			require.True(t, chunk.First <= next && next <= chunk.Last, "after %d comes %+v", next-1, chunk.Span)
			next = chunk.Last + 1
		}
		require.Greater(t, next, uint64(20), "a position is neither read nor reported lost")
	})
}
