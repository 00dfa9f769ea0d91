package zaqar

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/internal/access"
)

// A signed URL is a grant: whoever has it acts as the key that made it, on some paths, for a time.

const (
	signatureHeader = "URL-Signature"
	expiresHeader   = "URL-Expires"
	methodsHeader   = "URL-Methods"
	pathsHeader     = "URL-Paths"

	// sharing is the act of making one.
	sharing = "queue.share"

	grantSecret   = "zaqar grants"
	expiresLayout = "2006-01-02T15:04:05"
)

// grant is what is signed. Its lists are sorted.
type grant struct {
	Paths   []string `json:"paths"`
	Methods []string `json:"methods"`
	Expires string   `json:"expires"`
	Project string   `json:"project"`
}

func sortedSet(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }

func (c *call) newGrant(paths, methods []string, until time.Time) grant {
	project, _ := c.header("X-Project-Id")
	return grant{sortedSet(paths), sortedSet(methods), until.UTC().Format(expiresLayout), cmp.Or(project, c.spoolName)}
}

func (c *call) sharedPath(kind string) string {
	return c.queuePath(url.PathEscape(c.queue)) + "/" + kind
}

// signature is the tag of the key, and then as much of a MAC as makes 32 bytes. With no key, the
// tag is zeros. The MAC covers one of the key's secrets, so that a grant ends when that is replaced.
func (g grant) signature(secret string, key *engine.Key, keySecret func(*engine.Key) string) []byte {
	var tag engine.KeyTag
	mac := hmac.New(sha256.New, []byte(secret))
	if key != nil {
		tag = key.Tag()
		_, _ = fmt.Fprintf(mac, "%q %q %q ", key.Account().Info().Name, key.Info().ID, keySecret(key)) // It never fails.
	}
	_, _ = fmt.Fprintf(mac, "%q", g)
	return mac.Sum(tag[:])[:sha256.Size]
}

func (g grant) isSigned(signature []byte, secret string, key *engine.Key) bool {
	return hmac.Equal(signature, g.signature(secret, key, (*engine.Key).Secret)) ||
		hmac.Equal(signature, g.signature(secret, key, (*engine.Key).OldSecret))
}

func (c *call) sign(g grant) (string, error) {
	secret, err := c.node.SharedSecret(grantSecret, rand.Text)
	return hex.EncodeToString(g.signature(secret, c.caller.Key, (*engine.Key).Secret)), err
}

// grantor returns the key whose grant covers a request. The key is nil if the server had none, and still has none.
func (api *API) grantor(header *fasthttp.RequestHeader, t target) (key *engine.Key, granted bool) {
	signature, err := hex.DecodeString(string(header.Peek(signatureHeader)))
	secret, _ := api.node.SharedSecret(grantSecret, nil) // It only fails when it creates one.
	if err != nil || len(signature) != sha256.Size || secret == "" {
		return nil, false
	}
	list := func(name string) []string {
		return sortedSet(strings.FieldsFunc(string(header.Peek(name)), func(r rune) bool { return r == ',' || r == ' ' }))
	}
	until, err := parseExpiry(string(header.Peek(expiresHeader)))
	g := grant{list(pathsHeader), list(methodsHeader), until.UTC().Format(expiresLayout), string(header.Peek("X-Project-Id"))}
	key = api.node.KeyWithTag(engine.KeyTag(signature))
	path := t.path() + "/"
	return key, err == nil && (key != nil || !api.node.HasKeys()) && g.isSigned(signature, secret, key) &&
		api.node.Clock().Wall().Before(until.Truncate(time.Second)) && slices.Contains(g.Methods, string(header.Method())) &&
		slices.ContainsFunc(g.Paths, func(shared string) bool { return strings.HasPrefix(path, shared+"/") })
}

// path spells a target in one way only.
func (t target) path() string {
	path := strings.Replace(t.pattern, "/queues/*", "/queues/"+strings.ReplaceAll(url.PathEscape(t.queue), "*", "%2A"), 1)
	return versionRoots[t.version] + strings.Replace(path, "*", url.PathEscape(t.subject), 1)
}

var errNotGranted = &refusal{
	status: fasthttp.StatusNotFound, description: "the signed URL is wrong, has expired, or is not for this request",
	cause: fault.New(fault.Unauthenticated, "the signed URL does not cover the request"),
}

func (c *call) identifyByGrant() (access.Caller, error) {
	key, granted := c.grantor(&c.ctx.Request.Header, c.target)
	if !granted {
		c.gate.SlowDown(c.ctx)
		return access.Caller{}, errNotGranted
	}
	return c.gate.Identify(c.ctx, func() (*engine.Key, error) { return key, nil })
}

// parseExpiry takes a time with no zone for UTC.
func parseExpiry(text string) (time.Time, error) {
	if until, err := time.Parse(time.RFC3339, text); err == nil {
		return until, nil
	}
	return time.Parse(expiresLayout, text)
}

var (
	sharedKinds   = []string{"messages", "claims", "subscriptions"}
	sharedMethods = []string{"DELETE", "GET", "HEAD", "OPTIONS", "PATCH", "POST", "PUT"}
)

func isAmong(given, allowed []string) bool {
	return !slices.ContainsFunc(given, func(one string) bool { return !slices.Contains(allowed, one) })
}

func (c *call) share() error {
	var asked struct {
		Paths   []string `json:"paths"`
		Methods []string `json:"methods"`
		Expires string   `json:"expires"`
	}
	body, err := c.body(jsontext.KindBeginObject, 0)
	if err != nil {
		return err
	}
	if body != nil && json.Unmarshal(body, &asked, json.RejectUnknownMembers(true)) != nil {
		return invalid("the body may have only the lists paths and methods, and the time expires")
	}
	if len(asked.Paths) == 0 {
		asked.Paths = []string{"messages"}
	}
	if len(asked.Methods) == 0 {
		asked.Methods = []string{fasthttp.MethodGet}
	}
	if !isAmong(asked.Paths, sharedKinds) || !isAmong(asked.Methods, sharedMethods) {
		return invalid("paths must be drawn from %s, and methods from %s", strings.Join(sharedKinds, ", "), strings.Join(sharedMethods, ", "))
	}
	now := c.node.Clock().Wall()
	until, err := parseExpiry(cmp.Or(asked.Expires, now.Add(24*time.Hour).Format(time.RFC3339)))
	if err != nil || !until.After(now) {
		return invalid("expires must be a time in the future, as in 2030-01-31T09:30:00")
	}
	for i, kind := range asked.Paths {
		asked.Paths[i] = c.sharedPath(kind)
	}
	g := c.newGrant(asked.Paths, asked.Methods, until)
	c.act, c.detail = sharing, fmt.Sprintf("%s on %s until %s", strings.Join(g.Methods, ","), strings.Join(g.Paths, ","), g.Expires)
	signature, err := c.sign(g)
	if err != nil {
		return err
	}
	c.ctx.Response.Header.Set(fasthttp.HeaderCacheControl, "no-store")
	return c.reply(fasthttp.StatusOK, object{"paths": g.Paths, "methods": g.Methods, "expires": g.Expires, "project": g.Project, "signature": signature})
}
