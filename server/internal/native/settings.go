package native

import (
	"bytes"
	"errors"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/client"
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

// readSettings checks the ranges itself, so that a bad value is reported ahead
// of a missing queue.
func (c *call) readSettings() (change client.Settings, err error) {
	if err := c.readJSON(&change); err != nil {
		return change, err
	}
	change.EffectiveRetentionSeconds = 0
	if change.RetentionSeconds != nil && *change.RetentionSeconds == 0 {
		return change, invalid("retentionSeconds must be at least 60 (fixed bound, scope: queue); leave it out to follow the plan")
	}
	trial := engine.DefaultSettings()
	applySettings(change, &trial)
	return change, trial.Validate()
}

func applySettings(change client.Settings, s *engine.Settings) {
	setSeconds := func(field *time.Duration, count *int) {
		if count != nil {
			*field = times(int64(*count), time.Second)
		}
	}
	setSeconds(&s.LeaseTimeout, change.LeaseTimeoutSeconds)
	setSeconds(&s.DedupWindow, change.DedupWindowSeconds)
	setSeconds(&s.Retention, change.RetentionSeconds)
	if change.MaxRetries != nil {
		s.MaxRetries = *change.MaxRetries
	}
	if limit := change.RecvRateLimit; limit != nil {
		s.RateLimit = engine.RateLimit{Interval: times(limit.IntervalMicros, time.Microsecond), Burst: limit.Burst}
	}
	if backoff := change.RetryBackoff; backoff != nil {
		setSeconds(&s.Backoff.Initial, &backoff.InitialSeconds)
		setSeconds(&s.Backoff.Max, &backoff.MaxSeconds)
	}
	if change.FIFO != nil {
		s.FIFO = *change.FIFO
	}
}

func settingsShape(q engine.QueueInfo) client.Settings {
	// Rounding up keeps a fraction, set through the Go API, from reading as "off".
	seconds := func(d time.Duration) int { return int((d + time.Second - 1) / time.Second) }
	s := q.Settings
	return client.Settings{
		LeaseTimeoutSeconds:       new(seconds(s.LeaseTimeout)),
		MaxRetries:                &s.MaxRetries,
		DedupWindowSeconds:        new(seconds(s.DedupWindow)),
		RetentionSeconds:          new(seconds(s.Retention)),
		EffectiveRetentionSeconds: seconds(q.EffectiveRetention),
		RecvRateLimit:             &client.RateLimit{IntervalMicros: s.RateLimit.Interval.Microseconds(), Burst: s.RateLimit.Burst},
		RetryBackoff:              &client.Backoff{InitialSeconds: seconds(s.Backoff.Initial), MaxSeconds: seconds(s.Backoff.Max)},
		FIFO:                      &s.FIFO,
	}
}
