package web

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/valyala/fasthttp"
)

// An upload is a request whose body may not be small. fasthttp allocates a
// body's declared length before any of it arrives, and its streaming mode would
// slow every small request. So an upload is stopped between its head and its
// body, and has to send a part of the body before fasthttp may allocate the whole.
//
// The only hook there that sees the connection is ExpectHandler. Admit therefore
// makes each upload look as if it had asked to continue, expect undoes that, and
// conn.Write drops the "100 Continue" that fasthttp then sends.
const (
	// SmallBody is the size that every route accepts.
	SmallBody = 64 << 10

	// roomPerByte is how many bytes of room each byte that has arrived earns.
	roomPerByte = 8
	// firstRoom is what an upload is given before anything has arrived.
	firstRoom = 4 << 10

	// originalHeader keeps the request's own protocol and Expect header from admit to expect.
	originalHeader = "Upload-Original"
	continueReply  = "HTTP/1.1 100 Continue\r\n\r\n"
)

// BodyLimit is a route's largest body, and the words for a larger one.
type BodyLimit struct {
	Bytes   int
	Refusal string
	// Status is that of the refusal, 413 by default.
	Status int
}

// Stranger is the limit of a request with no good key, which must not take memory from the others.
var Stranger = BodyLimit{SmallBody, "the request needs a key that this server knows and has not revoked", fasthttp.StatusUnauthorized}

var errNoRoom = errors.New("no room for the body")

// upload lasts from a request's head until it is answered or its connection closes.
type upload struct {
	front  FrontEnd
	limit  BodyLimit
	room   *uploadRoom
	client *conn
	payer  string

	// Only the connection's goroutine uses these.
	chunked bool
	// early is the part of the body that was read ahead of fasthttp, which has yet to take it.
	early []byte

	// arrived counts the bytes of the body that have been read.
	arrived atomic.Int64
	// crowdedOut is set if it was refused room, or had to give its room up.
	crowdedOut atomic.Bool

	// The room's mutex guards these.
	held     int
	complete bool
}

// admit sets a request's body limit, so that a refusal leaves before the body is read.
func (s *Server) admit(header *fasthttp.RequestHeader) (config fasthttp.RequestConfig) {
	if !isUpload(header) {
		return config
	}
	header.Set(originalHeader, fmt.Sprintf("%s %s", header.Protocol(), header.Peek(fasthttp.HeaderExpect)))
	header.Set(fasthttp.HeaderExpect, "100-continue")
	header.SetProtocol("HTTP/1.1")
	_, limit := s.limitOf(header)
	config.MaxRequestBodySize = limit.Bytes
	return config
}

func isUpload(header *fasthttp.RequestHeader) bool {
	length := header.ContentLength()
	return length == chunked || length > SmallBody
}

// restoreOriginal empties headers rather than delete them, which would change the
// order of the others, and so whom X-Forwarded-For names.
func restoreOriginal(header *fasthttp.RequestHeader) {
	protocol, expectation, _ := strings.Cut(string(header.Peek(originalHeader)), " ")
	header.Set(originalHeader, "")
	header.Set(fasthttp.HeaderExpect, expectation)
	header.SetProtocol(protocol)
}

// limitOf gives a front end that panics the smallest limit.
func (s *Server) limitOf(header *fasthttp.RequestHeader) (front FrontEnd, limit BodyLimit) {
	defer func() {
		if cause := recover(); cause != nil {
			s.logPanic(cause)
			limit = BodyLimit{Bytes: SmallBody, Refusal: "the server met a fault of its own, and cannot take a body of this size"}
		}
	}()
	head := s.headOf(header)
	front = s.choose(head)
	return front, front.BodyLimit(head)
}

// expect refuses an upload before its body is read, or returns once it has room.
func (s *Server) expect(ctx *fasthttp.RequestCtx) int {
	header := &ctx.Request.Header
	if !isUpload(header) {
		return fasthttp.StatusContinue
	}
	restoreOriginal(header)
	u := &upload{room: &s.uploads, client: ctx.Conn().(*conn), chunked: header.ContentLength() == chunked}
	u.front, u.limit = s.limitOf(header)
	if s.Payer != nil {
		u.payer = s.Payer(header)
	}
	u.client.upload.Store(u)
	if err := u.begin(header.ContentLength(), ctx.Request.MayContinue()); err != nil {
		s.refuseUnread(ctx, err)
		return ctx.Response.StatusCode()
	}
	return fasthttp.StatusContinue
}

func (u *upload) begin(length int, clientWaits bool) error {
	if length > u.limit.Bytes {
		return fasthttp.ErrBodyTooLarge
	}
	if !u.chunked && !u.room.couldGrant(u, length) {
		u.crowdedOut.Store(true)
		return errNoRoom
	}
	if clientWaits {
		if _, err := io.WriteString(u.client.Conn, continueReply); err != nil {
			return err
		}
	}
	if u.chunked {
		return nil
	}
	if err := u.readEarly(length / roomPerByte); err != nil {
		return err
	}
	return u.room.grant(u, length)
}

// readEarly cannot pass the end of the body: fasthttp's buffer has at most the
// first 17 KiB of it, and the body is over 64 KiB.
func (u *upload) readEarly(bytes int) error {
	for len(u.early) < bytes {
		have := len(u.early)
		next := min(bytes, max(firstRoom, 4*have))
		if err := u.room.grant(u, next); err != nil {
			return err
		}
		u.early = slices.Grow(u.early, next-have)[:next]
		if _, err := io.ReadFull(u.client.Conn, u.early[have:]); err != nil {
			return err
		}
		u.arrived.Store(int64(next))
	}
	return nil
}

// read is conn.Read during an upload. fasthttp allocates a chunked body a chunk
// at a time and reads straight into that, so the size of into shows what it holds.
func (u *upload) read(into []byte) (int, error) {
	if len(u.early) > 0 {
		n := copy(into, u.early)
		u.early = u.early[n:]
		return n, nil
	}
	if holds := int(u.arrived.Load()) + len(into); u.chunked && holds > 2*SmallBody {
		if err := u.room.grant(u, holds); err != nil {
			return 0, err
		}
	}
	n, err := u.client.Conn.Read(into)
	u.arrived.Add(int64(n))
	return n, err
}

// finishReading reports false if the upload lost its room as its last bytes came.
func (u *upload) finishReading() (hasRoom bool) {
	u.early, u.chunked = nil, false
	u.room.markComplete(u)
	return !u.crowdedOut.Load()
}

func (u *upload) refuseAsTooLarge(ctx *fasthttp.RequestCtx) {
	u.front.Refuse(ctx, cmp.Or(u.limit.Status, fasthttp.StatusRequestEntityTooLarge), u.limit.Refusal)
}

func (u *upload) refuseForRoom(ctx *fasthttp.RequestCtx) {
	u.front.Refuse(ctx, fasthttp.StatusServiceUnavailable,
		fmt.Sprintf("the server is taking in its maximum of %d MiB of large bodies (fixed bound, scope: node); try again", u.room.budget>>20))
}

// endUpload gives back the room of the connection's upload, and returns that, or nil if it has none.
func (c *conn) endUpload() *upload {
	u := c.upload.Load()
	if u != nil {
		c.upload.Store(nil)
		u.room.leave(u)
	}
	return u
}
