package client

import (
	"errors"
	"fmt"
)

// Error is the server's refusal of a call, which then changed nothing, unless
// the error also wraps ErrUnconfirmed.
type Error struct {
	Status int `json:"-"`
	// Kind is what to branch on, such as "stale_token". A 503 has none.
	Kind    string         `json:"kind,omitzero"`
	Message string         `json:"message"`
	Details map[string]any `json:"details,omitzero"`
}

func (e *Error) Error() string {
	if e.Kind == "" {
		return fmt.Sprintf("%d: %s", e.Status, e.Message)
	}
	return fmt.Sprintf("%d %s: %s", e.Status, e.Kind, e.Message)
}

// ErrUnconfirmed is wrapped by the error of a call that may or may not have
// taken effect. Any other error means that nothing changed.
var ErrUnconfirmed = errors.New("the outcome is unknown")

// KindOf returns the kind of the server's refusal, or "".
func KindOf(err error) string {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Kind
	}
	return ""
}
