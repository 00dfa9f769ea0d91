//go:build !noepoll

package epoll

import (
	"sync/atomic"
	"time"
)

// watchdogPeriod is far above a step of a healthy loop. Each period of a busy one costs a wake-up.
const watchdogPeriod = 5 * time.Millisecond

// watchdog takes a loop away from a goroutine that is stuck in one step. It sets no timer
// while the loop is idle.
type watchdog struct {
	takeOver func()
	// steps rises at the start of each step and at its end, so it is odd during one.
	steps    atomic.Uint64
	watching atomic.Bool
}

func (w *watchdog) begin() (step uint64) {
	step = w.steps.Add(1)
	if !w.watching.Load() {
		w.watch(step)
	}
	return step
}

// end reports false if the loop has been taken over during the step.
func (w *watchdog) end(step uint64) bool { return w.steps.CompareAndSwap(step, step+1) }

func (w *watchdog) watch(seen uint64) {
	if w.watching.CompareAndSwap(false, true) {
		time.AfterFunc(watchdogPeriod, func() { w.check(seen) })
	}
}

func (w *watchdog) check(seen uint64) {
	// This comes first, so a step that begins from now on either is seen here or starts a watch itself.
	w.watching.Store(false)
	switch now := w.steps.Load(); {
	case now != seen:
		w.watch(now)
	case now%2 == 1 && w.end(now):
		w.takeOver()
	}
}
