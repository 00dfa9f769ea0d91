package zaqar_test

import (
	"flag"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server"
	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

const (
	v1, v11, v2 = "/v1", "/v1.1", "/v2"

	producer  = "Client-ID: 3381af92-2b9e-11e3-b191-71861300734c"
	consumer  = "Client-ID: 00000000-0000-4000-8000-000000000001"
	inDefault = "X-Project-Id: default"
	asPatch   = "Content-Type: application/openstack-messaging-v2.0-json-patch"

	aMinute = `{"ttl":60,"grace":60}`
)

// TestMain runs more tests at once than there may be cores, as each spends most
// of its time waiting for its server to stop.
func TestMain(m *testing.M) {
	if err := flag.Set("test.parallel", "6"); err != nil {
		panic(err)
	}
	m.Run()
}

type reply = servertest.Reply

// rig is one version's view of a server that has the queue "q".
type rig struct {
	*servertest.Server
	t       *testing.T
	version string
}

func newRig(t *testing.T, version string, options servertest.Options) rig {
	t.Parallel()
	options.DiskCapacity = 64 << 20 // A larger one takes longer to reserve its ballast.
	r := rig{servertest.Start(t, options), t, version}
	r.call("PUT /queues/q", "").Want(201)
	return r
}

func start(t *testing.T, version string) rig { return newRig(t, version, servertest.Options{}) }

func withLimits(limits server.ZaqarLimits) servertest.Options {
	return servertest.Options{Server: server.Options{Zaqar: limits}}
}

func onVersions(t *testing.T, test func(*testing.T, rig), versions ...string) {
	t.Parallel()
	for _, version := range versions {
		t.Run(version[1:], func(t *testing.T) { test(t, start(t, version)) })
	}
}

func onEveryVersion(t *testing.T, test func(*testing.T, rig)) { onVersions(t, test, v1, v11, v2) }

func (r rig) on(version string) rig { return rig{r.Server, r.t, version} }

func pick[T any](r rig, onV1, later T) T {
	if r.version == v1 {
		return onV1
	}
	return later
}

// call puts the version before the path.
func (r rig) call(line, body string, headers ...string) *reply {
	r.t.Helper()
	return r.follow(strings.Replace(line, " ", " "+r.version, 1), body, headers...)
}

// follow takes a whole path, and adds the consumer's id and the project where they are not given.
func (r rig) follow(line, body string, headers ...string) *reply {
	r.t.Helper()
	for _, usual := range []string{consumer, inDefault} {
		name, _, _ := strings.Cut(usual, ":")
		if !slices.ContainsFunc(headers, func(header string) bool { return strings.HasPrefix(header, name) }) {
			headers = append(headers, usual)
		}
	}
	return r.Do(line, body, headers...)
}

func (r rig) get(target string) *reply {
	r.t.Helper()
	return r.call("GET "+target, "")
}

func (r rig) batch(messages ...string) string {
	return fmt.Sprintf(pick(r, "[%s]", `{"messages":[%s]}`), strings.Join(messages, ","))
}

func message(ttl int, body string) string { return fmt.Sprintf(`{"ttl":%d,"body":%s}`, ttl, body) }

func (r rig) postRaw(messages ...string) (ids []string) {
	r.t.Helper()
	for _, href := range r.call("POST /queues/q/messages", r.batch(messages...), producer).Want(201).JSON("resources").([]any) {
		ids = append(ids, path.Base(href.(string)))
	}
	return ids
}

// post sends bodies that live for an hour.
func (r rig) post(bodies ...string) (ids []string) {
	r.t.Helper()
	var messages []string
	for _, body := range bodies {
		messages = append(messages, message(3600, body))
	}
	return r.postRaw(messages...)
}

func (r rig) claim(limit int, terms string) (id string, got *reply) {
	r.t.Helper()
	got = r.call(fmt.Sprint("POST /queues/q/claims?limit=", limit), terms).Want(201)
	return path.Base(got.Header.Get("Location")), got
}

func (r rig) patch(steps ...string) *reply {
	r.t.Helper()
	return r.on(v2).call("PATCH /queues/q", "["+strings.Join(steps, ",")+"]", asPatch)
}

func step(op, key, value string) string {
	return fmt.Sprintf(`{"op":%q,"path":"/metadata/%s","value":%s}`, op, key, value)
}

func (r rig) pass(seconds int) { r.Clock.Advance(time.Duration(seconds) * time.Second) }

// column joins one field of the messages or queues in a reply, whichever way they are wrapped.
func column(got *reply, field string) string {
	if got.Status == 204 {
		return ""
	}
	var values []string
	for _, at := range []string{"", "messages", "queues"} {
		items, _ := got.JSON(at).([]any)
		for _, item := range items {
			values = append(values, fmt.Sprint(item.(map[string]any)[field]))
		}
	}
	return strings.Join(values, " ")
}

func (r rig) listed(query string) string {
	r.t.Helper()
	got := r.get("/queues/q/messages?" + query)
	require.Less(r.t, got.Status, 300, got.Body)
	return column(got, "body")
}

func (r rig) wantCounts(free, claimed int) {
	r.t.Helper()
	r.get("/queues/q/stats").Want(200).
		Has("messages.free", fmt.Sprint(free)).Has("messages.claimed", fmt.Sprint(claimed)).Has("messages.total", fmt.Sprint(free+claimed))
}

// refused checks an error's status, form and cause, and that nothing changed.
func (r rig) refused(status int, cause, line, body string, headers ...string) *reply {
	r.t.Helper()
	snapshot := func() string {
		return r.on(v2).get("/queues?detailed=true").Body + r.Do("GET /v1/spools/default/queues/q/messages", "").Body
	}
	before := snapshot()
	got := r.call(line, body, headers...).Want(status)
	require.Equal(r.t, "application/json", got.Header.Get("Content-Type"))
	require.NotEmpty(r.t, got.Text("title"))
	require.Contains(r.t, got.Text("description"), cause, "%s %.200s", line, body)
	require.True(r.t, before == snapshot(), "%s changed something", line)
	return got
}

// text is a JSON string of the given compact size.
func text(size int) string { return `"` + strings.Repeat("x", size-2) + `"` }

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func lengthOf(body string) string { return fmt.Sprint("Content-Length: ", len(body)) }
