package engine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
)

// TestSimulationOfTopics publishes through the same storms as TestSimulation. One queue keeps every
// copy, one keeps those that its filter passes, and one is drained, so that payloads lose holders meanwhile.
func TestSimulationOfTopics(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seedCount/4; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			simulate(t, seed, func(c *cluster) {
				s := newStorm(c)
				f := &fanOut{onSpool: onSpool{s, s.records[1]}, confirmed: map[string]bool{}}
				f.setUp()
				s.alongside = func(keepDoing keepDoing) {
					for range 2 {
						cl := s.newClient(f.record)
						keepDoing(cl.chance, 100*time.Millisecond, func() { f.act(cl) })
					}
				}
				s.rage()
				s.amidTraffic(func(keepDoing) { s.sleep(leaseLength) }) // A storm may let no publish through.
				f.judge()
			})
		})
	}
}

type fanOut struct {
	onSpool
	// The cluster's mutex guards these.
	made      int
	confirmed map[string]bool
}

func (f *fanOut) setUp() {
	topic := engine.TopicDeclaration{Name: "t", Subscriptions: []engine.SubscriptionDeclaration{
		{Queue: "drained"}, {Queue: "all"}, {Queue: "even", Filter: `{"parity":["0"]}`},
	}}
	for _, sub := range topic.Subscriptions {
		f.surely(func(s *engine.Spool) error { return s.DeclareQueue(ctx, sub.Queue, func(*engine.Settings) {}) })
	}
	f.surely(func(s *engine.Spool) error { return errOf(s.DeclareTopic(ctx, topic)) })
}

func (f *fanOut) act(cl *client) {
	var number int
	cl.locked(func() { f.made++; number = f.made })
	m := text(fmt.Sprint(number%2, " ", number, " ", strings.Repeat("x", cl.chance.IntN(2000))))
	m.Headers = []engine.Header{{Name: "parity", Value: fmt.Sprint(number % 2)}}
	if cl.ask(new(span), func(s *engine.Spool) error { return errOf(s.Publish(ctx, "t", m)) }) == nil {
		cl.locked(func() { f.confirmed[string(m.Payload)] = true })
	}
	_ = cl.ask(new(span), func(s *engine.Spool) error {
		got, err := s.Receive(ctx, "drained", engine.ReceiveOptions{Max: 4})
		if len(got) > 0 {
			_, err = s.AckBatch(ctx, leases(got))
		}
		return err
	})
}

func (f *fanOut) judge() {
	t, held := f.t, map[string][]string{}
	for _, queue := range []string{"all", "even"} {
		for _, m := range f.read(queue) {
			held[queue] = append(held[queue], string(m.Payload))
		}
	}
	all := held["all"]
	require.NotEmpty(t, f.confirmed)
	for payload := range f.confirmed {
		require.True(t, slices.Contains(all, payload), "the confirmed publish %.20s is lost", payload)
	}
	require.Len(t, slices.Compact(slices.Sorted(slices.Values(all))), len(all), "a publish was stored twice")
	even := slices.DeleteFunc(slices.Clone(all), func(payload string) bool { return payload[0] != '0' })
	require.True(t, slices.Equal(even, held["even"]), "a publish has reached only some of its queues")

	var drained engine.QueueInfo
	f.surely(func(s *engine.Spool) (err error) {
		drained, err = s.Queue(ctx, "drained")
		return err
	})
	require.EqualValues(t, len(all), drained.Stats.AddedTotal)
	require.Empty(t, f.record.violations)
}

func TestARefilledReplicaKeepsASharedPayloadOnceUntilItsLastQueueIsDone(t *testing.T) {
	simulate(t, 1, func(c *cluster) {
		c.form(threeNodes...)
		spool, status := c.newSpool("s", engine.Replication{Replicas: 3})
		topic := engine.TopicDeclaration{Name: "t", Subscriptions: []engine.SubscriptionDeclaration{{Queue: "a"}, {Queue: "b"}, {Queue: "c"}}}
		for _, sub := range topic.Subscriptions {
			must(spool.CreateQueue(ctx, sub.Queue, engine.DefaultSettings()))
		}
		must(spool.DeclareTopic(ctx, topic))
		payload := make([]byte, 20<<10)
		_, _ = rand.NewChaCha8([32]byte{}).Read(payload)
		must(spool.Publish(ctx, "t", engine.Message{Payload: payload}))

		refilled := status.Nodes[1]
		c.wipe(refilled)
		c.start(refilled)
		c.settle()
		stored := func() (times int) {
			c.sleep(time.Second) // It learns of the last commit.
			for range 3 {
				require.NoError(c.t, must(c.node(refilled).Spool("s")).Checkpoint(ctx))
			}
			for _, content := range contents(c.machines[refilled].disk) {
				times += strings.Count(content, string(payload[100:200]))
			}
			return times
		}
		for _, sub := range topic.Subscriptions {
			require.Equal(c.t, 1, stored(), "before %s is drained", sub.Queue)
			got := must(spool.Receive(ctx, sub.Queue, engine.ReceiveOptions{}))
			require.Equal(c.t, payload, got[0].Payload)
			require.NoError(c.t, spool.Ack(ctx, got[0].Lease))
		}
		require.Zero(c.t, stored())
	})
}
