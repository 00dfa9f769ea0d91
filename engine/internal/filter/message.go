package filter

import (
	"bytes"
	"errors"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/bobbin-queue/bobbin/engine/internal/envelope"
)

// value is a JSON scalar. Equal values compare as equal.
type value struct {
	kind   valueKind
	text   string
	number float64
}

type valueKind uint8

const (
	isNull valueKind = iota
	isText
	isNumber
	isTrue
	isFalse
)

var null value

func textValue(text string) value { return value{kind: isText, text: text} }

// numberValue keeps five decimals, as SNS does.
func numberValue(number float64) value {
	if math.Abs(number) < 1e10 {
		number = math.Round(number*1e5) / 1e5
	}
	return value{kind: isNumber, number: number}
}

// parseNumber makes an infinity of a number that is too large.
func parseNumber(text string) value {
	number, _ := strconv.ParseFloat(text, 64)
	return numberValue(number)
}

func boolValue(b bool) value {
	if b {
		return value{kind: isTrue}
	}
	return value{kind: isFalse}
}

func scalar(decoded any) (v value, isScalar bool) {
	switch decoded := decoded.(type) {
	case string:
		return textValue(decoded), true
	case float64:
		return numberValue(decoded), true
	case bool:
		return boolValue(decoded), true
	}
	return null, decoded == nil
}

// leaves are a message's values by their paths. An array gives its path each of its items.
type leaves map[string][]value

// paths are those that some policy asks about, and every part of them that ends before a dot.
type paths map[string]bool

func (wanted paths) add(path string) {
	for i := range len(path) {
		if path[i] == '.' {
			wanted[path[:i]] = true
		}
	}
	wanted[path] = true
}

// readHeaders reports whether there are any: a message with none matches no policy.
func (found leaves) readHeaders(headers []envelope.Header, wanted paths) bool {
	for _, h := range headers {
		switch {
		case !wanted[h.Name] || h.IsBinary():
		case strings.HasPrefix(h.Type, "Number"):
			found[h.Name] = []value{parseNumber(h.Value)}
		case h.Type == "String.Array" && strings.HasPrefix(strings.TrimSpace(h.Value), "[") && jsontext.Value(h.Value).IsValid():
			_ = found.read(jsontext.NewDecoder(strings.NewReader(h.Value)), h.Name, nil) // It is valid.
		default:
			found[h.Name] = []value{textValue(h.Value)}
		}
	}
	return len(headers) > 0
}

// readBody reports whether the body is a JSON object: any other matches no policy.
func (found leaves) readBody(body []byte, wanted paths) bool {
	d := jsontext.NewDecoder(bytes.NewBuffer(body), jsontext.AllowDuplicateNames(true))
	if d.PeekKind() != '{' || found.readObject(d, "", wanted) != nil {
		return false
	}
	_, err := d.ReadToken()
	return errors.Is(err, io.EOF)
}

func (found leaves) readObject(d *jsontext.Decoder, prefix string, wanted paths) error {
	return eachItem(d, '}', func() error {
		name, err := d.ReadToken()
		if err != nil {
			return err
		}
		path := prefix + name.String()
		if !wanted[path] {
			return d.SkipValue()
		}
		return found.read(d, path, wanted)
	})
}

// read takes in the next value. The decoder bounds how deep that can nest.
func (found leaves) read(d *jsontext.Decoder, path string, wanted paths) error {
	switch d.PeekKind() {
	case '{':
		return found.readObject(d, path+".", wanted)
	case '[':
		return eachItem(d, ']', func() error { return found.read(d, path, wanted) })
	}
	token, err := d.ReadToken()
	if err != nil {
		return err
	}
	v := null
	switch token.Kind() {
	case '"':
		v = textValue(token.String())
	case '0':
		v = parseNumber(token.String())
	case 't', 'f':
		v = boolValue(token.Bool())
	}
	found[path] = append(found[path], v)
	return nil
}

// eachItem reads an object or an array, with one call of readItem for each thing in it.
func eachItem(d *jsontext.Decoder, closing jsontext.Kind, readItem func() error) error {
	_, err := d.ReadToken()
	for err == nil && d.PeekKind() != closing {
		err = readItem()
	}
	if err == nil {
		_, err = d.ReadToken()
	}
	return err
}
