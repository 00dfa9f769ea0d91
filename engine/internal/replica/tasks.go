package replica

import (
	"math"
	"sync"
	"time"
)

// never is the due time of a task that has nothing to do.
const never time.Duration = math.MaxInt64

// task is background work that is done in steps, each when it is due.
type task interface {
	// due returns when the next step is, by the clock's Elapsed. It is asked after every
	// command or every step of the loop, so it must be cheap. It is never called during
	// run, so the two can share fields.
	due() time.Duration
	// run takes one step, on a goroutine of its own and with no lock held. It is called
	// at the earliest time that due has given, and so may find nothing to do.
	run()
}

// scheduler runs tasks when they are due, each one step at a time.
type scheduler struct {
	// lock guards the scheduler. Every method but wait is called under it.
	lock *sync.Mutex
	// at is a clock's At.
	at func(when time.Duration, run func()) (cancel func())
	// afterRun is called under the lock after each step, and must lead to a review.
	afterRun func()

	tasks   []*scheduledTask
	active  bool
	running sync.WaitGroup
}

type scheduledTask struct {
	task
	alarm   alarm
	running bool
}

func (s *scheduler) add(tasks ...task) {
	for _, t := range tasks {
		scheduled := &scheduledTask{task: t}
		scheduled.alarm = alarm{at: s.at, ring: func() { s.runStep(scheduled) }}
		s.tasks = append(s.tasks, scheduled)
	}
}

// start lets reviews set alarms.
func (s *scheduler) start() { s.active = true }

// review asks each task when it is due. It is for whenever that may have come nearer.
func (s *scheduler) review() {
	if !s.active {
		return
	}
	for _, t := range s.tasks {
		if !t.running {
			t.alarm.setBy(t.due())
		}
	}
}

// stop lets no further step begin until start.
func (s *scheduler) stop() {
	s.active = false
	for _, t := range s.tasks {
		t.alarm.stop()
	}
}

// wait returns once the steps that began before stop have ended.
func (s *scheduler) wait() { s.running.Wait() }

func (s *scheduler) runStep(t *scheduledTask) {
	s.lock.Lock()
	if !s.active || t.running { // The alarm rang just as it was being cancelled.
		s.lock.Unlock()
		return
	}
	t.alarm.stop()
	t.running = true
	s.running.Add(1)
	s.lock.Unlock()

	t.run()

	s.lock.Lock()
	defer s.lock.Unlock()
	t.running = false
	s.running.Done()
	s.afterRun()
}

// alarm is a timer that can only be brought forward, which spares most commands the
// cost of moving it. Its owner guards it with a lock, and stops it when it has rung.
type alarm struct {
	at   func(when time.Duration, run func()) (cancel func())
	ring func()

	due    time.Duration
	cancel func() // nil unless it is set
}

// setBy makes the alarm ring at a time, unless it is set to ring sooner.
func (a *alarm) setBy(due time.Duration) {
	if due == never || (a.cancel != nil && a.due <= due) {
		return
	}
	a.stop()
	a.due, a.cancel = due, a.at(due, a.ring)
}

func (a *alarm) stop() {
	if a.cancel != nil {
		a.cancel()
		a.cancel = nil
	}
}
