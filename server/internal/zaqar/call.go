package zaqar

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"mime"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/valyala/fasthttp"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/fault"
	"github.com/bobbin-queue/bobbin/server/internal/access"
	"github.com/bobbin-queue/bobbin/server/internal/web"
)

const (
	defaultPageSize = 10
	maxProjectID    = 256
)

// TokenHeader carries a key's secret.
const TokenHeader = "X-Auth-Token"

// call is one request.
type call struct {
	*API
	target
	ctx       *fasthttp.RequestCtx
	caller    access.Caller
	guard     access.Guard
	spoolName string
	// client is a hash of the Client-ID, and is 0 if there is none.
	client uint64
	// act names the call in the audit log, once it is about to change more than single messages.
	act, detail string
	// made is set once that change is certain.
	made bool
}

func (c *call) header(name string) (value string, given bool) {
	values := c.ctx.Request.Header.PeekAll(name)
	if len(values) == 0 {
		return "", false
	}
	return string(values[0]), true
}

func (c *call) mediaType() string {
	mediaType, _, _ := strings.Cut(string(c.ctx.Request.Header.ContentType()), ";")
	return strings.ToLower(strings.TrimSpace(mediaType))
}

func (c *call) readHeaders() error {
	if accept := string(bytes.Join(c.ctx.Request.Header.PeekAll(fasthttp.HeaderAccept), []byte(","))); accept != "" && !c.acceptable(accept) {
		return refuse(fasthttp.StatusNotAcceptable, "replies are application/json, which the Accept header rules out")
	}
	if c.mediaType() == "application/x-www-form-urlencoded" {
		return invalid("the body must be JSON, not a form; send Content-Type: application/json")
	}
	if err := c.readClient(); err != nil {
		return err
	}
	return c.readProject()
}

// acceptable reports whether an Accept header allows JSON. The narrowest range that matches decides.
func (c *call) acceptable(accept string) bool {
	wanted := map[string]bool{}
	for mediaRange := range strings.SplitSeq(accept, ",") {
		name, parameters, _ := mime.ParseMediaType(mediaRange) // A bad range has no name.
		quality, err := strconv.ParseFloat(parameters["q"], 64)
		wanted[name] = err != nil || quality > 0
	}
	if c.pattern == "" && wanted[homeType] {
		return true
	}
	for _, name := range []string{"application/json", "application/*", "*/*"} {
		if verdict, named := wanted[name]; named {
			return verdict
		}
	}
	return false
}

func (c *call) readClient() error {
	text, given := c.header("Client-ID")
	if !given && c.version == v1 {
		return nil
	}
	id, err := hex.DecodeString(strings.ReplaceAll(text, "-", ""))
	if err != nil || len(id) != 16 {
		return errNoClient
	}
	sum := sha256.Sum256(id)
	c.client = binary.LittleEndian.Uint64(sum[:]) | 1
	return nil
}

var errNoClient = invalid("the header Client-ID must be a UUID")

var spoolName = regexp.MustCompile(`^[A-Za-z0-9_:-]{1,64}$`)

func (c *call) readProject() error {
	project, given := c.header("X-Project-Id")
	_, hasToken := c.header(TokenHeader)
	switch {
	case c.caller.BoundTo() != "":
		c.spoolName = c.caller.BoundTo()
	case !given && (c.version == v1 || hasToken):
		c.spoolName = engine.DefaultSpool
	case project == "" || utf8.RuneCountInString(project) > maxProjectID:
		return invalid("the header X-Project-Id must have 1 to %d characters; the project of the other APIs is %q", maxProjectID, engine.DefaultSpool)
	case spoolName.MatchString(project):
		c.spoolName = project
	default:
		sum := sha256.Sum256([]byte(project))
		c.spoolName = "project:" + hex.EncodeToString(sum[:16])
	}
	return nil
}

var queueName = regexp.MustCompile(`^[A-Za-z0-9_.-]{1,64}$`)

// checkQueueName lets pass a queue that another API has made under wider rules.
func (c *call) checkQueueName() error {
	if !strings.HasPrefix(c.pattern, "/queues/") || queueName.MatchString(c.queue) {
		return nil
	}
	if _, err := c.config(); !missing(err) {
		return err
	}
	return invalid("a queue name must be 1 to 64 letters, digits, underscores, hyphens and dots, not %.80q", c.queue)
}

// ask calls the project's spool. A project has no spool until its first queue is
// made, and until then the call fails as if the queue were missing.
func ask[T any](c *call, question func(*engine.Spool) (T, error)) (answer T, err error) {
	spool, err := c.caller.Spool(c.spoolName)
	if err != nil {
		return answer, fault.New(fault.QueueNotFound, "there is no queue %.80q; create it first", c.queue)
	}
	return question(spool)
}

// tell is ask for a command with no answer. It makes the reply a 204.
func (c *call) tell(command func(*engine.Spool) error) error {
	c.ctx.SetStatusCode(fasthttp.StatusNoContent)
	_, err := ask(c, func(spool *engine.Spool) (struct{}, error) { return struct{}{}, command(spool) })
	return err
}

func (c *call) config() (engine.Config, error) {
	return ask(c, func(spool *engine.Spool) (engine.Config, error) { return spool.Config(web.Context(c.ctx), c.queue) })
}

// confirmedConfig is for a reply that shows it. Unlike config it waits until a
// majority has confirmed that this node is still the primary.
func (c *call) confirmedConfig() (engine.Config, error) {
	queue, err := ask(c, func(spool *engine.Spool) (engine.QueueInfo, error) { return spool.Queue(web.Context(c.ctx), c.queue) })
	return queue.Config(), err
}

func (c *call) reply(status int, body any) error {
	web.WriteJSON(c.ctx, status, body)
	return nil
}

func (c *call) noContent() error {
	c.ctx.SetStatusCode(fasthttp.StatusNoContent)
	return nil
}

// parameter returns "" for one that is absent or empty.
func (c *call) parameter(name string) string { return string(c.ctx.QueryArgs().Peek(name)) }

func (c *call) flag(name string) (bool, error) {
	switch value := c.parameter(name); value {
	case "true", "True", "1":
		return true, nil
	case "false", "False", "0", "":
		return false, nil
	default:
		return false, invalid("%s must be true or false, not %.40q", name, value)
	}
}

// count reads the size of a page, a claim or a pop.
func (c *call) count(name string, setting limit) (int, error) {
	value := c.parameter(name)
	if value == "" {
		return c.capped(setting, defaultPageSize), nil
	}
	count, err := strconv.Atoi(value)
	if err != nil {
		return 0, invalid("%s must be a whole number within %s, not %.40q", name, setting.name, value)
	}
	return count, c.within(setting, name, count)
}

func (c *call) queuePath(queue string) string { return versionRoots[c.version] + "/queues/" + queue }

// here is the request's own path, with a query.
func (c *call) here(query []byte) string {
	path := web.WithoutPrefix(string(c.ctx.Path()), c.gate.PathPrefix())
	return (&url.URL{Path: path, RawQuery: string(query)}).RequestURI()
}

type link struct {
	Rel  string `json:"rel"`
	Href string `json:"href"`
}

// next repeats the request with another marker.
func (c *call) next(marker string) []link {
	var query fasthttp.Args
	c.ctx.QueryArgs().CopyTo(&query)
	query.Set("marker", marker)
	return []link{{"next", c.here(query.QueryString())}}
}
