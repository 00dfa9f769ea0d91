package settings

import (
	"crypto/rand"
	"encoding/base64"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/net/http/httpguts"

	"github.com/bobbin-queue/bobbin/engine/fault"
)

// Push has a server post each of a queue's messages to a URL. The zero value is off.
type Push struct {
	URL string
	// Secret signs the requests: "whsec_", and then 24 to 64 bytes in base64.
	Secret string
	// Headers go with every request. They are a JSON object, or empty.
	Headers string
	// Concurrency and Timeout are 0 for DefaultPushConcurrency and DefaultPushTimeout.
	Concurrency int
	Timeout     time.Duration
	// Held stops the pushes. A restore sets it, so that an old backlog is not sent again unasked.
	Held bool
}

// The defaults and bounds of a Push.
const (
	DefaultPushConcurrency = 32
	DefaultPushTimeout     = 30 * time.Second

	maxPushConcurrency = 1000
	maxPushTimeout     = 15 * time.Minute
	maxURLBytes        = 2048
	maxPushHeaders     = 32
	maxPushHeaderBytes = 8 << 10

	secretPrefix = "whsec_"
)

// NewPushSecret returns a random one.
func NewPushSecret() string {
	key := make([]byte, 32)
	_, _ = rand.Read(key) // It never fails.
	return secretPrefix + base64.StdEncoding.EncodeToString(key)
}

// Key returns the bytes that the secret stands for, or nil if it is malformed.
func (p Push) Key() []byte {
	encoded, found := strings.CutPrefix(p.Secret, secretPrefix)
	key, err := base64.StdEncoding.DecodeString(encoded)
	if !found || err != nil || len(key) < 24 || len(key) > 64 {
		return nil
	}
	return key
}

// HeaderMap returns nil if there are no headers, or they are malformed.
func (p Push) HeaderMap() (headers map[string]string) {
	if json.Unmarshal([]byte(p.Headers), &headers) != nil {
		return nil
	}
	return headers
}

// SetHeaders replaces the headers.
func (p *Push) SetHeaders(headers map[string]string) {
	p.Headers = ""
	if len(headers) > 0 {
		encoded, _ := json.Marshal(headers, json.Deterministic(true)) // What is not UTF-8 is then refused as malformed.
		p.Headers = string(encoded)
	}
}

// Check refuses a push that no queue can have. It quotes no value, as any may be a secret.
func (p Push) Check() error {
	switch {
	case p == Push{}:
		return nil
	case CheckURL(p.URL) != nil:
		return CheckURL(p.URL)
	case p.Key() == nil:
		return outOfRange("the secret of a push", "must be whsec_ and then 24 to 64 bytes in base64")
	case p.Concurrency < 0 || p.Concurrency > maxPushConcurrency:
		return outOfRange("the concurrency of a push", "must be 1 to 1000")
	case p.Timeout < 0 || p.Timeout > maxPushTimeout:
		return outOfRange("the timeout of a push", "must be 1 to 900 seconds")
	case p.Headers != "" && p.HeaderMap() == nil:
		return outOfRange("the headers of a push", "must be a JSON object of strings")
	}
	return CheckPushHeaders(p.HeaderMap())
}

// CheckURL refuses one that cannot be pushed to. Where it may lead is for the server to say.
func CheckURL(text string) error {
	parsed, err := url.Parse(text)
	if err != nil || len(text) > maxURLBytes || (parsed.Scheme != "http" && parsed.Scheme != "https") || parsed.Hostname() == "" {
		return fault.New(fault.Invalid, "the URL must start with http:// or https:// and a host, and have at most %d bytes (fixed bound, scope: URL)", maxURLBytes)
	}
	return nil
}

// ownHeaders frame a request, choose its target or sign it.
var ownHeaders = []string{
	"connection", "content-length", "expect", "host", "keep-alive", "proxy-authorization", "proxy-connection", "te", "trailer",
	"transfer-encoding", "upgrade", "webhook-id", "webhook-signature", "webhook-timestamp",
}

// CheckPushHeaders refuses headers that could change what a request is, or where it goes.
func CheckPushHeaders(headers map[string]string) error {
	bytes := 0
	for name, value := range headers {
		bytes += len(name) + len(value)
		switch {
		case !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value):
			return fault.New(fault.Invalid, "the header %.80q has a name or a value that HTTP does not allow", name)
		case slices.Contains(ownHeaders, strings.ToLower(name)):
			return fault.New(fault.Invalid, "the header %q is the server's to set", name)
		}
	}
	if len(headers) > maxPushHeaders || bytes > maxPushHeaderBytes {
		return fault.New(fault.Invalid, "a push has at most %d headers, of %d bytes together (fixed bound, scope: queue)", maxPushHeaders, maxPushHeaderBytes)
	}
	return nil
}

// Hidden stands in a URL for what is never shown.
const Hidden = "****"

// credentialWords are what the names of parameters and headers that hold credentials have in them.
var credentialWords = []string{"auth", "code", "cookie", "credential", "jwt", "key", "pass", "pwd", "secret", "session", "sig", "token"}

// NamesCredential reports whether the value of a parameter or a header is likely to be a secret.
func NamesCredential(name string) bool {
	return slices.ContainsFunc(credentialWords, func(word string) bool { return strings.Contains(strings.ToLower(name), word) })
}

// RedactURL hides a URL's credentials: its password, a user name that has none, and each
// part of its query that has no name or that NamesCredential. The rest stays as it was written.
func RedactURL(text string) string {
	scheme, rest, _ := strings.Cut(text, "://")
	end := strings.IndexAny(rest+"/", "/?#")
	authority, rest := rest[:end], rest[end:]
	if at := strings.LastIndexByte(authority, '@'); at >= 0 {
		authority = authority[:strings.IndexByte(authority[:at], ':')+1] + Hidden + authority[at:]
	}
	path, query, hasQuery := strings.Cut(rest, "?")
	if !hasQuery {
		return scheme + "://" + authority + path
	}
	pairs := strings.Split(query, "&")
	for i, pair := range pairs {
		if name, _, named := strings.Cut(pair, "="); named && NamesCredential(name) {
			pairs[i] = name + "=" + Hidden
		} else if !named && pair != "" {
			pairs[i] = Hidden
		}
	}
	return scheme + "://" + authority + path + "?" + strings.Join(pairs, "&")
}
