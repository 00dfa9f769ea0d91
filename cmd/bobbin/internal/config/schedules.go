package config

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/bobbin-queue/bobbin/engine"
)

// scheduleTable is one [[queues.schedules]] of the file.
type scheduleTable struct {
	Name         string            `json:"name"`
	Cron         string            `json:"cron"`
	TimeZone     string            `json:"time_zone"`
	Paused       bool              `json:"paused"`
	Body         string            `json:"body"`
	Headers      map[string]string `json:"headers"`
	DelaySeconds int32             `json:"delay_seconds"`
	Group        string            `json:"group"`
	Priority     int               `json:"priority"`
	UniqueKey    string            `json:"unique_key"`
}

func (t scheduleTable) schedule() engine.Schedule {
	m := engine.Message{
		Payload: []byte(t.Body), Delay: time.Duration(t.DelaySeconds) * time.Second, Group: t.Group, Priority: t.Priority, UniqueKey: t.UniqueKey,
	}
	for _, name := range slices.Sorted(maps.Keys(t.Headers)) {
		m.Headers = append(m.Headers, engine.Header{Name: name, Value: t.Headers[name]})
	}
	return engine.Schedule{Name: t.Name, Cron: t.Cron, TimeZone: t.TimeZone, Paused: t.Paused, Message: m}
}

func (q queue) checkSchedules() {
	declared := map[string]bool{}
	for i, table := range q.Schedules {
		at := q.at.key("schedules").key(fmt.Sprint(i))
		at.require("name", nil)
		at.require("cron", nil)
		if declared[table.Name] {
			at.refuse("name", "schedule %q is declared already", table.Name)
		}
		declared[table.Name] = true
		if table.Priority != 0 && q.ifNew.FIFO {
			at.refuse("priority", "the queue is FIFO, so it must be 0")
		}
		if err := table.schedule().Check(time.Now()); err != nil && at.err == nil {
			at.err = fmt.Errorf("%s: schedule %.80q: %w", at, table.Name, err)
		}
	}
}

// setSchedules leaves alone the queue's other schedules, which a program may have set.
func (q queue) setSchedules(ctx context.Context, node *engine.Node, home *engine.Spool) error {
	for _, table := range q.Schedules {
		changed, err := home.DeclareSchedule(ctx, q.Name, table.schedule())
		if err != nil {
			return fmt.Errorf("schedule %s: %w", table.Name, err)
		}
		if changed {
			record(node, "schedule.declare", q.spoolPath, q.Name+"/"+table.Name)
		}
	}
	return nil
}
