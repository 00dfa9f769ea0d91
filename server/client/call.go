package client

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/valyala/fasthttp"
)

// call is one request and, after do, its reply. The request is written out as
// it is built, which is markedly cheaper than filling in a fasthttp.Request.
type call struct {
	*Client
	method     string
	head, body []byte
	reply      fasthttp.Response
	// readOnly is set if the request changes nothing, so its outcome is never in doubt.
	readOnly bool
	// unsafe is set if a second attempt could repeat the effect of a first.
	unsafe bool
	// inDoubt is set once an attempt may have taken effect unseen.
	inDoubt bool
	// invalid is set by a step that met a value it cannot send.
	invalid error
	// streamed has a 2xx reply's body left in stream, to be read as it comes.
	streamed bool
	stream   *stream
	// headTimeout bounds the wait for a stream to begin, unless it is 0.
	headTimeout time.Duration
	// jobs are the running handlers whose leases the call settles.
	jobs []*job
}

var calls = sync.Pool{New: func() any { return new(call) }}

// newCall takes the path in pieces, which must be escaped already.
func (c *Client) newCall(method string, path ...string) *call {
	return c.newCallUnder(c.prefix, method, path...)
}

func (c *Client) newCallUnder(prefix, method string, path ...string) *call {
	call := calls.Get().(*call)
	call.Client, call.method, call.unsafe, call.inDoubt, call.invalid, call.streamed = c, method, false, false, nil, false
	call.head, call.body, call.headTimeout, call.jobs = call.head[:0], call.body[:0], 0, nil
	call.readOnly = method == fasthttp.MethodGet
	call.write(method, " ", prefix)
	call.write(path...)
	call.write(" HTTP/1.1\r\nHost: ", c.pool.host, "\r\n", c.authorization)
	return call
}

// onlyReads marks a POST that changes nothing.
func (c *call) onlyReads() *call {
	c.readOnly = true
	return c
}

func (c *call) release() { calls.Put(c) }

func queuePath(queue string) string { return "/queues/" + url.PathEscape(queue) }

func (c *call) write(pieces ...string) {
	for _, piece := range pieces {
		c.head = append(c.head, piece...)
	}
}

func fitsHeader(value string) bool {
	return strings.TrimSpace(value) == value && !strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' })
}

// header skips an empty value, and refuses one that HTTP would alter.
func (c *call) header(name, value string) *call {
	if !fitsHeader(value) {
		c.invalid = fmt.Errorf("the value for %s must be printable ASCII with no space at either end", name)
	} else if value != "" {
		c.write(name, ": ", value, "\r\n")
	}
	return c
}

func (c *call) delay(delay time.Duration) *call {
	if delay != 0 {
		c.header("Spooler-Delay", fmt.Sprintf("%dns", delay))
	}
	return c
}

func (c *call) endHead() {
	c.write("Content-Length: ")
	c.head = strconv.AppendInt(c.head, int64(len(c.body)), 10)
	c.write("\r\n\r\n")
}
