// Package fault gives every error of the engine a kind to branch on.
//
// Every kind but Unconfirmed guarantees that the call changed nothing.
package fault

import (
	"errors"
	"fmt"
)

// Kind says why a call failed.
type Kind string

// The kinds. Later releases may add more.
const (
	Invalid              Kind = "invalid"            // an argument is malformed or out of range
	TooLarge             Kind = "too large"          // a payload or batch is over its limit
	InvalidToken         Kind = "invalid token"      // not a lease, or not a handle, of this spool
	StaleToken           Kind = "stale token"        // the lease or handle no longer applies
	Unauthenticated      Kind = "unauthenticated"    // the key is missing, wrong or revoked
	Forbidden            Kind = "forbidden"          // the key may not do that
	Suspended            Kind = "suspended"          // the account is
	Blocked              Kind = "blocked"            // the account is
	RateLimited          Kind = "rate limited"       // Max is the seconds to wait
	AccountNotFound      Kind = "account not found"  // no account has the name
	AccountExists        Kind = "account exists"     // an account has the name or number already
	KeyNotFound          Kind = "key not found"      // the account has no key with the id
	SpoolNotFound        Kind = "spool not found"    // no spool has the name
	SpoolExists          Kind = "spool exists"       // a spool has the name already
	QueueNotFound        Kind = "queue not found"    // Subject is the queue's name
	QueueExists          Kind = "queue exists"       // a queue has the name already
	QueueDraining        Kind = "queue draining"     // the queue takes no more messages
	QueueReplaced        Kind = "queue replaced"     // Subject is the current queue's UID
	NotFailed            Kind = "not failed"         // only a failed message can be recovered
	Held                 Kind = "held"               // another receiver has the message
	DeadLetterDenied     Kind = "dead letter denied" // the dead-letter queue's policy does not admit that source
	DedupDisabled        Kind = "dedup disabled"     // the queue has no dedup window
	DedupClaimed         Kind = "dedup claimed"      // Subject is the id of the key's holder
	KeyReused            Kind = "key reused"         // the idempotency key was first sent with other messages
	ConsentNeeded        Kind = "consent needed"     // the change would drop messages or copies, which the message counts
	TooSoon              Kind = "too soon"           // the queue was deleted or purged within the cool-down
	ScheduleNotFound     Kind = "schedule not found"
	TopicNotFound        Kind = "topic not found" // Subject is the topic's name
	TopicExists          Kind = "topic exists"
	TopicLimit           Kind = "topic limit" // Max is the spool's cap on topics
	SubscriptionNotFound Kind = "subscription not found"
	SubscriptionExists   Kind = "subscription exists" // another has the URL
	SubscriptionLimit    Kind = "subscription limit"  // Max is the cap that was reached
	MessageNotFound      Kind = "message not found"   // the queue never had a message with the id
	HistoryDisabled      Kind = "history disabled"    // the spool's settings keep no history, or no payloads in it
	NotKept              Kind = "not kept"            // history does not cover the position or the time
	SpoolLimit           Kind = "spool limit"         // Max is the account's or the node's cap on spools
	QueueLimit           Kind = "queue limit"         // Max is the spool's cap on queues
	RetentionLimit       Kind = "retention limit"     // Max is the cap in seconds
	MessageLimit         Kind = "message limit"       // Max is the spool's cap on stored messages
	StoredByteLimit      Kind = "stored byte limit"   // Max is the spool's cap on payload bytes
	DiskFull             Kind = "disk full"           // Max is the payload bytes that the spool holds
	ReplicaLimit         Kind = "replica limit"       // Max is the plan's cap on a spool's replicas
	NodeNotFound         Kind = "node not found"      // the cluster has no node of the name
	NotPrimary           Kind = "not primary"         // another node serves the spool, or none does yet
	Unavailable          Kind = "unavailable"         // try again later
	Unconfirmed          Kind = "unconfirmed"         // the change may or may not be durable
)

// Error is a refusal, or a change whose outcome is unknown.
type Error struct {
	Kind Kind
	// Message is for people, and never holds a token or a payload.
	Message string
	// Subject and Max are set for the kinds that say so.
	Subject string
	Max     int64
}

func (e *Error) Error() string { return e.Message }

// New makes an error of a kind.
func New(kind Kind, format string, args ...any) *Error {
	return &Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// About sets the error's Subject.
func (e *Error) About(subject string) *Error {
	e.Subject = subject
	return e
}

// WithMax sets the error's Max.
func (e *Error) WithMax(limit int64) *Error {
	e.Max = limit
	return e
}

// KindOf returns the kind of err, or "" if it has none.
func KindOf(err error) Kind {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Kind
	}
	return ""
}
