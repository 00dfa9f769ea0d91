package state

import (
	"cmp"
	"iter"

	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/sorted"
)

// scheduleIndex covers the schedules of all queues. The trees have those that have a next tick.
type scheduleIndex struct {
	count, bytes   int
	byNext, byFrom sorted.Set[scheduleAt]
}

// scheduleAt is a schedule, and one of its times by the wall clock.
type scheduleAt struct {
	at    event.Instant
	queue event.QueueID
	name  string
}

func (a scheduleAt) before(b scheduleAt) bool {
	return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.queue, b.queue), cmp.Compare(a.name, b.name)) < 0
}

// scheduleBytes is about what a schedule takes in a checkpoint, and 0 for nil.
func scheduleBytes(s *event.Schedule) int {
	if s == nil {
		return 0
	}
	t := &s.Template
	return 64 + len(s.Name) + len(s.Cron) + len(t.Body) + len(t.Attributes) + len(t.Group) + len(t.UniqueKey)
}

func (x *scheduleIndex) add(queue event.QueueID, s *event.Schedule) {
	if x.byNext == nil {
		x.byNext = sorted.NewSet(scheduleAt.before)
		x.byFrom = sorted.NewSet(scheduleAt.before)
	}
	x.count, x.bytes = x.count+1, x.bytes+scheduleBytes(s)
	if s.Next != event.Never {
		x.byNext.Set(scheduleAt{s.Next, queue, s.Name})
		x.byFrom.Set(scheduleAt{s.From, queue, s.Name})
	}
}

func (x *scheduleIndex) remove(queue event.QueueID, s *event.Schedule) {
	x.count, x.bytes = x.count-1, x.bytes-scheduleBytes(s)
	x.byNext.Delete(scheduleAt{s.Next, queue, s.Name})
	x.byFrom.Delete(scheduleAt{s.From, queue, s.Name})
}

// schedule returns nil if the queue has none of the name. The caller must not change it.
func (q *queue) schedule(name string) (found *event.Schedule) {
	if q.schedules != nil {
		found, _ = q.schedules.Get(name)
	}
	return found
}

func (q *queue) scheduleCount() int {
	if q.schedules == nil {
		return 0
	}
	return q.schedules.Len()
}

// freezeSchedules returns those whose names follow after, as they stand.
func (q *queue) freezeSchedules(after string) iter.Seq2[string, *event.Schedule] {
	if q.schedules == nil {
		return func(func(string, *event.Schedule) bool) {}
	}
	frozen := q.schedules.Clone()
	return func(yield func(string, *event.Schedule) bool) { frozen.Ascend(after+"\x00", yield) }
}

func (s *State) setSchedule(q *queue, schedule event.Schedule) {
	if q.schedules == nil {
		q.schedules = sorted.NewMap[string, *event.Schedule]()
	}
	old, replaced := q.schedules.Set(schedule.Name, &schedule)
	if replaced {
		s.schedules.remove(q.id, old)
	}
	s.schedules.add(q.id, &schedule)
}

func (s *State) applyAdvanced(q *queue, e *event.ScheduleAdvanced) {
	old := q.schedule(e.Name)
	assert(old != nil, "an unknown schedule ticks")
	advanced := *old
	advanced.Upcoming = e.To
	s.setSchedule(q, advanced)
}

func (s *State) deleteSchedule(q *queue, name string) {
	old := q.schedule(name)
	assert(old != nil, "an unknown schedule is deleted")
	q.schedules.Delete(name)
	s.schedules.remove(q.id, old)
}
