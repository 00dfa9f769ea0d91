package snapshot_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/snapshot"
	"github.com/bobbin-queue/bobbin/wal/crypt"
	"github.com/bobbin-queue/bobbin/wal/disk"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

const path = "/d/file"

func newDisk(t *testing.T) *disktest.Disk {
	fs := disktest.New()
	require.NoError(t, fs.MakeDir("/d"))
	return fs
}

func writeBlocks(fs disk.FS, blocks ...string) error {
	return snapshot.WriteCheckpoint(context.Background(), crypt.Files{FS: fs}, path, func(put func([]byte) error) (err error) {
		for _, block := range blocks {
			err = errors.Join(err, put([]byte(block)))
		}
		return err
	})
}

func readBlocks(fs disk.FS) (blocks []string, err error) {
	err = snapshot.ReadCheckpoint(crypt.Files{FS: fs}, path, func(block []byte) error {
		blocks = append(blocks, string(block))
		return nil
	})
	return blocks, err
}

// eachDamage tries every cut and every flipped byte of the file.
func eachDamage(original *disktest.Disk, try func(fs *disktest.Disk, what string)) {
	for offset := range original.Bytes(path) {
		cut, flipped := original.Durable(), original.Durable()
		cut.Corrupt(path, func(file []byte) []byte { return file[:offset] })
		try(cut, fmt.Sprint("cut at ", offset))
		flipped.Corrupt(path, func(file []byte) []byte {
			file[offset] ^= 0x10
			return file
		})
		try(flipped, fmt.Sprint("flipped at ", offset))
	}
}

func TestNoDamageToACheckpointGoesUnnoticed(t *testing.T) {
	fs, blocks := newDisk(t), []string{"short", string(bytes.Repeat([]byte("compressible "), 500)), "end"}
	require.NoError(t, writeBlocks(fs, blocks...))
	read, err := readBlocks(fs)
	require.NoError(t, err)
	require.Equal(t, blocks, read)
	require.Less(t, fs.Used(), int64(200))

	eachDamage(fs, func(fs *disktest.Disk, what string) {
		_, err := readBlocks(fs)
		require.Error(t, err, what)
	})
}

func TestAPowerCutLeavesTheOldCheckpointOrTheNew(t *testing.T) {
	for changes := range 8 {
		for seed := range uint64(10) {
			fs := newDisk(t)
			require.NoError(t, writeBlocks(fs, "old"))
			reboot := fs.CutPowerAfter(changes, rand.New(rand.NewPCG(seed, 0)))
			written := writeBlocks(fs, "new", "er") == nil
			fs, _ = reboot()
			blocks, err := readBlocks(fs)
			require.NoError(t, err)
			if written || blocks[0] != "old" {
				require.Equal(t, []string{"new", "er"}, blocks)
			}
		}
	}
}

func TestAPackFindsEachValueOnRealFiles(t *testing.T) {
	file := filepath.Join(t.TempDir(), "pack")
	value := func(key uint64) []byte { return bytes.Repeat(fmt.Append(nil, key), int(key%40)) }
	require.NoError(t, snapshot.WritePack(context.Background(), crypt.Files{FS: disk.OS()}, file, func(put func(uint64, []byte) error) (err error) {
		for key := uint64(3); key < 30_000; key += 3 {
			err = errors.Join(err, put(key, value(key)))
		}
		require.ErrorContains(t, put(5, nil), "follows")
		return err
	}))
	info, err := os.Stat(file)
	require.NoError(t, err)
	require.Less(t, info.Size(), int64(200_000), "about 900,000 bytes went in")

	pack, err := snapshot.OpenPack(crypt.Files{FS: disk.OS()}, file)
	require.NoError(t, err)
	for _, n := range rand.New(rand.NewPCG(1, 1)).Perm(30_010) {
		key := uint64(n)
		got, err := pack.Get(key)
		if key%3 != 0 || key == 0 || key >= 30_000 {
			require.ErrorContains(t, err, "holds no key")
		} else {
			require.NoError(t, err)
			require.Equal(t, string(value(key)), string(got))
		}
	}
}

func TestNoDamageToAPackGoesUnnoticed(t *testing.T) {
	fs := newDisk(t)
	require.NoError(t, snapshot.WritePack(context.Background(), crypt.Files{FS: fs}, path, func(put func(uint64, []byte) error) error { return put(7, []byte("payload")) }))
	eachDamage(fs, func(fs *disktest.Disk, what string) {
		pack, err := snapshot.OpenPack(crypt.Files{FS: fs}, path)
		if err == nil {
			_, err = pack.Get(7)
		}
		require.Error(t, err, what)
	})
}
