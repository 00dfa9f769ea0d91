package web

import (
	"sync"

	"github.com/valyala/fasthttp"
)

// fasthttp writes a reply that overflows its buffer in two parts, and each write to a socket
// costs more than copying the whole. A larger buffer would be kept by every connection, so
// the parts are joined in one that all share.

// writeBufferBytes is the size of fasthttp's.
const writeBufferBytes = 4 << 10

var gatherBuffers = sync.Pool{New: func() any { return new([]byte) }}

// gathering is zero unless a reply is being joined.
type gathering struct {
	bodyBytes int
	parts     *[]byte
}

// prepareGather follows a handler.
func (c *conn) prepareGather(ctx *fasthttp.RequestCtx) {
	if ctx.Response.IsBodyStream() || ctx.IsHead() || c.held.holdsReply {
		return
	}
	if size := len(ctx.Response.Body()); size > writeBufferBytes && size <= SmallBody && ctx.Response.StatusCode() == fasthttp.StatusOK {
		c.gathering = gathering{size, gatherBuffers.Get().(*[]byte)}
	}
}

// gather keeps a part back while fewer bytes have come than the body alone has.
func (c *conn) gather(part []byte) (int, error) {
	parts := c.gathering.parts
	*parts = append(*parts, part...)
	if len(*parts) < c.gathering.bodyBytes {
		return len(part), nil
	}
	_, err := c.Conn.Write(*parts)
	*parts, c.gathering = (*parts)[:0], gathering{}
	gatherBuffers.Put(parts)
	return len(part), err
}
