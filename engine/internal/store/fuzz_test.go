package store

import (
	"bytes"
	"context"
	"io"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/fuzztest"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/wire"
	"github.com/bobbin-queue/bobbin/snapshot"
	"github.com/bobbin-queue/bobbin/wal"
	"github.com/bobbin-queue/bobbin/wal/crypt"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

// These targets give their blocks good checksums, to reach the parsers behind them.

const (
	fuzzDir = "/spool"
	// storeBytes is what a store in memory, a codec's first use and a buffer that grows to the largest payload take.
	storeBytes = 16<<20 + 4*state.MaxPayloadBytes
)

func newFuzzStore(t testing.TB) (*Store, *state.State) {
	files := disktest.New()
	require.NoError(t, Create(crypt.Files{FS: files}, fuzzDir, Bootstrap{ID: 1, Membership: consensus.Membership{Members: []consensus.Member{{ID: 1}}}}))
	found, err := Recover(fuzzDir, Options{FS: crypt.Files{FS: files}, SegmentBytes: 64 << 10})
	require.NoError(t, err)
	s, err := found.Resume()
	require.NoError(t, err)
	return s, found.State
}

func samplePoint(t testing.TB) (*Store, *SnapshotPoint) {
	s, current := newFuzzStore(t)
	for i, data := range fuzztest.Sample(t).Entries {
		entry := consensus.Entry{EntryID: consensus.EntryID{Index: uint64(2 + i), Term: 1}, Data: data}
		require.NoError(t, s.Append(entry, entry.Index))
		require.NoError(t, s.apply(current, entry))
	}
	require.NoError(t, s.Sync())
	return s, s.SnapshotPoint(current.Freeze())
}

// joinBlocks and nextBlock keep a series of blocks in one input.
func joinBlocks(t testing.TB, produce func(put func([]byte) error) error) []byte {
	c := wire.Encoder(nil)
	require.NoError(t, produce(func(block []byte) error { c.Blob(&block); return nil }))
	return c.Bytes()
}

func nextBlock(joined []byte) func() ([]byte, error) {
	c := wire.Decoder(joined)
	return func() (block []byte, _ error) {
		if c.Blob(&block); c.Err() != nil {
			return nil, io.ErrUnexpectedEOF
		}
		return block, nil
	}
}

func exercise(t *testing.T, s *Store, loaded *state.State) {
	var buffer []byte
	fuzztest.Exercise(loaded, func(m state.MessageView) {
		buffer = s.ReadPayloads([]event.PayloadRef{m.Payload}, buffer, func(_ int, payload []byte, err error) {
			if err == nil {
				require.Len(t, payload, int(m.Payload.Size))
				require.True(t, m.Extra == nil || m.Extra.AttributeBytes <= m.Payload.Size)
			}
		})
	})
	if err := loaded.Freeze().Encode(state.NewLoader(state.New(state.Caps{})).Load); err != nil {
		require.ErrorContains(t, err, "out of range", "what a sound state becomes must load too, unless it began at a bound")
	}
}

func FuzzSnapshot(f *testing.F) {
	sender, point := samplePoint(f)
	whole := sender.Snapshot(point, 0).Contents()
	forWitness := whole
	forWitness.Image = state.New(state.Caps{}).Freeze()
	for _, contents := range []Contents{whole, forWitness} {
		seed := joinBlocks(f, func(put func([]byte) error) error { return contents.Write(put, func(err error) error { return err }) })
		_, err := sender.Receive(nextBlock(seed))
		require.NoError(f, err)
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, blocks []byte) {
		fuzztest.Bound(t, len(blocks), storeBytes)
		s, _ := newFuzzStore(t)
		received, err := s.Receive(nextBlock(blocks))
		if err != nil {
			left, _ := s.listFiles()
			require.Empty(t, left)
			return
		}
		require.NoError(t, s.Install(received))
		again, err := Recover(fuzzDir, s.options)
		require.NoError(t, err)
		require.Equal(t, joinBlocks(t, received.State.Freeze().Encode), joinBlocks(t, again.State.Freeze().Encode))
		exercise(t, s, received.State)
	})
}

func FuzzCheckpoint(f *testing.F) {
	s, point := samplePoint(f)
	require.NoError(f, s.Checkpoint(f.Context(), point, 1<<20, true))
	saved := file{s.current.number, checkpointSuffix}
	f.Add(joinBlocks(f, func(put func([]byte) error) error { return snapshot.ReadCheckpoint(s.options.FS, s.path(saved), put) }))
	f.Fuzz(func(t *testing.T, blocks []byte) {
		fuzztest.Bound(t, len(blocks), storeBytes)
		require.NoError(t, snapshot.WriteCheckpoint(context.Background(), s.options.FS, s.path(saved), func(put func([]byte) error) error {
			for next := nextBlock(blocks); ; {
				if block, _ := next(); put(block) != nil {
					return nil //nolint:nilerr // It refuses an empty block, which ends the input.
				}
			}
		}))
		loaded := state.New(state.Caps{})
		if read, err := s.readCheckpoint(saved, loaded); err == nil {
			s.startFrom(read, loaded)
			exercise(t, s, loaded)
		}
	})
}

func FuzzLogRecordHeader(f *testing.F) {
	for _, header := range []recordHeader{
		{kind: entryRecord, id: consensus.EntryID{Index: 9, Term: 2}, committed: 8}, {kind: voteRecord, vote: consensus.Vote{Term: 3, For: 1}},
	} {
		c := wire.Encoder(nil)
		header.code(&c)
		f.Add(append(c.Bytes(), fuzztest.Sample(f).Entries[0]...))
	}
	f.Fuzz(func(t *testing.T, record []byte) {
		fuzztest.Bound(t, len(record), 0)
		header, entry, err := new(Store).parseRecord(wal.Position{}, record)
		if err != nil {
			return
		}
		_, _ = EventsOf(entry)
		c := wire.Encoder(nil)
		header.code(&c)
		again, entryAgain, err := new(Store).parseRecord(wal.Position{}, slices.Concat(c.Bytes(), entry.Data))
		require.NoError(t, err)
		require.True(t, again == header && bytes.Equal(entry.Data, entryAgain.Data))
	})
}
