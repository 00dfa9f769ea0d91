//go:build clients

package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/server/client"
)

// nginxMain keeps all of nginx's files in its prefix, and runs it as one process.
const nginxMain = `daemon off;
master_process off;
pid nginx.pid;
events {}
http {
    access_log off;
    client_body_temp_path temp;
    proxy_temp_path temp;
    fastcgi_temp_path temp;
    scgi_temp_path temp;
    uwsgi_temp_path temp;
    include bobbin.conf;
}`

// startNginx runs docs/examples/nginx.conf, on other ports. The last two of its
// nodes are down, so each request is also a test of going on to the next.
func startNginx(t *testing.T, node process) process {
	dir, front := t.TempDir(), process{address: spareAddress(t), keyID: node.keyID, secret: node.secret}
	certFile, keyFile := issueCertificate(t, dir)
	saveFile(t, dir, "bobbin.conf", strings.NewReplacer(
		"127.0.0.1:9443", front.address, "/etc/nginx/bobbin.crt", certFile, "/etc/nginx/bobbin.key", keyFile,
		"127.0.0.1:9324", node.address, "127.0.0.1:9325", spareAddress(t), "127.0.0.1:9326", spareAddress(t),
	).Replace(shippedFile(t, "../../docs/examples/nginx.conf")))
	args := []string{"-p", dir, "-e", "stderr", "-c", saveFile(t, dir, "nginx.conf", nginxMain)}
	outputOf(t, exec.Command(ciTool(t, "bin/nginx"), append(args, "-t")...))
	spawn(t, exec.CommandContext(t.Context(), ciTool(t, "bin/nginx"), args...))
	front.caFile = certFile
	_, err := front.client(t, client.Options{}).Spool(t.Context()) // It retries until nginx listens.
	require.NoError(t, err)
	return front
}

func TestClientNginxAsInTheRecipe(t *testing.T) {
	t.Parallel()
	file := saveFile(t, t.TempDir(), "bobbin.toml", `trusted_proxies = ["127.0.0.1"]
keys = [{id = "`+adminKeyID+`", role = "admin", secret_env = "SECRET"}]`)
	node := startCommand(t, withEnv(serveIn(t, t.TempDir(), "--config", file), "SECRET="+adminSecret))
	node.keyID, node.secret = adminKeyID, adminSecret
	front := startNginx(t, node)
	queues := front.client(t, client.Options{Attempts: 1})
	send := func(t *testing.T, message client.Message) {
		_, err := queues.Send(t.Context(), "q", message)
		require.NoError(t, err)
	}
	take := func(ctx context.Context, t *testing.T) (taken client.Delivery) {
		delivery, err := queues.Receive(ctx, "q", 20*time.Second)
		if assert.NoError(t, err) && assert.NotNil(t, delivery) {
			assert.NoError(t, queues.Ack(ctx, delivery.Lease))
			return *delivery
		}
		return taken
	}
	outputOf(t, front.admin(t, "queue", "create", "q", "--max-message-bytes", "1048576"))

	t.Run("a long poll waits for a message", func(t *testing.T) {
		taken := make(chan client.Delivery)
		go func() { taken <- take(t.Context(), t) }()
		node.awaitMetric(t, "bobbin_waiting_requests 1")
		send(t, client.Message{Payload: []byte("wake")})
		require.Equal(t, "wake", string((<-taken).Payload))
	})

	t.Run("a poll ends when its client goes", func(t *testing.T) {
		poll := spawn(t, front.admin(t, "receive", "q", "--wait", "20s"))
		node.awaitMetric(t, "bobbin_waiting_requests 1")
		poll.kill(t)
		killedAt := time.Now()
		node.awaitMetric(t, "bobbin_waiting_requests 0")
		require.Less(t, time.Since(killedAt), 15*time.Second, "the poll ran to its end")
	})

	t.Run("a message keeps its headers", func(t *testing.T) {
		headers := client.Headers{"plain": "1", "under_score": "2", "with.dot": strings.Repeat("x", 8000)}
		transport := &http.Transport{TLSClientConfig: trusting(t, front.caFile), DisableKeepAlives: true}
		post := func(route string, headers client.Headers) http.Header {
			request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, front.url()+"/v1/spools/default/queues/q/"+route, nil)
			require.NoError(t, err)
			request.Header.Set("Authorization", "Bearer "+front.secret)
			for name, value := range headers {
				request.Header["Bobbin-Header-"+name] = []string{value}
			}
			response, err := transport.RoundTrip(request)
			require.NoError(t, err)
			defer response.Body.Close()
			body, _ := io.ReadAll(response.Body)
			require.Less(t, response.StatusCode, 300, "%s", body)
			return response.Header
		}
		post("send", headers)
		received := post("recv", nil)
		for name, value := range headers {
			require.Equal(t, value, received.Get("Bobbin-Header-"+name), name)
		}
		require.NoError(t, queues.Ack(t.Context(), received.Get("Spooler-Lease")))
	})

	t.Run("large bodies pass both ways, and Bobbin refuses larger", func(t *testing.T) {
		message := client.Message{Payload: bytes.Repeat([]byte("m"), 1<<20)}
		_, err := queues.SendBatch(t.Context(), "q", slices.Repeat([]client.Message{message}, 7))
		require.NoError(t, err)
		for range 7 {
			require.True(t, bytes.Equal(message.Payload, take(t.Context(), t).Payload))
		}
		body := saveFile(t, t.TempDir(), "body", strings.Repeat("m", 9<<20))
		require.Contains(t, front.runClient(t, "curl", "--silent", "--cacert", front.caFile, "--oauth2-bearer", front.secret,
			"--data-binary", "@"+body, front.url()+"/v1/spools/default/queues/q/send-batch"), "payload_too_large")
	})

	t.Run("a signature holds, and a queue's URL leads back through nginx", func(t *testing.T) {
		url := front.runClient(t, condaProgram(t, "aws"), "--endpoint-url", front.url(), "--output", "text", "sqs", "get-queue-url", "--queue-name", "q")
		require.Equal(t, front.url()+"/000000000000/q\n", url)
	})

	t.Run("the feed is not held back", func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		defer cancel()
		node.awaitMetric(t, "bobbin_waiting_requests 0")
		ended, errSeen := make(chan error), errors.New("seen")
		go func() {
			ended <- queues.Events(ctx, client.EventQuery{Kinds: []string{"sent"}}, func(client.Event) error { return errSeen })
		}()
		node.awaitMetric(t, "bobbin_waiting_requests 1")
		send(t, client.Message{Payload: []byte("news")})
		require.ErrorIs(t, <-ended, errSeen)
	})
}
