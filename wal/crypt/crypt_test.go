package crypt

import (
	"bytes"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/wal/disk"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

const dir = "/data"

var first, second = strings.Repeat("01", 32), strings.Repeat("Fe", 32)

func start(t testing.TB, files *disktest.Disk, master MasterKeys) *Keyring {
	require.NoError(t, files.MakeDir(dir))
	k, err := master.Load(files, dir)
	require.NoError(t, err)
	require.NoError(t, k.Save(files, dir))
	return k
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func writing(data []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.CopyBuffer(w, struct{ io.Reader }{bytes.NewReader(data)}, make([]byte, 3000))
		return err
	}
}

func TestAnyPartOfAFileReadsBack(t *testing.T) {
	memory, chance := disktest.New(), rand.New(rand.NewPCG(1, 1))
	files := Files{memory, start(t, memory, MasterKeys{Current: first})}
	for _, size := range []int{0, 1, pieceBytes - 1, pieceBytes, pieceBytes + 1, 70 * pieceBytes, 70*pieceBytes + 9} {
		data := noise(size)
		require.NoError(t, files.Replace(dir+"/file", writing(data)))
		require.Len(t, memory.Bytes(dir+"/file"), disk.FormatSize+EncryptedSize(size))
		require.NoError(t, files.WithContent(dir+"/file", func(content *io.SectionReader) error {
			require.EqualValues(t, size, content.Size())
			for range 50 {
				from := chance.IntN(size + 1)
				part := make([]byte, chance.IntN(size-from+1))
				require.NoError(t, disk.ReadFull(content, "file", part, int64(from)))
				require.Equal(t, data[from:from+len(part)], part)
			}
			return nil
		}))
	}
}

func TestAChangeToAnyByteIsDamage(t *testing.T) {
	k := start(t, disktest.New(), MasterKeys{Current: first})
	boxes := k.Encrypt(nil, noise(40))
	for at := range boxes {
		changed := slices.Clone(boxes)
		changed[at] ^= 1
		for _, broken := range [][]byte{changed, boxes[:max(at, 1)]} {
			_, err := k.Decrypt(broken)
			require.True(t, disk.IsDamage(Locate(err, "file", 0)), "byte %d: %v", at, err)
		}
	}
}

func TestNoKeyAndNonceRecurAfterACopyOfTheDirectory(t *testing.T) {
	files := disktest.New()
	start(t, files, MasterKeys{Current: first})
	seen := map[string]bool{}
	for range 3 {
		boxes := start(t, files.Durable(), MasterKeys{Current: first}).Encrypt(nil, make([]byte, 5*pieceBytes))
		for box := range slices.Chunk(boxes, boxBytes) {
			seen[string(box[headerBytes:][:32])] = true // Of zeros, that is the key stream.
		}
	}
	require.Len(t, seen, 15)
}

func TestARotationKeepsOldDataAndShutsOutTheOldKey(t *testing.T) {
	files := disktest.New()
	before := start(t, files, MasterKeys{Current: first}).Encrypt(nil, []byte("before"))
	stolen := start(t, files.Durable(), MasterKeys{Current: first})
	after := start(t, files, MasterKeys{Current: second, Old: first}).Encrypt(nil, []byte("after"))

	data, err := start(t, files, MasterKeys{Current: second}).Decrypt(slices.Concat(before, after))
	require.NoError(t, err)
	require.Equal(t, "beforeafter", string(data))
	_, err = stolen.Decrypt(after)
	require.Error(t, err)
	for _, name := range keyringCopies {
		_, err = MasterKeys{Current: first}.Load(files, dir)
		require.ErrorIs(t, err, ErrKey)
		require.NoError(t, files.Remove(dir+"/"+name))
	}
}

func TestEitherCopyOfTheKeyringWillDoAndMendsTheOther(t *testing.T) {
	files := disktest.New()
	boxes := start(t, files, MasterKeys{Current: first}).Encrypt(nil, []byte("data"))
	for _, name := range keyringCopies {
		files.Corrupt(dir+"/"+name, func(data []byte) []byte { return data[:20] })
		_, err := start(t, files, MasterKeys{Current: first}).Decrypt(boxes)
		require.NoError(t, err)
	}
}

func TestBadMasterKeysAreNamedButNotShown(t *testing.T) {
	for _, keys := range []MasterKeys{{Current: first[1:]}, {Current: first + "00"}, {Current: "x" + first[1:]}, {Old: first}, {first, first[2:]}} {
		require.ErrorContains(t, keys.Check(), "master key")
		require.NotContains(t, keys.Check().Error(), first[:8])
	}
}

func sampleStream(t testing.TB, data []byte) []byte {
	var stream bytes.Buffer
	w, err := start(t, disktest.New(), MasterKeys{Current: first}).Lend().NewWriter(&stream)
	require.NoError(t, err)
	require.NoError(t, writing(data)(w))
	require.NoError(t, w.Flush())
	return stream.Bytes()
}

func readStream(master MasterKeys, stream []byte) ([]byte, error) {
	content, err := master.NewReader(bytes.NewReader(stream), "the stream")
	if err != nil {
		return nil, err
	}
	return io.ReadAll(content)
}

func TestAStreamNeedsOnlyTheMasterKey(t *testing.T) {
	data := noise(40*pieceBytes + 1)
	stream := sampleStream(t, data)
	for _, master := range []MasterKeys{{Current: first}, {Current: second, Old: first}} {
		got, err := readStream(master, stream)
		require.NoError(t, err)
		require.Equal(t, data, got)
	}
	for _, master := range []MasterKeys{{}, {Current: second}} {
		_, err := readStream(master, stream)
		require.ErrorIs(t, err, ErrKey)
	}
}

func FuzzEncryptedStream(f *testing.F) {
	data := noise(100)
	f.Add(sampleStream(f, data))
	f.Fuzz(func(t *testing.T, stream []byte) {
		got, err := readStream(MasterKeys{Current: first}, stream)
		if err == nil && bytes.HasPrefix(stream, []byte(streamFormat.Magic)) {
			require.Empty(t, bytes.ReplaceAll(got, data, nil), "it gave bytes that nobody encrypted")
		}
	})
}
