package aws

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/valyala/fasthttp"
)

// maxKeyParts is two more than in PublishBatchRequestEntries.member.1.MessageAttributes.entry.1.Value.DataType.
const maxKeyParts = 10

// Form is a request of the Query protocol, or one part of it. Its keys have been split at their dots.
type Form struct {
	key, value string
	members    map[string]*Form
}

// ReadForm parses a request's query and its body together.
func ReadForm(ctx *fasthttp.RequestCtx) (*Form, error) {
	return ParseForm(string(ctx.URI().QueryString()) + "&" + string(ctx.PostBody()))
}

// Peek returns one parameter of a request whose form has yet to be parsed. It takes
// the name and the value to need no escapes. A JSON body has no parameters, whatever its strings hold.
func Peek(ctx *fasthttp.RequestCtx, name string) []byte {
	body := ctx.PostBody()
	if bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) {
		body = nil
	}
	for _, encoded := range [][]byte{ctx.URI().QueryString(), body} {
		for pair := range bytes.SplitSeq(encoded, []byte("&")) {
			if key, value, _ := bytes.Cut(pair, []byte("=")); string(key) == name {
				return value
			}
		}
	}
	return nil
}

// Action returns the one that the form names, and whether it names any.
func (p *Form) Action() (name string, given bool) {
	if action := p.members["Action"]; action != nil {
		return action.value, true
	}
	return "", false
}

// Read fills in an input shape, which is a pointer to a struct.
func (p *Form) Read(input any) error { return p.fill(reflect.ValueOf(input).Elem()) }

// at returns the part of the form at a path with dots, or nil.
func (p *Form) at(path string) *Form {
	for name := range strings.SplitSeq(path, ".") {
		if p != nil {
			p = p.members[name]
		}
	}
	return p
}

// ParseForm takes one that is URL-encoded.
func ParseForm(encoded string) (*Form, error) {
	values, err := url.ParseQuery(strings.Trim(encoded, "&"))
	if err != nil {
		return nil, invalid("the request is not a well-formed form: %.100v", err)
	}
	form := &Form{}
	for key, given := range values {
		if len(slices.Compact(given)) > 1 {
			return nil, invalid("the parameter %.100q is given twice", key)
		}
		p := form
		for _, part := range strings.SplitN(key, ".", maxKeyParts) {
			if p.members == nil {
				p.members = map[string]*Form{}
			}
			if p.members[part] == nil {
				p.members[part] = &Form{key: key}
			}
			p = p.members[part]
		}
		p.value = given[0]
	}
	return form, nil
}

// fill sets a field of an input shape. A nil parameter leaves it alone.
func (p *Form) fill(field reflect.Value) (err error) {
	switch kind := field.Kind(); {
	case p == nil:
	case kind == reflect.Pointer:
		field.Set(reflect.New(field.Type().Elem()))
		return p.fill(field.Elem())
	case kind == reflect.String:
		field.SetString(p.value)
	case kind == reflect.Int:
		number, err := strconv.Atoi(p.value)
		if err != nil {
			return invalid("%.100s must be a whole number", p.key)
		}
		field.SetInt(int64(number))
	case field.Type() == reflect.TypeFor[[]byte]():
		data, err := base64.StdEncoding.DecodeString(p.value)
		if err != nil {
			return invalid("%.100s must be base64", p.key)
		}
		field.SetBytes(data)
	case kind == reflect.Struct:
		return p.fillStruct(field)
	default:
		return p.fillCollection(field)
	}
	return nil
}

// fillStruct goes by a field's query tag, which may list several spellings, and
// failing that by its name in JSON.
func (p *Form) fillStruct(shape reflect.Value) error {
	for _, field := range reflect.VisibleFields(shape.Type()) {
		if field.Anonymous {
			continue
		}
		for name := range strings.SplitSeq(cmp.Or(field.Tag.Get("query"), field.Tag.Get("json"), field.Name), ",") {
			if err := p.at(name).fill(shape.FieldByIndex(field.Index)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *Form) fillCollection(field reflect.Value) error {
	items := map[int]*Form{}
	for name, item := range p.members {
		number, err := strconv.Atoi(name)
		if err != nil || items[number] != nil {
			return invalid("%.100s must be numbered, each item differently", item.key)
		}
		items[number] = item
	}
	if len(items) == 0 && p.value != "" { // AWS takes a list of one without its number.
		items[1] = p
	}
	for _, number := range slices.Sorted(maps.Keys(items)) {
		if err := items[number].addTo(field); err != nil {
			return err
		}
	}
	return nil
}

func (p *Form) addTo(collection reflect.Value) error {
	value := reflect.New(collection.Type().Elem()).Elem()
	if collection.Kind() == reflect.Slice {
		err := p.fill(value)
		collection.Set(reflect.Append(collection, value))
		return err
	}
	if collection.IsNil() {
		collection.Set(reflect.MakeMap(collection.Type()))
	}
	key := reflect.New(collection.Type().Key()).Elem()
	name := cmp.Or(p.members["Name"], p.members["Key"], p.members["key"])
	if err := name.fill(key); err != nil {
		return err
	}
	if err := cmp.Or(p.members["Value"], p.members["value"]).fill(value); err != nil {
		return err
	}
	if collection.MapIndex(key).IsValid() {
		return invalid("the name %.100q is given twice", key.String())
	}
	collection.SetMapIndex(key, value)
	return nil
}
