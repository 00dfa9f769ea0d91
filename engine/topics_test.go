package engine_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

var ofTopic = engine.Source{Topic: "t"}

// withTopic returns a rig whose topic "t" has a subscriber for each pair of a queue and its filter.
func withTopic(t *testing.T, config engine.TopicConfig, pairs ...string) *rig {
	r := newRig(t, engine.Plan{})
	must(r.CreateTopic(ctx, "t", config))
	for pair := range slices.Chunk(pairs, 2) {
		r.create(pair[0], func(s *engine.Settings) { s.FIFO = config.FIFO })
		r.subscribe(pair[0], func(sub *engine.Subscription) { sub.Filter = pair[1] })
	}
	return r
}

func (r *rig) subscribe(queueOrURL string, edit func(*engine.Subscription)) engine.Subscription {
	r.t.Helper()
	sub, _, err := r.Subscribe(ctx, ofTopic, queueOrURL, func(sub *engine.Subscription, _ bool) error {
		edit(sub)
		return nil
	})
	require.NoError(r.t, err)
	return sub
}

func (r *rig) publish(messages ...engine.Message) engine.Receipt {
	r.t.Helper()
	receipt, err := r.Publish(ctx, "t", messages...)
	require.NoError(r.t, err)
	return receipt
}

// consume receives and acks all that a queue has.
func (r *rig) consume(queue string) (texts []string) {
	r.t.Helper()
	for {
		got, err := r.Receive(ctx, queue, engine.ReceiveOptions{Max: 1000})
		require.NoError(r.t, err)
		if len(got) == 0 {
			return texts
		}
		texts = append(texts, payloads(got)...)
		r.ackAll(got)
	}
}

func ofKind(kind, payload string) engine.Message {
	return engine.Message{Payload: []byte(payload), Headers: []engine.Header{{Name: "kind", Value: kind}}}
}

func TestAPublishReachesTheQueuesThatWantItThroughAnyRestart(t *testing.T) {
	for checkpoints := range 3 {
		r := withTopic(t, engine.TopicConfig{}, "all", "", "paid", `{"kind":["paid"]}`, "none", `{"kind":[{"prefix":"x"}]}`)
		r.publish(ofKind("new", "a"), ofKind("paid", "b"), text("c"))
		r.checkpoint(checkpoints)
		r.crash()
		r.publish(ofKind("paid", "d"))
		require.Equal(t, []string{"a", "b", "c", "d"}, r.consume("all"))
		r.checkpoint(checkpoints)
		r.crash()
		require.Equal(t, []string{"b", "d"}, r.consume("paid"))
		require.Empty(t, r.consume("none"))
		require.Equal(t, engine.TopicStats{Published: 4, Delivered: 6, Filtered: 6}, must(r.Topic(ctx, "t")).Stats)
	}
}

func TestAPayloadIsStoredOnceAndFreedAfterItsLastQueue(t *testing.T) {
	const count, size = 100, 20 << 10
	r := withTopic(t, engine.TopicConfig{}, "a", "", "b", "", "c", "", "d", "", "e", "")
	r.checkpoint(2)
	empty, chance := r.disk.Used(), rand.NewChaCha8([32]byte{})
	var want []string
	for range count {
		payload := make([]byte, size)
		_, _ = chance.Read(payload)
		r.publish(engine.Message{Payload: payload})
		want = append(want, string(payload))
	}
	for _, queue := range []string{"a", "c", "e", "b", "d"} {
		r.checkpoint(3) // Compaction moves what the others still hold.
		r.crash()
		require.InDelta(t, count*size, r.disk.Used()-empty, count*size*0.6, "before %s is drained", queue)
		require.True(t, slices.Equal(want, r.consume(queue)), queue)
	}
	r.checkpoint(3)
	require.Less(t, r.disk.Used()-empty, int64(count*size/3))
}

func TestAPublishThatDoesNotFitStoresNoCopy(t *testing.T) {
	r := newRig(t, engine.Plan{Messages: 3})
	must(r.CreateTopic(ctx, "t", engine.TopicConfig{}))
	for _, queue := range []string{"a", "b"} {
		r.create(queue, nil)
		r.subscribe(queue, func(*engine.Subscription) {})
	}
	r.publish(text("fits"))
	requireKind(t, fault.MessageLimit, errOf(r.Publish(ctx, "t", text("does not"))))
	require.EqualValues(t, 2, r.stats().Total)
}

func TestACopyThatCannotBeDeliveredIsDeadLetteredOrCounted(t *testing.T) {
	r := withTopic(t, engine.TopicConfig{}, "q", "")
	r.create("dead", nil)
	r.subscribe("missing", func(sub *engine.Subscription) { sub.DeadLetterQueue = "dead" })
	r.subscribe("gone", func(*engine.Subscription) {})
	r.publish(text("a"))
	r.crash()
	require.Equal(t, [][]string{{"a"}, {"a"}}, [][]string{r.consume("q"), r.consume("dead")})
	require.Equal(t, engine.TopicStats{Published: 1, Delivered: 1, DeadLettered: 1, Dropped: 1}, must(r.Topic(ctx, "t")).Stats)
}

func TestAFIFOTopicDropsDuplicatesAndKeepsEachGroupInOrder(t *testing.T) {
	r := withTopic(t, engine.TopicConfig{FIFO: true}, "q", "")
	keyed := func(key string) engine.Message {
		return engine.Message{Payload: []byte(key), Group: "g", DedupKey: key}
	}
	first := r.publish(keyed("a"), keyed("b"))
	r.checkpoint(1)
	r.crash()
	again := r.publish(keyed("b"), keyed("c"))
	require.Equal(t, []any{[]int{0}, first.IDs[1]}, []any{again.Duplicates, again.IDs[0]})
	held := r.takeOne()
	require.Empty(t, r.take(1), "the group waits for its first message")
	r.ackAll([]engine.Delivery{held})
	require.Equal(t, []string{"b", "c"}, r.consume("q"))
	r.clock.Advance(5*time.Minute + time.Second)
	require.Empty(t, r.publish(keyed("b")).Duplicates)
}

func TestARepeatedPublishOrCommitStoresNothing(t *testing.T) {
	r := withTopic(t, engine.TopicConfig{}, "q", "", "other", "")
	once := engine.PublishOptions{IdempotencyKey: "k"}
	first := must(r.PublishWith(ctx, "t", once, text("a")))
	commit := engine.Commit{IdempotencyKey: "c", Ack: leases(r.take(1)), Send: []engine.Outgoing{{Topic: "t", Message: text("b")}, {Queue: "q", Message: text("c")}}}
	committed := must(r.Commit(ctx, commit))
	r.crash()
	require.Equal(t, first.IDs, must(r.PublishWith(ctx, "t", once, text("a"))).IDs)
	require.Equal(t, committed.IDs, must(r.Commit(ctx, commit)).IDs)
	requireKind(t, fault.KeyReused, errOf(r.PublishWith(ctx, "t", once, text("z"))))
	commit.IdempotencyKey = ""
	requireKind(t, fault.StaleToken, errOf(r.Commit(ctx, commit)))
	require.Equal(t, [][]string{{"b", "c"}, {"a", "b"}}, [][]string{r.consume("q"), r.consume("other")})
}

func TestAnArchiveIsReplayedToALateSubscriberAndThenExpires(t *testing.T) {
	r := withTopic(t, engine.TopicConfig{FIFO: true, Archive: time.Hour})
	for _, key := range []string{"a", "b", "c"} {
		r.publish(engine.Message{Payload: []byte(key), Group: "g", DedupKey: key})
		r.clock.Advance(time.Minute)
	}
	r.checkpoint(2)
	r.crash()
	r.create("late", func(s *engine.Settings) { s.FIFO = true })
	r.subscribe("late", func(sub *engine.Subscription) {
		sub.Replay = engine.ArchiveReplay{Status: engine.ReplayRunning, From: epoch.Add(time.Minute)}
	})
	require.Eventually(t, func() bool {
		return must(r.Subscription(ctx, ofTopic, "late")).Replay.Status == engine.ReplayCompleted
	}, 20*time.Second, time.Millisecond)
	r.publish(engine.Message{Payload: []byte("live"), Group: "g", DedupKey: "d"})
	require.Equal(t, []string{"b", "c", "live"}, r.consume("late"))
	r.clock.Advance(2 * time.Hour)
	require.Zero(t, must(r.Topic(ctx, "t")).Stats.Archived)
}

func TestDeletingATopicEndsItsSubscriptionsAndKeepsItsCopies(t *testing.T) {
	r := withTopic(t, engine.TopicConfig{}, "q", "")
	r.subscribe("http://never-called.test/", func(*engine.Subscription) {})
	r.publish(text("a"))
	require.EqualValues(t, 1, must(r.PushTargets(ctx))[0].Backlog)
	require.NoError(t, r.DeleteTopic(ctx, "t"))
	r.crash()
	requireKind(t, fault.TopicNotFound, errOf(r.Publish(ctx, "t", text("b"))))
	require.Zero(t, must(r.CreateTopic(ctx, "t", engine.TopicConfig{})).Subscriptions)
	require.Empty(t, must(r.PushTargets(ctx)))
	require.Equal(t, []string{"a"}, r.consume("q"))
	require.Zero(t, r.stats().Total)
}

func TestHiddenQueuesCannotBeReachedByName(t *testing.T) {
	r := withTopic(t, engine.TopicConfig{Archive: time.Hour})
	r.subscribe("http://never-called.test/", func(*engine.Subscription) {})
	r.publish(text("a"))
	for _, name := range []string{"#t", must(r.PushTargets(ctx))[0].Key} {
		require.Error(t, errOf(r.Receive(ctx, name, engine.ReceiveOptions{Max: 1})), name)
		require.Error(t, errOf(r.Send(ctx, name, text("b"))), name)
		require.Error(t, r.DeleteQueue(ctx, name, ""), name)
		require.Error(t, errOf(r.Read(ctx, name, engine.MessageQuery{})), name)
	}
	queues, _, err := r.Queues(ctx, engine.QueueQuery{})
	require.NoError(t, err)
	require.Empty(t, queues)
}
