package sqs

import (
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/internal/aws"
)

const legacyPrefix = "AWS.SimpleQueueService."

func legacyKind(shape string, status int) aws.ErrorKind {
	return aws.ErrorKind{Shape: shape, Code: legacyPrefix + shape, Status: status}
}

var (
	invalidParameter = aws.ErrorKind{Shape: "InvalidParameterValueException", Code: "InvalidParameterValue", Status: 400}
	missingParameter = aws.ErrorKind{Shape: "MissingRequiredParameterException", Code: "MissingParameter", Status: 400}
	noSuchQueue      = aws.ErrorKind{Shape: "QueueDoesNotExist", Code: legacyPrefix + "NonExistentQueue", Status: 400}
	queueNameExists  = aws.ErrorKind{Shape: "QueueNameExists", Code: "QueueAlreadyExists", Status: 400}

	deletedRecently = legacyKind("QueueDeletedRecently", 400)
	purgeInProgress = legacyKind("PurgeQueueInProgress", 403)
	batchTooLong    = legacyKind("BatchRequestTooLong", 400)

	invalidAction         = aws.PlainKind("InvalidAction", 400)
	invalidAttributeName  = aws.PlainKind("InvalidAttributeName", 400)
	invalidAttributeValue = aws.PlainKind("InvalidAttributeValue", 400)
	invalidContents       = aws.PlainKind("InvalidMessageContents", 400)
	accessDenied          = aws.PlainKind("AccessDenied", 403)
	unknownKey            = aws.PlainKind("InvalidClientTokenId", 403)
	throttled             = aws.PlainKind("RequestThrottled", 403)
	overLimit             = aws.PlainKind("OverLimit", 403)
	invalidAddress        = aws.PlainKind("InvalidAddress", 404)
	invalidReceipt        = aws.PlainKind("ReceiptHandleIsInvalid", 404)
	resourceNotFound      = aws.PlainKind("ResourceNotFoundException", 404)
	internalFailure       = aws.PlainKind("InternalFailure", 500)
	serviceUnavailable    = aws.PlainKind("ServiceUnavailable", 503)
)

// engineKinds are SQS's words for the engine's. A temporary refusal must be one that SDKs retry: a 5xx, or the code
// RequestThrottled. A full disk or spool is temporary, as workers delete messages.
var engineKinds = aws.Kinds{
	fault.Invalid:          invalidParameter,
	fault.TooLarge:         invalidParameter,
	fault.StaleToken:       invalidParameter,
	fault.DeadLetterDenied: invalidParameter,
	fault.DedupDisabled:    invalidParameter,
	fault.InvalidToken:     invalidReceipt,
	fault.QueueNotFound:    noSuchQueue,
	fault.QueueDraining:    noSuchQueue,
	fault.TooSoon:          deletedRecently,
	fault.QueueLimit:       overLimit,
	fault.RetentionLimit:   overLimit,
	fault.MessageLimit:     serviceUnavailable,
	fault.StoredByteLimit:  serviceUnavailable,
	fault.DiskFull:         serviceUnavailable,
	fault.Unauthenticated:  unknownKey,
	fault.Forbidden:        accessDenied,
	fault.Suspended:        accessDenied,
	fault.Blocked:          accessDenied,
	fault.SpoolNotFound:    accessDenied,
	fault.RateLimited:      throttled,
	fault.Unavailable:      serviceUnavailable,
	fault.Unconfirmed:      internalFailure,
}

func (api *API) refusalFor(err error) *aws.Refusal { return engineKinds.RefusalFor(err, &api.log) }

func required(name string) error { return missingParameter.With("the request must give %s", name) }

// within returns a number that was given, or otherwise.
func within(name string, given *int, low, high, otherwise int) (int, error) {
	if given == nil {
		return otherwise, nil
	}
	if *given < low || *given > high {
		return 0, invalidParameter.With("%s must be %d to %d, not %d", name, low, high, *given)
	}
	return *given, nil
}
