package web

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/valyala/fasthttp"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/bobbin-queue/bobbin/engine"
)

// TimeLayout is RFC 3339 with milliseconds. Whole seconds are too coarse to time a lease's renewal by.
const TimeLayout = "2006-01-02T15:04:05.000Z07:00"

var replyOptions = json.JoinOptions(
	jsontext.AllowInvalidUTF8(true),    // An error may quote a client's bytes.
	jsontext.AllowDuplicateNames(true), // A stored message may have them.
	json.Deterministic(true),
	json.WithMarshalers(json.MarshalToFunc(func(e *jsontext.Encoder, t time.Time) error {
		return e.WriteValue(t.AppendFormat(e.AvailableBuffer(), `"`+TimeLayout+`"`))
	})),
)

// WriteJSON makes value the reply.
func WriteJSON(ctx *fasthttp.RequestCtx, status int, value any) {
	ctx.SetStatusCode(status)
	ctx.SetContentType("application/json")
	ctx.ResetBody()
	if err := json.MarshalWrite(ctx, value, replyOptions); err != nil {
		panic(err) // Replies are of our own types, and go to memory.
	}
}

// AppendBody builds a reply in place, in the connection's own buffer.
func AppendBody(ctx *fasthttp.RequestCtx, build func(body []byte) []byte) {
	ctx.Response.SwapBody(build(ctx.Response.SwapBody(nil)))
}

// AppendID adds a message's id to dst.
func AppendID(dst []byte, id engine.ID) []byte {
	dst, _ = id.AppendText(dst) // It never fails.
	return dst
}

// Text returns a body as UTF-8. It may have come from a file that an editor saved
// with a byte order mark, and as UTF-16.
func Text(body []byte) ([]byte, error) {
	if len(body) > 0 && body[0] < utf8.RuneSelf { // No mark starts with ASCII, so the body needs no copy.
		return body, nil
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), body)
	return text, err
}

// DescribeJSONError says what is wrong in the terms of JSON, not of Go.
func DescribeJSONError(err error) string {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Sprintf("the body is not valid JSON: %.100v, at byte %d", syntax.Err, syntax.ByteOffset)
	}
	meaning, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return fmt.Sprintf("the body cannot be read: %.100v", err)
	}
	where := cmp.Or(string(meaning.JSONPointer), "the body")
	if errors.Is(err, json.ErrUnknownName) {
		return fmt.Sprintf("the JSON field %.100q is unknown", where)
	}
	return fmt.Sprintf("%.100s must be %s", where, jsonTypeOf(meaning.GoType))
}

func jsonTypeOf(t reflect.Type) string {
	switch {
	case t == nil:
		return "of another JSON type"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case t.Kind() == reflect.String:
		return "a string"
	case t.Kind() == reflect.Int || t.Kind() == reflect.Int64:
		return "a whole number of at most 18 digits"
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return "a string of padded base64"
	case t.Kind() == reflect.Slice:
		return "a JSON array"
	}
	return "a JSON object"
}
