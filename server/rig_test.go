package server_test

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/internal/servertest"
)

const (
	spool = "/v1/spools/default"

	asJSON   = "Content-Type: application/json"
	asLines  = "Content-Type: application/x-ndjson"
	asFrames = "Content-Type: application/vnd.bobbin.frames"

	longestWait = 20 * time.Second
)

type reply = servertest.Reply

// rig is a server with the queue "q".
type rig struct {
	*servertest.Server
	t *testing.T
}

func newRig(t *testing.T, settings string) rig { return newRigWith(t, servertest.Options{}, settings) }

func newRigWith(t *testing.T, options servertest.Options, settings string) rig {
	t.Parallel()
	r := rig{servertest.Start(t, options), t}
	r.call("PUT /queues/q", settings, hangUp).Want(201)
	return r
}

// inSpool puts the default spool's prefix into a request line.
func inSpool(line string) string { return strings.Replace(line, " ", " "+spool, 1) }

func (r rig) call(line, body string, headers ...string) *reply {
	r.t.Helper()
	return r.Do(inSpool(line), body, headers...)
}

func (r rig) send(payload string, headers ...string) *reply {
	r.t.Helper()
	return r.call("POST /queues/q/send?handle=true", payload, headers...).Want(201)
}

func (r rig) recv() *reply {
	r.t.Helper()
	return r.call("POST /queues/q/recv?waitSeconds=0", "")
}

// leased sends a message, receives it, and returns the header that settles it.
func (r rig) leased(payload string) string {
	r.t.Helper()
	r.send(payload)
	return lease(r.recv().Want(200))
}

// park returns once a poll is waiting.
func (r rig) park(line string, wait time.Duration) func() *reply {
	answer := r.Go(inSpool(line), "")
	r.Clock.AwaitTimers(1, wait)
	return answer
}

func (r rig) queue() *reply    { return r.call("GET /queues/q", "").Want(200) }
func (r rig) messages() *reply { return r.call("GET /queues/q/messages?handle=true", "").Want(200) }

func (r rig) firstHandle() string { return "Spooler-Handle: " + r.messages().Text("items.0.handle") }

// drain receives all that is visible.
func (r rig) drain() (payloads []string) {
	r.t.Helper()
	for got := r.recv(); got.Status != 204; got = r.recv() {
		payloads = append(payloads, got.Want(200).Body)
	}
	return payloads
}

// snapshot is all that a client can see of the spool.
func (r rig) snapshot() string {
	return r.call("GET ", "").Body + r.call("GET /queues", "").Body + r.call("GET /queues/q/messages?handle=true", "").Body
}

// refused checks the status and kind, such as "410 stale_token", and that nothing changed.
func (r rig) refused(want, line, body string, headers ...string) *reply {
	r.t.Helper()
	before := r.snapshot()
	got := r.call(line, body, headers...)
	requireError(r.t, want, got, line, headers)
	require.Equal(r.t, before, r.snapshot(), "%s changed something", line)
	return got
}

func requireError(t *testing.T, want string, got *reply, about ...any) {
	t.Helper()
	require.GreaterOrEqual(t, got.Status, 400, "%.200v", about)
	require.Equal(t, want, fmt.Sprint(got.Status, " ", got.JSON("kind")), "%.200v: %s", about, got.Body)
	require.Equal(t, "application/json", got.Header.Get("Content-Type"))
	require.NotEmpty(t, got.Text("message"))
	require.NotEmpty(t, got.Header.Get("Bobbin-Error"))
	require.LessOrEqual(t, len(got.Body), 4096, "clients read no more of an error")
}

func lease(r *reply) string  { return "Spooler-Lease: " + r.Header.Get("Spooler-Lease") }
func handle(r *reply) string { return "Spooler-Handle: " + r.Header.Get("Spooler-Handle") }
func id(r *reply) string     { return r.Header.Get("Spooler-Message-Id") }

// spoolerHeaders drops the prefix from their names.
func spoolerHeaders(r *reply) map[string]string {
	found := map[string]string{}
	for name := range r.Header {
		if short, ok := strings.CutPrefix(name, "Spooler-"); ok {
			found[short] = r.Header.Get(name)
		}
	}
	return found
}

// at is the time on the wire, some while after the clock's start.
func at(after time.Duration) string {
	return servertest.Epoch.Add(after).Format("2006-01-02T15:04:05.000Z")
}

func quoted(text string) string { return `"` + text + `"` }
func xs(count int) string       { return strings.Repeat("x", count) }

func framed(payloads ...string) string {
	var body []byte
	for _, payload := range payloads {
		body = append(binary.BigEndian.AppendUint32(body, uint32(len(payload))), payload...)
	}
	return string(body)
}

func column(r *reply, array, field string) (values []string) {
	for _, item := range r.JSON(array).([]any) {
		values = append(values, fmt.Sprint(item.(map[string]any)[field]))
	}
	return values
}
