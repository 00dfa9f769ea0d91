// Package aws is what the front ends for Amazon's services share: signatures, the Query
// protocol, errors, batches, message attributes, tags and policy documents.
//
// A refusal that every service words alike is a fault.Invalid here, which each front end
// turns into its own code.
package aws

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/google/uuid"
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/internal/access"
	"github.com/bobbin-queue/bobbin/server/internal/sigv4"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// AccountPattern matches the number of an account.
var AccountPattern = regexp.MustCompile(`^[0-9]{12}$`)

// A message of 1 MiB can take six times that as JSON.
var bodyLimit = web.BodyLimit{Bytes: 8 << 20, Refusal: "a request is at most 8388608 bytes, and a message at most 1048576"}

// Door admits signed requests.
type Door struct {
	node       *engine.Node
	gate       *access.Gate
	signatures sigv4.Verifier
}

// NewDoor returns the door to a node.
func NewDoor(node *engine.Node, gate *access.Gate) *Door {
	d := &Door{node: node, gate: gate}
	d.signatures.PathPrefix = gate.PathPrefix()
	return d
}

// BodyLimit is small unless a request names a valid key. Its signature covers the
// body, and so cannot be checked until that has been read.
func (d *Door) BodyLimit(head web.Head) web.BodyLimit {
	if d.node.HasKeys() && d.node.KeyWithID(sigv4.KeyID(head.Header)) == nil {
		return web.LimitWithoutKey
	}
	return bodyLimit
}

// Enter identifies the caller of a service, and counts the request.
func (d *Door) Enter(ctx *fasthttp.RequestCtx, service string) (access.Caller, error) {
	caller, err := d.gate.Identify(ctx, func() (*engine.Key, error) { return d.signer(ctx, service) })
	if err != nil {
		return caller, err
	}
	// A web page can make a browser GET any URL, and so run a Query action. Over plain
	// HTTP to an address that is not loopback, only User-Agent shows that a browser sent it.
	if caller.Key == nil && !ctx.IsPost() && bytes.HasPrefix(ctx.UserAgent(), []byte("Mozilla/")) {
		return caller, fault.New(fault.Forbidden, "a server without keys takes no %s action from a browser's GET", strings.ToUpper(service))
	}
	return caller, caller.Account.Admit()
}

func (d *Door) signer(ctx *fasthttp.RequestCtx, service string) (key *engine.Key, err error) {
	_, err = d.signatures.Verify(&ctx.Request, service, d.node.Clock().Wall(), func(id string) (secret, oldSecret string) {
		key = d.node.KeyWithID(id)
		if key == nil {
			return "", ""
		}
		return key.Secret(), key.OldSecret()
	})
	if refused, ok := errors.AsType[*sigv4.Error](err); ok {
		if sigv4.KeyID(&ctx.Request.Header) != "" {
			d.gate.SlowDown(ctx)
		}
		refusal := PlainKind(refused.Code, refused.Status).With("%s", refused.Message)
		refusal.Cause = fault.New(fault.Unauthenticated, "%s", refused.Code)
		return nil, refusal
	}
	return key, err
}

// NewRequestID gives a reply its id, and returns that.
func NewRequestID(ctx *fasthttp.RequestCtx) string {
	id := uuid.NewString()
	ctx.Response.Header.SetCanonical([]byte("x-amzn-RequestId"), []byte(id))
	return id
}

// SetRetryAfter tells a caller who is over its rate how long to wait.
func SetRetryAfter(ctx *fasthttp.RequestCtx, err error) {
	if capped, ok := errors.AsType[*fault.Error](err); ok && capped.Kind == fault.RateLimited {
		ctx.Response.Header.Set(fasthttp.HeaderRetryAfter, fmt.Sprint(capped.Max))
	}
}
