package config

import (
	"context"
	"encoding/base64"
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
	BodyBase64   []byte            `json:"body_base64"`
	HeaderTypes  map[string]string `json:"header_types"`
	DelaySeconds int32             `json:"delay_seconds"`
	Group        string            `json:"group"`
	Priority     int               `json:"priority"`
	UniqueKey    string            `json:"unique_key"`
}

func (t scheduleTable) payload() []byte { return append([]byte(t.Body), t.BodyBase64...) }

// header returns one with its value decoded, if that is binary.
func (t scheduleTable) header(name string) (engine.Header, error) {
	h := engine.Header{Name: name, Type: t.HeaderTypes[name], Value: t.Headers[name]}
	if !h.IsBinary() {
		return h, nil
	}
	value, err := base64.StdEncoding.DecodeString(h.Value)
	h.Value = string(value)
	return h, err
}

func (t scheduleTable) schedule() engine.Schedule {
	m := engine.Message{
		Payload: t.payload(), Delay: time.Duration(t.DelaySeconds) * time.Second, Group: t.Group, Priority: t.Priority, UniqueKey: t.UniqueKey,
	}
	for _, name := range slices.Sorted(maps.Keys(t.Headers)) {
		h, _ := t.header(name) // Load has checked it.
		m.Headers = append(m.Headers, h)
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
		if at.has("body") && at.has("body_base64") {
			at.refuse("body_base64", "give it or body, not both")
		}
		for name := range table.HeaderTypes {
			if h, err := table.header(name); err != nil || h.Value == "" {
				at.refuse("header_types", "%.80q must be among the headers, and in base64 if it is binary", name)
			}
		}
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
