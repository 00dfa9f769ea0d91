package push

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin-queue/bobbin/engine/settings"
)

const (
	// maxReplyBytes bounds a reply's head, and what is read of its body.
	maxReplyBytes = 64 << 10
	// keptReplyBytes is how much of a failure's body goes into its error.
	keptReplyBytes = 512
	// shortestSecret keeps a value such as "1" from being hidden wherever it turns up.
	shortestSecret = 4
)

// Result is how a call ended.
type Result struct {
	// Status is 0 if there was no reply.
	Status int
	// Error is empty for a 2xx. It holds no secret.
	Error string
	// RetryAfter is nil unless the reply gave one.
	RetryAfter *time.Duration
}

// Succeeded reports whether the reply was a 2xx.
func (r Result) Succeeded() bool { return r.Status >= 200 && r.Status < 300 }

// wasTaken is false if the receiver is down or overloaded. Any other failure may be this one message's.
func (r Result) wasTaken() bool {
	switch r.Status {
	case 0, http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return false
	}
	return true
}

// call goes straight to the transport, which follows no redirect.
func (p *Pusher) call(form Form, job *Job) Result {
	ctx, cancel := context.WithTimeout(p.calling, job.Target.Push.Timeout)
	defer cancel()
	request, err := newRequest(ctx, form, job)
	if err != nil {
		return Result{Error: "the request could not be made: " + err.Error()}
	}
	reply, err := p.transport().RoundTrip(request)
	if errors.Is(err, context.DeadlineExceeded) {
		return Result{Error: fmt.Sprintf("no reply within %s", job.Target.Push.Timeout)}
	} else if err != nil {
		return Result{Error: withoutSecrets(err.Error(), request, job)}
	}
	defer reply.Body.Close()
	result := Result{Status: reply.StatusCode, RetryAfter: parseRetryAfter(reply.Header.Get("Retry-After"), job.Now)}
	body := io.LimitReader(reply.Body, maxReplyBytes)
	if result.Succeeded() {
		_, _ = io.Copy(io.Discard, body) // That keeps the connection for the next call.
		return result
	}
	text, _ := io.ReadAll(body) // The status stands, even if the body breaks off.
	shown := withoutSecrets(string(text), request, job)
	result.Error = strings.TrimSpace(fmt.Sprintf("HTTP %d %s", reply.StatusCode, strings.ToValidUTF8(shown[:min(len(shown), keptReplyBytes)], "")))
	return result
}

func newRequest(ctx context.Context, form Form, job *Job) (*http.Request, error) {
	header, body, err := form.Request(job)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, job.Target.Push.URL, bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("its URL is malformed") // The error would quote it.
	}
	request.Header = header
	// The mere key lets net/http try again on a kept connection that turns out to be closed. It is not sent.
	if _, given := header["Idempotency-Key"]; !given {
		header["Idempotency-Key"] = nil
	}
	if user := request.URL.User; user != nil && header.Get("Authorization") == "" {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	return request, nil
}

// withoutSecrets hides the credentials that a receiver may have echoed.
func withoutSecrets(text string, request *http.Request, job *Job) string {
	secrets := []string{job.Target.Push.Secret, base64.StdEncoding.EncodeToString(job.Target.Push.Key())}
	for _, value := range job.Target.Push.HeaderMap() {
		secrets = append(secrets, value)
	}
	for name, values := range request.Header {
		if settings.NamesCredential(name) {
			secrets = append(secrets, values...)
		}
	}
	password, hasPassword := request.URL.User.Password()
	if !hasPassword {
		password = request.URL.User.Username()
	}
	secrets = append(secrets, password)
	for pair := range strings.SplitSeq(request.URL.RawQuery, "&") {
		name, value, named := strings.Cut(pair, "=")
		if !named {
			value = name
		}
		if !named || settings.NamesCredential(name) {
			decoded, _ := url.QueryUnescape(value)
			secrets = append(secrets, value, decoded)
		}
	}
	for _, secret := range secrets {
		_, afterScheme, _ := strings.Cut(secret, " ") // As in "Bearer TOKEN".
		for _, part := range []string{secret, afterScheme} {
			if len(part) >= shortestSecret {
				text = strings.ReplaceAll(text, part, settings.Hidden)
			}
		}
	}
	return text
}

// parseRetryAfter takes seconds or a date.
func parseRetryAfter(value string, now time.Time) *time.Duration {
	if value == "" {
		return nil
	}
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return new(min(time.Duration(seconds)*time.Second, settings.MaxDelay))
	}
	if at, err := http.ParseTime(value); err == nil {
		return new(min(max(at.Sub(now), 0), settings.MaxDelay))
	}
	return nil
}
