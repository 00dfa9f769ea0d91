package native

import (
	"bytes"
	"errors"
	"slices"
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

// settingsChange holds the settings that a request gives, by their JSON names.
type settingsChange map[string]any

// readSettings tries the change on the default settings, so that a bad value is
// reported ahead of a missing queue.
func (c *call) readSettings() (change settingsChange, err error) {
	if err := c.readJSON(&change); err != nil {
		return nil, err
	}
	delete(change, effectiveRetention) // Clients write back the settings that they have read.
	if change["retentionSeconds"] == 0.0 {
		return nil, invalid("retentionSeconds must be at least 60 (fixed bound, scope: queue); give null to follow the plan")
	}
	if refusal := settings.Apply(new(settings.Default()), change, settings.Setting.JSONName); refusal != nil {
		return nil, invalid("%v", refusal)
	}
	return change, nil
}

// applySettings leaves s as it was if the change is refused. It never waits for
// the spool, so it can run within an update.
func (c *call) applySettings(change settingsChange, s *engine.Settings) error {
	changed := *s
	if refusal := settings.Apply(&changed, change, settings.Setting.JSONName); refusal != nil {
		return invalid("%v", refusal)
	}
	if err := c.guard.CheckDeadLetters(c.queue, s.DeadLetter, changed.DeadLetter); err != nil {
		return err
	}
	*s = changed
	return nil
}

// isEmpty allows for nulls, which count as left out unless they clear an optional setting.
func (change settingsChange) isEmpty() bool {
	return !slices.ContainsFunc(settings.All, func(d settings.Setting) bool {
		value, given := change[d.Name]
		return value != nil || (given && d.Optional)
	})
}

const effectiveRetention = "effectiveRetentionSeconds"

func settingsShape(q engine.QueueInfo) map[string]any {
	shape := settings.Values(q.Settings)
	shape[effectiveRetention] = int64((q.EffectiveRetention + time.Second - 1) / time.Second)
	return shape
}
