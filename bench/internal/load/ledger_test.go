package load

import (
	"bytes"
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// flawedQueue passes its tenth message through a flaw.
type flawedQueue struct {
	Queue
	flaw func(payload []byte) [][]byte

	mu       sync.Mutex
	sent     int
	messages [][]byte
}

func (q *flawedQueue) Send(_ context.Context, payloads [][]byte) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, payload := range payloads {
		stored := [][]byte{bytes.Clone(payload)}
		q.sent++
		if q.sent == 10 {
			stored = q.flaw(stored[0])
		}
		q.messages = append(q.messages, stored...)
	}
	return nil
}

func (q *flawedQueue) Receive(_ context.Context, count int, visit func([]byte)) ([]string, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	count = min(count, len(q.messages))
	for _, payload := range q.messages[:count] {
		visit(payload)
	}
	q.messages = q.messages[count:]
	return make([]string, count), nil
}

func (*flawedQueue) Ack(context.Context, []string) error { return nil }

func TestTheAuditCatchesOneBadMessage(t *testing.T) {
	for want, flaw := range map[string]func([]byte) [][]byte{
		"1 were lost, 0 came again and 0 were altered": func([]byte) [][]byte { return nil },
		"0 were lost, 1 came again and 0 were altered": func(p []byte) [][]byte { return [][]byte{p, p} },
		"1 were lost, 0 came again and 1 were altered": func(p []byte) [][]byte { return [][]byte{append(p[:len(p)-1], ^p[len(p)-1])} },
	} {
		run := newTraffic(&flawedQueue{flaw: flaw}, defaultPayloadBytes)
		run.limit = 500
		require.NoError(t, run.flow(t.Context(), shape{producers: 4, batch: 7}))
		require.ErrorContains(t, run.drain(t.Context()), want)
	}
}
