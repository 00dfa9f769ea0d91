package store

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine/internal/consensus"
	"github.com/bobbin-queue/bobbin/engine/internal/wire"
)

func blocksOf(t *testing.T, contents Contents) []byte {
	return joinBlocks(t, func(put func([]byte) error) error { return contents.Write(put, func(err error) error { return err }) })
}

// The checksums that guard a stream are outside these blocks, so each change reaches the parsers.
func TestASnapshotWithAnyByteChangedIsRefusedOrUsable(t *testing.T) {
	sender, point := samplePoint(t)
	sound, refused := blocksOf(t, sender.Snapshot(point, 0).Contents()), 0
	for at := range sound {
		for _, flip := range []byte{0x01, 0x42} {
			changed := slices.Clone(sound)
			changed[at] ^= flip
			s, _ := newFuzzStore(t)
			if received, err := s.Receive(nextBlock(changed)); err != nil {
				refused++
			} else {
				require.NoError(t, s.Install(received))
				exercise(t, s, received.State)
			}
		}
	}
	require.NotZero(t, refused)
}

func TestASnapshotOfAnImpossibleGroupIsRefused(t *testing.T) {
	sender, point := samplePoint(t)
	contents := sender.Snapshot(point, 0).Contents()
	for _, members := range [][]consensus.Member{{{ID: 0}}, {{ID: 1}, {ID: 1, Learner: true}}, {{ID: 1, Learner: true}}} {
		contents.Membership.Members = members
		_, err := sender.Receive(nextBlock(blocksOf(t, contents)))
		require.ErrorIs(t, err, wire.ErrMalformed)
	}
}
