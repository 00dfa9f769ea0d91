package sqs

import (
	"bytes"
	"crypto/md5"
	"encoding/base64"
	"encoding/hex"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/bobbin-queue/bobbin/server/internal/frames"
)

const (
	maxMessageAttributes = 10
	maxTraceBytes        = 16 << 10
	traceAttribute       = "AWSTraceHeader"

	characterRule = "may hold only tab, line feed, carriage return and U+20 to U+D7FF, U+E000 to U+FFFD and U+10000 to U+10FFFF, as valid UTF-8"
)

// carriable reports whether XML, and so SQS, can carry the text.
func carriable(s string) bool {
	for i := range len(s) {
		if b := s[i]; b < ' ' && b != '\t' && b != '\n' && b != '\r' {
			return false
		}
	}
	return utf8.ValidString(s) && !strings.Contains(s, "\uFFFE") && !strings.Contains(s, "\uFFFF")
}

type attributeInput struct {
	DataType, StringValue text
	BinaryValue           []byte
	StringListValues      []string `query:"StringListValue"`
	BinaryListValues      []string `query:"BinaryListValue"`
}

// attribute is a message attribute that has passed its checks.
type attribute struct{ name, dataType, value string }

func (a attribute) isBinary() bool { return strings.HasPrefix(a.dataType, "Binary") }

// attributes are in the byte order of their names.
type attributes []attribute

var (
	attributeName = regexp.MustCompile(`^[\pL\pN_-]+(\.[\pL\pN_-]+)*$`)
	reservedName  = regexp.MustCompile(`(?i)^(aws|amazon)\.`)
	decimal       = regexp.MustCompile(`^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,3})?$`)
)

func newAttributes(given map[string]attributeInput) (all attributes) {
	if len(given) == 0 {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		in := given[name]
		all = append(all, attribute{name, string(in.DataType), string(in.StringValue) + string(in.BinaryValue)})
	}
	return all
}

func checkAttributes(given map[string]attributeInput) error {
	if len(given) == 0 {
		return nil
	}
	if len(given) > maxMessageAttributes {
		return invalidParameter.with("a message has at most %d attributes, not %d", maxMessageAttributes, len(given))
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if problem := given[name].problem(name); problem != "" {
			return invalidParameter.with("the attribute %.80q %s", name, problem)
		}
	}
	return nil
}

func (in attributeInput) problem(name string) string {
	base, label, labelled := strings.Cut(string(in.DataType), ".")
	switch {
	case utf8.RuneCountInString(name) > 256 || !attributeName.MatchString(name) || reservedName.MatchString(name):
		return "needs a name of 1 to 256 letters, digits, hyphens, underscores and single inner dots, not starting with AWS. or Amazon."
	case !slices.Contains([]string{"String", "Number", "Binary"}, base) || (labelled && label == "") ||
		utf8.RuneCountInString(string(in.DataType)) > 256 || !carriable(label):
		return "needs a DataType of String, Number or Binary, with any label after a dot, in 256 characters"
	case len(in.StringListValues)+len(in.BinaryListValues) > 0:
		return "has a list of values, which SQS does not support"
	case (base == "Binary") != (len(in.BinaryValue) > 0) || (base == "Binary") == (in.StringValue != ""):
		return "needs one value that is not empty: a BinaryValue if it is Binary, and otherwise a StringValue"
	case !carriable(string(in.StringValue)):
		return characterRule
	case base == "Number" && !isNumber(string(in.StringValue)):
		return "must be a decimal number of up to 38 significant digits"
	}
	return ""
}

func isNumber(value string) bool {
	parts := decimal.FindStringSubmatch(value)
	return parts != nil && len(strings.Trim(strings.Replace(parts[1], ".", "", 1), "0")) <= 38
}

// digest returns "" for no attributes: SDKs refuse the digest of nothing.
func (all attributes) digest() string {
	if len(all) == 0 {
		return ""
	}
	var encoded []byte
	for _, a := range all {
		transport := byte(1)
		if a.isBinary() {
			transport = 2
		}
		encoded = frames.Append(frames.Append(encoded, []byte(a.name)), []byte(a.dataType))
		encoded = frames.Append(append(encoded, transport), []byte(a.value))
	}
	return digest(encoded)
}

func digest(data []byte) string {
	sum := md5.Sum(data)
	return hex.EncodeToString(sum[:])
}

// matching keeps those that a receive asks for by name, by prefix or as a whole.
func (all attributes) matching(asked []string) attributes {
	return slices.DeleteFunc(all, func(a attribute) bool {
		return !slices.ContainsFunc(asked, func(pattern string) bool {
			prefix, open := strings.CutSuffix(pattern, ".*")
			return pattern == "All" || pattern == "*" || pattern == a.name || (open && strings.HasPrefix(a.name, prefix))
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
		if a.isBinary() {
			shown[a.name] = attributeOutput{DataType: a.dataType, BinaryValue: base64.StdEncoding.EncodeToString([]byte(a.value))}
		} else {
			shown[a.name] = attributeOutput{DataType: a.dataType, StringValue: a.value}
		}
	}
	return shown
}

// envelope is all that SQS keeps of a message and the engine has no field for.
// It is stored as the message's attributes:
//
//	| "sqs1" | dedup id | trace header | visitor | name | type | value | name ...
//
// Each part after the first is a frame.
type envelope struct {
	dedupID, trace string
	// visitor is the sender's account, unless that owns the queue.
	visitor    string
	attributes attributes
}

const envelopeFormat = "sqs1"

func (e envelope) encode() []byte {
	if e.dedupID == "" && e.trace == "" && e.visitor == "" && len(e.attributes) == 0 {
		return nil
	}
	stored := append(make([]byte, 0, 16+len(e.dedupID)+len(e.trace)), envelopeFormat...)
	stored = frames.Append(frames.Append(frames.Append(stored, []byte(e.dedupID)), []byte(e.trace)), []byte(e.visitor))
	for _, a := range e.attributes {
		stored = frames.Append(frames.Append(frames.Append(stored, []byte(a.name)), []byte(a.dataType)), []byte(a.value))
	}
	return stored
}

// decodeEnvelope finds nothing in attributes that a Go program gave the engine.
func decodeEnvelope(stored []byte) (e envelope) {
	rest, whole := bytes.CutPrefix(stored, []byte(envelopeFormat))
	next := func() string {
		part, after, found := frames.Cut(rest)
		rest, whole = after, whole && found
		return string(part)
	}
	for e.dedupID, e.trace, e.visitor = next(), next(), next(); whole && len(rest) > 0; {
		e.attributes = append(e.attributes, attribute{next(), next(), next()})
	}
	if !whole {
		return envelope{}
	}
	return e
}
