package engine_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
)

func inGroup(group, payload string) engine.Message {
	return engine.Message{Group: group, Payload: []byte(payload)}
}

func (r *rig) holdOne(length time.Duration) engine.Delivery {
	r.t.Helper()
	deliveries := must(r.Receive(ctx, "q", engine.ReceiveOptions{Visibility: &engine.Visibility{Timeout: length}}))
	require.Len(r.t, deliveries, 1)
	return deliveries[0]
}

func TestWhatComesBackGoesBehindWhatWasWaiting(t *testing.T) {
	queues := map[string]struct {
		fifo               bool
		poison, good, next string // their groups
	}{
		"no groups":    {},
		"one tenant":   {false, "a", "a", "a"},
		"two tenants":  {false, "a", "b", "a"},
		"some tenants": {false, "", "a", ""},
		"FIFO groups":  {true, "a", "b", "c"},
	}
	ways := map[string]func(*rig){
		"nack":              func(r *rig) { require.NoError(r.t, r.Nack(ctx, r.takeOne().Lease)) },
		"release":           func(r *rig) { require.NoError(r.t, r.Release(ctx, r.takeOne().Lease, 0)) },
		"hold of no length": func(r *rig) { r.holdOne(0) },
		"lease timeout": func(r *rig) {
			r.takeOne()
			r.clock.Advance(5 * time.Minute)
		},
		"release with a delay": func(r *rig) {
			require.NoError(r.t, r.Release(ctx, r.takeOne().Lease, time.Second))
			r.clock.Advance(time.Second)
		},
		"changed hold": func(r *rig) {
			require.Equal(r.t, []error{nil}, must(r.SettleReceiptHandles(ctx, "q", engine.Settlement{Lease: r.holdOne(time.Hour).Lease})))
		},
	}
	for kind, q := range queues {
		for way, giveBack := range ways {
			t.Run(kind+"/"+way, func(t *testing.T) {
				r := withQueue(t, func(s *engine.Settings) { s.FIFO = q.fifo })
				r.put(inGroup(q.poison, "poison"), inGroup(q.good, "good"))
				giveBack(r)
				r.clock.Advance(time.Millisecond)
				r.put(inGroup(q.next, "sent later"))
				for _, want := range []string{"good", "poison", "sent later"} {
					got := r.takeOne()
					require.Equal(t, want, string(got.Payload))
					require.NoError(t, r.Ack(ctx, got.Lease))
					r.checkpoint(1)
					r.crash()
				}
			})
		}
	}
}

func TestMessagesThatKeepComingBackTakeTurns(t *testing.T) {
	r := withQueue(t, nil)
	r.put(text("poison"), text("good"))
	for _, want := range []string{"poison", "good", "poison", "good", "poison"} {
		require.Equal(t, want, string(r.holdOne(0).Payload))
	}
}

func TestAFIFOGroupThatComesBackKeepsItsOwnOrder(t *testing.T) {
	r := withQueue(t, func(s *engine.Settings) { s.FIFO = true })
	r.put(inGroup("a", "a1"), inGroup("a", "a2"), inGroup("b", "b1"), inGroup("a", "a3"))
	r.holdOne(0)
	require.Equal(t, []string{"b1", "a1", "a2", "a3"}, payloads(r.take(10)))
}

func TestABatchThatComesBackGoesBehindABacklog(t *testing.T) {
	r := withQueue(t, nil)
	var backlog []engine.Message
	var sent []string
	for number := range 5000 {
		sent = append(sent, strconv.Itoa(number))
		backlog = append(backlog, text(sent[number]))
	}
	r.put(backlog...)
	r.take(700)
	r.clock.Advance(5 * time.Minute)
	var got []string
	for range 5 {
		got = append(got, payloads(r.take(1000))...)
	}
	require.Equal(t, append(sent[700:], sent[:700]...), got)
}

func TestClaimsAndPopsTakeMessagesInTheirOriginalPositions(t *testing.T) {
	for _, others := range []string{"", "tenant"} {
		r := withQueue(t, nil)
		r.put(text("first"), inGroup(others, "second"))
		claim := func() engine.ClaimID {
			claim := must(r.Claim(ctx, "q", 1, engine.ClaimTerms{Length: time.Minute}))
			require.Equal(t, "first", string(claim.Messages[0].Payload))
			r.clock.Advance(time.Second)
			return claim.ID
		}
		require.NoError(t, r.ReleaseClaim(ctx, "q", claim()))
		claim()
		r.clock.Advance(time.Minute)
		require.Equal(t, "first", string(must(r.Pop(ctx, "q", 1))[0].Payload))
	}
}

func TestARecoveredMessageWaitsForItsFIFOGroup(t *testing.T) {
	for name, recoverFirst := range map[string]func(*rig) error{
		"by handle":    func(r *rig) error { return r.Recover(ctx, r.list("q")[0].Handle, 0) },
		"with a delay": func(r *rig) error { return r.Recover(ctx, r.list("q")[0].Handle, time.Second) },
		"all at once":  func(r *rig) error { return errOf(r.RecoverFailed(ctx, "q")) },
	} {
		t.Run(name, func(t *testing.T) {
			r := withQueue(t, func(s *engine.Settings) { s.FIFO = true })
			r.put(text("first"), text("second"), text("third"))
			require.NoError(t, r.Fail(ctx, r.takeOne().Lease))
			second := r.takeOne()
			require.NoError(t, recoverFirst(r))
			r.clock.Advance(time.Second)

			require.Empty(t, r.take(10))
			r.crash()
			require.Empty(t, r.take(10))
			r.checkpoint(1)
			r.crash()
			require.Empty(t, r.take(10))
			require.NoError(t, r.Ack(ctx, second.Lease))
			require.Equal(t, []string{"first", "third"}, payloads(r.take(10)))
		})
	}
}

func TestADeadLetterQueueThatIsMadeForAFIFOQueueIsFIFO(t *testing.T) {
	r := withQueue(t, func(s *engine.Settings) {
		s.FIFO, s.DeadLetter = true, engine.DeadLetter{Queue: "dead", MaxAttempts: 1, Create: true}
	})
	r.put(text("poison"))
	r.holdOne(0)
	require.Empty(t, r.hold("q", engine.Visibility{}))
	require.True(t, must(r.Queue(ctx, "dead")).Settings.FIFO)
}
