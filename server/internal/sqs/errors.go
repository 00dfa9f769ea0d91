package sqs

import (
	"errors"
	"fmt"

	"github.com/bobbin-queue/bobbin/engine/fault"
)

// errorKind has two names: SDKs pick an exception by the shape, and show the code.
type errorKind struct {
	shape, code string
	status      int
}

const legacyPrefix = "AWS.SimpleQueueService."

func plainKind(shape string, status int) errorKind { return errorKind{shape, shape, status} }

func legacyKind(shape string, status int) errorKind {
	return errorKind{shape, legacyPrefix + shape, status}
}

var (
	invalidParameter = errorKind{"InvalidParameterValueException", "InvalidParameterValue", 400}
	missingParameter = errorKind{"MissingRequiredParameterException", "MissingParameter", 400}
	noSuchQueue      = errorKind{"QueueDoesNotExist", legacyPrefix + "NonExistentQueue", 400}
	queueNameExists  = errorKind{"QueueNameExists", "QueueAlreadyExists", 400}

	deletedRecently = legacyKind("QueueDeletedRecently", 400)
	purgeInProgress = legacyKind("PurgeQueueInProgress", 403)
	emptyBatch      = legacyKind("EmptyBatchRequest", 400)
	tooManyEntries  = legacyKind("TooManyEntriesInBatchRequest", 400)
	repeatedEntryID = legacyKind("BatchEntryIdsNotDistinct", 400)
	invalidEntryID  = legacyKind("InvalidBatchEntryId", 400)
	batchTooLong    = legacyKind("BatchRequestTooLong", 400)

	invalidAction         = plainKind("InvalidAction", 400)
	invalidAttributeName  = plainKind("InvalidAttributeName", 400)
	invalidAttributeValue = plainKind("InvalidAttributeValue", 400)
	invalidContents       = plainKind("InvalidMessageContents", 400)
	accessDenied          = plainKind("AccessDenied", 403)
	unknownKey            = plainKind("InvalidClientTokenId", 403)
	throttled             = plainKind("RequestThrottled", 403)
	overLimit             = plainKind("OverLimit", 403)
	invalidAddress        = plainKind("InvalidAddress", 404)
	invalidReceipt        = plainKind("ReceiptHandleIsInvalid", 404)
	resourceNotFound      = plainKind("ResourceNotFoundException", 404)
	internalFailure       = plainKind("InternalFailure", 500)
	serviceUnavailable    = plainKind("ServiceUnavailable", 503)
)

// engineKinds is the one place where the engine's kinds meet SQS's. An action
// that means something else by one says so with recast.
//
// A temporary refusal must be one that SDKs retry: a 5xx, or the code
// RequestThrottled. A full disk or spool is temporary, as workers delete messages.
var engineKinds = map[fault.Kind]errorKind{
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

type refusal struct {
	errorKind
	message string
}

func (r *refusal) Error() string { return r.message }

func (kind errorKind) with(format string, args ...any) *refusal {
	return &refusal{kind, fmt.Sprintf(format, args...)}
}

// party says whose fault it is.
func (kind errorKind) party() string {
	if kind.status >= 500 {
		return "Receiver"
	}
	return "Sender"
}

func recast(err error, from fault.Kind, to errorKind) error {
	if fault.KindOf(err) == from {
		return to.with("%v", err)
	}
	return err
}

func (api *API) refusalFor(err error) *refusal {
	if own, ok := errors.AsType[*refusal](err); ok {
		return own
	}
	if kind, known := engineKinds[fault.KindOf(err)]; known {
		return kind.with("%v", err)
	}
	api.log.Error().Err(err).Msg("an SQS request failed for a reason that has no kind")
	return internalFailure.with("the request may or may not have taken effect; see the server's log")
}

func required(name string) error { return missingParameter.with("the request must give %s", name) }

// within returns a number that was given, or otherwise.
func within(name string, given *int, low, high, otherwise int) (int, error) {
	if given == nil {
		return otherwise, nil
	}
	if *given < low || *given > high {
		return 0, invalidParameter.with("%s must be %d to %d, not %d", name, low, high, *given)
	}
	return *given, nil
}
