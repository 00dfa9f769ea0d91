package sqs

import (
	"bytes"
	"encoding/xml"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/server/internal/web"
)

const xmlNamespace = "http://queue.amazonaws.com/doc/2012-11-05/"

func (q queryProtocol) writeOutput(ctx *fasthttp.RequestCtx, requestID, action string, output any) {
	reply := struct {
		XMLName   xml.Name
		Result    *named
		RequestID string `xml:"ResponseMetadata>RequestId"`
	}{XMLName: xml.Name{Space: xmlNamespace, Local: action + "Response"}, RequestID: requestID}
	if _, none := output.(*noOutput); !none {
		reply.Result = &named{action + "Result", output}
	}
	q.write(ctx, fasthttp.StatusOK, reply)
}

func (q queryProtocol) writeError(ctx *fasthttp.RequestCtx, requestID string, r *refusal) {
	web.Refused(ctx, "sqs", r.status, r.shape)
	type detail struct{ Type, Code, Message, Detail string }
	q.write(ctx, r.status, struct {
		XMLName   xml.Name
		Error     detail
		RequestID string `xml:"RequestId"`
	}{xml.Name{Space: xmlNamespace, Local: "ErrorResponse"}, detail{Type: r.party(), Code: r.code, Message: r.message}, requestID})
}

func (q queryProtocol) write(ctx *fasthttp.RequestCtx, status int, reply any) {
	if q.answersInJSON {
		web.WriteJSON(ctx, status, treeOf(reply))
		return
	}
	startXML(ctx, status)
	if err := xml.NewEncoder(&entityWriter{output: ctx}).Encode(reply); err != nil {
		panic(err) // Replies are of our own types, and go to memory.
	}
}

func startXML(ctx *fasthttp.RequestCtx, status int) {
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

// named is an element whose name is known only at run time.
type named struct {
	name  string
	value any
}

func (n named) MarshalXML(e *xml.Encoder, _ xml.StartElement) error {
	return e.EncodeElement(n.value, xml.StartElement{Name: xml.Name{Local: n.name}})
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

// element is any part of a reply in XML.
type element struct {
	XMLName  xml.Name
	Text     string    `xml:",chardata"`
	Children []element `xml:",any"`
}

// treeOf returns a reply's elements as the objects, arrays and strings of JSON.
func treeOf(reply any) map[string]any {
	document, err := xml.Marshal(reply)
	if err != nil {
		panic(err) // Replies are of our own types.
	}
	var root element
	if err := xml.Unmarshal(document, &root); err != nil {
		panic(err) // encoding/xml has just written it.
	}
	return map[string]any{root.XMLName.Local: root.tree()}
}

func (e element) tree() any {
	if len(e.Children) == 0 && !strings.HasSuffix(e.XMLName.Local, "Result") {
		return e.Text
	}
	members := map[string]any{}
	for _, child := range e.Children {
		name := child.XMLName.Local
		if repeats(e.XMLName.Local, name) {
			items, _ := members[name].([]any)
			members[name] = append(items, child.tree())
		} else {
			members[name] = child.tree()
		}
	}
	return members
}

// repeats reports whether an element is an item of a list. Such a list is an
// array even if it has one item, so that a reply's shape does not depend on its size.
func repeats(parent, name string) bool {
	switch name {
	case "Attribute", "MessageAttribute", "Tag":
		return true
	case "Message":
		return parent == "ReceiveMessageResult"
	case "QueueUrl":
		return strings.HasPrefix(parent, "List")
	}
	return strings.HasSuffix(name, "Entry")
}
