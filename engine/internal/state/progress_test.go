package state

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
)

func TestASpoolKnowsWhichUndosItMayHaveForgotten(t *testing.T) {
	s := New(Caps{})
	for entry := uint64(1); entry <= maxProgress+1; entry++ {
		s.Apply(&event.ProgressSaved{Progress: event.Progress{Name: strconv.FormatUint(entry, 10), Undo: true, Entry: entry}})
	}
	loaded := New(Caps{})
	require.NoError(t, s.Freeze().Encode(NewLoader(loaded).Load))

	var d Decision
	d.Begin(loaded, 0)
	_, hasFirst := d.Progress("1")
	_, hasSecond := d.Progress("2")
	require.Equal(t, []bool{false, true, true, false}, []bool{hasFirst, d.MayHaveForgotten(1), hasSecond, d.MayHaveForgotten(2)})
}
