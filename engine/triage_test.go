package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

// Several turns of the spool are needed to measure this many.
func TestTopQueuesLooksAtAllQueues(t *testing.T) {
	t.Parallel()
	r := newRig(t, engine.Plan{})
	var makers errgroup.Group
	makers.SetLimit(200)
	for i := range 9000 {
		makers.Go(func() error {
			_, err := r.CreateQueue(ctx, fmt.Sprintf("q%04d", i), engine.DefaultSettings())
			return err
		})
	}
	require.NoError(t, makers.Wait())
	for i, queue := range []string{"q8999", "q0007", "q4096"} {
		_, err := r.Send(ctx, queue, make([]engine.Message, 1+i)...)
		require.NoError(t, err)
		r.clock.Advance(time.Second)
	}
	leased, err := r.Receive(ctx, "q4096", engine.ReceiveOptions{Max: 2})
	require.NoError(t, err)
	require.NoError(t, r.Fail(ctx, leased[0].Lease))

	top := func(order engine.Order, query engine.QueueQuery) (names []string) {
		query.Limit = 4
		queues, err := r.TopQueues(ctx, order, query)
		require.NoError(t, err)
		for _, q := range queues {
			names = append(names, q.Name)
		}
		return names
	}
	require.Equal(t, []string{"q0007", "q4096", "q8999", "q0000"}, top(engine.MostVisible, engine.QueueQuery{}))
	require.Equal(t, []string{"q4096", "q0000", "q0001", "q0002"}, top(engine.MostFailed, engine.QueueQuery{}))
	require.Equal(t, []string{"q4096", "q0007", "q8999", "q0000"}, top(engine.MostStored, engine.QueueQuery{}))
	require.Equal(t, []string{"q8999", "q0007", "q4096", "q0000"}, top(engine.OldestVisible, engine.QueueQuery{}))
	endsIn96 := engine.QueueQuery{Match: func(name string) bool { return strings.HasSuffix(name, "096") }}
	require.Equal(t, []string{"q4096", "q0096", "q1096", "q2096"}, top(engine.MostStored, endsIn96))
	_, err = r.TopQueues(ctx, "name", engine.QueueQuery{})
	requireKind(t, fault.Invalid, err)
}

// failMany leaves more failed messages than one step takes, and one visible.
func failMany(t *testing.T, fifo bool) (r *rig, count int) {
	t.Parallel()
	r, count = withQueue(t, func(s *engine.Settings) { s.MaxRetries, s.FIFO = 1, fifo }), 5000
	r.put(make([]engine.Message, count)...)
	for len(r.take(1000)) > 0 {
		r.clock.Advance(5 * time.Minute)
	}
	r.put(text("sound"))
	require.EqualValues(t, count, r.stats().Failed)
	return r, count
}

func TestRecoverFailedGivesAllTheirRetriesBack(t *testing.T) {
	for _, fifo := range []bool{false, true} {
		t.Run(fmt.Sprint("fifo=", fifo), func(t *testing.T) {
			r, count := failMany(t, fifo)
			recovered, err := r.RecoverFailed(ctx, "q")
			require.NoError(t, err)
			require.Equal(t, count, recovered)
			r.crash()
			require.EqualValues(t, count+1, r.stats().Visible)
			if !fifo { // What comes back goes behind what was waiting.
				require.Equal(t, "sound", string(r.takeOne().Payload))
			}
			first := r.takeOne()
			require.EqualValues(t, 1, first.ID.Seq)
			require.Zero(t, first.Retries)
		})
	}
}

func TestDiscardFailedSparesTheRest(t *testing.T) {
	r, count := failMany(t, false)
	for _, want := range []int{count, 0} {
		discarded, err := r.DiscardFailed(ctx, "q")
		require.NoError(t, err)
		require.Equal(t, want, discarded)
	}
	require.EqualValues(t, count, r.stats().DiscardedTotal)
	require.Equal(t, []string{"sound"}, payloads(r.take(10)))
	_, err := r.DiscardFailed(ctx, "other")
	requireKind(t, fault.QueueNotFound, err)
}

func (r *rig) search(text string, query engine.MessageQuery) engine.SearchResult {
	r.t.Helper()
	result, err := r.Search(ctx, "q", text, query)
	require.NoError(r.t, err)
	return result
}

func TestSearchPausesAndResumes(t *testing.T) {
	t.Parallel()
	r := withQueue(t, nil)
	messages := slices.Repeat([]engine.Message{text("hay")}, 20_003)
	messages[20_000], messages[20_001] = text("a Needle"), text("NEEDLES")
	r.put(messages...)

	paused := r.search("neeDle", engine.MessageQuery{})
	require.Equal(t, engine.SearchResult{Searched: 20_000, Next: engine.ID{Epoch: 1, Seq: 20_000}}, paused)
	full := r.search("neeDle", engine.MessageQuery{After: paused.Next, Limit: 1})
	require.Equal(t, "a Needle", string(full.Hits[0].Excerpt))
	require.Equal(t, full.Hits[0].ID, full.Next)
	last := r.search("neeDle", engine.MessageQuery{After: full.Next})
	require.Len(t, last.Hits, 1)
	require.Equal(t, 2, last.Searched)
	require.Zero(t, last.Next)
	require.Zero(t, r.search("", engine.MessageQuery{After: paused.Next, Limit: 3}).Next, "a full last page has no next")
	require.EqualValues(t, len(messages), r.stats().Visible)

	_, err := r.Search(ctx, "q", strings.Repeat("x", 1025), engine.MessageQuery{})
	requireKind(t, fault.Invalid, err)
}

func TestSearchPausesAfter16MiB(t *testing.T) {
	t.Parallel()
	r := withQueue(t, nil)
	r.disk.SetCapacity(256 << 20)
	r.restart()
	for range 9 {
		r.put(engine.Message{Payload: make([]byte, 2<<20)})
	}
	require.Equal(t, engine.SearchResult{Searched: 8, Next: engine.ID{Epoch: 1, Seq: 8}}, r.search("x", engine.MessageQuery{}))
}

func TestAnExcerptSurroundsTheTextAndCutsNoCharacter(t *testing.T) {
	t.Parallel()
	r := withQueue(t, nil)
	wide := strings.Repeat("€", 200)
	r.put(text(wide + "+needle+" + wide))
	hit := r.search("needle", engine.MessageQuery{}).Hits[0]
	require.Equal(t, strings.Repeat("€", 16)+"+needle+"+strings.Repeat("€", 66), string(hit.Excerpt))
	require.Equal(t, []int{1208, 552}, []int{hit.Size, hit.Offset})
}

func TestOnlyTheEmptySearchListsAnUnreadableMessage(t *testing.T) {
	t.Parallel()
	r := withQueue(t, nil)
	r.put(text("the first"), text("the victim"), text("the last"))
	r.flip(r.locate(".seg", "the victim"))
	requireKind(t, fault.Unavailable, errOf(r.Search(ctx, "q", "the", engine.MessageQuery{})))
	all := r.search("", engine.MessageQuery{}).Hits
	require.Len(t, all, 3)
	require.Equal(t, engine.Unavailable, all[1].State)
	require.Empty(t, all[1].Excerpt)
	require.Equal(t, "the last", string(all[2].Excerpt))
	require.NoError(t, r.DiscardByHandle(ctx, all[1].Handle))
}
