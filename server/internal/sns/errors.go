package sns

import (
	"slices"

	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/internal/aws"
)

var (
	invalidParameter   = aws.PlainKind("InvalidParameter", 400)
	invalidValue       = aws.PlainKind("ParameterValueInvalid", 400)
	invalidState       = aws.PlainKind("InvalidState", 400)
	invalidAction      = aws.PlainKind("InvalidAction", 400)
	tooManyTags        = aws.PlainKind("TagLimitExceeded", 400)
	batchTooLong       = aws.BatchKind("", "BatchRequestTooLong")
	unauthorized       = aws.PlainKind("AuthorizationError", 403)
	unknownKey         = aws.PlainKind("InvalidClientTokenId", 403)
	tooManyTopics      = aws.PlainKind("TopicLimitExceeded", 403)
	tooManySubscribers = aws.PlainKind("SubscriptionLimitExceeded", 403)
	notFound           = aws.PlainKind("NotFound", 404)
	noSuchResource     = aws.PlainKind("ResourceNotFound", 404)
	internalError      = aws.PlainKind("InternalError", 500)
	unavailable        = aws.PlainKind("ServiceUnavailable", 503)
)

// engineKinds are SNS's words for the engine's. A temporary refusal must be one that SDKs retry.
var engineKinds = aws.Kinds{
	fault.Invalid:              invalidParameter,
	fault.TooLarge:             invalidParameter,
	fault.RetentionLimit:       invalidParameter,
	fault.TopicNotFound:        notFound,
	fault.SubscriptionNotFound: notFound,
	fault.TopicLimit:           tooManyTopics,
	fault.QueueLimit:           tooManyTopics,
	fault.SubscriptionLimit:    tooManySubscribers,
	fault.Unauthenticated:      unknownKey,
	fault.Forbidden:            unauthorized,
	fault.Suspended:            unauthorized,
	fault.Blocked:              unauthorized,
	fault.SpoolNotFound:        unauthorized,
	fault.RateLimited:          aws.PlainKind("Throttled", 429),
	fault.MessageLimit:         unavailable,
	fault.StoredByteLimit:      unavailable,
	fault.DiskFull:             unavailable,
	fault.Unavailable:          unavailable,
	fault.Unconfirmed:          internalError,
}

// listenerKinds are for the refusals that come before any action, by their status.
var listenerKinds = map[int]aws.ErrorKind{401: unknownKey, 408: unavailable, 500: internalError, 503: unavailable}

func invalid(format string, args ...any) error { return invalidParameter.With(format, args...) }

// unless drops an error of one of the kinds, for the actions that take what is missing as gone.
func unless(err error, kinds ...fault.Kind) error {
	if slices.Contains(kinds, fault.KindOf(err)) {
		return nil
	}
	return err
}
