package sigv4

import (
	"fmt"

	"github.com/valyala/fasthttp"
)

// Error is a refusal in the terms of SQS. Its message repeats no text from the
// request, where a misconfigured client may have put its secret.
type Error struct {
	Code    string
	Status  int
	Message string
}

func (e *Error) Error() string { return e.Code + ": " + e.Message }

func unsigned() error {
	return &Error{"MissingAuthenticationToken", fasthttp.StatusForbidden, "the request is not signed; sign it with AWS Signature Version 4"}
}

func unknownKey() error {
	return &Error{"InvalidClientTokenId", fasthttp.StatusForbidden, "the server does not know the access key id"}
}

func incomplete(format string, args ...any) error {
	return &Error{"IncompleteSignature", fasthttp.StatusBadRequest, fmt.Sprintf(format, args...)}
}

func mismatch(format string, args ...any) error {
	return &Error{"SignatureDoesNotMatch", fasthttp.StatusForbidden, fmt.Sprintf(format, args...)}
}
