package sqs

import (
	"crypto/md5"
	"encoding/base64"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/aws"
	"github.com/bobbin-queue/bobbin/server/internal/frames"
)

const (
	maxMessageAttributes = 10
	maxTraceBytes        = 16 << 10
	traceAttribute       = "AWSTraceHeader"

	// A sender reaches a message's priority and its time of delivery through these.
	priorityAttribute  = "BobbinPriority"
	deliverAtAttribute = "BobbinDeliverAt"
)

// attributes are a message's headers, in the byte order of their names.
type attributes []engine.Header

func checkAttributes(given map[string]aws.Attribute) error {
	if len(given) == 0 {
		return nil
	}
	if len(given) > maxMessageAttributes {
		return invalidParameter.With("a message has at most %d attributes, not %d", maxMessageAttributes, len(given))
	}
	return aws.CheckAttributes(given)
}

// jobOptions reads the attributes that stand for a priority and a time of delivery.
func (in *messageInput) jobOptions(fifo bool, now time.Time) (priority int, deliverAt time.Time, err error) {
	if given, found := in.Attributes[priorityAttribute]; found {
		priority, err = strconv.Atoi(string(given.StringValue))
		if err != nil || priority < 0 || priority > 9 || (fifo && priority != 0) {
			return 0, deliverAt, invalidParameter.With("the attribute %s must be 0 to 9, and 0 on a FIFO queue", priorityAttribute)
		}
	}
	if given, found := in.Attributes[deliverAtAttribute]; found {
		if fifo {
			return 0, deliverAt, invalidParameter.With("the attribute %s cannot be set on a FIFO queue, where it would hold up the message's group", deliverAtAttribute)
		}
		deliverAt, err = time.Parse(time.RFC3339, string(given.StringValue))
		if err != nil || deliverAt.Sub(now) > engine.MaxDeliveryLead || (in.DelaySeconds != nil && *in.DelaySeconds != 0) {
			return 0, deliverAt, invalidParameter.With(
				"the attribute %s must be a time in RFC 3339, as in 2030-01-31T09:30:00Z, up to 366 days ahead, and takes the place of DelaySeconds", deliverAtAttribute)
		}
	}
	return priority, deliverAt, nil
}

// withTrace adds a W3C trace context that came in the request's own headers, as
// OpenTelemetry for Go sends it. It keeps within SQS's limit, so the attributes can be sent on.
func (c *call) withTrace(given attributes) attributes {
	if slices.ContainsFunc(given, func(a engine.Header) bool { return a.Name == engine.TraceParent || a.Name == engine.TraceState }) {
		return given
	}
	for _, name := range []string{engine.TraceParent, engine.TraceState} {
		h := engine.Header{Name: name, Value: string(c.ctx.Request.Header.Peek(name))}
		if h.Value == "" || len(h.Value) > 1024 || len(given) == maxMessageAttributes || h.Problem() != "" {
			break
		}
		given = append(slices.Clip(given), h)
	}
	return given
}

// digest returns "" for no attributes: SDKs refuse the digest of nothing.
func (all attributes) digest() string {
	if len(all) == 0 {
		return ""
	}
	var encoded []byte
	for _, a := range all {
		transport := byte(1)
		if a.IsBinary() {
			transport = 2
		}
		encoded = frames.Append(frames.Append(encoded, []byte(a.Name)), []byte(a.Type))
		encoded = frames.Append(append(encoded, transport), []byte(a.Value))
	}
	return digest(encoded)
}

func digest(data []byte) string {
	sum := md5.Sum(data)
	return hex.EncodeToString(sum[:])
}

// matching keeps those that a receive asks for by name, by prefix or as a whole.
func (all attributes) matching(asked []string) attributes {
	return slices.DeleteFunc(all, func(a engine.Header) bool {
		return !slices.ContainsFunc(asked, func(pattern string) bool {
			prefix, open := strings.CutSuffix(pattern, ".*")
			return pattern == "All" || pattern == "*" || pattern == a.Name || (open && strings.HasPrefix(a.Name, prefix))
		})
	})
}

type attributeOutput struct {
	DataType    string
	StringValue string `json:",omitzero" xml:",omitempty"`
	BinaryValue string `json:",omitzero" xml:",omitempty"`
}

func (all attributes) output() pairs[attributeOutput] {
	shown := pairs[attributeOutput]{}
	for _, a := range all {
		if a.IsBinary() {
			shown[a.Name] = attributeOutput{DataType: a.Type, BinaryValue: base64.StdEncoding.EncodeToString([]byte(a.Value))}
		} else {
			shown[a.Name] = attributeOutput{DataType: a.Type, StringValue: a.Value}
		}
	}
	return shown
}
