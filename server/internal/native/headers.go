package native

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/frames"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// This file translates a message's headers. In every form of this API a header is
// text: its type is given apart, unless that is String, and a binary value is in base64.

const maxTraceBytes = 1024

var errTooManyHeaders = invalid("a message has at most %d headers (fixed bound, scope: message)", engine.MaxHeaders)

// headerTexts are headers as the API spells them.
type headerTexts struct {
	Headers map[string]string `json:"headers,omitempty"`
	Types   map[string]string `json:"headerTypes,omitempty"`
}

func textsOf(headers []engine.Header) (texts headerTexts) {
	for _, h := range headers {
		if h.IsBinary() {
			h.Value = base64.StdEncoding.EncodeToString([]byte(h.Value))
		}
		texts.Headers = with(texts.Headers, h.Name, h.Value)
		if h.Type != "String" {
			texts.Types = with(texts.Types, h.Name, h.Type)
		}
	}
	return texts
}

func with(values map[string]string, key, value string) map[string]string {
	if values == nil {
		values = map[string]string{}
	}
	values[key] = value
	return values
}

// over returns the headers, and those of shared that have other names.
func (t headerTexts) over(shared []engine.Header) ([]engine.Header, error) {
	if len(t.Headers)+len(t.Types) == 0 {
		return shared, nil
	}
	if len(t.Headers) > engine.MaxHeaders {
		return nil, errTooManyHeaders
	}
	for name := range t.Types {
		if _, given := t.Headers[name]; !given {
			return nil, invalid("there is a type for the header %.80q, but no such header", name)
		}
	}
	var headers []engine.Header
	for _, name := range slices.Sorted(maps.Keys(t.Headers)) {
		dataType, encoded := strings.CutSuffix(t.Types[name], web.Base64Suffix)
		h := engine.Header{Name: name, Type: dataType, Value: t.Headers[name]}
		if encoded || h.IsBinary() {
			value, err := base64.StdEncoding.DecodeString(h.Value)
			if err != nil {
				return nil, invalid("the header %.80q has the type %.80s, so its value must be base64", name, t.Types[name])
			}
			h.Value = string(value)
		}
		headers = append(headers, h)
	}
	own := headers
	for _, h := range shared {
		if !slices.ContainsFunc(own, func(other engine.Header) bool { return strings.EqualFold(other.Name, h.Name) }) {
			headers = append(headers, h)
		}
	}
	return headers, nil
}

func (t headerTexts) appendWords(words []byte) []byte {
	for _, name := range slices.Sorted(maps.Keys(t.Headers)) {
		words = frames.AppendWord(words, frames.HeaderWord+name, t.Headers[name])
		words = frames.AppendWord(words, frames.TypeWord+name, t.Types[name])
	}
	return words
}

// isMessageHeader takes a name as fasthttp has normalised it.
func isMessageHeader(name []byte) bool {
	return bytes.HasPrefix(name, []byte(web.MessageHeaderPrefix)) || string(name) == "Traceparent" || string(name) == "Tracestate"
}

// eachGivenHeader visits the request's Bobbin-Header- lines, with each name in the case
// that the client wrote. fasthttp's own list has changed that.
func (c *call) eachGivenHeader(visit func(name, value string)) {
	for line := range strings.Lines(string(c.ctx.Request.Header.RawHeaders())) {
		name, value, _ := strings.Cut(line, ":")
		if len(name) >= len(web.MessageHeaderPrefix) && strings.EqualFold(name[:len(web.MessageHeaderPrefix)], web.MessageHeaderPrefix) {
			visit(name[len(web.MessageHeaderPrefix):], strings.Trim(value, " \t\r\n"))
		}
	}
}

// keepHeaderCase gives the names their case back, before the request is relayed.
func (c *call) keepHeaderCase() {
	c.eachGivenHeader(func(name, value string) {
		c.ctx.Request.Header.Del(web.MessageHeaderPrefix + name)
		c.ctx.Request.Header.SetCanonical([]byte(web.MessageHeaderPrefix+name), []byte(value))
	})
}

// readMessageHeaders reads those that the request's own headers give.
func (c *call) readMessageHeaders() (_ []engine.Header, refusal error) {
	var texts headerTexts
	spelling := map[string]string{} // of each name, by its lower case
	c.eachGivenHeader(func(escaped, value string) {
		name, err := url.PathUnescape(escaped)
		if _, repeated := spelling[strings.ToLower(name)]; repeated || err != nil {
			refusal = invalid("the header %s%.80s is given more than once, or has a bad escape", web.MessageHeaderPrefix, escaped)
		}
		texts.Headers, spelling[strings.ToLower(name)] = with(texts.Headers, name, value), name
	})
	types, err := url.ParseQuery(string(c.headers[typesHeader]))
	if err != nil {
		return nil, invalid("Bobbin-Types must be a query string, as in count=Number&logo=Binary")
	}
	for name := range types { // An HTTP library may have changed the case of the header, and not of this.
		texts.Types = with(texts.Types, cmp.Or(spelling[strings.ToLower(name)], name), types.Get(name))
	}
	headers, err := texts.over(c.traceContext())
	return headers, firstError(refusal, err)
}

// traceContext leaves out one that cannot be stored. A tracer may have added it
// unknown to the sender, and must not make the send fail.
func (c *call) traceContext() (headers []engine.Header) {
	for _, name := range []string{engine.TraceParent, engine.TraceState} {
		h := engine.Header{Name: name, Value: string(bytes.Join(c.ctx.Request.Header.PeekAll(name), []byte(",")))}
		if len(h.Value) > maxTraceBytes || h.Problem() != "" {
			break
		}
		headers = append(headers, h)
	}
	return headers
}

// setMessageHeaders writes a message's headers as those of the reply.
func (c *call) setMessageHeaders(headers []engine.Header) {
	web.EachMessageHeader(headers, func(name, value string) { c.ctx.Response.Header.SetCanonical([]byte(name), []byte(value)) })
}
