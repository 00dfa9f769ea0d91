package native

import (
	"cmp"
	"math"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/internal/access"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// call is one request.
type call struct {
	api    *API
	ctx    *fasthttp.RequestCtx
	spool  *engine.Spool
	caller access.Caller
	guard  access.Guard
	target
	// detail goes into the audit log, and unchanged keeps a call that succeeds out of that.
	detail    string
	unchanged bool
	headers   [headerCount][]byte // nil where absent
	given     headerSet           // how those are spelled
	// hasMessageHeaders is set if the request has any that may go with its messages.
	hasMessageHeaders bool
	scratch
}

// scratch is the buffers that a pooled call keeps for its next request.
type scratch struct {
	received engine.Buffer
	messages []engine.Message
	leases   []engine.Lease
	text     []byte
}

var calls = sync.Pool{New: func() any { return new(call) }}

func newCall(api *API, ctx *fasthttp.RequestCtx, t target) *call {
	c := calls.Get().(*call)
	c.api, c.ctx, c.target = api, ctx, t
	return c
}

func (c *call) recycle() {
	// A stream may still use the call. One that built a large reply is dropped too,
	// or its buffers could sit unused through the next request's 20-second poll.
	if c.ctx.Response.IsBodyStream() || len(c.ctx.Response.Body()) > 256<<10 {
		return
	}
	clear(c.messages)
	clear(c.leases)
	c.messages, c.leases = c.messages[:0], c.leases[:0]
	*c = call{scratch: c.scratch}
	calls.Put(c)
}

func (c *call) required(h header) (string, error) {
	if c.headers[h] == nil {
		return "", invalid("the header %s is required", c.spelled(h))
	}
	return string(c.headers[h]), nil
}

// query returns nil for a parameter that is absent, and an empty slice for one that is empty.
func (c *call) query(name string) []byte {
	args := c.ctx.QueryArgs()
	if value := args.Peek(name); value != nil || !args.Has(name) {
		return value
	}
	return []byte{}
}

// queryText refuses an empty value. It may come from an unset variable, and must not get the default.
func (c *call) queryText(name string) (string, error) {
	value := c.query(name)
	if value != nil && len(value) == 0 {
		return "", invalid("the parameter %s is empty; give it a value or leave it out", name)
	}
	return string(value), nil
}

func (c *call) queryBool(name string) (bool, error) {
	value := c.query(name)
	if value != nil && string(value) != "true" && string(value) != "false" {
		return false, invalid("%s must be true or false, not %.64q", name, value)
	}
	return string(value) == "true", nil
}

// queryCount reads the size of a page or a batch.
func (c *call) queryCount(name string, otherwise int) (int, error) {
	value := c.query(name)
	if value == nil {
		return otherwise, nil
	}
	count, err := fasthttp.ParseUint(value)
	if err != nil || count < 1 || count > maxBatchMessages {
		return 0, invalid("%s must be a whole number from 1 to %d (fixed bound, scope: request), not %.64q", name, maxBatchMessages, value)
	}
	return count, nil
}

// span is a duration with two spellings: whole seconds, or the older Go duration.
type span struct {
	secondsName, durationName, scope string
	otherwise, max                   time.Duration
}

var (
	delaySpan = span{scope: "message", max: 168 * time.Hour}
	waitSpan  = span{"waitSeconds", "wait", "request", 20 * time.Second, 20 * time.Second}
)

func (c *call) delay() (time.Duration, error) {
	if !c.hasDelay() {
		return 0, nil
	}
	inSeconds, asDuration := c.headers[delaySecondsHeader], c.headers[delayHeader]
	named := delaySpan
	named.secondsName, named.durationName = c.spelled(delaySecondsHeader), c.spelled(delayHeader)
	return named.read(inSeconds, asDuration)
}

func (c *call) hasDelay() bool { return c.given&withDelay != 0 }

func (c *call) wait() (time.Duration, error) {
	return waitSpan.read(c.query(waitSpan.secondsName), c.query(waitSpan.durationName))
}

func (s span) read(inSeconds, asDuration []byte) (time.Duration, error) {
	switch {
	case inSeconds != nil && asDuration != nil:
		return 0, invalid("give %s or %s, not both", s.secondsName, s.durationName)
	case inSeconds != nil:
		count, err := fasthttp.ParseUint(inSeconds)
		if d := fromSeconds(int64(count)); err == nil && d <= s.max {
			return d, nil
		}
		return 0, invalid("%s must be a whole number from 0 to %.0f (fixed bound, scope: %s), not %.64q", s.secondsName, s.max.Seconds(), s.scope, inSeconds)
	case asDuration != nil:
		text := string(asDuration)
		if strings.Trim(text, "0123456789") == "" {
			text += "s"
		}
		if d, err := time.ParseDuration(text); err == nil && 0 <= d && d <= s.max {
			return d, nil
		}
		return 0, invalid("%s must be a duration such as 1.5s, from 0 to %s (fixed bound, scope: %s), not %.64q", s.durationName, s.max, s.scope, asDuration)
	}
	return s.otherwise, nil
}

// fromSeconds saturates, so that a huge count cannot wrap round into range.
func fromSeconds(count int64) time.Duration {
	const limit = int64(math.MaxInt64 / time.Second)
	return time.Duration(min(max(count, -limit), limit)) * time.Second
}

var (
	namePattern     = regexp.MustCompile(`^[A-Za-z0-9_:-]+$`)
	fifoNamePattern = regexp.MustCompile(`^[A-Za-z0-9_-]{1,75}\.fifo$`)
)

func checkName(what, name string) error {
	if len(name) > 64 || !namePattern.MatchString(name) {
		return invalid("a %s name must be 1 to 64 characters matching %s (fixed bound, scope: name), not %.80q", what, namePattern, name)
	}
	return nil
}

func invalid(format string, args ...any) error { return fault.New(fault.Invalid, format, args...) }

func firstError(errs ...error) error { return cmp.Or(errs...) }

// done ends a call whose success has no body.
func (c *call) done(err error) error {
	c.ctx.SetStatusCode(fasthttp.StatusNoContent)
	return err
}

func (c *call) setHeader(name string, value []byte) {
	c.text = value[:0]
	c.ctx.Response.Header.SetCanonical([]byte(name), value)
}

func (c *call) setID(id engine.ID) { c.setHeader("Spooler-Message-Id", web.AppendID(c.text, id)) }

// setTime leaves out a time that does not apply.
func (c *call) setTime(name string, t time.Time) {
	if !t.IsZero() {
		c.setHeader(name, t.AppendFormat(c.text, web.TimeLayout))
	}
}
