package settings

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"
)

// Values returns the settings as the native API shows them, by name.
func Values(s Settings) map[string]any { return valuesOf(All, &s) }

func valuesOf(declared []Setting, s *Settings) map[string]any {
	values := make(map[string]any, len(declared))
	for _, d := range declared {
		if !d.OmitZero || !d.field(s).IsZero() {
			values[d.Name] = d.Get(s)
		}
	}
	return values
}

// Get returns the setting's value: an int64 in its unit, a bool, a string, or a
// map of its parts.
func (d Setting) Get(s *Settings) any {
	switch field := d.Field(s).(type) {
	case *time.Duration:
		// A fraction, which only the Go API can set, rounds away from 0, so that
		// it does not read as "off".
		whole, rest := *field/d.Kind.Unit(), *field%d.Kind.Unit()
		return int64(whole + min(max(rest, -1), 1))
	case *int:
		return int64(*field)
	case *bool:
		return *field
	case *string:
		return *field
	}
	return valuesOf(d.Parts, s)
}

// Error is Apply's refusal of one value.
type Error struct {
	// Path leads to the value, in the caller's spelling, as in "/retryBackoff/maxSeconds".
	Path string
	// Known is set if no setting has the name, and lists the names that are allowed in its place.
	Known []string
	// Cause is set otherwise.
	Cause error
}

func (e *Error) Error() string {
	name := strings.ReplaceAll(e.Path[1:], "/", ".")
	if e.Known != nil {
		return fmt.Sprintf("the setting %.100q is unknown; the names here are %s", name, strings.Join(e.Known, ", "))
	}
	return fmt.Sprintf("%s: %v", name, e.Cause)
}

// Apply changes the settings that are among values, which hold decoded JSON and
// are named as nameOf spells them. A null clears an optional setting, and leaves
// any other as it is. After a refusal, s may be half changed.
func Apply(s *Settings, values map[string]any, nameOf func(Setting) string) *Error {
	return apply(All, s, values, nameOf, "/")
}

func apply(declared []Setting, s *Settings, values map[string]any, nameOf func(Setting) string, prefix string) *Error {
	var known []string
	for _, d := range declared {
		known = append(known, nameOf(d))
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		at := slices.Index(known, name)
		if at < 0 {
			return &Error{Path: prefix + name, Known: known}
		}
		if refusal := declared[at].apply(s, values[name], nameOf, prefix+name); refusal != nil {
			return refusal
		}
	}
	return nil
}

func (d Setting) apply(s *Settings, value any, nameOf func(Setting) string, path string) *Error {
	if parts, isGroup := value.(map[string]any); isGroup && d.Kind == Group {
		return d.applyParts(s, parts, nameOf, path)
	}
	if err := d.set(s, value); err != nil {
		return &Error{Path: path, Cause: err}
	}
	// A part's range is checked with its group, because zeros turn a group off.
	if d.Flag == "" {
		return nil
	}
	return d.checkAt(s, path)
}

// applyParts replaces a whole group: a part that is left out becomes zero.
func (d Setting) applyParts(s *Settings, parts map[string]any, nameOf func(Setting) string, path string) *Error {
	before := *s
	d.field(s).SetZero()
	if refusal := apply(d.Parts, s, parts, nameOf, path+"/"); refusal != nil {
		return refusal
	}
	// A group may have fields that are not among its parts, such as the lifetime
	// that Zaqar gives dead letters. Writing back what was read must keep them.
	if reflect.DeepEqual(d.Get(s), d.Get(&before)) {
		*s = before
	}
	if d.field(s).IsZero() {
		return nil
	}
	for _, part := range d.Parts {
		if refusal := part.checkAt(s, path+"/"+nameOf(part)); refusal != nil {
			return refusal
		}
	}
	return d.checkAt(s, path)
}

func (d Setting) checkAt(s *Settings, path string) *Error {
	if err := d.check(s); err != nil {
		return &Error{Path: path, Cause: err}
	}
	return nil
}

func (d Setting) set(s *Settings, value any) error {
	field := d.field(s)
	number, isNumber := value.(float64)
	switch {
	case value == nil && d.Optional:
		field.SetZero()
	case value == nil:
	case field.CanInt() && isNumber && number == math.Trunc(number):
		// A number that would overflow is cut to one that every bound refuses.
		unit := max(int64(d.Kind.Unit()), 1)
		limit := float64(1 << 62 / unit)
		field.SetInt(int64(min(max(number, -limit), limit)) * unit)
	case reflect.TypeOf(value) == field.Type():
		field.Set(reflect.ValueOf(value))
	default:
		expected := map[Kind]string{Switch: "true or false, without quotes", QueueName: "a name in quotes", Group: "its parts by name, in braces"}
		return errors.New("it must be " + cmp.Or(expected[d.Kind], "a whole number, without quotes"))
	}
	return nil
}
