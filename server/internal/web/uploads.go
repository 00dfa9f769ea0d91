package web

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
)

const (
	// SmallBody is the size that every route accepts.
	SmallBody = 64 << 10

	// uploadBudget bounds the larger bodies in memory at once. fasthttp
	// allocates a declared length before any of it arrives.
	uploadBudget = 512 << 20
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

// upload is a request whose body may not be small.
type upload struct {
	front      FrontEnd
	limit      BodyLimit
	reserved   int
	overBudget bool
	since      time.Time
}

// uploads are keyed by the address of their header, as fasthttp wipes a request
// before it reports a bad body.
type uploads struct {
	count    atomic.Int64 // spares small requests the mutex
	mu       sync.Mutex
	byHeader map[*fasthttp.RequestHeader]upload
	reserved int
}

// admit sets a request's body limit, so that a refusal leaves before the body is read.
func (s *Server) admit(header *fasthttp.RequestHeader) (config fasthttp.RequestConfig) {
	defer func() {
		if cause := recover(); cause != nil {
			s.logPanic(cause)
		}
	}()
	const chunked = -1
	s.uploads.finish(header)
	length := header.ContentLength()
	if length != chunked && length <= SmallBody {
		return config
	}
	head := s.headOf(header)
	u := upload{front: s.choose(head), since: time.Now()}
	if u.limit = u.front.BodyLimit(head); length == chunked {
		length = u.limit.Bytes
	}
	if SmallBody < length && length <= u.limit.Bytes {
		u.reserved = length
	}
	if s.uploads.begin(header, u) {
		config.MaxRequestBodySize = u.limit.Bytes
	}
	return config
}

// expect refuses before the client is told to go on, which fasthttp would not.
func (s *Server) expect(ctx *fasthttp.RequestCtx) int {
	header := &ctx.Request.Header
	u := s.uploads.peek(header)
	if u.front == nil || header.ContentLength() <= SmallBody || (!u.overBudget && header.ContentLength() <= u.limit.Bytes) {
		return fasthttp.StatusContinue
	}
	s.refuseUnread(ctx, fasthttp.ErrBodyTooLarge)
	return ctx.Response.StatusCode()
}

func (u upload) refuse(ctx *fasthttp.RequestCtx) {
	if u.overBudget {
		u.front.Refuse(ctx, fasthttp.StatusServiceUnavailable, "the server is taking in its maximum of 512 MiB of large bodies (fixed bound, scope: node); try again")
	} else {
		u.front.Refuse(ctx, cmp.Or(u.limit.Status, fasthttp.StatusRequestEntityTooLarge), u.limit.Refusal)
	}
}

func (all *uploads) begin(header *fasthttp.RequestHeader, u upload) (withinBudget bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byHeader == nil {
		all.byHeader = map[*fasthttp.RequestHeader]upload{}
	}
	if all.reserved+u.reserved > uploadBudget {
		// No callback tells of a client that hangs up between two chunks.
		for other, abandoned := range all.byHeader {
			if u.since.Sub(abandoned.since) > readTimeout {
				all.remove(other)
			}
		}
	}
	if all.reserved+u.reserved > uploadBudget {
		u.reserved, u.overBudget = 0, true
	}
	all.byHeader[header], all.reserved = u, all.reserved+u.reserved
	all.count.Store(int64(len(all.byHeader)))
	return !u.overBudget
}

func (all *uploads) peek(header *fasthttp.RequestHeader) upload {
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.byHeader[header]
}

// finish returns the zero upload for a small request.
func (all *uploads) finish(header *fasthttp.RequestHeader) upload {
	if all.count.Load() == 0 {
		return upload{}
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	return all.remove(header)
}

func (all *uploads) remove(header *fasthttp.RequestHeader) upload {
	u := all.byHeader[header]
	delete(all.byHeader, header)
	all.reserved -= u.reserved
	all.count.Store(int64(len(all.byHeader)))
	return u
}
