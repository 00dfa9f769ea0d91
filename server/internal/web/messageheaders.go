package web

import (
	"encoding/base64"
	"net/url"
	"strconv"
	"strings"

	"github.com/bobbin-queue/bobbin/engine"
)

const (
	// MessageHeaderPrefix starts the name of an HTTP header that carries one of a message's.
	MessageHeaderPrefix = "Bobbin-Header-"
	// Base64Suffix follows the type of a string that an HTTP header cannot carry as it is.
	Base64Suffix = ";base64"
	// maxShownHeaderBytes keeps the head of a reply within the 16 KiB that clients allow.
	// Only the attributes of an SQS message can pass it.
	maxShownHeaderBytes = 12 << 10
)

// EachMessageHeader calls set with each HTTP header that shows a message's own. Every name
// is escaped behind a prefix, and every value is safe, so none can add a header of another kind.
func EachMessageHeader(headers []engine.Header, set func(name, value string)) {
	if len(headers) == 0 {
		return
	}
	types, room, omitted := url.Values{}, maxShownHeaderBytes, 0
	for _, h := range headers {
		if !h.IsBinary() && !fitsHTTP(h.Value) {
			h.Type += Base64Suffix
		}
		if h.IsBinary() || strings.HasSuffix(h.Type, Base64Suffix) {
			h.Value = base64.StdEncoding.EncodeToString([]byte(h.Value))
		}
		name := MessageHeaderPrefix + url.PathEscape(h.Name)
		if h.Type == "String" && (h.Name == engine.TraceParent || h.Name == engine.TraceState) {
			name = h.Name
		}
		size := len(name) + len(h.Value) + len(": \r\n")
		if h.Type != "String" {
			size += len(name) + len(url.QueryEscape(h.Type))
		}
		if size > room {
			omitted++
			continue
		}
		room -= size
		set(name, h.Value)
		if h.Type != "String" {
			types.Set(h.Name, h.Type)
		}
	}
	if len(types) > 0 {
		set("Bobbin-Types", types.Encode())
	}
	if omitted > 0 {
		set("Bobbin-Headers-Omitted", strconv.Itoa(omitted))
	}
}

// fitsHTTP reports whether every client reads a value back as it is.
func fitsHTTP(value string) bool {
	return strings.TrimSpace(value) == value && !strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' })
}
