package engine_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
)

// mixedTraffic mixes leases, visibility timeouts, claims and dead letters at random, with no model.
type mixedTraffic struct {
	*simulation
	tokens []engine.Lease
	claims []engine.ClaimID
	ids    []engine.ID
}

func TestHoldsClaimsAndMovesReplayExactlyAndLoseCountOfNothing(t *testing.T) {
	for seed := range *seeds / 2 {
		runInBubble(t, fmt.Sprint("seed=", seed), func(t *testing.T) {
			h := &mixedTraffic{
				simulation: &simulation{rig: newRig(t, engine.Plan{}), chance: rand.New(rand.NewPCG(seed, 1))},
				tokens:     []engine.Lease{""}, claims: []engine.ClaimID{0}, ids: []engine.ID{{}},
			}
			for step := range 600 {
				err := h.command(pick(h.simulation, "a", "a", "b", "c"))
				require.NotContains(t, []fault.Kind{fault.Unavailable, fault.Unconfirmed}, fault.KindOf(err))
				synctest.Wait() // A redrive runs by itself.
				if step%40 == 39 {
					h.requireDiskGivesLiveState()
					h.requireAllAccountedFor()
				}
			}
		})
	}
}

func (h *mixedTraffic) requireAllAccountedFor() {
	for _, name := range []string{"a", "b", "c"} {
		stats, _, err := h.Ends(ctx, name)
		if fault.KindOf(err) == fault.QueueNotFound {
			continue
		}
		stored, err := h.Read(ctx, name, engine.MessageQuery{Limit: 1000})
		require.NoError(h.t, err)
		require.Len(h.t, stored, int(stats.Total))
		require.Equal(h.t, stats.AddedTotal, stats.Total+stats.AckedTotal+stats.DiscardedTotal+stats.ExpiredTotal)
		for _, m := range stored {
			require.Equal(h.t, "about "+string(m.Payload), string(m.Details.Attributes))
		}
	}
}

func lately[T any](h *mixedTraffic, items []T) T {
	return pick(h.simulation, items[max(0, len(items)-4):]...)
}

func (h *mixedTraffic) command(queue string) error {
	s := h.simulation
	length := pick(s, 0, 0, time.Second, 20*time.Second)
	terms, claim := engine.ClaimTerms{Length: length + time.Second, Grace: length}, lately(h, h.claims)
	switch roll := h.chance.IntN(100); {
	case roll < 10:
		return h.reshape(queue)
	case roll < 30:
		body := fmt.Sprint(h.chance.Uint32())
		receipt, err := h.Send(ctx, queue, engine.Message{
			Payload: []byte(body), Attributes: []byte("about " + body), Group: pick(s, "", "g", "h"), Delay: pick(s, 0, 0, length),
			TTL: pick(s, 0, 15*time.Second, time.Hour), Sender: h.chance.Uint64N(3), DedupKey: pick(s, "", "", "", "k"),
		})
		h.ids = append(h.ids, receipt.IDs...)
		return err
	case roll < 55:
		visibility := pick(s, nil, &engine.Visibility{Timeout: length}, &engine.Visibility{Timeout: length}, &engine.Visibility{Timeout: length, RequestID: "again"})
		deliveries, err := h.Receive(ctx, queue, engine.ReceiveOptions{Max: 3, Visibility: visibility})
		h.tokens = append(h.tokens, leases(deliveries)...)
		if visibility == nil && len(deliveries) > 0 {
			return h.Nack(ctx, deliveries[0].Lease) // The others time out.
		}
		return err
	case roll < 65:
		made, err := h.Claim(ctx, queue, 3, terms)
		h.claims = append(h.claims, made.ID)
		return err
	case roll < 75:
		return errOf(h.SettleReceiptHandles(ctx, queue, engine.Settlement{Lease: lately(h, h.tokens), Timeout: length}, engine.Settlement{Lease: lately(h, h.tokens), Ack: true}))
	}
	return pick(s,
		func() error { return h.RenewClaim(ctx, queue, claim, terms) },
		func() error { return h.ReleaseClaim(ctx, queue, claim) },
		func() error { return h.AckClaimed(ctx, queue, lately(h, h.ids), claim) },
		func() error { return h.DiscardByID(ctx, queue, lately(h, h.ids), lately(h, h.ids)) },
		func() error { return errOf(h.Pop(ctx, queue, 1)) },
		func() error { return errOf(h.StartRedrive(ctx, queue, pick(s, "", "a", "b"), pick(s, 0, 1))) },
		func() error { return h.Checkpoint(ctx) },
		func() error { h.clock.Advance(length); return nil },
		func() error { h.clock.Advance(time.Second); return nil },
		func() error { h.crash(); return nil },
	)()
}

func (h *mixedTraffic) reshape(queue string) error {
	s := h.simulation
	edit := func(c *engine.Config) error {
		c.LeaseTimeout, c.MaxRetries, c.DedupWindow, c.DedupPerGroup = time.Second, 1, time.Minute, pick(s, true, false)
		c.Delay, c.Retention = pick(s, 0, 0, time.Second), pick(s, 0, time.Minute)
		c.Backoff = pick(s, engine.Backoff{}, engine.Backoff{Initial: time.Second, Max: 4 * time.Second})
		c.DeadLetter = engine.DeadLetter{Queue: pick(s, "a", "b", "c"), MaxAttempts: pick(s, 1, 2), TTL: pick(s, 0, time.Minute), Create: pick(s, true, false)}
		c.Properties = c.Properties.Edit(func(values map[string]string) { values[pick(s, "x", "y")] = pick(s, "", "z") })
		return nil
	}
	switch h.chance.IntN(10) {
	case 0:
		return h.DeleteQueue(ctx, queue, "")
	case 1:
		return errOf(h.DrainQueue(ctx, queue, ""))
	case 2, 3:
		return h.Purge(ctx, queue, engine.PurgeOptions{KeepPending: pick(s, true, true, false), CoolDown: time.Minute})
	case 4, 5:
		return h.Configure(ctx, queue, edit)
	}
	config := engine.Config{Settings: engine.Settings{FIFO: pick(s, true, false, false)}}
	_ = edit(&config)
	return errOf(h.CreateConfigured(ctx, queue, config, pick(s, 0, time.Minute)))
}
