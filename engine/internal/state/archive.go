package state

import (
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/index"
)

// A replay gives one subscription what its topic has archived, while it gets nothing
// else. It goes in steps as a redrive does: PlanReplay picks messages, the caller reads
// them and calls Prepare, and StepReplay publishes them. The step that finds no more also
// makes the subscription active, so that it misses no message and gets none twice.

// ReplayStep is the archived messages that a replay sends next.
type ReplayStep struct {
	at       subscriptionAt
	topic    string
	replay   event.ArchiveReplay
	routes   *Routes
	passed   event.Seq
	Messages []MessageView
	Bytes    int64
	// Number is the subscription's, from which the caller can take turns among them.
	Number uint64

	send *Send
}

// Replaying reports whether any replay is under way.
func (s *State) Replaying() bool { return s.subscribed.replaying.Len() > 0 }

// PlanReplay returns a step of the first replay after a subscription's number, or of
// the first of all. It returns nil if there is none to take, as when it has just ended one.
func (d *Decision) PlanReplay(after uint64) *ReplayStep {
	number, at, found := d.state.subscribed.replaying.Min()
	d.state.subscribed.replaying.Ascend(after+1, func(next uint64, nextAt subscriptionAt) bool {
		number, at = next, nextAt
		return false
	})
	if !found {
		return nil
	}
	q := d.state.byID[at.queue]
	replay := q.subscriptions.get(at.name).Replay
	step := &ReplayStep{at: at, replay: replay, Number: number, routes: q.currentRoutes().Only(at.name, number), passed: replay.After}
	step.topic, _ = event.TopicOf(q.name)
	looked := 0
	q.messages.Scan(replay.After, func(index.Summary) bool { return true }, func(m *index.Message) bool {
		publishedAt := d.Wall(m.CreatedAt)
		if replay.To != 0 && publishedAt > replay.To {
			return false
		}
		if publishedAt >= replay.From {
			step.Messages, step.Bytes = append(step.Messages, d.viewMessage(q, m)), step.Bytes+int64(m.Size)
		}
		step.passed, looked = m.Seq, looked+1
		return looked < sweepStep && len(step.Messages) < MaxBatchMessages && step.Bytes < redriveStepBytes
	})
	switch {
	case q.settings.Retention == 0:
		replay.Status = event.ReplayFailed
	case looked == 0:
		replay.Status = event.ReplayCompleted
	default:
		return step
	}
	d.record(&event.ReplayAdvanced{QueueID: q.id, Name: at.name, Replay: replay})
	return nil
}

// Prepare takes the payloads of the step's messages, and matches them. It needs no lock.
func (step *ReplayStep) Prepare(payloads [][]byte) error {
	if len(payloads) == 0 {
		return nil
	}
	step.send = &Send{Publish: &Publish{Topic: step.topic}}
	for i := range step.Messages {
		m := step.Messages[i].Message(payloads[i])
		_, notice, _ := Split(&m)
		notice.Replayed = true
		SetNotice(&m, notice)
		step.send.Messages = append(step.send.Messages, m)
	}
	return step.routes.Prepare(step.send)
}

// StepReplay publishes a step that is prepared, unless the replay has changed meanwhile.
// With lost set it fails the replay instead, because the archive cannot be read.
func (d *Decision) StepReplay(step *ReplayStep, lost bool) error {
	q := d.state.byID[step.at.queue]
	if q == nil || q.routes != step.routes.base || q.subscriptions.get(step.at.name).Replay != step.replay {
		return nil
	}
	replay := step.replay
	if lost {
		replay.Status = event.ReplayFailed
	} else {
		replay.After = step.passed
	}
	if step.send != nil {
		if _, err := d.Send(step.send); err != nil {
			return err
		}
	}
	d.record(&event.ReplayAdvanced{QueueID: q.id, Name: step.at.name, Replay: replay})
	return nil
}
