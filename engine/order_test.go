package engine_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
)

func inGroup(group, payload string) engine.Message {
	return engine.Message{Group: group, Payload: []byte(payload)}
}

func (r *rig) holdOne(length time.Duration) engine.Delivery {
	r.t.Helper()
	deliveries := must(r.Receive(ctx, "q", engine.ReceiveOptions{Visibility: &engine.Visibility{Timeout: length}}))
	require.Len(r.t, deliveries, 1)
	return deliveries[0]
}

func TestABatchThatComesBackGoesBehindABacklog(t *testing.T) {
	r := withQueue(t, nil)
	var backlog []engine.Message
	var sent []string
	for number := range 5000 {
		sent = append(sent, strconv.Itoa(number))
		backlog = append(backlog, text(sent[number]))
	}
	r.put(backlog...)
	r.take(700)
	r.clock.Advance(5 * time.Minute)
	var got []string
	for range 5 {
		got = append(got, payloads(r.take(1000))...)
	}
	require.Equal(t, append(sent[700:], sent[:700]...), got)
}
