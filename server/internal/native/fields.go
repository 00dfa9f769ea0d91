package native

import (
	"strconv"
	"strings"
	"time"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/server/internal/frames"
)

// messageFields are one message of a batch, a commit or a schedule. A field is nil if it is not given.
type messageFields struct {
	Body         *string `json:"body"`
	BodyBase64   *[]byte `json:"bodyBase64"`
	DelaySeconds *int64  `json:"delaySeconds"`
	DeliverAt    *string `json:"deliverAt"`
	Priority     *int    `json:"priority"`
	DedupKey     *string `json:"dedupKey"`
	UniqueKey    *string `json:"uniqueKey"`
	Group        *string `json:"group"`
	headerTexts
}

// message returns the one that the fields make of what the request's headers give to all.
func (f *messageFields) message(shared engine.Message) (engine.Message, error) {
	switch {
	case (f.Body == nil) == (f.BodyBase64 == nil):
		return shared, invalid("give exactly one of body and bodyBase64")
	case f.Body != nil:
		shared.Payload = []byte(*f.Body)
	default:
		shared.Payload = *f.BodyBase64
	}
	return f.options(shared)
}

// options is message for all but the payload.
func (f *messageFields) options(m engine.Message) (_ engine.Message, err error) {
	isEmpty := func(text *string) bool { return text != nil && *text == "" }
	if isEmpty(f.DedupKey) || isEmpty(f.Group) || isEmpty(f.UniqueKey) {
		return m, invalid("uniqueKey, dedupKey and group must be 1 to 128 printable ASCII characters (fixed bound, scope: message)")
	}
	if f.DelaySeconds != nil || f.DeliverAt != nil { // Either takes the place of both.
		m.Delay, m.DeliverAt = 0, time.Time{}
	}
	if f.DelaySeconds != nil {
		m.Delay = fromSeconds(*f.DelaySeconds)
	}
	if f.DeliverAt != nil {
		m.DeliverAt, err = parseDeliverAt("deliverAt", *f.DeliverAt)
		if err != nil {
			return m, err
		}
	}
	setIfGiven(&m.Priority, f.Priority)
	setIfGiven(&m.DedupKey, f.DedupKey)
	setIfGiven(&m.UniqueKey, f.UniqueKey)
	setIfGiven(&m.Group, f.Group)
	m.Headers, err = f.over(m.Headers)
	return m, err
}

// readWord takes one word of a described frame. Its key is the field's name in JSON.
func (f *messageFields) readWord(key, value string) (err error) {
	switch key {
	case "delaySeconds":
		f.DelaySeconds = new(int64)
		*f.DelaySeconds, err = strconv.ParseInt(value, 10, 64)
		if err != nil {
			return invalid("delaySeconds must be a whole number, not %.64q", value)
		}
	case "priority":
		f.Priority = new(int)
		*f.Priority, err = parsePriority(key, value)
	case "deliverAt":
		f.DeliverAt = new(value)
	case "dedupKey":
		f.DedupKey = new(value)
	case "uniqueKey":
		f.UniqueKey = new(value)
	case "group":
		f.Group = new(value)
	default:
		return f.readHeaderWord(key, value)
	}
	return err
}

func (f *messageFields) readHeaderWord(key, value string) error {
	if name, found := strings.CutPrefix(key, frames.HeaderWord); found {
		f.Headers = with(f.Headers, name, value)
	} else if name, found := strings.CutPrefix(key, frames.TypeWord); found {
		f.Types = with(f.Types, name, value)
	} else {
		return invalid("the word %.64q is unknown; the words are delaySeconds, deliverAt, priority, dedupKey, uniqueKey, group, header.NAME and type.NAME", key)
	}
	if max(len(f.Headers), len(f.Types)) > engine.MaxHeaders {
		return errTooManyHeaders
	}
	return nil
}

func parsePriority(field, text string) (int, error) {
	if len(text) != 1 || text[0] < '0' || text[0] > '9' {
		return 0, invalid("%s must be 0 to 9 (fixed bound, scope: message), not %.64q", field, text)
	}
	return int(text[0] - '0'), nil
}

func parseDeliverAt(field, text string) (time.Time, error) {
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return at, invalid("%s must be a time in RFC 3339, as in 2030-01-31T09:30:00Z, up to 366 days ahead, not %.64q", field, text)
	}
	return at, nil
}
