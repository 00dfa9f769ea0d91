// Package client is a Go client for Bobbin's native API.
//
// # Retries
//
// A call is tried again when the server is unreachable or busy. If its reply is
// lost, or a proxy answers in the server's place, it is tried again only where
// that cannot repeat its effect: sends carry an idempotency key, and a token
// settles its message at most once. An error that wraps [ErrUnconfirmed] leaves
// the outcome open, and any other means that nothing changed.
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/valyala/fasthttp"
)

const (
	firstPause = 100 * time.Millisecond
	maxPause   = 5 * time.Second
	// No attempt starts later than this, as the server remembers an idempotency
	// key for 5 minutes and an attempt may take one.
	retryWindow = 3 * time.Minute
)

// Options configure a Client. The zero value is ready to use.
type Options struct {
	// Spool is the spool to address (default "default").
	Spool string
	// Key is a key's secret, which a server that has keys needs.
	Key string
	// TLS is for an https URL (default: trust the system's roots).
	TLS *tls.Config
	// Attempts is how often a call is tried (default 8, which spans about 10
	// seconds). With 1, Send needs no idempotency key and sends none.
	Attempts int
}

// Client calls one spool of one server. It is safe for concurrent use, and
// keeps a connection for each call that runs at once.
type Client struct {
	pool *pool
	// root is the path of the server, and prefix that of the spool.
	root, prefix string
	// authorization is a whole header line, or empty.
	authorization string
	attempts      int
}

// New returns a client for a server such as "http://127.0.0.1:9324". It does not connect yet.
func New(serverURL string, options Options) (*Client, error) {
	server, err := url.Parse(serverURL)
	if err != nil || (server.Scheme != "http" && server.Scheme != "https") || server.Hostname() == "" {
		return nil, errors.New("the server's URL must look like http://127.0.0.1:9324")
	}
	c := &Client{pool: newPool(server, options.TLS), root: strings.TrimSuffix(server.EscapedPath(), "/"), attempts: max(1, cmp.Or(options.Attempts, 8))}
	c.prefix = c.root + "/v1/spools/" + url.PathEscape(cmp.Or(options.Spool, "default"))
	if strings.ContainsFunc(options.Key, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("the key must be ASCII, with no space or line end")
	} else if options.Key != "" {
		c.authorization = "Authorization: Bearer " + options.Key + "\r\n"
	}
	return c, nil
}

// Close closes the connections. Calls under way finish first.
func (c *Client) Close() { c.pool.close() }

// do returns nil once it has a 2xx reply.
func (c *call) do(ctx context.Context) error {
	c.beginSettling()
	err := c.keepTrying(ctx)
	c.endSettling(err == nil)
	return err
}

func (c *call) keepTrying(ctx context.Context) error {
	if c.invalid != nil {
		return c.invalid
	}
	c.endHead()
	for attempt, pause, start := 1, firstPause, time.Now(); ; attempt, pause = attempt+1, min(2*pause, maxPause) {
		transient, uncertain, err := c.attempt(ctx)
		if err == nil {
			return nil
		}
		if uncertain && !c.readOnly {
			c.inDoubt = true
		}
		repeatable := !c.inDoubt || !c.unsafe
		again := transient && repeatable && attempt < c.attempts && time.Since(start) < retryWindow
		if again && sleep(ctx, max(pause/2+rand.N(pause), c.retryAfter())) {
			continue
		}
		if again && !errors.Is(err, ctx.Err()) {
			err = fmt.Errorf("%w, after: %w", ctx.Err(), err)
		}
		if c.inDoubt {
			return fmt.Errorf("%w: %w", ErrUnconfirmed, err)
		}
		return err
	}
}

// attempt makes one request. With an error, it reports whether another attempt
// may work, and whether this one may have taken effect.
func (c *call) attempt(ctx context.Context) (transient, uncertain bool, err error) {
	sent, err := c.exchange(ctx)
	if err != nil {
		c.reply.Reset()
		return true, sent, err
	}
	if c.reply.StatusCode()/100 == 2 {
		return false, false, nil
	}
	refusal := readError(&c.reply)
	return refusal.transient(), !refusal.changedNothing(), refusal
}

func (c *call) retryAfter() time.Duration {
	seconds, _ := fasthttp.ParseUint(c.reply.Header.Peek(fasthttp.HeaderRetryAfter))
	return time.Duration(min(seconds, 30)) * time.Second
}

func sleep(ctx context.Context, d time.Duration) (slept bool) {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// finish is for a call whose reply has nothing to read.
func (c *call) finish(ctx context.Context) error {
	defer c.release()
	return c.confirm(ctx)
}

// confirm is do for a call whose reply has no body that could prove it to be
// Bobbin's. It refuses a page, such as a proxy's sign-in form, that comes as a 200.
func (c *call) confirm(ctx context.Context) error {
	if err := c.do(ctx); err != nil {
		return err
	}
	body := jsontext.Value(c.reply.Body())
	if len(body) > 0 && !body.IsValid() {
		return c.unreadable(errors.New("it is not Bobbin's, but perhaps a proxy's"))
	}
	return nil
}

func fetchJSON[T any](ctx context.Context, c *call) (result T, err error) {
	defer c.release()
	err = c.fetch(ctx, &result)
	return result, err
}

func (c *call) fetch(ctx context.Context, result any) error {
	if err := c.do(ctx); err != nil {
		return err
	}
	return c.unreadable(json.Unmarshal(c.reply.Body(), result))
}

func (c *call) unreadable(err error) error {
	switch {
	case err == nil:
		return nil
	case c.readOnly:
		return fmt.Errorf("the reply cannot be read: %w", err)
	}
	return fmt.Errorf("%w: the reply cannot be read: %w", ErrUnconfirmed, err)
}

func (c *call) replyText(name string) string { return string(c.reply.Header.Peek(name)) }

// replyTime returns the zero Time for a header that is absent.
func (c *call) replyTime(name string) time.Time {
	t, _ := time.Parse(time.RFC3339, c.replyText(name))
	return t
}
