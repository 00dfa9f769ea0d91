package aws

import (
	"errors"
	"fmt"

	"github.com/rs/zerolog"

	"github.com/bobbin-queue/bobbin/engine/fault"
)

// ErrorKind has two names: SDKs pick an exception by the shape, and show the code.
type ErrorKind struct {
	Shape, Code string
	Status      int
}

// PlainKind returns a kind whose two names are the same.
func PlainKind(name string, status int) ErrorKind { return ErrorKind{name, name, status} }

// Party says whose fault it is.
func (kind ErrorKind) Party() string {
	if kind.Status >= 500 {
		return "Receiver"
	}
	return "Sender"
}

// Refusal is an error as a service answers it.
type Refusal struct {
	ErrorKind
	Message string
	// Cause, unless it is nil, is the engine's word for it.
	Cause error
}

func (r *Refusal) Error() string { return r.Message }
func (r *Refusal) Unwrap() error { return r.Cause }

// With makes a refusal of the kind.
func (kind ErrorKind) With(format string, args ...any) *Refusal {
	return &Refusal{ErrorKind: kind, Message: fmt.Sprintf(format, args...)}
}

// Recast is for an action that means something of its own by one of the engine's kinds.
func Recast(err error, from fault.Kind, to ErrorKind) error {
	if fault.KindOf(err) == from {
		return to.With("%v", err)
	}
	return err
}

// Kinds is the one place where the engine's kinds meet a service's. It must have fault.Unconfirmed.
type Kinds map[fault.Kind]ErrorKind

// RefusalFor logs an error that has no kind, as that may name the server's files.
func (kinds Kinds) RefusalFor(err error, log *zerolog.Logger) *Refusal {
	if own, ok := errors.AsType[*Refusal](err); ok {
		return own
	}
	if kind, known := kinds[fault.KindOf(err)]; known {
		return kind.With("%v", err)
	}
	log.Error().Err(err).Msg("a request failed for a reason that has no kind")
	return kinds[fault.Unconfirmed].With("the request may or may not have taken effect; see the server's log")
}

func invalid(format string, args ...any) error { return fault.New(fault.Invalid, format, args...) }
