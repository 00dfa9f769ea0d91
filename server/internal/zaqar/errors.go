package zaqar

import (
	"errors"
	"fmt"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// statuses is the one place where the engine's kinds meet Zaqar's. It has no 413,
// 429 or 507, which the Python client would take for success.
var statuses = map[fault.Kind]int{
	fault.Invalid:              400,
	fault.TooLarge:             400,
	fault.StaleToken:           400,
	fault.Unauthenticated:      401,
	fault.Forbidden:            403,
	fault.Suspended:            403,
	fault.Blocked:              403,
	fault.AccountNotFound:      403,
	fault.DeadLetterDenied:     403,
	fault.Held:                 403,
	fault.SpoolLimit:           403,
	fault.QueueLimit:           403,
	fault.RetentionLimit:       403,
	fault.SpoolNotFound:        404,
	fault.QueueNotFound:        404,
	fault.SubscriptionNotFound: 404,
	fault.SubscriptionExists:   409,
	fault.SubscriptionLimit:    403,
	fault.QueueDraining:        409,
	fault.Unconfirmed:          500,
	fault.RateLimited:          503,
	fault.Unavailable:          503,
	fault.MessageLimit:         503,
	fault.StoredByteLimit:      503,
	fault.DiskFull:             503,
}

type refusal struct {
	status             int
	description, allow string
	// cause is nil unless the audit log is to know more than the client is told.
	cause error
}

func (r *refusal) Unwrap() error { return r.cause }

func (r *refusal) Error() string { return r.description }

func refuse(status int, format string, args ...any) error {
	return &refusal{status: status, description: fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) error {
	return refuse(fasthttp.StatusBadRequest, format, args...)
}

// missing reports that the queue, or its whole project, does not exist.
func missing(err error) bool {
	kind := fault.KindOf(err)
	return kind == fault.QueueNotFound || kind == fault.SpoolNotFound
}

// unlessMissing is for the many routes that take a missing queue for an empty one.
func unlessMissing(err error) error {
	if missing(err) {
		return nil
	}
	return err
}

func (api *API) fail(ctx *fasthttp.RequestCtx, err error) {
	relayed := web.RelayIfNotPrimary(ctx, err)
	if relayed {
		return
	}
	ctx.Response.Reset()
	if own, ok := errors.AsType[*refusal](err); ok {
		api.Refuse(ctx, own.status, own.description)
		if own.allow != "" {
			ctx.Response.Header.Set(fasthttp.HeaderAllow, own.allow)
		}
		return
	}
	status, known := statuses[fault.KindOf(err)]
	if !known {
		api.log.Error().Err(err).Msg("a Zaqar request failed for a reason that has no kind")
		status, err = fasthttp.StatusInternalServerError, errors.New("the request may or may not have taken effect; see the server's log")
	}
	api.Refuse(ctx, status, err.Error())
}

// Refuse implements web.FrontEnd.
func (*API) Refuse(ctx *fasthttp.RequestCtx, status int, message string) {
	switch status {
	case fasthttp.StatusRequestEntityTooLarge, fasthttp.StatusRequestTimeout:
		status = fasthttp.StatusBadRequest
	case fasthttp.StatusServiceUnavailable:
		ctx.Response.Header.Set(fasthttp.HeaderRetryAfter, "1")
	}
	web.Refused(ctx, "zaqar", status, fasthttp.StatusMessage(status))
	web.WriteJSON(ctx, status, map[string]string{"title": fasthttp.StatusMessage(status), "description": message})
}
