package sqs

import (
	"cmp"
	"encoding/base64"
	"encoding/xml"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/server/internal/web"
)

const (
	xmlNamespace = "http://queue.amazonaws.com/doc/2012-11-05/"
	// maxKeyParts is two more than in SendMessageBatchRequestEntry.1.MessageAttribute.1.Value.DataType.
	maxKeyParts = 8
)

type queryProtocol struct{}

func (queryProtocol) open(ctx *fasthttp.RequestCtx) (string, func(any) error, error) {
	form, err := parseForm(string(ctx.URI().QueryString()) + "&" + string(ctx.PostBody()))
	if err != nil {
		return "", nil, err
	}
	name := form.members["Action"]
	if name == nil {
		return "", nil, invalidAction.with("the request names no SQS action, in Action or in %s; the native API is under /v1/spools", targetHeader)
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
		if field.SetInt(int64(number)); err != nil {
			return invalidParameter.with("%.100s must be a whole number", p.key)
		}
	case field.Type() == reflect.TypeFor[[]byte]():
		data, err := base64.StdEncoding.DecodeString(p.value)
		if field.SetBytes(data); err != nil {
			return invalidParameter.with("%.100s must be base64", p.key)
		}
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
	err := cmp.Or(cmp.Or(p.members["Name"], p.members["Key"]).fill(key), p.members["Value"].fill(value))
	if collection.MapIndex(key).IsValid() {
		return invalidParameter.with("the name %.100q is given twice", key.String())
	}
	collection.SetMapIndex(key, value)
	return err
}

func (queryProtocol) writeOutput(ctx *fasthttp.RequestCtx, requestID, action string, output any) {
	reply := struct {
		XMLName   xml.Name
		Result    *named
		RequestID string `xml:"ResponseMetadata>RequestId"`
	}{XMLName: xml.Name{Space: xmlNamespace, Local: action + "Response"}, RequestID: requestID}
	if _, none := output.(*noOutput); !none {
		reply.Result = &named{action + "Result", output}
	}
	writeXML(ctx, fasthttp.StatusOK, reply)
}

// named is an element whose name is known only at run time.
type named struct {
	name  string
	value any
}

func (n named) MarshalXML(e *xml.Encoder, _ xml.StartElement) error {
	return e.EncodeElement(n.value, xml.StartElement{Name: xml.Name{Local: n.name}})
}

func (queryProtocol) writeError(ctx *fasthttp.RequestCtx, requestID string, r *refusal) {
	web.Refused(ctx, "sqs", r.status, r.shape)
	type detail struct{ Type, Code, Message, Detail string }
	writeXML(ctx, r.status, struct {
		XMLName   xml.Name
		Error     detail
		RequestID string `xml:"RequestId"`
	}{xml.Name{Space: xmlNamespace, Local: "ErrorResponse"}, detail{Type: r.party(), Code: r.code, Message: r.message}, requestID})
}

func writeXML(ctx *fasthttp.RequestCtx, status int, reply any) {
	ctx.SetStatusCode(status)
	ctx.SetContentType("text/xml")
	ctx.SetBodyString(xml.Header)
	if err := xml.NewEncoder(ctx).Encode(reply); err != nil {
		panic(err) // Replies are of our own types, and go to memory.
	}
}

// pairs is a map that XML repeats an element for, with a Name and a Value.
type pairs[V any] map[string]V

func (p pairs[V]) MarshalXML(e *xml.Encoder, start xml.StartElement) error {
	keyName := "Name"
	if start.Name.Local == "Tag" {
		keyName = "Key"
	}
	for _, key := range slices.Sorted(maps.Keys(p)) {
		if err := e.EncodeElement(struct{ Key, Value named }{named{keyName, key}, named{"Value", p[key]}}, start); err != nil {
			return err
		}
	}
	return nil
}
