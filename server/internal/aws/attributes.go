package aws

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
)

// Text is a string that stays invalid UTF-8 if it was sent as bad Unicode. Decoding a
// plain string turns a lone surrogate into U+FFFD, and the altered message would be stored.
type Text string

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (t *Text) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	if d.PeekKind() != '"' {
		return json.UnmarshalDecode(d, (*string)(t))
	}
	quoted, err := d.ReadValue()
	if err != nil {
		return err
	}
	if inner := quoted[1 : len(quoted)-1]; bytes.IndexByte(inner, '\\') < 0 && utf8.Valid(inner) {
		*t = Text(inner)
		return nil
	}
	unquoted, notUnicode := jsontext.AppendUnquote(make([]byte, 0, len(quoted)), quoted)
	if notUnicode != nil {
		unquoted = append(unquoted, 0xff)
	}
	*t = Text(unquoted)
	return nil
}

// Attribute is a message attribute as a request gives it.
type Attribute struct {
	DataType, StringValue Text
	BinaryValue           []byte
	StringListValues      []string `query:"StringListValue"`
	BinaryListValues      []string `query:"BinaryListValue"`
}

func (in Attribute) header(name string) engine.Header {
	return engine.Header{Name: name, Type: string(in.DataType), Value: string(in.StringValue) + string(in.BinaryValue)}
}

func (in Attribute) problem(name string) string {
	h := in.header(name)
	switch {
	case h.Type == "":
		return "needs a DataType of String, Number or Binary"
	case len(in.StringListValues)+len(in.BinaryListValues) > 0:
		return "has a list of values, which is not supported"
	case h.IsBinary() != (len(in.BinaryValue) > 0) || h.IsBinary() == (in.StringValue != ""):
		return "needs one value that is not empty: a BinaryValue if it is Binary, and otherwise a StringValue"
	}
	return h.Problem()
}

// Headers returns attributes that have been checked, in the byte order of their names.
func Headers(given map[string]Attribute) (all []engine.Header) {
	if len(given) == 0 {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		all = append(all, given[name].header(name))
	}
	return all
}

// CheckAttributes refuses the first that is malformed.
func CheckAttributes(given map[string]Attribute) error {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if problem := given[name].problem(name); problem != "" {
			return invalid("the attribute %.80q %s", name, problem)
		}
	}
	return nil
}

// SizeOf is what attributes add to the size of a message.
func SizeOf(given map[string]Attribute) (bytes int) {
	for name, a := range given {
		bytes += len(name) + len(a.DataType) + len(a.StringValue) + len(a.BinaryValue)
	}
	return bytes
}

// ContentID is the deduplication id of a message that gives none.
func ContentID(body []byte) string {
	sum := sha256.Sum256(body)
	return hex.EncodeToString(sum[:])
}

// TraceHeader returns a request's X-Ray trace, or "".
func TraceHeader(ctx *fasthttp.RequestCtx) string {
	if header := string(ctx.Request.Header.Peek("X-Amzn-Trace-Id")); engine.IsText(header) {
		return header
	}
	return ""
}

// CheckID refuses a malformed group or deduplication id. A nil one is not given.
func CheckID(name string, id *string) error {
	if id != nil && (*id == "" || len(*id) > 128 || strings.ContainsFunc(*id, func(r rune) bool { return r < '!' || r > '~' })) {
		return invalid("%s must be 1 to 128 letters, digits and ASCII punctuation marks", name)
	}
	return nil
}
