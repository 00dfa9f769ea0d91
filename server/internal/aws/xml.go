package aws

import (
	"bytes"
	"encoding/xml"
	"io"
	"strings"

	"github.com/valyala/fasthttp"
)

// NoOutput is that of an action which has no output members at all.
type NoOutput struct{}

// Namespace is that of a service's replies.
type Namespace string

// Result returns the document that answers an action. Output is a pointer.
func (n Namespace) Result(requestID, action string, output any) any {
	reply := struct {
		XMLName   xml.Name
		Result    *Named
		RequestID string `xml:"ResponseMetadata>RequestId"`
	}{XMLName: xml.Name{Space: string(n), Local: action + "Response"}, RequestID: requestID}
	if _, none := output.(*NoOutput); !none {
		reply.Result = &Named{action + "Result", output}
	}
	return reply
}

// Error returns the document of a refusal.
func (n Namespace) Error(requestID string, r *Refusal) any {
	type detail struct{ Type, Code, Message, Detail string }
	return struct {
		XMLName   xml.Name
		Error     detail
		RequestID string `xml:"RequestId"`
	}{xml.Name{Space: string(n), Local: "ErrorResponse"}, detail{Type: r.Party(), Code: r.Code, Message: r.Message}, requestID}
}

// WriteXML answers with a document.
func WriteXML(ctx *fasthttp.RequestCtx, status int, document any) {
	StartXML(ctx, status)
	if err := xml.NewEncoder(&entityWriter{output: ctx}).Encode(document); err != nil {
		panic(err) // Replies are of our own types, and go to memory.
	}
}

// StartXML writes all of a reply but its elements.
func StartXML(ctx *fasthttp.RequestCtx, status int) {
	ctx.SetStatusCode(status)
	ctx.SetContentType("text/xml")
	ctx.SetBodyString(xml.Header)
}

// plainEntities respells what encoding/xml writes as numbers, which early
// JavaScript v3 SDKs do not undo. Only a carriage return stays a number, since
// parsers would turn a bare one into a line feed.
var plainEntities = strings.NewReplacer("&#34;", "&quot;", "&#39;", "&apos;", "&#x9;", "\t", "&#xA;", "\n")

// entityWriter applies plainEntities to a document that arrives in pieces.
type entityWriter struct {
	output io.Writer
	// unfinished is the start of an entity that the last piece cut in two.
	unfinished string
}

func (w *entityWriter) Write(piece []byte) (int, error) {
	if w.unfinished == "" && !bytes.ContainsRune(piece, '&') {
		return w.output.Write(piece)
	}
	text := w.unfinished + string(piece)
	w.unfinished = ""
	last := strings.LastIndexByte(text, '&')
	if !strings.Contains(text[last:], ";") {
		text, w.unfinished = text[:last], text[last:]
	}
	_, err := plainEntities.WriteString(w.output, text)
	return len(piece), err
}

// Named is an element whose name is known only at run time.
type Named struct {
	Name  string
	Value any
}

// MarshalXML implements xml.Marshaler.
func (n Named) MarshalXML(e *xml.Encoder, _ xml.StartElement) error {
	return e.EncodeElement(n.Value, xml.StartElement{Name: xml.Name{Local: n.Name}})
}
