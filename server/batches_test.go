package server_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/internal/frames"
)

const (
	sendBatch    = "POST /queues/q/send-batch"
	acceptFrames = "Accept: application/vnd.bobbin.frames"
)

// encoders write payloads of plain text in each of the three bodies.
var encoders = map[string]func(...string) string{
	asFrames: framed,
	asLines:  func(payloads ...string) string { return strings.Join(payloads, "\n") },
	asJSON: func(payloads ...string) string {
		var elements []string
		for _, payload := range payloads {
			elements = append(elements, `{"body":"`+payload+`"}`)
		}
		return `{"messages":[` + strings.Join(elements, ",") + `]}`
	},
}

func TestBatchBodies(t *testing.T) {
	r := newRig(t, "")
	for _, c := range []struct {
		contentType, body string
		want              []string
	}{
		{asFrames, framed("a\n", "", "\x00\xff"), []string{"a\n", "", "\x00\xff"}},
		{asLines, "a\r\n\n\r\n b \n\xff", []string{"a", " b ", "\xff"}},
		{asLines, "\xef\xbb\xbfa\n", []string{"a"}},
		{"Content-Type: Application/JSON; charset=utf-8", `{"messages":[{"body":"é\n"},{"bodyBase64":"AP8="},{"body":"","group":null}]}`, []string{"é\n", "\x00\xff", ""}},
	} {
		receipt := r.call(sendBatch, c.body, c.contentType).Want(201).Has("duplicates", "null")
		require.Len(t, receipt.JSON("ids"), len(c.want))
		for i, payload := range c.want {
			got := r.recv().Want(200)
			require.Equal(t, []string{payload, receipt.Text(fmt.Sprint("ids.", i))}, []string{got.Body, id(got)})
		}
	}
}

func TestBatchBoundsAndSharedHeaders(t *testing.T) {
	for contentType, encode := range encoders {
		t.Run(contentType, func(t *testing.T) {
			r := newRig(t, "")
			r.call(sendBatch, encode("a", xs(65536)), contentType, "Spooler-Delay: 1m", "Bobbin-Group: g").Want(201)
			require.Equal(t, []string{"g", "g"}, column(r.messages(), "items", "group"))
			require.Equal(t, []string{at(time.Minute), at(time.Minute)}, column(r.messages(), "items", "visibleAt"))

			many := slices.Repeat([]string{"a"}, 1001)
			require.Regexp(t, "index 1: .*65536.*scope: message", r.refused("413 payload_too_large", sendBatch, encode("a", xs(65537)), contentType).Text("message"))
			require.Regexp(t, "1 to 1000.*scope: request", r.refused("400 invalid_request", sendBatch, encode(many...), contentType).Text("message"))
			require.Regexp(t, "1 to 1000.*scope: request", r.refused("400 invalid_request", sendBatch, encode(), contentType).Text("message"))
			require.Len(t, r.call(sendBatch, encode(many[1:]...), contentType).Want(201).JSON("ids"), 1000)
		})
	}
}

func TestBatchRefusalNamesTheIndex(t *testing.T) {
	r := newRig(t, "")
	for _, bad := range []string{
		`{}`, `null`, `7`, `{"body":"a","bodyBase64":"YQ=="}`, `{"body":1}`, `{"bodyBase64":"!"}`, `{"body":"a","other":1}`, `{"body":"\ud800"}`,
		`{"body":"a","delaySeconds":604801}`, `{"body":"a","delaySeconds":-1}`, `{"body":"a","group":""}`, `{"body":"a","dedupKey":"\n"}`,
	} {
		require.Contains(t, r.refused("400 invalid_request", sendBatch, `{"messages":[{"body":"a"},`+bad+`]}`, asJSON).Text("message"), "index 1", bad)
		require.Contains(t, r.refused("400 invalid_request", sendBatch, `{"messages":[`+bad+`,{"body":"a"}]}`, asJSON).Text("message"), "index 0", bad)
	}
	require.Contains(t, r.refused("400 dedup_disabled", sendBatch, `{"messages":[{"body":"a"},{"body":"b","dedupKey":"k"}]}`, asJSON).Text("message"), "index 1")
	for _, tail := range []string{"\x00", "\x00\x00\x00\x02a", "\xff\xff\xff\xff"} {
		require.Contains(t, r.refused("400 invalid_request", sendBatch, framed("a")+tail, asFrames).Text("message"), "index 1")
	}
	for _, line := range []string{"b\rc", "b\x00c"} {
		require.Contains(t, r.refused("400 invalid_request", sendBatch, "a\n\n"+line, asLines).Text("message"), "index 1")
	}
	for _, body := range []string{`{}`, `{"messages":null}`, `{"messages":{}}`, `{"messages":[{"body":"a"}`, `{"messages":[{"body":"a"}],"more":1}`, `{"messages":[{"body":"a"}]}x`} {
		r.refused("400 invalid_request", sendBatch, body, asJSON)
	}
	r.refused("400 invalid_request", sendBatch, "a", "Content-Type: text/plain")
	r.refused("400 invalid_request", sendBatch, "a", asLines, "Content-Encoding: gzip")
}

func TestBatchReportsDuplicates(t *testing.T) {
	r := newRig(t, `{"dedupWindowSeconds":60}`)
	old := r.send("a", "Spooler-Dedup-String: old")
	receipt := r.call(sendBatch, `{"messages":[{"body":"b","dedupKey":"new","group":"own","delaySeconds":0},
		{"body":"c","dedupKey":"old"},{"body":"d","dedupKey":"new"},{"body":"e"}]}`, asJSON, "Bobbin-Group: shared", "Spooler-Delay: 1s").Want(201)
	receipt.Has("duplicates", "[1,2]").Has("ids.1", quoted(id(old))).Has("ids.2", quoted(receipt.Text("ids.0")))
	require.Equal(t, []string{"<nil>", "own", "shared"}, column(r.messages(), "items", "group"))
	require.Equal(t, []string{"a", "b"}, r.drain())
}

func TestIdempotencyKeyOutlivesACrash(t *testing.T) {
	r := newRig(t, "")
	one := r.send("a", "Bobbin-Idempotency-Key: one")
	many := r.call(sendBatch, "b\nc", asLines, "Bobbin-Idempotency-Key: many").Want(201)
	r.Clock.Advance(299 * time.Second)
	r.Crash()
	require.Equal(t, map[string]string{"Message-Id": id(one)}, spoolerHeaders(r.call("POST /queues/q/send?handle=true", "a", "Bobbin-Idempotency-Key: one").Want(200)))
	r.call(sendBatch, "b\nc", asLines, "Bobbin-Idempotency-Key: many").Want(200).Has("", many.Body)
	require.Equal(t, []string{"a", "b", "c"}, r.drain())
	r.Clock.Advance(time.Second)
	require.NotEqual(t, id(one), id(r.send("a", "Bobbin-Idempotency-Key: one")))
}

func TestReceiveBatchShapes(t *testing.T) {
	r := newRig(t, "")
	ids := r.call(sendBatch, framed("", "\xff", "c"), asFrames, "Bobbin-Group: g").Want(201)
	got := r.call("POST /queues/q/recv-batch?max=2", "").Want(200)
	for i, body := range []string{`"body":""`, `"bodyBase64":"/w=="`} {
		path := fmt.Sprint("messages.", i)
		got.Has(path, fmt.Sprintf(`{"lease":%q,"id":%q,"retries":0,"attempt":1,"createdAt":%q,"leaseExpiresAt":%q,"group":"g",%s}`,
			got.Text(path+".lease"), ids.Text(fmt.Sprint("ids.", i)), at(0), at(5*time.Minute), body))
	}

	got = r.call("POST /queues/q/recv-batch", "", acceptFrames).Want(200)
	require.Equal(t, frames.ContentType, got.Header.Get("Content-Type"))
	text, _, _ := frames.Cut([]byte(got.Body))
	require.Equal(t, framed(string(text), "c"), got.Body)
	words := strings.Fields(string(text))
	require.Equal(t, []string{ids.Text("ids.2"), "0"}, words[1:3])
	r.call("POST /ack", "", "Spooler-Lease: "+words[0]).Want(204)

	r.call(sendBatch, strings.Repeat("a\n", 11), asLines).Want(201)
	require.Len(t, r.call("POST /queues/q/recv-batch", "").JSON("messages"), 10)
}

func TestBatchesStopAtEightMiBBothWays(t *testing.T) {
	r := newRig(t, "")
	// JSON spends six bytes on each of these.
	payloads := slices.Repeat([]string{strings.Repeat("\x01", 65536-frames.Overhead)}, 128)
	r.call(sendBatch, framed(payloads...), asFrames).Want(201)
	payloads[0] += "a"
	require.Regexp(t, "8388608.*scope: request", r.refused("413 payload_too_large", sendBatch, framed(payloads...), asFrames).Text("message"))
	for _, accept := range []string{acceptFrames, "Accept: application/json"} {
		size := len(r.call("POST /queues/q/recv-batch?max=1000", "", accept).Want(200).Body)
		require.True(t, 6<<20 < size && size <= 8<<20, "%s gave %d bytes", accept, size)
		r.Clock.Advance(5 * time.Minute)
	}
}

func TestAckBatch(t *testing.T) {
	r := newRig(t, "")
	r.call(sendBatch, strings.Repeat("a\n", 1000), asLines).Want(201)
	leases := column(r.call("POST /queues/q/recv-batch?max=1000", ""), "messages", "lease")
	require.Contains(t, r.refused("400 invalid_token", "POST /ack-batch", leases[0]+"\ngarbage").Text("message"), "index 1")
	r.refused("400 invalid_token", "POST /ack-batch", leases[0]+" "+leases[1])
	require.Regexp(t, "1 to 1000.*scope: request", r.refused("400 invalid_request", "POST /ack-batch", strings.Join(leases, "\n")+"\n"+leases[0]).Text("message"))

	r.call("POST /ack-batch", leases[1]+"\r\n").Want(200).Has("", `{"acked":1,"stale":[]}`)
	r.call("POST /ack-batch", leases[2]+"\n"+leases[2]).Want(200).Has("", `{"acked":1,"stale":[1]}`)
	r.call("POST /ack-batch", strings.Join(leases, "\n")).Want(200).Has("", `{"acked":998,"stale":[1,2]}`)
	r.Crash()
	r.queue().Has("stats.total", "0")
}
