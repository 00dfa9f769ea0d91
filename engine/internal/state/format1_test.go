package state

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/settings"
)

// formatOneSpool has the FIFO queues "q" and "out", in a cluster that writes format 1.
type formatOneSpool struct {
	*State
	t      *testing.T
	logged []event.Event
}

func newFormatOneSpool(t *testing.T) *formatOneSpool {
	s := &formatOneSpool{State: New(Caps{Format: event.Format1}), t: t}
	s.Apply(&event.EpochStarted{Epoch: 1})
	config := event.Config{Settings: event.Settings{FIFO: true}}
	s.Apply(&event.QueueCreated{QueueID: 1, Name: "q", Config: config})
	s.Apply(&event.QueueCreated{QueueID: 2, Name: "out", Config: config})
	return s
}

// do runs a command a minute after the one before.
func (s *formatOneSpool) do(command func(*Decision) error) {
	s.t.Helper()
	var d Decision
	d.Begin(s.State, s.now.Add(time.Minute))
	require.NoError(s.t, command(&d))
	for _, ev := range d.Events() {
		s.Apply(ev)
	}
	s.logged = d.Events()
}

func (s *formatOneSpool) send(count int) {
	s.do(func(d *Decision) error {
		_, err := d.Send(&Send{Queue: "q", Messages: make([]event.Message, count)})
		return err
	})
}

func (s *formatOneSpool) lease() Ref {
	var seq event.Seq
	s.do(func(d *Decision) error {
		seq = d.Receive(1, Receive{Max: 1}, nil).Messages[0].Ref.Seq
		return nil
	})
	return s.refOf(seq)
}

func (s *formatOneSpool) refOf(seq event.Seq) Ref {
	q := s.byName["q"]
	return q.ref(q.messages.Get(seq))
}

func (s *formatOneSpool) stepRedrive() event.Redrive {
	s.do(func(d *Decision) error {
		step := d.PlanRedrive()
		payloads := make([][]byte, len(step.Messages))
		for i := range payloads {
			payloads[i] = []byte{}
		}
		d.StepRedrive(step, payloads)
		return nil
	})
	return s.byName["q"].redrives[0]
}

func TestAKeyFromFormatOneStandsForAnyMessages(t *testing.T) {
	s := newFormatOneSpool(t)
	sendOnce := func(key string, fingerprint uint64) (receipt Receipt, refusal error) {
		s.do(func(d *Decision) error {
			send := Send{Queue: "q", Messages: make([]event.Message, 1), IdempotencyKey: new(event.KeyOf(key)), Fingerprint: fingerprint}
			receipt, refusal = d.Send(&send)
			return nil
		})
		return receipt, refusal
	}
	_, err := sendOnce("old", 1)
	require.NoError(t, err)
	require.Zero(t, s.logged[len(s.logged)-1].(*event.KeyRemembered).Fingerprint)

	s.SetCaps(Caps{Format: event.Format2})
	repeat, err := sendOnce("old", 2)
	require.NoError(t, err)
	require.True(t, repeat.Repeat)
	_, err = sendOnce("new", 1)
	require.NoError(t, err)
	_, err = sendOnce("new", 2)
	require.Equal(t, fault.KeyReused, fault.KindOf(err))
}

func TestFormatOneRecordsNoLateRecovery(t *testing.T) {
	s := newFormatOneSpool(t)
	s.send(2)
	first := s.lease()
	s.do(func(d *Decision) error { return d.Fail(first, "") })
	s.lease()
	s.do(func(d *Decision) error { return d.Recover(s.refOf(first.Seq), 0) })
	require.False(t, s.logged[len(s.logged)-1].(*event.Changed).Late)
}

func TestARedriveInFormatOneWaitsAndRecordsNothingNew(t *testing.T) {
	s := newFormatOneSpool(t)
	s.send(3)
	first := s.lease()
	s.do(func(d *Decision) error {
		_, err := d.StartRedrive("q", event.Redrive{Destination: "out", PerSecond: 0})
		return err
	})
	waiting := s.stepRedrive()
	require.Equal(t, event.RedriveRunning, waiting.Status)
	require.Zero(t, waiting.Through)

	s.do(func(d *Decision) error { return d.Fail(first, "") })
	require.EqualValues(t, 2, s.stepRedrive().Moved)
	require.Equal(t, event.RedriveCompleted, s.stepRedrive().Status)
}

func (s *formatOneSpool) configure(edit func(*event.Settings)) {
	s.do(func(d *Decision) error {
		return d.UpdateQueue("q", "", func(current event.Settings) event.Settings {
			edit(&current)
			return current
		})
	})
}

func TestLeasesCountTowardsADeadLetterRuleOnlyFromFormatTwo(t *testing.T) {
	s := newFormatOneSpool(t)
	s.configure(func(q *event.Settings) {
		q.MaxRetries, q.DeadLetter = 5, settings.DeadLetter{Queue: "out", MaxAttempts: 1}
	})
	s.send(1)
	for range 2 {
		lease := s.lease()
		s.do(func(d *Decision) error { return d.Nack(lease, nil, "") })
	}
	require.Zero(t, s.byName["out"].gauges.Total)

	s.SetCaps(Caps{Format: event.Format2})
	s.do(func(d *Decision) error {
		require.True(t, d.Receive(1, Receive{Max: 1}, nil).Again)
		return nil
	})
	require.EqualValues(t, 1, s.byName["out"].gauges.Total)
}

func TestAVisibilityTimeoutGetsTheBackoffOnlyFromFormatTwo(t *testing.T) {
	for format, want := range map[event.Format]event.State{event.Format1: event.Visible, event.Format2: event.Delayed} {
		s := newFormatOneSpool(t)
		s.SetCaps(Caps{Format: format})
		s.configure(func(q *event.Settings) { q.Backoff = settings.Backoff{Initial: time.Hour, Max: time.Hour} })
		s.send(1)
		s.do(func(d *Decision) error {
			d.Receive(1, Receive{Max: 1, Visibility: &Visibility{Timeout: time.Second}}, nil)
			return nil
		})
		s.do(func(d *Decision) error {
			require.True(t, s.Due(d.Now()))
			d.Sweep()
			return nil
		})
		require.Equal(t, want, s.byName["q"].messages.Get(1).State, "format %d", format)
	}
}

func TestFormatOneRecordsNothingNewOfAPurgeOrItsUndo(t *testing.T) {
	s := newFormatOneSpool(t)
	s.do(func(d *Decision) error { return d.Purge("q", false, 0) })
	require.Nil(t, s.logged[1].(*event.Purged).Messages)
	s.do(func(d *Decision) error {
		batch := &ReplayBatch{From: event.Progress{Name: "undo"}, Last: 1, Records: []event.Record{{Origin: "out"}}}
		_, err := d.Send(&Send{Queue: "q", Messages: make([]event.Message, 1), Replay: batch})
		return err
	})
	require.IsType(t, new(event.Sent), s.logged[len(s.logged)-1])
	s.do(func(d *Decision) error {
		_, err := d.DeleteQueue("q", "", false)
		return err
	})
	require.Nil(t, s.logged[1].(*event.QueueDeleted).Messages)
}
