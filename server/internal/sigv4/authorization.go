package sigv4

import (
	"bytes"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/valyala/fasthttp"
)

const (
	algorithm  = "AWS4-HMAC-SHA256"
	terminator = "aws4_request"
	timeLayout = "20060102T150405Z"

	maxSkew         = 15 * time.Minute
	maxLinkSeconds  = 7 * 24 * 60 * 60
	maxRegionLength = 64 // Regions are kept in the key cache.
)

// authorization is what a request says about its own signature, none of it proven.
// Its byte slices may point into the header.
type authorization struct {
	keyID, scope  string
	signedHeaders []byte
	signature     []byte
	timestamp     string
	presigned     bool
	expires       string
}

// readAuthorization prefers the header to the query. KeyID and Verify both go through
// it, so they cannot name different keys.
func readAuthorization(header *fasthttp.RequestHeader, query url.Values) (authorization, error) {
	value := header.Peek(fasthttp.HeaderAuthorization)
	if fields, ok := bytes.CutPrefix(value, []byte(algorithm+" ")); ok {
		return fromHeader(fields, string(header.Peek("X-Amz-Date"))), nil
	}
	switch {
	case query.Get("X-Amz-Algorithm") == algorithm:
		return fromQuery(query), nil
	case len(value) > 0, query.Has("X-Amz-Algorithm"), query.Has("X-Amz-Signature"), query.Has("Signature"):
		return authorization{}, incomplete("the signing algorithm must be %s", algorithm)
	}
	return authorization{}, unsigned()
}

func fromHeader(fields []byte, timestamp string) authorization {
	c := authorization{timestamp: timestamp}
	for field := range bytes.SplitSeq(fields, []byte(",")) {
		switch name, value, _ := bytes.Cut(bytes.TrimSpace(field), []byte("=")); string(name) {
		case "Credential":
			c.keyID, c.scope, _ = strings.Cut(string(value), "/")
		case "SignedHeaders":
			c.signedHeaders = value
		case "Signature":
			c.signature = value
		}
	}
	return c
}

func fromQuery(query url.Values) authorization {
	c := authorization{
		signedHeaders: []byte(query.Get("X-Amz-SignedHeaders")),
		signature:     []byte(query.Get("X-Amz-Signature")),
		timestamp:     query.Get("X-Amz-Date"),
		presigned:     true,
		expires:       query.Get("X-Amz-Expires"),
	}
	c.keyID, c.scope, _ = strings.Cut(query.Get("X-Amz-Credential"), "/")
	return c
}

// check refuses an authorization that is malformed or out of date. It needs no secret.
func (c *authorization) check(header *fasthttp.RequestHeader, service string, now time.Time) error {
	if c.keyID == "" || len(c.signedHeaders) == 0 || len(c.signature) == 0 {
		return incomplete("a signed request must give Credential, SignedHeaders and Signature")
	}
	if err := c.checkSignedHeaders(header); err != nil {
		return err
	}
	if err := c.checkTime(now); err != nil {
		return err
	}
	return c.checkScope(service)
}

func (c *authorization) checkSignedHeaders(header *fasthttp.RequestHeader) error {
	if slices.ContainsFunc(c.signedHeaders, func(b byte) bool { return 'A' <= b && b <= 'Z' }) {
		return incomplete("SignedHeaders must be in lower case")
	}
	var previous []byte
	var signsHost, signsTarget bool
	for name := range bytes.SplitSeq(c.signedHeaders, []byte(";")) {
		// A small request could otherwise cause much hashing, by naming one long header many times.
		if bytes.Compare(name, previous) <= 0 {
			return incomplete("SignedHeaders must be sorted and without repeats")
		}
		previous = name
		signsHost = signsHost || string(name) == "host"
		signsTarget = signsTarget || string(name) == "x-amz-target"
	}
	if !signsHost {
		return incomplete("SignedHeaders must include host")
	}
	if !signsTarget && len(header.PeekAll("X-Amz-Target")) > 0 {
		return incomplete("SignedHeaders must include x-amz-target, which names the action")
	}
	return nil
}

func (c *authorization) checkTime(now time.Time) error {
	signedAt, ok := parseStamp(c.timestamp)
	if !ok {
		return incomplete("X-Amz-Date must be given, in the form %s", timeLayout)
	}
	lifetime := maxSkew
	if c.presigned {
		seconds, err := strconv.Atoi(c.expires)
		if err != nil || seconds < 1 || seconds > maxLinkSeconds {
			return incomplete("X-Amz-Expires must be from 1 to %d seconds", maxLinkSeconds)
		}
		lifetime = time.Duration(seconds) * time.Second
	}
	// SDKs detect that their clock is wrong by how these two messages begin.
	switch age := now.Sub(signedAt); {
	case age > lifetime:
		return mismatch("Signature expired: it was good until %s, and the server's time is %s", stamp(signedAt.Add(lifetime)), stamp(now))
	case age < -maxSkew:
		return mismatch("Signature not yet current: it is dated %s, and the server's time is %s", stamp(signedAt), stamp(now))
	}
	return nil
}

// parseStamp respells the time as RFC 3339, the one layout that package time parses quickly.
func parseStamp(s string) (t time.Time, ok bool) {
	if len(s) != len(timeLayout) {
		return t, false
	}
	err := t.UnmarshalText([]byte{
		s[0], s[1], s[2], s[3], '-', s[4], s[5], '-', s[6], s[7],
		s[8], s[9], s[10], ':', s[11], s[12], ':', s[13], s[14], s[15],
	})
	return t, err == nil
}

func stamp(t time.Time) string { return t.UTC().Format(timeLayout) }

func (c *authorization) checkScope(service string) error {
	date, rest, _ := strings.Cut(c.scope, "/")
	region, rest, _ := strings.Cut(rest, "/")
	scopedService, last, _ := strings.Cut(rest, "/")
	signedOn, _, _ := strings.Cut(c.timestamp, "T")
	switch {
	case last != terminator || len(region) > maxRegionLength:
		return incomplete("the Credential must be KEY/DATE/REGION/%s/%s, with a region of at most %d bytes", service, terminator, maxRegionLength)
	case scopedService != service:
		return mismatch("the Credential must be scoped to the service %s", service)
	case date != signedOn:
		return mismatch("the date in the Credential must be the day of X-Amz-Date")
	}
	return nil
}
