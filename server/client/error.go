package client

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"

	"github.com/go-json-experiment/json"
	"github.com/valyala/fasthttp"
)

// Error is a reply whose status is not 2xx. The call changed nothing, unless
// the error also wraps ErrUnconfirmed.
type Error struct {
	Status int `json:"-"`
	// Kind is what to branch on, such as "stale_token". A 503 has none.
	Kind    string         `json:"kind,omitzero"`
	Message string         `json:"message"`
	Details map[string]any `json:"details,omitzero"`
	// FromProxy is set if the reply is not Bobbin's own. It then has no Kind,
	// and its Status says nothing of what Bobbin did.
	FromProxy bool `json:"-"`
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

// errorHeader marks an error as Bobbin's own. A 503 has no other such mark: its
// body has only a message, just as the bodies of several gateways do.
const errorHeader = "Bobbin-Error"

var kindPattern = regexp.MustCompile(`^[a-z_]+$`)

// readError reads a reply whose status is not 2xx.
func readError(reply *fasthttp.Response) *Error {
	refusal := &Error{Status: reply.StatusCode()}
	err := json.Unmarshal(reply.Body(), refusal)
	marked := len(reply.Header.Peek(errorHeader)) > 0 || kindPattern.MatchString(refusal.Kind)
	if err == nil && marked {
		return refusal
	}
	return &Error{
		Status:    reply.StatusCode(),
		Message:   fmt.Sprintf("the reply is not Bobbin's, but perhaps a proxy's: %.200q", reply.Body()),
		FromProxy: true,
	}
}

// transient reports whether the status invites another attempt.
func (e *Error) transient() bool {
	switch e.Status {
	case http.StatusRequestTimeout, http.StatusTooManyRequests:
		return true
	case http.StatusInsufficientStorage:
		return false
	}
	return e.Status >= http.StatusInternalServerError
}

// changedNothing reports whether the reply proves that the request had no effect.
// A proxy can answer with any status after it has passed the request on.
func (e *Error) changedNothing() bool {
	if e.FromProxy {
		return false
	}
	return e.Status < http.StatusInternalServerError ||
		e.Status == http.StatusServiceUnavailable || e.Status == http.StatusInsufficientStorage
}
