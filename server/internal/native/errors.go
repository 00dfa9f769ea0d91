package native

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/client"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

// wireErrors is the one place where the engine's kinds meet the API's.
var wireErrors = map[fault.Kind]struct {
	status int
	kind   string
}{
	fault.Invalid:              {400, "invalid_request"},
	fault.InvalidToken:         {400, "invalid_token"},
	fault.DedupDisabled:        {400, "dedup_disabled"},
	fault.Unauthenticated:      {401, "unauthenticated"},
	fault.Suspended:            {402, "account_suspended"},
	fault.Blocked:              {403, "account_blocked"},
	fault.Forbidden:            {403, "forbidden"},
	fault.DeadLetterDenied:     {403, "dead_letter_denied"},
	fault.SpoolLimit:           {403, "spool_limit"},
	fault.ReplicaLimit:         {403, "replica_limit"},
	fault.NodeNotFound:         {404, "node_not_found"},
	fault.QueueLimit:           {403, "queue_limit"},
	fault.RetentionLimit:       {403, "retention_limit"},
	fault.AccountNotFound:      {404, "account_not_found"},
	fault.KeyNotFound:          {404, "key_not_found"},
	fault.SpoolNotFound:        {404, "spool_not_found"},
	fault.QueueNotFound:        {404, "queue_not_found"},
	fault.ScheduleNotFound:     {404, "schedule_not_found"},
	fault.TopicNotFound:        {404, "topic_not_found"},
	fault.SubscriptionNotFound: {404, "subscription_not_found"},
	fault.TopicExists:          {409, "topic_exists"},
	fault.SubscriptionExists:   {409, "subscription_exists"},
	fault.TopicLimit:           {403, "topic_limit"},
	fault.SubscriptionLimit:    {403, "subscription_limit"},
	fault.MessageNotFound:      {404, "message_not_found"},
	fault.AccountExists:        {409, "account_exists"},
	fault.SpoolExists:          {409, "spool_exists"},
	fault.QueueExists:          {409, "queue_exists"},
	fault.QueueDraining:        {409, "queue_deleting"},
	fault.NotFailed:            {409, "not_failed"},
	fault.DedupClaimed:         {409, "dedup_claimed"},
	fault.HistoryDisabled:      {409, "history_disabled"},
	fault.ConsentNeeded:        {409, "consent_needed"},
	fault.NotKept:              {410, "not_kept"},
	fault.StaleToken:           {410, "stale_token"},
	fault.QueueReplaced:        {412, "queue_replaced"},
	fault.TooLarge:             {413, "payload_too_large"},
	fault.KeyReused:            {422, "idempotency_key_reused"},
	fault.RateLimited:          {429, "rate_limited"},
	fault.Unconfirmed:          {500, "operation_unconfirmed"},
	fault.Unavailable:          {503, ""},
	fault.MessageLimit:         {507, "spool_full"},
	fault.StoredByteLimit:      {507, "spool_full"},
	fault.DiskFull:             {507, "spool_full"},
}

// listenerKinds name the refusals that come before any route.
var listenerKinds = map[int]string{
	400: "invalid_request", 401: "unauthenticated", 404: "not_found", 405: "method_not_allowed", 408: "invalid_request",
	413: "payload_too_large", 431: "invalid_request", 500: "operation_unconfirmed",
}

func details(refusal *fault.Error) map[string]any {
	switch refusal.Kind {
	case fault.QueueLimit, fault.SpoolLimit, fault.ReplicaLimit, fault.TopicLimit, fault.SubscriptionLimit:
		return map[string]any{"max": refusal.Max}
	case fault.RetentionLimit:
		return map[string]any{"maxSeconds": refusal.Max}
	case fault.QueueNotFound:
		return map[string]any{"queue": refusal.Subject}
	case fault.TopicNotFound:
		return map[string]any{"topic": refusal.Subject}
	case fault.DedupClaimed:
		return map[string]any{"id": refusal.Subject}
	case fault.QueueReplaced:
		return map[string]any{"uid": refusal.Subject}
	case fault.ConsentNeeded:
		return map[string]any{"drops": refusal.Subject}
	case fault.MessageLimit:
		return map[string]any{"limit": "messages", "max": refusal.Max}
	case fault.StoredByteLimit, fault.DiskFull:
		return map[string]any{"limit": "dataBytes", "max": refusal.Max}
	}
	return nil
}

// unknownHeader cuts the name short, as clients read only 4 KiB of an error.
func unknownHeader(name []byte) error {
	shown := fmt.Sprintf("%.128s", name)
	return &client.Error{
		Status: fasthttp.StatusBadRequest, Kind: "unknown_header",
		Message: "this route does not take the header " + shown, Details: map[string]any{"header": shown},
	}
}

// Fail answers with an error.
func (api *API) Fail(ctx *fasthttp.RequestCtx, err error) {
	relayed := web.RelayIfNotPrimary(ctx, err)
	if relayed {
		return
	}
	ctx.Response.Reset()
	if refusal, ok := errors.AsType[*fault.Error](err); ok && refusal.Kind == fault.RateLimited {
		ctx.Response.Header.Set(fasthttp.HeaderRetryAfter, fmt.Sprint(refusal.Max))
	}
	writeError(ctx, api.errorShape(err))
}

func (api *API) errorShape(err error) *client.Error {
	if reply, ok := errors.AsType[*client.Error](err); ok {
		return reply
	}
	refusal, _ := errors.AsType[*fault.Error](err)
	wire, known := wireErrors[fault.KindOf(err)]
	if !known {
		api.log.Error().Err(err).Msg("a request failed for a reason that has no kind")
		wire, refusal = wireErrors[fault.Unconfirmed], fault.New(fault.Unconfirmed, "the request may or may not have taken effect; see the server's log")
	}
	return &client.Error{Status: wire.status, Kind: wire.kind, Message: refusal.Message, Details: details(refusal)}
}

// Refuse implements web.FrontEnd.
func (*API) Refuse(ctx *fasthttp.RequestCtx, status int, message string) {
	writeError(ctx, &client.Error{Status: status, Kind: listenerKinds[status], Message: message})
}

func writeError(ctx *fasthttp.RequestCtx, reply *client.Error) {
	switch reply.Status {
	case fasthttp.StatusServiceUnavailable:
		ctx.Response.Header.Set(fasthttp.HeaderRetryAfter, "1")
	case fasthttp.StatusUnauthorized:
		ctx.Response.Header.Set(fasthttp.HeaderWWWAuthenticate, "Bearer")
	}
	kind := cmp.Or(reply.Kind, "unavailable")
	// This header tells a client that the error is Bobbin's own. A proxy's 503 can
	// look the same, and does not prove that nothing changed.
	ctx.Response.Header.Set("Bobbin-Error", kind)
	web.Refused(ctx, "native", reply.Status, kind)
	web.WriteJSON(ctx, reply.Status, reply)
}
