package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

type object map[string]jsontext.Value

// names returns them sorted, so that Unsupported always reads the same.
func (o object) names() []string { return slices.Sorted(maps.Keys(o)) }

func objectOf(raw jsontext.Value) (o object, ok bool) {
	err := json.Unmarshal(raw, &o)
	return o, err == nil && o != nil
}

// itemsOf reads a list, which a policy may write as its only item.
func itemsOf(raw jsontext.Value) []jsontext.Value {
	var items []jsontext.Value
	if raw.Kind() != '[' || json.Unmarshal(raw, &items) != nil {
		return []jsontext.Value{raw}
	}
	return items
}

// scalarOf reads a string, a number or a boolean as text.
func scalarOf(raw jsontext.Value) (text string, ok bool) {
	switch raw.Kind() {
	case '"':
		err := json.Unmarshal(raw, &text)
		return text, err == nil
	case '0', 't', 'f':
		return string(raw), true
	}
	return "", false
}

// Parse compiles a policy, and never fails. An Allow with any part that it does
// not understand is dropped. In a Deny such a part matches every request, so a text
// that is no policy at all denies everything. Unsupported lists those parts.
func Parse(text string) *Policy {
	document, ok := objectOf(jsontext.Value(text))
	if !ok || document["Statement"] == nil {
		return &Policy{
			denies:      []statement{{}},
			unsupported: []string{"the text is not a JSON policy with a Statement, so it denies everything"},
		}
	}
	whole := reader{place: "the policy"}
	whole.checkMembers(document, "Version", "Id", "Statement")
	if raw, given := document["Version"]; given {
		if version, _ := scalarOf(raw); version != "2012-10-17" && version != "2008-10-17" {
			whole.noteUnsupported("the Version must be 2012-10-17 or 2008-10-17")
		}
	}
	p := &Policy{unsupported: whole.unsupported}
	for i, raw := range itemsOf(document["Statement"]) {
		r := reader{place: fmt.Sprintf("statement %d", i+1)}
		s, allows := r.statement(raw)
		switch {
		case !allows:
			p.denies = append(p.denies, s)
		case len(r.unsupported)+len(whole.unsupported) == 0:
			p.allows = append(p.allows, s)
		}
		p.unsupported = append(p.unsupported, r.unsupported...)
	}
	return p
}

// reader compiles one part of a policy, and notes what it does not understand.
type reader struct {
	place       string
	unsupported []string
	allows      bool
}

func (r *reader) noteUnsupported(format string, args ...any) {
	r.unsupported = append(r.unsupported, r.place+": "+fmt.Sprintf(format, args...))
}

func (r *reader) checkMembers(o object, known ...string) {
	for _, name := range o.names() {
		if !slices.Contains(known, name) {
			r.noteUnsupported("the member %.80q is unknown", name)
		}
	}
}

// statement compiles one. It counts as a Deny unless its Effect is exactly Allow.
func (r *reader) statement(raw jsontext.Value) (s statement, allows bool) {
	members, ok := objectOf(raw)
	if !ok {
		r.noteUnsupported("it is not a JSON object")
		return nil, false
	}
	if sid, _ := scalarOf(members["Sid"]); sid != "" {
		r.place += fmt.Sprintf(" (%.80q)", sid)
	}
	r.checkMembers(members, "Sid", "Effect", "Principal", "NotPrincipal", "Action", "NotAction", "Resource", "NotResource", "Condition")
	effect, _ := scalarOf(members["Effect"])
	if effect != "Allow" && effect != "Deny" {
		r.noteUnsupported("the Effect must be Allow or Deny")
	}
	r.allows = effect == "Allow"
	for _, e := range elements {
		s = append(s, r.element(members, e)...)
	}
	if block, given := members["Condition"]; given {
		s = append(s, r.conditions(block)...)
	}
	return s, r.allows
}

// A compiler turns a value of a policy into a matcher, if it is well formed.
type compiler[T any] func(value string) (matcher func(T) bool, ok bool)

// choices are the values of one list, any of which may match.
type choices[T any] struct {
	understood []func(T) bool
	incomplete bool
}

// mayHold reports whether the subject is in the list, or if negated whether it is
// not. Where a value that was not understood could decide that, the answer is yes.
func (c choices[T]) mayHold(subject T, negated bool) bool {
	for _, matches := range c.understood {
		if matches(subject) {
			return !negated
		}
	}
	return negated || c.incomplete
}

func readChoices[T any](r *reader, name string, raw jsontext.Value, compile compiler[T]) (c choices[T]) {
	notedBefore := len(r.unsupported)
	items := itemsOf(raw)
	if len(items) == 0 {
		r.noteUnsupported("%s has no values", name)
	}
	for _, item := range items {
		value, isScalar := scalarOf(item)
		switch matcher, wellFormed := compile(value); {
		case !isScalar:
			r.noteUnsupported("%s has a value that is not a string, a number or a boolean", name)
		case strings.Contains(value, "${"):
			r.noteUnsupported("%s has a policy variable, in %.80q", name, value)
		case !wellFormed:
			r.noteUnsupported("%s has the malformed value %.80q", name, value)
		default:
			c.understood = append(c.understood, matcher)
		}
	}
	c.incomplete = len(r.unsupported) > notedBefore
	return c
}
