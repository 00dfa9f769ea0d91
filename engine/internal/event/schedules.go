package event

import "github.com/bobbin-queue/bobbin/engine/internal/wire"

// All in this file needs Format2.

// Schedule sends a message to its queue at each tick.
type Schedule struct {
	Name, Cron, TimeZone string
	Paused               bool
	Template             Template
	Upcoming
}

// Template is the message that a schedule sends.
type Template struct {
	Body, Attributes string
	Group, UniqueKey string
	DelayMillis      uint32
	Priority         uint8
}

// Upcoming is a schedule's next tick. Its times are by the wall clock, and not the spool's.
type Upcoming struct {
	// Next is the first tick after From, or Never.
	From, Next Instant
}

func (u *Upcoming) code(c *wire.Codec) {
	wire.Int(c, &u.From)
	wire.Delta(c, &u.Next, u.From)
}

// Code codes the schedule.
func (s *Schedule) Code(c *wire.Codec) {
	c.Flags(&s.Paused)
	t := &s.Template
	for _, text := range []*string{&s.Name, &s.Cron, &s.TimeZone, &t.Body, &t.Attributes, &t.Group, &t.UniqueKey} {
		c.String(text)
	}
	wire.Uint(c, &t.DelayMillis)
	CodePriority(c, &t.Priority)
	s.code(c)
}

// ScheduleSet makes a schedule, or replaces the one with its name.
type ScheduleSet struct {
	QueueID
	Schedule Schedule
}

func (*ScheduleSet) kind() kind { return kindScheduleSet }
func (e *ScheduleSet) code(c *wire.Codec) {
	c.Flags()
	wire.Uint(c, &e.QueueID)
	e.Schedule.Code(c)
}

// ScheduleAdvanced moves a schedule on. It is in the same entry as the message of
// the tick, so a crash or a failover keeps both or neither.
type ScheduleAdvanced struct {
	QueueID
	Name string
	To   Upcoming
	// Skipped is set if no message was sent.
	Skipped bool
}

func (*ScheduleAdvanced) kind() kind { return kindScheduleAdvanced }
func (e *ScheduleAdvanced) code(c *wire.Codec) {
	c.Flags(&e.Skipped)
	wire.Uint(c, &e.QueueID)
	c.String(&e.Name)
	e.To.code(c)
}

// ScheduleDeleted removes a schedule.
type ScheduleDeleted struct {
	QueueID
	Name string
}

func (*ScheduleDeleted) kind() kind { return kindScheduleDeleted }
func (e *ScheduleDeleted) code(c *wire.Codec) {
	c.Flags()
	wire.Uint(c, &e.QueueID)
	c.String(&e.Name)
}
