package event

import (
	"maps"
	"reflect"
	"strconv"
	"time"

	"github.com/bobbin-queue/bobbin/engine/internal/wire"
	"github.com/bobbin-queue/bobbin/engine/settings"
)

// Settings are a queue's. Config.Code gives their stored form.
type Settings = settings.Settings

// Config is all that can be set on a queue. Its map is never changed, only replaced.
type Config struct {
	Settings
	Properties map[string]string
}

// addedField is a setting that format 1 did not have. It is stored only if it is not
// zero, so an older format's data reads as zero, and a queue that lacks it is unchanged.
type addedField struct {
	// value points to a bool, an int, a string or a time.Duration.
	value any
	since Format
}

func (f addedField) isSet() bool { return !reflect.ValueOf(f.value).Elem().IsZero() }

// addedFields are in their stored order, so a new one goes last.
func (s *Config) addedFields() []addedField {
	return []addedField{
		{&s.Paused, Format2},
		{&s.MaxPending, Format2},
		{&s.MaxPendingPerGroup, Format2},
		{&s.GroupRateLimit.Interval, Format2},
		{&s.GroupRateLimit.Burst, Format2},
		{&s.Push.URL, Format2},
		{&s.Push.Secret, Format2},
		{&s.Push.Headers, Format2},
		{&s.Push.Concurrency, Format2},
		{&s.Push.Timeout, Format2},
		{&s.Push.Held, Format2},
	}
}

// Format returns the oldest format that can store the config.
func (s *Config) Format() Format {
	needed := Format1
	for _, field := range s.addedFields() {
		if field.isSet() {
			needed = max(needed, field.since)
		}
	}
	return needed
}

// Code codes the config.
func (s *Config) Code(c *wire.Codec) {
	hasAdded := s.Format() > Format1
	c.Flags(&s.FIFO, &s.DedupPerGroup, &s.DeadLetter.Create, &hasAdded)
	wire.Int(c, &s.LeaseTimeout)
	wire.Int(c, &s.MaxRetries)
	wire.Int(c, &s.DedupWindow)
	wire.Int(c, &s.Retention)
	wire.Int(c, &s.Delay)
	wire.Int(c, &s.RateLimit.Interval)
	wire.Int(c, &s.RateLimit.Burst)
	wire.Int(c, &s.Backoff.Initial)
	wire.Int(c, &s.Backoff.Max)
	c.String(&s.DeadLetter.Queue)
	wire.Int(c, &s.DeadLetter.MaxAttempts)
	wire.Int(c, &s.DeadLetter.TTL)
	if c.Decoding() {
		s.decodeProperties(c)
	} else {
		s.encodeProperties(c)
	}
	if hasAdded {
		s.codeAdded(c)
	}
}

func (s *Config) codeAdded(c *wire.Codec) {
	fields := s.addedFields()
	present := make([]*bool, len(fields))
	for i, field := range fields {
		present[i] = new(field.isSet())
	}
	c.Flags(present...)
	for i, field := range fields {
		if !*present[i] {
			continue
		}
		switch value := field.value.(type) {
		case *bool:
			c.Flags(value)
		case *string:
			c.String(value)
		case *int:
			wire.Int(c, value)
		case *time.Duration:
			wire.Int(c, value)
		}
	}
}

// maxMessageProperty is where MaxMessageBytes is stored. Format 1 had it there, as SQS's MaximumMessageSize.
const maxMessageProperty = "sqs.MaximumMessageSize"

func (s *Config) encodeProperties(c *wire.Codec) {
	properties := s.Properties
	if s.MaxMessageBytes != 0 {
		properties = map[string]string{maxMessageProperty: strconv.Itoa(s.MaxMessageBytes)}
		maps.Copy(properties, s.Properties)
	}
	codeProperties(c, &properties)
}

func (s *Config) decodeProperties(c *wire.Codec) {
	codeProperties(c, &s.Properties)
	if bytes, err := strconv.Atoi(s.Properties[maxMessageProperty]); err == nil {
		s.MaxMessageBytes = bytes
		delete(s.Properties, maxMessageProperty)
	}
	if len(s.Properties) == 0 {
		s.Properties = nil
	}
}
