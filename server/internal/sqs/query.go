package sqs

import (
	"encoding/xml"
	"maps"
	"slices"
	"strings"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/server/internal/aws"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

const namespace aws.Namespace = "http://queue.amazonaws.com/doc/2012-11-05/"

// queryProtocol reads forms, and answers in XML.
type queryProtocol struct {
	// answersInJSON has the tree of a reply written as JSON in place of XML.
	answersInJSON bool
}

func (queryProtocol) open(ctx *fasthttp.RequestCtx, path string) (string, func(any) error, error) {
	form, err := aws.ReadForm(ctx)
	if err != nil {
		return "", nil, err
	}
	name, given := form.Action()
	if !given {
		return "", nil, invalidAction.With("the request names no SQS action: a form gives it in Action, and JSON in %s; the native API is under /v1/spools", targetHeader)
	}
	if (name == "ListQueues" || name == "CreateQueue") && isQueuePath(path) {
		return "", nil, invalidAction.With("%s goes to the server's URL, not to a queue's", name)
	}
	return name, form.Read, nil
}

func (q queryProtocol) writeOutput(ctx *fasthttp.RequestCtx, requestID, action string, output any) {
	q.write(ctx, fasthttp.StatusOK, namespace.Result(requestID, action, output))
}

func (q queryProtocol) writeError(ctx *fasthttp.RequestCtx, requestID string, r *aws.Refusal) {
	web.Refused(ctx, "sqs", r.Status, r.Shape)
	q.write(ctx, r.Status, namespace.Error(requestID, r))
}

func (q queryProtocol) write(ctx *fasthttp.RequestCtx, status int, reply any) {
	if q.answersInJSON {
		web.WriteJSON(ctx, status, treeOf(reply))
	} else {
		aws.WriteXML(ctx, status, reply)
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
		if err := e.EncodeElement(struct{ Key, Value aws.Named }{aws.Named{Name: keyName, Value: key}, aws.Named{Name: "Value", Value: p[key]}}, start); err != nil {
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
