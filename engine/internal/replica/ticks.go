package replica

import (
	"context"
	"time"
)

const (
	// ticksAtOnce bounds one step, to a few milliseconds under the mutex.
	ticksAtOnce = 256
	// retryTickAfter is how long ticks wait when the spool, its disk or the memory is full.
	retryTickAfter = time.Second
)

// ticker is the task that sends the messages of schedules.
type ticker struct {
	r         *Replica
	notBefore time.Duration
}

func (t *ticker) due() time.Duration {
	return max(t.r.stamps.elapsedAt(t.r.state.NextTick()), t.notBefore)
}

func (t *ticker) run() {
	defer crashOnPanic()
	r := t.r
	if r.Memory.Full() {
		t.notBefore = r.Clock.Elapsed() + retryTickAfter
		return
	}
	r.mu.Lock()
	room := int64(max(r.state.NextTickBytes(), 256<<10))
	r.mu.Unlock()
	hasRoom := r.ReserveSpace(room)
	if hasRoom {
		defer r.Space.Release(room)
	}

	// Whether a unique key is held depends on timers, so none may be overdue.
	if err := r.decide(context.Background(), r.needEveryQueue); err != nil {
		return
	}
	changed := false
	for range ticksAtOnce {
		room -= int64(r.state.NextTickBytes())
		if room < 0 || r.pipeline.Full() {
			break
		}
		ticked, refusal := r.decision.Tick(!hasRoom)
		if refusal != nil {
			t.notBefore = r.Clock.Elapsed() + retryTickAfter
		}
		if !ticked {
			break
		}
		changed = r.applyDecision()
	}
	_ = r.finishCommand(nil, changed, nil).Wait() // Health reports a failure.
}

func (r *Replica) needEveryQueue() { r.decision.NeedEveryQueue() }
