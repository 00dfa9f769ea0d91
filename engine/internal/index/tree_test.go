package index

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
)

type record struct {
	Message
	extra Extra
}

func flatten(frozen FrozenTree) (all []record, leaves int) {
	for run, extras := range frozen.Runs {
		leaves++
		for i, m := range run {
			if all = append(all, record{Message: m}); extras != nil {
				all[len(all)-1].extra = extras[i]
			}
		}
	}
	return all, leaves
}

// The tree grows to three levels and shrinks to nothing, with frozen copies alive.
func TestTreeAgreesWithASlice(t *testing.T) {
	chance := rand.New(rand.NewPCG(1, 2))
	var tree Tree
	var plain, plainWhenFrozen []record
	frozen, last := tree.Freeze(), event.Seq(0)
	scramble := func(m *Message) {
		m.State, m.At = event.State(1+chance.IntN(int(event.StateCount)-1)), event.Instant(chance.IntN(1e6))
	}
	for step := range 60_000 {
		appendsInTen := []int{7, 4, 0}[step/20_000]
		switch roll := chance.IntN(10); {
		case roll < appendsInTen:
			last += event.Seq(1 + chance.IntN(3))
			m := Message{PayloadRef: event.PayloadRef{Seq: last}, CreatedAt: event.Instant(step)}
			if chance.IntN(3) == 0 { // A dead letter lands anywhere.
				m.Seq = event.Seq(1 + chance.IntN(int(last)))
			}
			if at, held := slices.BinarySearchFunc(plain, m.Seq, func(r record, seq event.Seq) int { return cmp.Compare(r.Seq, seq) }); !held {
				scramble(&m)
				tree.Insert(&m)
				plain = slices.Insert(plain, at, record{Message: m})
			}
		case len(plain) == 0:
		case roll < 9:
			at := chance.IntN(len(plain))
			require.Equal(t, plain[at].Message, tree.Remove(plain[at].Seq))
			require.Nil(t, tree.Get(plain[at].Seq))
			plain = slices.Delete(plain, at, at+1)
		default:
			m := &plain[chance.IntN(len(plain))]
			scramble(&m.Message)
			*tree.Edit(m.Seq) = m.Message
			if require.Equal(t, m.extra, *tree.Extra(m.Seq)); chance.IntN(10) == 0 {
				m.extra = Extra{ExpiresAt: event.Instant(1 + chance.IntN(1e6)), Sender: 7}
				*tree.EditExtra(m.Seq) = m.extra
			}
		}
		if step%500 != 0 {
			continue
		}
		still, _ := flatten(frozen)
		require.True(t, slices.Equal(plainWhenFrozen, still), "a frozen copy changed by step %d", step)
		frozen, plainWhenFrozen = tree.Freeze(), slices.Clone(plain)
		_, leaves := flatten(frozen)
		require.LessOrEqual(t, leaves, 2+len(plain)/8, "stragglers keep leaves alive")
		requireSameAnswers(t, &tree, plain, event.Seq(chance.IntN(int(last)+1)))
	}
	require.Empty(t, plain)
}

func requireSameAnswers(t *testing.T, tree *Tree, plain []record, after event.Seq) {
	summary := emptySummary
	var want, got []event.Seq
	for i := range plain {
		summary.add(&plain[i].Message)
		if summary.addExtra(&plain[i].extra, i == 0); plain[i].Seq > after && plain[i].State == event.Failed {
			want = append(want, plain[i].Seq)
		}
	}
	require.Equal(t, summary, tree.Summary())
	tree.Scan(after, func(s Summary) bool { return s.Has(event.Failed) }, func(m *Message) bool {
		got = append(got, m.Seq)
		return true
	})
	require.Equal(t, want, got)
}
