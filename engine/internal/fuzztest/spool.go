package fuzztest

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/settings"
)

// Payload is that of every message of a Spool.
const Payload = "body+attributes"

// Spool is a state machine, and the entries that have made its state.
type Spool struct {
	State   *state.State
	Entries [][]byte
}

// Do applies a command's events, after those of whatever is due at its time.
func (s *Spool) Do(now event.Instant, command func(*state.Decision)) {
	for now = max(now, s.State.Now()); s.State.Due(now); {
		s.decide(now, func(d *state.Decision) { d.Sweep() })
	}
	s.decide(now, command)
}

func (s *Spool) decide(now event.Instant, command func(*state.Decision)) {
	var d state.Decision
	var entry event.Builder
	d.Begin(s.State, now)
	command(&d)
	for _, ev := range d.Events() {
		entry.Add(ev)
		s.State.Apply(ev)
	}
	if entry.Size() > 0 {
		s.Entries = append(s.Entries, slices.Clone(entry.Finish()))
	}
}

func newSend(queue string, n int) *state.Send {
	message := event.Message{Size: uint32(len(Payload)), Payload: []byte(Payload), DelayMillis: uint32(n % 3 * 4000)}
	if n%2 == 0 {
		message.Group, message.AttributeBytes, message.TTLSeconds, message.Sender = "g", 11, 60, 7
		message.UniqueKey, message.Priority = fmt.Sprint(n), 3
	}
	return &state.Send{
		Queue: queue, Messages: []event.Message{message},
		HasUniqueKeys: true, DedupKeys: []*event.Key{new(event.KeyOf(fmt.Sprint(n)))}, IdempotencyKey: new(event.KeyOf(fmt.Sprint(n))),
	}
}

// Sample returns a small spool with every kind of item that an image has.
func Sample(t testing.TB) *Spool {
	s, now := &Spool{State: state.New(state.Caps{})}, event.Instant(1e15)
	must := func(_ any, err error) { require.NoError(t, err) }
	s.Do(now, func(d *state.Decision) { d.Takeover(event.Identity{}, false) })
	rules := event.Settings{
		LeaseTimeout: time.Minute, MaxRetries: 1, DedupWindow: time.Minute, RateLimit: settings.RateLimit{Interval: time.Second, Burst: 50},
		Backoff: settings.Backoff{Initial: time.Second, Max: time.Minute}, DeadLetter: settings.DeadLetter{Queue: "dead", MaxAttempts: 1},
		GroupRateLimit: settings.RateLimit{Interval: time.Hour, Burst: 50}, MaxPending: 50,
	}
	for _, name := range []string{"q", "dead", "gone"} {
		s.Do(now, func(d *state.Decision) {
			// Unlike CreateQueue, this takes the odd dead-letter rules that stored data may hold.
			require.NoError(t, d.RestoreQueue(name, event.Config{Settings: rules, Properties: map[string]string{"k": "v"}}))
		})
		rules.FIFO = true
	}
	for n := range 5 {
		s.Do(now, func(d *state.Decision) { must(d.Send(newSend("q", n))) })
	}
	for claim := range event.ClaimID(4) {
		now = now.Add(time.Second)
		s.Do(now, func(d *state.Decision) {
			d.Receive(1, state.Receive{Max: 1, Visibility: &state.Visibility{Timeout: time.Duration(claim) * time.Minute, Claim: claim}}, nil)
		})
	}
	s.Do(now, func(d *state.Decision) { require.NoError(t, d.Purge("gone", false, 0)) })
	s.Do(now, func(d *state.Decision) { must(d.DeleteQueue("gone", "", false)) })
	s.Do(now, func(d *state.Decision) { must(d.StartRedrive("dead", event.Redrive{PerSecond: 1})) })
	s.Do(now, func(d *state.Decision) {
		_, _, err := d.SetSchedule("q", event.Schedule{Name: "s", Cron: "@every 5s", Template: event.Template{Body: Payload}}, false)
		require.NoError(t, err)
	})
	s.Do(now, func(d *state.Decision) { d.Takeover(event.Identity{}, true) })
	return s
}

// Exercise takes a state from outside through what its new primary would do.
// It gives each message that it meets to visit.
func Exercise(loaded *state.State, visit func(state.MessageView)) {
	s, now := &Spool{State: loaded}, loaded.Now()
	s.decide(now, func(d *state.Decision) { d.LeapEpoch(event.Identity{}, math.MaxUint16) })
	s.decide(now, func(d *state.Decision) { d.Takeover(event.Identity{}, true) })
	s.decide(now, func(d *state.Decision) {
		for name := range d.QueueNames("", "", "") {
			stored, _ := d.Messages(name, state.Filter{Limit: state.MaxPageSize})
			for _, message := range stored {
				visit(message)
			}
		}
	})
	s.Do(now, func(d *state.Decision) { _, _ = d.CreateQueue("new", event.Config{}, 0) })
	for round, pause := range []time.Duration{0, 5 * time.Second, time.Hour} {
		now = now.Add(pause)
		s.Do(now, func(d *state.Decision) {
			if step := d.PlanRedrive(); step != nil {
				payloads := make([][]byte, len(step.Messages))
				for i := range payloads {
					payloads[i] = []byte(Payload)
				}
				d.StepRedrive(step, payloads)
			}
		})
		s.Do(now, func(d *state.Decision) { _, _ = d.Tick(false) })
		for _, queue := range loaded.Tallies(make([]state.Tally, 0, 8), "") {
			s.useQueue(now, queue.Name, round)
		}
	}
}

// useQueue minds no refusal: only a panic or a hang would be wrong.
func (s *Spool) useQueue(now event.Instant, name string, round int) {
	s.Do(now, func(d *state.Decision) {
		receipt, _ := d.Send(newSend(name, round))
		for _, run := range receipt.Runs {
			d.IDOf(run.First)
		}
	})
	s.Do(now, func(d *state.Decision) { _ = d.RenewClaim(name, 2, time.Minute, time.Minute) })
	s.Do(now, func(d *state.Decision) { _ = d.ReleaseClaim(name, 2) })
	for _, hold := range []*state.Visibility{{Claim: 3, Repeatable: true}, {}, nil} {
		s.Do(now, func(d *state.Decision) {
			if id, err := d.Admit(name, state.Receive{}); err == nil {
				d.Receive(id, state.Receive{Max: 2, MaxBytes: 100, Visibility: hold}, nil)
			}
		})
	}
	s.Do(now, func(d *state.Decision) {
		if round > 0 {
			_ = d.Purge(name, true, 0)
		}
	})
}
