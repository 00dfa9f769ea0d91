package shipping

import (
	"bytes"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/fuzztest"
	"github.com/bobbin-queue/bobbin/engine/internal/store"
	"github.com/bobbin-queue/bobbin/engine/internal/wire"
	"github.com/bobbin-queue/bobbin/snapshot"
	"github.com/bobbin-queue/bobbin/wal/crypt"
	"github.com/bobbin-queue/bobbin/wal/disk"
)

// script is blocks without their checksums, so that the fuzzer gets past those.
type script struct{ wire.Codec }

func (s *script) put(block []byte) error {
	s.Blob(&block)
	return nil
}

func (s *script) add(kind byte, body layout) { _ = s.put(encode(nil, kind, body)) }

func (s *script) addSnapshot(f *testing.F) {
	s.add(headerBlock, &Header{Cluster: 1, Snapshot: true})
	require.NoError(f, store.Contents{
		At: consensus.EntryID{Index: 9, Term: 1}, Image: fuzztest.Sample(f).State.Freeze(),
		ReadPayloads: func(refs []event.PayloadRef, buffer []byte, got func(int, []byte, error)) []byte {
			for i := range refs {
				got(i, []byte(fuzztest.Payload), nil)
			}
			return buffer
		},
	}.Write(s.put, nil))
}

func framed(t testing.TB, format disk.Format, blocks []byte) io.Reader {
	var file bytes.Buffer
	stream, err := snapshot.NewStreamWriter(&file, format)
	require.NoError(t, err)
	for c := wire.Decoder(blocks); len(c.Bytes()) > 0; {
		var block []byte
		c.Blob(&block)
		require.NoError(t, stream.PutPlain(block))
	}
	return &file
}

func readBackup(t testing.TB, input io.Reader) error {
	return ReadBackup(input, crypt.MasterKeys{}, func(part *Reader) error {
		if _, err := store.SkimSnapshot(part.Block); err != nil {
			return err
		}
		return part.Files(func(name string, copyTo func(io.Writer) error) error {
			require.NotRegexp(t, `^\.|/`, name)
			return copyTo(io.Discard)
		})
	})
}

func FuzzBackup(f *testing.F) {
	var sound script
	sound.addSnapshot(f)
	sound.add(fileBlock, &fileHead{"index", 2})
	_ = sound.put([]byte{fileDataBlock, 1, 2})
	sound.add(endBlock, nothing{})
	sound.add(backupEndBlock, nothing{})
	require.NoError(f, readBackup(f, framed(f, backupFormat, sound.Bytes())))
	f.Add(sound.Bytes())
	f.Add(bytes.Replace(sound.Bytes(), []byte("index"), []byte("../up"), 1))
	f.Fuzz(func(t *testing.T, blocks []byte) {
		fuzztest.Bound(t, len(blocks), 0)
		_ = readBackup(t, framed(t, backupFormat, blocks)) // Any refusal will do.
	})
}

func readStream(input io.Reader) error {
	stream, err := NewReader(input)
	if err == nil && stream.Snapshot {
		_, err = store.SkimSnapshot(stream.Block)
	}
	for err == nil {
		_, err = stream.Batch()
	}
	return err
}

func FuzzFollowerStream(f *testing.F) {
	var entries, withSnapshot script
	batch := Batch{Committed: 99, Current: 1}
	for i, data := range fuzztest.Sample(f).Entries {
		batch.Entries = append(batch.Entries, consensus.Entry{EntryID: consensus.EntryID{Index: uint64(i + 2), Term: 1}, Data: data})
	}
	entries.add(headerBlock, &Header{Cluster: 1})
	entries.add(batchBlock, &batch)
	entries.add(endBlock, nothing{})
	require.ErrorIs(f, readStream(framed(f, streamFormat, entries.Bytes())), io.EOF)
	withSnapshot.addSnapshot(f)
	withSnapshot.add(failureBlock, &Failure{Message: "stopping"})
	require.EqualError(f, readStream(framed(f, streamFormat, withSnapshot.Bytes())), "stopping")
	f.Add(entries.Bytes(), Request{Standby: 1}.Query())
	f.Add(withSnapshot.Bytes(), "index=%zz")
	f.Fuzz(func(t *testing.T, blocks []byte, query string) {
		fuzztest.Bound(t, len(blocks)+len(query), 0)
		_ = readStream(framed(t, streamFormat, blocks)) // Any refusal will do.
		if request, err := ParseQuery(query); err == nil {
			again, err := ParseQuery(request.Query())
			require.NoError(t, err)
			require.Equal(t, request, again)
		}
	})
}
