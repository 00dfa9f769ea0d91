//go:build overload

package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	mebibyte = 1 << 20
	// defaultPeak is 640 MiB, in the megabytes of requirePeakUnder.
	defaultPeak = 640 * mebibyte / 1_000_000
)

func sqsRequest(action, members string) string {
	return requestOf("POST /", `{"QueueUrl":"q",`+members+`}`, "X-Amz-Target: AmazonSQS."+action)
}

var sqsReceive = sqsRequest("ReceiveMessage", `"MaxNumberOfMessages":10,"VisibilityTimeout":600`)

// startWithLargeMessages fills the queue "q" with messages of 1 MiB, each a run of one character.
func startWithLargeMessages(t *testing.T, count int, character string, args ...string) overloadable {
	c := overloadable{startServer(t, t.TempDir(), args...), t}
	outputOf(t, c.admin(t, "queue", "create", "q"))
	body, err := json.Marshal(strings.Repeat(character, mebibyte))
	require.NoError(t, err)
	send := sqsRequest("SendMessage", `"MessageBody":`+string(body))
	for range count {
		c.once(send, 200)
	}
	return c
}

// readAll reads every connection's reply at once, and returns their lengths.
func readAll(t *testing.T, conns []bareConn) []int64 {
	lengths := make([]int64, len(conns))
	var readers sync.WaitGroup
	for i, conn := range conns {
		readers.Go(func() {
			response, err := http.ReadResponse(bufio.NewReader(conn), nil)
			if !assert.NoError(t, err) {
				return
			}
			defer response.Body.Close()
			assert.Equal(t, 200, response.StatusCode)
			lengths[i], err = io.Copy(io.Discard, response.Body)
			assert.NoError(t, err)
		})
	}
	readers.Wait()
	return lengths
}

// awaitReplies returns once each reply has begun, or its connection has been closed.
func awaitReplies(conns []bareConn) {
	for _, conn := range conns {
		_, _ = conn.Read(make([]byte, 1))
	}
}

func TestOverloadOfLargeReceives(t *testing.T) {
	for name, r := range map[string]struct {
		consumers          int
		character, request string
	}{
		"SQS":          {32, "x", sqsReceive},
		"SQS, escaped": {8, `"`, requestOf("POST /q", "Action=ReceiveMessage&MaxNumberOfMessages=10&VisibilityTimeout=600")},
		"Zaqar's list": {32, "x", requestOf("GET /v2/queues/q/messages?limit=10&echo=true", "", "X-Project-Id: default", "Client-ID: b0bb1b0b-b1b0-4bb1-b0bb-1b0bb1b0bb1b")},
	} {
		t.Run(name, func(t *testing.T) {
			c := startWithLargeMessages(t, 10*r.consumers, r.character)
			for _, length := range readAll(t, c.dialMany(r.consumers, r.request)) {
				require.Greater(t, length, int64(10*mebibyte), "each gets its ten messages")
			}
			c.requirePeakUnder(defaultPeak)
		})
	}
}

func TestOverloadOfLargeReceivesThatNobodyReads(t *testing.T) {
	for _, consumers := range []int{32, 100} {
		t.Run(fmt.Sprint(consumers), func(t *testing.T) {
			c := startWithLargeMessages(t, 10*consumers, "x")
			stalled := c.dialMany(consumers, sqsReceive)
			awaitReplies(stalled)
			c.requireService()
			c.requirePeakUnder(defaultPeak)
			c.closeAll(stalled)
		})
	}
}

func TestOverloadOfLargeReceivesUnderALowLimit(t *testing.T) {
	c := startWithLargeMessages(t, 320, "x", "--memory-mib", "160")
	for _, length := range readAll(t, c.dialMany(32, sqsReceive)) {
		require.Greater(t, length, int64(mebibyte))
	}
	c.requirePeakUnder(160 * mebibyte / 1_000_000)
}

// Messages in a group fill the index sooner than plain ones.
func TestOverloadOfTheIndex(t *testing.T) {
	c := overloadable{startServer(t, t.TempDir(), "--memory-mib", "128"), t}
	outputOf(t, c.admin(t, "queue", "create", "q"))
	batch := requestOf(onQueue+"send-batch", strings.Repeat("x\n", 1000), "Content-Type: application/x-ndjson", "Bobbin-Group: g")
	producer := c.dial("")
	for {
		_, err := io.WriteString(producer, batch)
		require.NoError(t, err)
		response, body := producer.reply() //nolint:bodyclose // reply closes it.
		if response.StatusCode != 201 {
			require.Equal(t, 503, response.StatusCode)
			require.Contains(t, body, "memory")
			break
		}
	}
	c.requirePeakUnder(160)

	c.once(requestOf(onQueue+"recv", ""), 200)
	outputOf(t, c.admin(t, "queue", "purge", "q", "--yes"))
	require.Eventually(t, func() bool {
		response, _ := c.dial(batch).reply() //nolint:bodyclose // reply closes it.
		return response.StatusCode == 201
	}, patience, 100*time.Millisecond)
}
