package web

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/valyala/fasthttp"
)

// An upload is a request whose body is chunked or larger than SmallBody. Its
// memory comes from the uploadBudget, in step with the bytes that arrive, so that
// clients which announce large bodies and send little cannot use the budget up.
//
// fasthttp allocates a body's declared length before any of it arrives, and its
// streaming mode would slow every small request. So an upload is stopped between
// its head and its body. There an eighth of the body is read ahead, and only then
// may fasthttp allocate the whole. conn.Read hands it the part that was read ahead.
//
// At that point the only hook that sees the connection is ExpectHandler, which
// fasthttp calls for "Expect: 100-continue". Every upload is led through it:
//
//  1. onHeader saves the request's own Expect header, and puts that one in its place.
//  2. onExpect restores the header, sends "100 Continue" if the client did ask for
//     it, and reads ahead.
//  3. conn.Write drops the "100 Continue" that fasthttp then sends.
const (
	// SmallBody is the size that every route accepts, and that no budget counts.
	SmallBody = 64 << 10

	// grantPerByte is how many bytes an upload may hold for each that has arrived.
	grantPerByte = 8
	// firstGrant is what it may hold before any has arrived.
	firstGrant = 4 << 10

	// originalHeader carries the request's own protocol and Expect header from onHeader to onExpect.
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

// LimitWithoutKey is that of a request with no valid key, which must take nothing from the budget.
var LimitWithoutKey = BodyLimit{SmallBody, "the request needs a key that this server knows and has not revoked", fasthttp.StatusUnauthorized}

var errNoRoom = errors.New("no room for the body")

// upload lasts from a request's head until it is answered or its connection closes.
type upload struct {
	front  FrontEnd
	limit  BodyLimit
	budget *uploadBudget
	client *conn
	tenant string

	// Only the connection's goroutine uses these.
	chunked bool
	// readAhead is the part of the body that has been read, and that fasthttp has yet to take.
	readAhead []byte

	// arrived counts the bytes of the body that have been read.
	arrived atomic.Int64
	// evicted is set once the budget has taken its memory back, and it must be refused.
	evicted atomic.Bool

	// The budget's mutex guards these.
	held     int
	complete bool
}

// onHeader sets a request's body limit, so that a refusal leaves before the body is read.
func (s *Server) onHeader(header *fasthttp.RequestHeader) (config fasthttp.RequestConfig) {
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

// restoreOriginal empties a header in place of deleting it. fasthttp deletes one by
// moving the last into its place, and the order of X-Forwarded-For headers matters.
func restoreOriginal(header *fasthttp.RequestHeader) {
	protocol, expectation, _ := strings.Cut(string(header.Peek(originalHeader)), " ")
	header.Set(originalHeader, "")
	header.Set(fasthttp.HeaderExpect, expectation)
	header.SetProtocol(protocol)
}

// limitOf finds a request's front end and body limit. It runs outside any handler,
// so it must recover from a panic itself, and then gives the smallest limit.
func (s *Server) limitOf(header *fasthttp.RequestHeader) (front FrontEnd, limit BodyLimit) {
	defer func() {
		if cause := recover(); cause != nil {
			s.logPanic(cause)
			limit = BodyLimit{Bytes: SmallBody, Refusal: "the server met a fault of its own, and cannot take a body of this size"}
		}
	}()
	head := s.headOf(header)
	front = s.Route(head)
	return front, front.BodyLimit(head)
}

// onExpect refuses an upload, or returns once fasthttp may read its body.
func (s *Server) onExpect(ctx *fasthttp.RequestCtx) int {
	header := &ctx.Request.Header
	if !isUpload(header) {
		return fasthttp.StatusContinue
	}
	Leave(ctx)
	restoreOriginal(header)
	u := &upload{budget: &s.uploads, client: connOf(ctx), tenant: s.Tenant(header), chunked: header.ContentLength() == chunked}
	u.front, u.limit = s.limitOf(header)
	u.client.upload.Store(u)
	if err := u.begin(header.ContentLength(), ctx.Request.MayContinue()); err != nil {
		s.refuseUnread(ctx, err)
		return ctx.Response.StatusCode()
	}
	return fasthttp.StatusContinue
}

// begin refuses what is sure to fail before the client sends it, and then reads ahead.
func (u *upload) begin(length int, clientWaits bool) error {
	if length > u.limit.Bytes {
		return fasthttp.ErrBodyTooLarge
	}
	if !u.chunked && !u.budget.couldGrant(u, length) {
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
	if err := u.fillReadAhead(length / grantPerByte); err != nil {
		return err
	}
	return u.budget.grant(u, length)
}

// fillReadAhead reads so many bytes, into a buffer that grows as they arrive. It
// cannot read past the body's end: fasthttp has buffered at most the first 17 KiB,
// this reads an eighth, and the body is over 64 KiB.
func (u *upload) fillReadAhead(bytes int) error {
	for len(u.readAhead) < bytes {
		have := len(u.readAhead)
		next := min(bytes, max(firstGrant, 4*have))
		if err := u.budget.grant(u, next); err != nil {
			return err
		}
		u.readAhead = slices.Grow(u.readAhead, next-have)[:next]
		if _, err := io.ReadFull(u.client.Conn, u.readAhead[have:]); err != nil {
			return err
		}
		u.arrived.Store(int64(next))
	}
	return nil
}

// read is conn.Read during an upload. A chunked body declares no length, so it is
// charged here. fasthttp allocates each chunk whole and reads straight into it, so
// what has arrived plus len(into) is what the body takes.
func (u *upload) read(into []byte) (int, error) {
	if len(u.readAhead) > 0 {
		n := copy(into, u.readAhead)
		u.readAhead = u.readAhead[n:]
		return n, nil
	}
	if holds := int(u.arrived.Load()) + len(into); u.chunked && holds > 2*SmallBody {
		if err := u.budget.grant(u, holds); err != nil {
			return 0, err
		}
	}
	n, err := u.client.Conn.Read(into)
	u.arrived.Add(int64(n))
	return n, err
}

// finishReading ends the time in which an upload can be evicted.
func (u *upload) finishReading() {
	u.readAhead, u.chunked = nil, false
	u.budget.markComplete(u)
}

// endUpload releases the connection's upload, if it has one.
func (c *conn) endUpload() {
	if u := c.upload.Load(); u != nil {
		c.upload.Store(nil)
		u.budget.release(u)
	}
}
