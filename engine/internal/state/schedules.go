package state

import (
	"iter"
	"regexp"
	"slices"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/cron"
	"github.com/bobbin-queue/bobbin/engine/internal/envelope"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
)

// A tick is one decision, which sends the schedule's message and records its next
// tick. So whichever node is the primary finds each tick either done or still due.

const (
	maxSchedules     = 100_000
	maxScheduleBytes = 64 << 20

	// The headers that a tick adds to its message.
	scheduleHeader, tickHeader = "BobbinSchedule", "BobbinScheduledAt"

	// A clock that is set back by more than this was wrong, and schedules follow it to the
	// right time. After a smaller step they wait, so that no tick is sent again.
	longestClockStep = 3 * time.Hour
)

var scheduleName = regexp.MustCompile(`^[A-Za-z0-9_:-][A-Za-z0-9_:.-]{0,79}$`)

// CheckSchedule refuses a name, an expression or a zone that no queue would take.
func CheckSchedule(name, expression, zone string, now time.Time) error {
	if !scheduleName.MatchString(name) {
		return fault.New(fault.Invalid, "a schedule's name must be 1 to 80 letters, digits and marks of _:.- with no dot first (fixed bound, scope: name), not %.90q", name)
	}
	times, err := cron.Parse(expression, zone)
	if err == nil && times.Next(now, now).IsZero() {
		return fault.New(fault.Invalid, "cron %q names no day in the next five years", expression)
	}
	return err
}

// upcoming returns a schedule's first tick after a time of day. An @every counts from origin.
func upcoming(schedule *event.Schedule, origin, after event.Instant) event.Upcoming {
	found := event.Upcoming{From: after, Next: event.Never}
	if times, err := cron.Parse(schedule.Cron, schedule.TimeZone); err == nil && !schedule.Paused {
		if next := times.Next(origin.Time(), after.Time()); !next.IsZero() {
			found.Next = event.Instant(next.UnixMicro())
		}
	}
	return found
}

// SetSchedule makes or replaces a schedule that has passed CheckSchedule, and reports
// whether it is new. One whose times have not changed keeps its next tick.
func (d *Decision) SetSchedule(queue string, schedule event.Schedule, diskFull bool) (_ event.Schedule, created bool, err error) {
	q, err := d.queue(queue)
	if err != nil {
		return schedule, false, err
	}
	old, now := q.schedule(schedule.Name), d.Wall(d.now)
	if old != nil && old.Cron == schedule.Cron && old.TimeZone == schedule.TimeZone && old.Paused == schedule.Paused {
		schedule.Upcoming = old.Upcoming
	} else {
		schedule.Upcoming = upcoming(&schedule, now-now%1e6, now)
	}
	if old != nil && *old == schedule {
		return schedule, false, nil
	}
	if err := d.checkSchedule(q, old, &schedule, diskFull); err != nil {
		return schedule, false, err
	}
	d.record(&event.ScheduleSet{QueueID: q.id, Schedule: schedule})
	return schedule, old == nil, nil
}

func (d *Decision) checkSchedule(q *queue, old, schedule *event.Schedule, diskFull bool) error {
	if err := d.Require(event.Format2, "a schedule"); err != nil {
		return err
	}
	index, growth := &d.state.schedules, scheduleBytes(schedule)-scheduleBytes(old)
	switch {
	case q.draining:
		return draining(q)
	case (old == nil && index.count >= maxSchedules) || (growth > 0 && index.bytes+growth > maxScheduleBytes):
		return fault.New(fault.Invalid, "a spool has at most %d schedules, of %d bytes together (fixed bound, scope: spool)", maxSchedules, maxScheduleBytes)
	case growth > 0 && diskFull:
		return fault.New(fault.DiskFull, "the server's disk is too full for another schedule (scope: node)")
	}
	return q.checkFit(len(schedule.Template.Body), schedule.Template.Priority != 0)
}

// DeleteSchedule removes a schedule. The messages that it has sent stay.
func (d *Decision) DeleteSchedule(queue, name string) error {
	_, err := d.Schedule(queue, name)
	if err == nil {
		d.record(&event.ScheduleDeleted{QueueID: d.state.byName[queue].id, Name: name})
	}
	return err
}

// Schedule returns one of a queue's.
func (d *Decision) Schedule(queue, name string) (event.Schedule, error) {
	q, err := d.queue(queue)
	if err != nil {
		return event.Schedule{}, err
	}
	if found := q.schedule(name); found != nil {
		return *found, nil
	}
	return event.Schedule{}, fault.New(fault.ScheduleNotFound, "queue %q has no schedule %.80q", queue, name)
}

// Schedules returns a queue's, by name. They stay valid, on any goroutine, while the state changes.
func (d *Decision) Schedules(queue, after string) (iter.Seq2[string, *event.Schedule], error) {
	q, err := d.queue(queue)
	if err != nil {
		return nil, err
	}
	return q.freezeSchedules(after), nil
}

// NextTick returns when Tick next has work, in the spool's time.
func (s *State) NextTick() event.Instant {
	if s.schedules.count == 0 {
		return event.Never
	}
	if _, found := s.fromWrongClock(); found {
		return s.now
	}
	if first, found := s.schedules.byNext.Min(); found {
		return s.timeline.Stamp(first.at)
	}
	return event.Never
}

// fromWrongClock finds a schedule whose next tick was worked out while the clock was far ahead.
func (s *State) fromWrongClock() (scheduleAt, bool) {
	last, found := s.schedules.byFrom.Max()
	return last, found && last.at > s.timeline.Wall(s.now).Add(longestClockStep)
}

// NextTickBytes returns the size of the message that Tick would send next, roughly.
func (s *State) NextTickBytes() int {
	if s.NextTick() == event.Never {
		return 0
	}
	first, _ := s.schedules.byNext.Min()
	return scheduleBytes(s.byID[first.queue].schedule(first.name))
}

// Tick does the work of one schedule that is due, and reports whether there was one.
// If the spool is full, it records nothing and returns the refusal: the tick stays due.
// All the ticks that a schedule has missed give one message, with the first one's time.
func (d *Decision) Tick(diskFull bool) (ticked bool, err error) {
	s, now := d.state, d.Wall(d.now)
	if s.NextTick() > d.now {
		return false, nil
	}
	if wrong, found := s.fromWrongClock(); found {
		schedule := s.byID[wrong.queue].schedule(wrong.name)
		d.record(&event.ScheduleAdvanced{QueueID: wrong.queue, Name: wrong.name, To: upcoming(schedule, now-now%1e6, now), Skipped: true})
		return true, nil
	}
	due, _ := s.schedules.byNext.Min()
	q := s.byID[due.queue]
	schedule := q.schedule(due.name)
	advanced := &event.ScheduleAdvanced{QueueID: q.id, Name: due.name, To: upcoming(schedule, due.at, max(now, due.at)), Skipped: true}
	if !q.draining {
		send := &Send{Queue: q.name, Messages: []event.Message{tickMessage(schedule)}, HasUniqueKeys: true, DiskFull: diskFull}
		receipt, err := d.Send(send)
		if err != nil {
			return false, err
		}
		advanced.Skipped = receipt.Runs[0].Duplicate
	}
	d.record(advanced)
	return true, nil
}

func tickMessage(schedule *event.Schedule) event.Message {
	t := &schedule.Template
	e := envelope.Decode([]byte(t.Attributes))
	e.Headers = slices.DeleteFunc(e.Headers, func(h envelope.Header) bool { return h.Name == scheduleHeader || h.Name == tickHeader })
	e.Headers = append(e.Headers,
		envelope.Header{Name: scheduleHeader, Value: schedule.Name},
		envelope.Header{Name: tickHeader, Value: schedule.Next.Time().Format(time.RFC3339)})
	attributes := e.Encode()
	payload := append([]byte(t.Body), attributes...)
	return event.Message{
		Size: uint32(len(payload)), Payload: payload, AttributeBytes: uint32(len(attributes)),
		Group: t.Group, UniqueKey: t.UniqueKey, Priority: t.Priority, DelayMillis: t.DelayMillis,
	}
}
