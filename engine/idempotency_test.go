package engine_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

func TestAnIdempotencyKeyIsRefusedWithOtherMessages(t *testing.T) {
	r := withQueue(t, func(s *engine.Settings) { s.DedupWindow, s.Delay = time.Minute, time.Second })
	first := []engine.Message{text("pay A"), text("pay B")}
	withSecond := func(second engine.Message) []engine.Message { return []engine.Message{first[0], second} }
	others := map[string][]engine.Message{
		"payload":    withSecond(text("pay C")),
		"fewer":      first[:1],
		"more":       {first[0], first[1], {}},
		"order":      {first[1], first[0]},
		"boundary":   {text("pay Ap"), text("ay B")},
		"attributes": withSecond(engine.Message{Payload: []byte("pay "), Attributes: []byte("B")}),
		"group":      withSecond(engine.Message{Payload: []byte("pay B"), Group: "g"}),
		"delay":      withSecond(engine.Message{Payload: []byte("pay B"), Delay: time.Hour}),
		"lifetime":   withSecond(engine.Message{Payload: []byte("pay B"), TTL: time.Hour}),
	}
	sent := must(r.SendOnce(ctx, "q", "order-1", first...))
	requireRemembered := func() {
		t.Helper()
		for difference, messages := range others {
			_, err := r.SendOnce(ctx, "q", "order-1", messages...)
			require.Equal(t, fault.KeyReused, fault.KindOf(err), difference)
		}
		repeat := must(r.SendOnce(ctx, "q", "order-1", first...))
		require.True(t, repeat.Repeat)
		require.Equal(t, sent.IDs, repeat.IDs)
		require.EqualValues(t, 2, r.stats().AddedTotal)
	}
	requireRemembered()

	// A retry is the same send, even if the queue would now treat it otherwise.
	require.NoError(t, r.UpdateQueue(ctx, "q", "", func(s *engine.Settings) { s.Delay = 0 }))
	r.crash()
	requireRemembered()
	r.checkpoint(1)
	r.crash()
	requireRemembered()

	r.clock.Advance(5 * time.Minute)
	require.False(t, must(r.SendOnce(ctx, "q", "order-1", text("pay C"))).Repeat)
}

func TestAnIdempotencyKeyIsRefusedWithOtherMessagesAfterAFailover(t *testing.T) {
	inCluster(t, 3, func(c *cluster) {
		deposed, status := c.newSpool("s", engine.Replication{})
		must(deposed.SendOnce(ctx, "q", "order-1", text("pay A")))
		c.cutPower(status.Primary)

		spool, _ := c.primaryAmong("s", without(status.Nodes, status.Primary)...)
		requireKind(t, fault.KeyReused, errOf(spool.SendOnce(ctx, "q", "order-1", text("pay B"))))
		require.True(t, must(spool.SendOnce(ctx, "q", "order-1", text("pay A"))).Repeat)
	})
}
