package engine

import (
	"cmp"
	"context"
	"iter"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/internal/cluster"
	"github.com/bobbin-queue/bobbin/engine/internal/cron"
	"github.com/bobbin-queue/bobbin/engine/internal/envelope"
	"github.com/bobbin-queue/bobbin/engine/internal/event"
	"github.com/bobbin-queue/bobbin/engine/internal/host"
	"github.com/bobbin-queue/bobbin/engine/internal/state"
	"github.com/bobbin-queue/bobbin/engine/internal/wire"
)

// Schedule sends a message to a queue by the clock: exactly one at each tick, through
// crashes and failovers. The ticks that are missed while the spool is down give one.
type Schedule struct {
	// Name is up to 80 letters, digits and marks of _:.-
	Name string
	// Cron has five fields, or is such as "@hourly" or "@every 90s". A local time that
	// daylight saving skips ticks just after the gap, and one that it repeats ticks once.
	Cron string
	// TimeZone is a name such as "Europe/Berlin". The default is UTC.
	TimeZone string
	Paused   bool
	// Message may have a Payload, Headers, a Delay, a Group, a Priority and a UniqueKey,
	// with which runs do not overlap. Each tick adds the headers BobbinSchedule, with
	// the name, and BobbinScheduledAt, with the tick's time.
	Message Message
	// Next has the coming ticks, up to five. It is ignored when a schedule is set.
	Next []time.Time
}

const shownTicks = 5

// Check refuses a schedule that no queue would take.
func (s Schedule) Check(now time.Time) error {
	if err := state.CheckSchedule(s.Name, s.Cron, s.TimeZone, now); err != nil {
		return err
	}
	m := &s.Message
	if !m.DeliverAt.IsZero() || m.dedupKey() != nil || m.TTL != 0 || m.Sender != 0 || m.Attributes != nil {
		return fault.New(fault.Invalid, "a schedule's message takes no deliverAt, dedupKey, lifetime or attributes; give a delay, a uniqueKey or headers")
	}
	if len(m.Payload) > maxScheduledPayload {
		return fault.New(fault.TooLarge, "a schedule's message is at most %d bytes (fixed bound, scope: schedule)", maxScheduledPayload)
	}
	return m.check()
}

// maxScheduledPayload is small because, unlike a message's, it is held in memory.
const maxScheduledPayload = 64 << 10

func (s Schedule) stored() event.Schedule {
	m := &s.Message
	return event.Schedule{Name: s.Name, Cron: s.Cron, TimeZone: cmp.Or(s.TimeZone, "UTC"), Paused: s.Paused, Template: event.Template{
		Body: string(m.Payload), Attributes: string(Envelope{Headers: m.Headers}.Encode()),
		Group: m.Group, UniqueKey: m.UniqueKey, DelayMillis: state.WholeMillis(m.Delay), Priority: uint8(m.Priority),
	}}
}

func newSchedule(stored *event.Schedule) Schedule {
	t := &stored.Template
	s := Schedule{Name: stored.Name, Cron: stored.Cron, TimeZone: stored.TimeZone, Paused: stored.Paused, Message: Message{
		Payload: []byte(t.Body), Headers: envelope.Decode([]byte(t.Attributes)).Headers,
		Group: t.Group, UniqueKey: t.UniqueKey, Delay: time.Duration(t.DelayMillis) * time.Millisecond, Priority: int(t.Priority),
	}}
	times, err := cron.Parse(stored.Cron, stored.TimeZone)
	for next := stored.Next.Time(); err == nil && !next.IsZero() && len(s.Next) < shownTicks; next = times.Next(next, next) {
		s.Next = append(s.Next, next)
	}
	return s
}

// SetSchedule makes a schedule or replaces the one of its name, and reports whether it
// is new. If its times stay the same, so does its next tick. A spool has at most
// 100,000 schedules, of 64 MiB together. It works from any node.
func (s *Spool) SetSchedule(ctx context.Context, queue string, schedule Schedule) (_ Schedule, created bool, err error) {
	return s.AsSeen(queue, Seen{}).SetSchedule(ctx, schedule)
}

// SetSchedule is Spool.SetSchedule.
func (q SeenQueue) SetSchedule(ctx context.Context, schedule Schedule) (_ Schedule, created bool, err error) {
	answer, err := q.setSchedule(ctx, schedule)
	if err != nil {
		return Schedule{}, false, err
	}
	stored := schedule.stored()
	stored.Upcoming = answer.Upcoming
	return newSchedule(&stored), answer.Created, nil
}

// DeclareSchedule is SetSchedule, but reports whether anything has changed.
func (s *Spool) DeclareSchedule(ctx context.Context, queue string, schedule Schedule) (changed bool, err error) {
	answer, err := s.AsSeen(queue, Seen{}).setSchedule(ctx, schedule)
	return answer.Changed, err
}

func (q SeenQueue) setSchedule(ctx context.Context, schedule Schedule) (scheduleAnswer, error) {
	s := q.spool
	if err := cmp.Or(schedule.Check(s.node.Clock().Wall()), s.requireFormat2("a schedule")); err != nil {
		return scheduleAnswer{}, err
	}
	return setSchedule.OnPrimary(ctx, s.hosted, scheduleRequest{q.name, q.seen, encodeSchedule(schedule.stored())})
}

// scheduleRequest crosses the network as JSON, whose strings cannot hold any bytes. So the schedule is encoded.
type scheduleRequest struct {
	Queue    string
	Seen     state.Seen
	Schedule []byte
}

type scheduleAnswer struct {
	Upcoming         event.Upcoming
	Created, Changed bool
}

func encodeSchedule(schedule event.Schedule) []byte {
	c := wire.Encoder(nil)
	schedule.Code(&c)
	return c.Bytes()
}

var setSchedule = cluster.NewWrite("set schedule", func(ctx context.Context, s *host.Spool, in scheduleRequest) (scheduleAnswer, error) {
	var schedule event.Schedule
	c := wire.Decoder(in.Schedule)
	schedule.Code(&c)
	r, err := s.Replica()
	if err != nil || c.Err() != nil {
		return scheduleAnswer{}, cmp.Or(err, c.Err())
	}
	bytes := 3 * int64(len(in.Schedule)) // It is written to the log, and then to both checkpoints.
	hasRoom := r.ReserveSpace(bytes)
	if hasRoom {
		defer r.Space.Release(bytes)
	}
	return host.Decide(ctx, s, func(d *state.Decision) (scheduleAnswer, error) {
		if err := d.CheckSeen(in.Queue, in.Seen); err != nil {
			return scheduleAnswer{}, err
		}
		old, _ := d.Schedule(in.Queue, schedule.Name) // It may be missing.
		set, created, err := d.SetSchedule(in.Queue, schedule, !hasRoom)
		return scheduleAnswer{set.Upcoming, created, set != old}, err
	})
})

// Schedule returns one of a queue's. If there is none of the name, the error is fault.ScheduleNotFound.
func (s *Spool) Schedule(ctx context.Context, queue, name string) (Schedule, error) {
	stored, err := decide(ctx, s, func(d *state.Decision) (event.Schedule, error) { return d.Schedule(queue, name) })
	if err != nil {
		return Schedule{}, err
	}
	return newSchedule(&stored), nil
}

// Schedules lists a queue's by name, from the one that follows after, and reports whether
// more follow. Limit is at most 1,000, and 100 by default. A page ends early at about 1 MiB.
func (s *Spool) Schedules(ctx context.Context, queue, after string, limit int) (page []Schedule, more bool, err error) {
	limit, err = pageSize(limit)
	if err != nil {
		return nil, false, err
	}
	all, err := decide(ctx, s, func(d *state.Decision) (iter.Seq2[string, *event.Schedule], error) { return d.Schedules(queue, after) })
	if err != nil {
		return nil, false, err
	}
	bytes := 0
	for _, stored := range all {
		if len(page) == limit || bytes >= 1<<20 {
			return page, true, nil
		}
		page, bytes = append(page, newSchedule(stored)), bytes+len(stored.Template.Body)+len(stored.Template.Attributes)
	}
	return page, false, nil
}

// DeleteSchedule removes a schedule. The messages that it has sent stay.
func (s *Spool) DeleteSchedule(ctx context.Context, queue, name string) error {
	return s.AsSeen(queue, Seen{}).DeleteSchedule(ctx, name)
}

// DeleteSchedule is Spool.DeleteSchedule.
func (q SeenQueue) DeleteSchedule(ctx context.Context, name string) error {
	_, err := decideIfSeen(ctx, q, func(d *state.Decision) (struct{}, error) { return struct{}{}, d.DeleteSchedule(q.name, name) })
	return err
}
