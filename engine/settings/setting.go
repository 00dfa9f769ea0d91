package settings

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/bobbin-queue/bobbin/engine/fault"
)

// Kind says what a setting holds. For a number, it is the name of the unit.
type Kind string

// The kinds, each with the Go type of its field.
const (
	Seconds   Kind = "seconds"      // time.Duration
	Micros    Kind = "microseconds" // time.Duration
	Count     Kind = "count"        // int
	Switch    Kind = "switch"       // bool
	QueueName Kind = "queue"        // string
	Group     Kind = "group"        // a struct, whose Parts are set together
)

// Unit returns what a number of this kind counts, or 0 if it is no duration.
func (k Kind) Unit() time.Duration {
	return units[k]
}

var units = map[Kind]time.Duration{Seconds: time.Second, Micros: time.Microsecond}

// Named returns the setting that has a name in the native API, which must exist.
func Named(name string) Setting {
	return All[slices.IndexFunc(All, func(d Setting) bool { return d.Name == name })]
}

// Setting declares one setting, or one part of a Group.
type Setting struct {
	// Name is the field of the native API's JSON.
	Name string
	// Key is the key of the config file, if that is not Name in snake case.
	Key string
	// Flag is that of `bobbin queue create` and `update`, and Example is a value
	// for it. A part has neither.
	Flag, Example string
	// Label and Meaning are for people. The help and the console show only the
	// first sentence of Meaning.
	Label, Meaning string
	Kind           Kind
	// Min and Max bound a number, in its unit. A Max of 0 is no bound.
	Min, Max int64
	// Optional allows the zero value, whatever the bounds, and lets null set it.
	Optional bool
	// Zero is how the zero value is shown to people, if not as a number.
	Zero string
	// OmitZero leaves the setting out of replies while it has the zero value.
	OmitZero bool
	// Fixed is set if the value cannot change once the queue exists.
	Fixed bool
	// Field returns a pointer to the value.
	Field func(*Settings) any
	Parts []Setting
	// Conflict, if set, says what is wrong with parts that are each in range, or returns "".
	Conflict func(*Settings) string
}

var capital = regexp.MustCompile(`[A-Z]`)

// JSONName returns the setting's name in the native API.
func (d Setting) JSONName() string { return d.Name }

// ConfigKey returns the setting's name in the config file.
func (d Setting) ConfigKey() string {
	return cmp.Or(d.Key, strings.ToLower(capital.ReplaceAllString(d.Name, "_$0")))
}

// Summary returns the first sentence of the setting's meaning, without its full stop.
func (d Setting) Summary() string {
	first, _, _ := strings.Cut(d.Meaning+" ", ". ")
	return first
}

// Range puts the bounds of a number into words.
func (d Setting) Range() string {
	if d.Max == 0 {
		return fmt.Sprintf("at least %d", d.Min)
	}
	return fmt.Sprintf("%d to %d", d.Min, d.Max)
}

func (d Setting) field(s *Settings) reflect.Value { return reflect.ValueOf(d.Field(s)).Elem() }

// Validate reports the first setting that is out of range under every plan.
func (s Settings) Validate() error {
	for _, d := range All {
		if err := d.check(&s); err != nil {
			return err
		}
	}
	if ttl := s.DeadLetter.TTL; ttl < 0 || ttl > 50*year*time.Second {
		return outOfRange("the lifetime of a dead letter", "must be 0 to 50 years")
	}
	return s.Push.Check()
}

func (d Setting) check(s *Settings) error {
	if d.Optional && d.field(s).IsZero() {
		return nil
	}
	for _, part := range d.Parts {
		if err := part.check(s); err != nil {
			return err
		}
	}
	if d.Conflict != nil && d.Conflict(s) != "" {
		return outOfRange(d.Label, d.Conflict(s))
	}
	switch value := d.Get(s).(type) {
	case string:
		return CheckQueueName(value)
	case int64:
		if value >= d.Min && value <= cmp.Or(d.Max, math.MaxInt64) {
			return nil
		}
		if d.Kind == Count {
			return outOfRange(d.Label, "must be "+d.Range())
		}
		return outOfRange(d.Label, "must be "+d.Range()+" "+string(d.Kind))
	}
	return nil
}

func outOfRange(label, reason string) error {
	return fault.New(fault.Invalid, "%s %s (fixed bound, scope: queue)", strings.ToLower(label), reason)
}

const maxQueueName = 80

var queueName = regexp.MustCompile(`^[A-Za-z0-9_:.-]+$`)

// CheckQueueName is the one rule for the name of a queue. An API may narrow it
// for the queues that it creates, and can use any queue that exists.
func CheckQueueName(name string) error {
	if len(name) > maxQueueName || !queueName.MatchString(name) {
		return fault.New(fault.Invalid, "a queue name must be 1 to %d characters matching %s (fixed bound, scope: name), not %.90q", maxQueueName, queueName, name)
	}
	return nil
}
