package native

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/engine/settings"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// readJSON leaves into alone if the body is blank.
func (c *call) readJSON(into any) error {
	text, err := web.Text(c.ctx.PostBody())
	if err == nil && len(bytes.TrimSpace(text)) > 0 {
		err = json.Unmarshal(text, into, json.RejectUnknownMembers(true))
	}
	if refusal, ok := errors.AsType[*fault.Error](err); ok {
		return refusal
	} else if err != nil {
		return invalid("%s", web.DescribeJSONError(err))
	}
	return nil
}

// settingsChange holds the settings that a request gives.
type settingsChange struct {
	// values are by their JSON names.
	values map[string]any
	// push is nil if it is not given.
	push *pushChange
}

// readSettings tries the change on the default settings, so that a bad value is
// reported ahead of a missing queue.
func (c *call) readSettings() (change settingsChange, err error) {
	if err := c.readJSON(&change.values); err != nil {
		return change, err
	}
	delete(change.values, effectiveRetention) // Clients write back the settings that they have read.
	c.detail = strings.Join(slices.Sorted(maps.Keys(change.values)), ",")
	if change.values["retentionSeconds"] == 0.0 {
		return change, invalid("retentionSeconds must be at least 60 (fixed bound, scope: queue); give null to follow the plan")
	}
	if _, given := change.values[pushSetting]; given {
		delete(change.values, pushSetting)
		change.push, err = c.readPush()
	}
	if refusal := settings.Apply(new(settings.Default()), change.values, settings.Setting.JSONName); refusal != nil {
		return change, invalid("%v", refusal)
	}
	return change, err
}

// applySettings leaves s as it was if the change is refused. It never waits for
// the spool, so it can run within an update.
func (c *call) applySettings(change settingsChange, s *engine.Settings) error {
	changed := *s
	if refusal := settings.Apply(&changed, change.values, settings.Setting.JSONName); refusal != nil {
		return invalid("%v", refusal)
	}
	if err := c.guard.CheckDeadLetters(c.queue, s.DeadLetter, changed.DeadLetter); err != nil {
		return err
	}
	if change.push != nil {
		if err := c.applyPush(c.queue, change.push, &changed.Push); err != nil {
			return err
		}
	}
	*s = changed
	return nil
}

// isEmpty allows for nulls, which count as left out unless they clear an optional setting.
func (change settingsChange) isEmpty() bool {
	return change.push == nil && !slices.ContainsFunc(settings.All, func(d settings.Setting) bool {
		value, given := change.values[d.Name]
		return value != nil || (given && d.Optional)
	})
}

const effectiveRetention = "effectiveRetentionSeconds"

func settingsShape(q engine.QueueInfo) map[string]any {
	shape := settings.Values(q.Settings)
	shape[effectiveRetention] = int64((q.EffectiveRetention + time.Second - 1) / time.Second)
	if q.Settings.Push.URL != "" {
		shape[pushSetting] = pushShape(q.Settings.Push)
	}
	return shape
}
