package sqs

import (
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

// maxKeyParts is two more than in SendMessageBatchRequestEntry.1.MessageAttribute.1.Value.DataType.
const maxKeyParts = 8

// queryProtocol reads forms. Its replies are written in xml.go.
type queryProtocol struct {
	// answersInJSON has the tree of a reply written as JSON in place of XML.
	answersInJSON bool
}

func (queryProtocol) open(ctx *fasthttp.RequestCtx, path string) (string, func(any) error, error) {
	form, err := parseForm(string(ctx.URI().QueryString()) + "&" + string(ctx.PostBody()))
	if err != nil {
		return "", nil, err
	}
	name := form.members["Action"]
	if name == nil {
		return "", nil, invalidAction.with("the request names no SQS action: a form gives it in Action, and JSON in %s; the native API is under /v1/spools", targetHeader)
	}
	if (name.value == "ListQueues" || name.value == "CreateQueue") && isQueuePath(path) {
		return "", nil, invalidAction.with("%s goes to the server's URL, not to a queue's", name.value)
	}
	return name.value, func(input any) error { return form.fill(reflect.ValueOf(input).Elem()) }, nil
}

// parameter is a form whose keys have been split at their dots.
type parameter struct {
	key, value string
	members    map[string]*parameter
}

func parseForm(encoded string) (*parameter, error) {
	values, err := url.ParseQuery(strings.Trim(encoded, "&"))
	if err != nil {
		return nil, invalidParameter.with("the request is not a well-formed form: %.100v", err)
	}
	form := &parameter{}
	for key, given := range values {
		if len(slices.Compact(given)) > 1 {
			return nil, invalidParameter.with("the parameter %.100q is given twice", key)
		}
		p := form
		for _, part := range strings.SplitN(key, ".", maxKeyParts) {
			if p.members == nil {
				p.members = map[string]*parameter{}
			}
			if p.members[part] == nil {
				p.members[part] = &parameter{key: key}
			}
			p = p.members[part]
		}
		p.value = given[0]
	}
	return form, nil
}

// fill sets a field of an input shape. A nil parameter leaves it alone.
func (p *parameter) fill(field reflect.Value) (err error) {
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
			return invalidParameter.with("%.100s must be a whole number", p.key)
		}
		field.SetInt(int64(number))
	case field.Type() == reflect.TypeFor[[]byte]():
		data, err := base64.StdEncoding.DecodeString(p.value)
		if err != nil {
			return invalidParameter.with("%.100s must be base64", p.key)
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
func (p *parameter) fillStruct(shape reflect.Value) error {
	for _, field := range reflect.VisibleFields(shape.Type()) {
		if field.Anonymous {
			continue
		}
		for name := range strings.SplitSeq(cmp.Or(field.Tag.Get("query"), field.Tag.Get("json"), field.Name), ",") {
			if err := p.members[name].fill(shape.FieldByIndex(field.Index)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *parameter) fillCollection(field reflect.Value) error {
	items := map[int]*parameter{}
	for name, item := range p.members {
		number, err := strconv.Atoi(name)
		if err != nil || items[number] != nil {
			return invalidParameter.with("%.100s must be numbered, each item differently", item.key)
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

func (p *parameter) addTo(collection reflect.Value) error {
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
	name := cmp.Or(p.members["Name"], p.members["Key"])
	if err := name.fill(key); err != nil {
		return err
	}
	if err := p.members["Value"].fill(value); err != nil {
		return err
	}
	if collection.MapIndex(key).IsValid() {
		return invalidParameter.with("the name %.100q is given twice", key.String())
	}
	collection.SetMapIndex(key, value)
	return nil
}
