// Package clock is where the engine gets its time, so that a test can pass in
// its own.
package clock

import (
	"slices"
	"sync"
	"time"
)

// Clock tells wall time apart from elapsed time, since only the first can jump.
type Clock interface {
	// Wall returns the time of day.
	Wall() time.Time
	// Elapsed returns the time since some fixed moment. It never decreases.
	Elapsed() time.Duration
	// At calls run once Elapsed has reached when, unless cancel is called first. It never
	// calls run from within At, so the caller may hold a lock that run takes.
	At(when time.Duration, run func()) (cancel func())
}

// Read returns both of a clock's times as of one moment. It reads again if it was
// held up between the two, which would look like a jump of the wall clock.
func Read(c Clock) (wall time.Time, elapsed time.Duration) {
	for {
		elapsed = c.Elapsed()
		wall = c.Wall()
		if c.Elapsed()-elapsed < 100*time.Millisecond {
			return wall, elapsed
		}
	}
}

// System returns the machine's clock.
func System() Clock { return system{start: time.Now()} }

type system struct{ start time.Time }

func (system) Wall() time.Time          { return time.Now() }
func (s system) Elapsed() time.Duration { return time.Since(s.start) }

func (s system) At(when time.Duration, run func()) func() {
	timer := time.AfterFunc(when-s.Elapsed(), run)
	return func() { timer.Stop() }
}

// Manual is a Clock that moves only when told to.
type Manual struct {
	mu      sync.Mutex
	wall    time.Time
	elapsed time.Duration
	timers  []*timer
	added   sync.Cond
}

type timer struct {
	when time.Duration
	run  func()
}

// NewManual returns a clock that stands at the given time.
func NewManual(wall time.Time) *Manual {
	m := &Manual{wall: wall}
	m.added.L = &m.mu
	return m
}

// Wall implements Clock.
func (m *Manual) Wall() time.Time {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.wall
}

// Elapsed implements Clock.
func (m *Manual) Elapsed() time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.elapsed
}

// At implements Clock.
func (m *Manual) At(when time.Duration, run func()) func() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if when <= m.elapsed {
		go run()
		return func() {}
	}
	added := &timer{when, run}
	m.timers = append(m.timers, added)
	m.added.Broadcast()
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.timers = slices.DeleteFunc(m.timers, func(t *timer) bool { return t == added })
	}
}

// AwaitTimers blocks until a number of timers are set to run after exactly the
// given time. It is how a test knows that a receive is waiting.
func (m *Manual) AwaitTimers(count int, after time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for len(slices.DeleteFunc(slices.Clone(m.timers), func(t *timer) bool { return t.when != m.elapsed+after })) < count {
		m.added.Wait()
	}
}

// Advance lets time pass, and runs the timers that come due before it returns.
func (m *Manual) Advance(by time.Duration) {
	var due []*timer
	m.mu.Lock()
	m.wall, m.elapsed = m.wall.Add(by), m.elapsed+by
	m.timers = slices.DeleteFunc(m.timers, func(t *timer) bool {
		if t.when <= m.elapsed {
			due = append(due, t)
		}
		return t.when <= m.elapsed
	})
	m.mu.Unlock()
	for _, t := range due {
		t.run()
	}
}

// Jump moves the wall clock alone, forward or back.
func (m *Manual) Jump(by time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.wall = m.wall.Add(by)
}
