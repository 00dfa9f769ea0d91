package replica

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine/clock"
)

// slowTask is due at a time that a test sets, and each step takes a minute.
type slowTask struct {
	clock   clock.Clock
	dueAt   time.Duration
	started chan time.Duration
}

func (t *slowTask) due() time.Duration { return t.dueAt }

func (t *slowTask) run() {
	t.started <- t.clock.Elapsed()
	time.Sleep(time.Minute)
}

func TestATaskRunsWhenDueOneStepAtATimeUntilItIsStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := clock.System()
		s := &scheduler{lock: new(sync.Mutex), at: c.At}
		s.afterRun = s.review
		slow := &slowTask{clock: c, started: make(chan time.Duration, 10)}
		s.add(slow)
		locked := func(change func()) {
			s.lock.Lock()
			defer s.lock.Unlock()
			change()
		}
		dueAt := func(when time.Duration) {
			locked(func() {
				slow.dueAt = when
				s.review()
			})
		}

		dueAt(time.Second)
		time.Sleep(2 * time.Second)
		require.Empty(t, slow.started, "the scheduler has not started")

		locked(s.start)
		dueAt(time.Hour)
		dueAt(10 * time.Second)
		dueAt(20 * time.Second)
		require.Equal(t, 10*time.Second, <-slow.started)

		dueAt(0)
		require.Equal(t, 70*time.Second, <-slow.started, "the second step waits for the first")

		locked(s.stop)
		s.wait()
		require.Equal(t, 130*time.Second, c.Elapsed())
		time.Sleep(2 * time.Hour)
		require.Empty(t, slow.started)
	})
}
