package index

import (
	"math/rand/v2"
	"slices"
	"sort"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
)

// The line grows to several stretches, with gaps too wide for an offset, and shrinks to nothing.
func TestLineAgreesWithASlice(t *testing.T) {
	for name, before := range map[string]func(a, b member) bool{"FIFO": inSendOrder, "standard": inPlaceOrder} {
		chance := rand.New(rand.NewPCG(3, 4))
		gap := func() int64 { return chance.Int64N(3) + int64(chance.IntN(400)/399)<<32 }
		fifo := name == "FIFO"
		var l line
		var plain []member
		var latest Place
		set := func(m member) {
			l.set(m, before)
			plain = slices.Insert(plain, sort.Search(len(plain), func(i int) bool { return before(m, plain[i]) }), m)
		}
		longest := 0
		for step := 0; step < 3000 || len(plain) > 0; step++ {
			if step < 3000 && (len(plain) == 0 || chance.IntN(3) > 0) {
				latest.Seq, latest.Since = latest.Seq+1+event.Seq(gap()), latest.Since+event.Instant(gap())
				set(member{Place: latest, visible: !fifo || chance.IntN(20) > 0})
			} else {
				at := []int{0, len(plain) - 1, chance.IntN(len(plain))}[chance.IntN(3)]
				m, stays := plain[at], chance.IntN(2) == 0
				plain = slices.Delete(plain, at, at+1)
				if !stays || !fifo { // Only in send order does a changed member sort the same.
					l.delete(m)
				}
				if stays {
					m.Since += event.Instant(chance.IntN(3) - 1)
					m.Version, m.Priority = chance.Uint32N(4)/3, uint8(chance.IntN(4)/3)
					m.visible, m.late = !fifo || chance.IntN(2) > 0, chance.IntN(4) == 0
					set(m)
				}
			}
			if step%25 == 0 {
				require.True(t, slices.EqualFunc(plain, membersOf(&l), countsTheSame), "%s, step %d", name, step)
			}
			if l.rest != nil {
				longest = max(longest, len(l.rest.packed))
			}
		}
		require.Empty(t, membersOf(&l), name)
		require.Empty(t, l.rest.packed, name)
		require.Greater(t, longest, 5, name)
	}
}

func countsTheSame(a, b member) bool { return a == b || (a.Seq == b.Seq && !a.visible && !b.visible) }

func membersOf(l *line) (all []member) {
	for m := l.first; m.Seq != 0; m = l.after(m.Place) {
		all = append(all, m)
	}
	return all
}
