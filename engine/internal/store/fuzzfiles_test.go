package store

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine/internal/fuzztest"
	"github.com/bobbin-queue/bobbin/snapshot"
	"github.com/bobbin-queue/bobbin/wal"
	"github.com/bobbin-queue/bobbin/wal/crypt"
	"github.com/bobbin-queue/bobbin/wal/disk"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

// These targets are for the framing that a store's files have from wal and snapshot.

var fuzzRecords = []string{"first", strings.Repeat("second ", 20), "third", "fourth"}

// FuzzLog damages a real file, as its salt keeps any other bytes from passing for records.
func FuzzLog(f *testing.F) {
	f.Add(uint8(0), uint16(0), []byte{}, false)
	f.Add(uint8(0), uint16(32), []byte{0xff, 0xff, 0xff, 0x7f}, false)
	f.Add(uint8(0), uint16(240), []byte{1}, true)
	f.Add(uint8(1), uint16(20), []byte("9"), false)
	f.Fuzz(func(t *testing.T, which uint8, offset uint16, patch []byte, cutThere bool) {
		fuzztest.Bound(t, len(patch), storeBytes)
		files := disktest.New()
		options := wal.Options{FS: files, SegmentBytes: 64 << 10}
		var read []string
		collect := func(_ wal.Position, record []byte) error { read = append(read, string(record)); return nil }
		require.NoError(t, wal.Create(fuzzDir, options))
		log, err := wal.Open(fuzzDir, options, wal.Position{}, collect)
		require.NoError(t, err)
		var at wal.Position
		for _, record := range fuzzRecords {
			at, err = log.Append([]byte(record))
			require.NoError(t, err)
			require.NoError(t, log.Sync())
		}
		files.Corrupt([]string{log.Path(at.Segment), fuzzDir + "/manifest"}[which%2], func(data []byte) []byte {
			start := int(offset) % len(data)
			if end := start + copy(data[start:], patch); cutThere {
				return data[:end]
			}
			return data
		})
		if record, err := log.Read(at); err == nil {
			require.Equal(t, "fourth", string(record))
		}
		if _, err = wal.Open(fuzzDir, options, wal.Position{}, collect); len(patch) == 0 && !cutThere {
			require.NoError(t, err)
			require.Len(t, read, len(fuzzRecords))
		}
		require.True(t, slices.Equal(fuzzRecords[:len(read)], read), "it read %q", read)
	})
}

// resum gives each block the checksum that it should have.
func resum(file []byte) []byte {
	const header = 12
	file = slices.Clone(file)
	for at := disk.FormatSize; at+header <= len(file); {
		end := at + header + int(binary.LittleEndian.Uint32(file[at+4:]))
		if end > len(file) {
			break
		}
		binary.LittleEndian.PutUint32(file[at:], disk.Checksum(uint32(at), file[at+4:end]))
		at = end
	}
	return file
}

func diskWith(t testing.TB, content []byte) *disktest.Disk {
	files := disktest.New()
	require.NoError(t, files.MakeDir(fuzzDir))
	file, err := files.Create(fuzzDir + "/file")
	require.NoError(t, err)
	_, err = file.WriteAt(content, 0)
	require.NoError(t, err)
	return files
}

func FuzzPack(f *testing.F) {
	files := diskWith(f, nil)
	require.NoError(f, snapshot.WritePack(context.Background(), crypt.Files{FS: files}, fuzzDir+"/file", func(put func(uint64, []byte) error) error {
		require.NoError(f, put(1, []byte("one")))
		return put(3, []byte("three"))
	}))
	f.Add(files.Bytes(fuzzDir+"/file"), uint64(3))
	f.Fuzz(func(t *testing.T, file []byte, key uint64) {
		fuzztest.Bound(t, len(file), 2*snapshot.MaxBlockBytes) // The index, and one block.
		if pack, err := snapshot.OpenPack(crypt.Files{FS: diskWith(t, resum(file))}, fuzzDir+"/file"); err == nil {
			_, _ = pack.Get(key)
		}
	})
}

// FuzzBlocks reads the same bytes as a checkpoint file and as a stream.
func FuzzBlocks(f *testing.F) {
	files := diskWith(f, nil)
	require.NoError(f, snapshot.WriteCheckpoint(context.Background(), crypt.Files{FS: files}, fuzzDir+"/file", func(put func([]byte) error) error {
		require.NoError(f, put([]byte(fuzzRecords[0])))
		return put([]byte(fuzzRecords[1]))
	}))
	f.Add(files.Bytes(fuzzDir + "/file"))
	f.Fuzz(func(t *testing.T, file []byte) {
		fuzztest.Bound(t, len(file), 3*snapshot.MaxBlockBytes)
		file = resum(file)
		stream, refusal := snapshot.NewStreamReader(bytes.NewReader(file), "stream", disk.Format{Magic: "BOBBINCP", Version: 1})
		_ = snapshot.ReadCheckpoint(crypt.Files{FS: diskWith(t, file)}, fuzzDir+"/file", func(block []byte) error {
			require.NoError(t, refusal)
			streamed, err := stream.Next()
			require.NoError(t, err)
			require.True(t, bytes.Equal(block, streamed))
			return nil
		})
		if refusal == nil {
			_, _ = stream.Next()
		}
	})
}
