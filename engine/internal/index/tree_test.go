package index

import (
	"cmp"
	"math/rand/v2"
	"reflect"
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
	for run, extras := range frozen.Leaves {
		leaves++
		for i, m := range run {
			all = append(all, record{Message: m})
			if extras != nil {
				all[len(all)-1].extra = extras[i]
			}
		}
	}
	return all, leaves
}

func asSent(seq event.Seq, at event.Instant) Message {
	return Message{PayloadRef: event.PayloadRef{Seq: seq, Start: uint32(seq) << 20, Size: uint32(seq % 1000)}, CreatedAt: at, At: at, EpochByte: 3, State: event.Visible}
}

func countBriefs(n *node) (count int) {
	if n.packed != nil {
		return 1
	}
	for _, c := range n.children {
		count += countBriefs(c.node)
	}
	return count
}

func TestOnlyWhatAPackedLeafCanHoldIsPacked(t *testing.T) {
	for name, alter := range map[string]func(*Message){
		"":          func(*Message) {},
		"large":     func(m *Message) { m.Size = 1 << 16 },
		"far on":    func(m *Message) { m.Seq += 1 << 16 },
		"late":      func(m *Message) { *m = asSent(m.Seq, 1<<33) },
		"early":     func(m *Message) { *m = asSent(m.Seq, 1) },
		"urgent":    func(m *Message) { m.SetLane(NoGroup, 1) },
		"released":  func(m *Message) { m.Version = 2 },
		"new epoch": func(m *Message) { m.EpochByte++ },
	} {
		var messages []Message
		for seq := range event.Seq(leafSize) {
			messages = append(messages, asSent(100+3*seq, event.Instant(1000+seq)))
		}
		alter(&messages[leafSize-1])
		if b := pack(messages, nil); name == "" {
			require.Equal(t, messages, b.unpack(nil))
		} else {
			require.Nil(t, b, name)
		}
	}
}

func TestOnlyTheSizeOfAttributesIsPackedOfAnExtra(t *testing.T) {
	var messages []Message
	for seq := range event.Seq(leafSize) {
		messages = append(messages, asSent(1+seq, 1000))
	}
	extras := make([]Extra, leafSize)
	extras[7].AttributeBytes = 1<<16 - 1
	require.Equal(t, extras, pack(messages, extras).unpackExtras(nil))
	for _, extras[7] = range []Extra{{AttributeBytes: 1 << 16}, {Sender: 1}, {Back: 1}, {Newcomer: true}} {
		require.Nil(t, pack(messages, extras))
	}
}

// A field that IsSiblingOf overlooked would be lost from checkpoints.
func TestSiblingsAgreeInEveryField(t *testing.T) {
	previous := Message{PayloadRef: event.PayloadRef{Seq: 1, Size: 5}}
	sibling := Message{PayloadRef: event.PayloadRef{Seq: 2, Start: 5, Size: 9}}
	require.True(t, sibling.IsSiblingOf(&previous))
	for _, field := range reflect.VisibleFields(reflect.TypeFor[Message]()) {
		other := sibling
		switch value := reflect.ValueOf(&other).Elem().FieldByIndex(field.Index); {
		case field.Anonymous || field.Name == "Size":
			continue
		case field.Name == "lane":
			other.lane++
		case value.CanInt():
			value.SetInt(value.Int() + 1)
		default:
			value.SetUint(value.Uint() + 1)
		}
		require.False(t, other.IsSiblingOf(&previous), field.Name)
	}
}

// The tree starts as a backlog, grows to three levels and shrinks to nothing, with frozen copies alive.
func TestTreeAgreesWithASlice(t *testing.T) {
	chance := rand.New(rand.NewPCG(1, 2))
	var tree Tree
	var plain, plainWhenFrozen []record
	frozen, last := tree.Freeze(), event.Seq(0)
	for range 100 * leafSize {
		last += event.Seq(1 + chance.IntN(2))
		plain = append(plain, record{Message: asSent(last, event.Instant(last))})
		m := &plain[len(plain)-1]
		if last/500%2 == 1 {
			m.SetLane(GroupID(chance.IntN(3)), 0)
		}
		tree.Insert(&m.Message)
		if last/700%2 == 1 && chance.IntN(2) == 0 {
			m.extra.AttributeBytes = 1 + chance.Uint32N(100)
			*tree.EditExtra(last) = m.extra
		}
	}
	require.Greater(t, countBriefs(tree.root), 60)
	for _, m := range plain {
		require.Equal(t, m, record{*tree.Get(m.Seq), *tree.Extra(m.Seq)})
	}
	scramble := func(m *Message) {
		m.State, m.At = event.State(1+chance.IntN(int(event.StateCount)-1)), event.Instant(chance.IntN(1e6))
		if chance.IntN(2) == 0 { // Many places tie.
			m.At, m.Version = event.Instant(chance.IntN(3)), chance.Uint32N(2)
		}
	}
	var place int
	pick := func() int { // Batches name neighbours.
		place += chance.IntN(2)
		if place >= len(plain) || chance.IntN(8) == 0 {
			place = chance.IntN(len(plain))
		}
		return place
	}
	for step := range 70_000 {
		appendsInTen := []int{7, 4, 0, 0}[step/20_000]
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
			at := pick()
			require.Equal(t, plain[at].Message, *tree.Get(plain[at].Seq))
			require.Equal(t, plain[at].Message, tree.Remove(plain[at].Seq))
			require.Nil(t, tree.Get(plain[at].Seq))
			plain = slices.Delete(plain, at, at+1)
		default:
			m := &plain[pick()]
			scramble(&m.Message)
			*tree.Edit(m.Seq) = m.Message
			require.Equal(t, m.extra, *tree.Extra(m.Seq))
			if chance.IntN(10) == 0 {
				m.extra = Extra{ExpiresAt: event.Instant(1 + chance.IntN(1e6)), Sender: 7}
				*tree.EditExtra(m.Seq) = m.extra
			}
		}
		if step%500 != 0 && (step > 400 || step%40 != 0) {
			continue
		}
		still, _ := flatten(frozen)
		require.True(t, slices.Equal(plainWhenFrozen, still), "a frozen copy changed by step %d", step)
		requireSamePayloads(t, frozen, still)
		frozen, plainWhenFrozen = tree.Freeze(), slices.Clone(plain)
		_, leaves := flatten(frozen)
		require.LessOrEqual(t, leaves, 2+len(plain)/8, "stragglers keep leaves alive")
		requireSameAnswers(t, &tree, plain, event.Seq(chance.IntN(int(last)+1)), []event.State{event.Failed, event.Visible}[chance.IntN(2)])
		requireSamePlaces(t, &tree, plain, []int{1, 10, 1000}[chance.IntN(3)])
	}
	require.Empty(t, plain)
}

func requireSamePayloads(t *testing.T, frozen FrozenTree, plain []record) {
	var got []event.PayloadRef
	frozen.Payloads(func(ref event.PayloadRef) bool {
		got = append(got, ref)
		return true
	})
	require.True(t, slices.EqualFunc(plain, got, func(m record, ref event.PayloadRef) bool { return m.PayloadRef == ref }))
}

func requireSameAnswers(t *testing.T, tree *Tree, plain []record, after event.Seq, state event.State) {
	summary := emptySummary
	var want, got []event.Seq
	for i := range plain {
		summary.add(&plain[i].Message)
		summary.addExtra(&plain[i].extra, i == 0)
		if plain[i].Seq > after && plain[i].State == state {
			want = append(want, plain[i].Seq)
		}
	}
	require.Equal(t, summary, tree.Summary())
	if first, last := tree.Ends(); len(plain) > 0 {
		require.Equal(t, []Message{plain[0].Message, plain[len(plain)-1].Message}, []Message{*first, *last})
	}
	tree.Scan(after, func(s Summary) bool { return s.Has(state) }, func(m *Message) bool {
		got = append(got, m.Seq)
		return true
	})
	require.Equal(t, want, got)
}

func requireSamePlaces(t *testing.T, tree *Tree, plain []record, limit int) {
	var want, got []Place
	for i := range plain {
		if plain[i].State == event.Visible && plain[i].Group() == NoGroup {
			want = append(want, plain[i].Place())
		}
	}
	slices.SortStableFunc(want, func(a, b Place) int { return cmp.Or(cmp.Compare(a.Since, b.Since), cmp.Compare(a.Version, b.Version)) })
	tree.ScanByPlace(limit, func(m *Message) bool {
		got = append(got, m.Place())
		return true
	})
	require.Equal(t, want[:min(limit, len(want))], got)
}
