package zaqar

import (
	"bytes"
	"errors"
	"io"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// maxNesting is well within what clients' parsers take.
const maxNesting = 256

// lenient accepts an object that repeats a name, as a message's body may.
var lenient = jsontext.AllowDuplicateNames(true)

// checkJSON refuses all but one JSON value that a client can read back, as
// nested in the given number of levels of envelope.
func checkJSON(text []byte, envelope int) error {
	d := newDecoder(text)
	for {
		token, err := d.ReadToken()
		if err != nil {
			return invalid("%s", web.DescribeJSONError(err))
		}
		if token.Kind() == '0' && overflows(token.String()) {
			return invalid("the integer %.40s does not fit in 64 bits", token)
		}
		if d.StackDepth() > maxNesting+envelope {
			return invalid("JSON may nest at most %d levels deep", maxNesting)
		}
		if d.StackDepth() == 0 {
			break
		}
	}
	if _, err := d.ReadToken(); !errors.Is(err, io.EOF) {
		return invalid("the body is not valid JSON: more follows its value, at byte %d", d.InputOffset())
	}
	return nil
}

func overflows(number string) bool {
	_, err := strconv.ParseInt(number, 10, 64)
	return errors.Is(err, strconv.ErrRange) && !bytes.ContainsAny([]byte(number), ".eE")
}

// body returns nil for one that is blank, and otherwise wants a value of the given kind.
func (c *call) body(kind jsontext.Kind, envelope int) (jsontext.Value, error) {
	text, err := web.Text(c.ctx.PostBody())
	if err != nil {
		return nil, invalid("the body is not text: %v", err)
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, nil
	}
	if err := checkJSON(text, envelope); err != nil {
		return nil, err
	}
	return text, wantKind("the body", text, kind)
}

// requiredBody is body for a route that cannot do without one.
func (c *call) requiredBody(kind jsontext.Kind, envelope int) (jsontext.Value, error) {
	body, err := c.body(kind, envelope)
	if err == nil && body == nil {
		err = wantKind("the body", nil, kind)
	}
	return body, err
}

func wantKind(what string, value jsontext.Value, kind jsontext.Kind) error {
	switch {
	case value.Kind() == kind:
		return nil
	case kind == '[':
		return invalid("%s must be a JSON array", what)
	}
	return invalid("%s must be a JSON object", what)
}

// decode leaves into alone if there is no value.
func decode(value jsontext.Value, into any) error {
	if value == nil {
		return nil
	}
	if err := json.Unmarshal(value, into, lenient); err != nil {
		return invalid("%s", web.DescribeJSONError(err))
	}
	return nil
}

// eachObject decodes an array's elements one at a time, so that visit can
// refuse a long one early.
func eachObject[T any](what string, d *jsontext.Decoder, visit func(*T) error) error {
	if d.PeekKind() != '[' {
		return invalid("the %ss must be a JSON array", what)
	}
	_, err := d.ReadToken()
	for index := 0; err == nil && d.PeekKind() != ']'; index++ {
		var element T
		if d.PeekKind() != '{' {
			return invalid("the %s at index %d must be a JSON object", what, index)
		}
		if err := json.UnmarshalDecode(d, &element); err != nil {
			return invalid("the %s at index %d: %s", what, index, web.DescribeJSONError(err))
		}
		err = visit(&element)
		if refused, ok := errors.AsType[*refusal](err); ok {
			return refuse(refused.status, "the %s at index %d: %v", what, index, refused)
		}
	}
	if err == nil {
		_, err = d.ReadToken()
	}
	return err
}

// eachMember has read take each value of an object that has the given name.
func eachMember(d *jsontext.Decoder, name string, read func() error) error {
	_, err := d.ReadToken()
	for err == nil && d.PeekKind() == '"' {
		token, _ := d.ReadToken() // An error shows in the next read.
		if token.String() == name {
			err = read()
		} else {
			err = d.SkipValue()
		}
	}
	return err
}

func newDecoder(text []byte) *jsontext.Decoder {
	return jsontext.NewDecoder(bytes.NewBuffer(text), lenient)
}

// compact rewrites a value with no white space and no needless escape, which is
// what Marconi measures. Numbers keep their digits.
func compact(value *jsontext.Value) error { return value.Format(lenient) }

func isNull(value jsontext.Value) bool { return value.Kind() == 'n' }

// integer takes no fraction, exponent, string or null.
func integer(name string, value jsontext.Value) (int, error) {
	number, err := strconv.Atoi(string(value))
	if err != nil {
		return 0, invalid("%s must be given as a JSON integer", name)
	}
	return number, nil
}

// limited reads an integer that a limit governs. If it is absent it takes
// otherwise, unless that is required.
func (l *Limits) limited(name string, value jsontext.Value, setting limit, otherwise int) (int, error) {
	if value == nil && otherwise != required {
		return l.capped(setting, otherwise), nil
	}
	number, err := integer(name, value)
	if err != nil {
		return 0, err
	}
	return number, l.within(setting, name, number)
}

const required = -1
