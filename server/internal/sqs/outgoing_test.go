package sqs_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
)

// Each batch outgrows the memory that the front end and the engine reuse.
func TestMessagesDoNotShareTheMemoryThatSendsReuse(t *testing.T) {
	r := newRig(t)
	r.json("CreateQueue", `{"QueueName":"q.fifo","Attributes":{"FifoQueue":"true"}}`).Want(200)
	var bodies []string
	for range 2 {
		var entries []string
		for id := range 10 {
			number := len(bodies)
			bodies = append(bodies, strings.Repeat(string(rune('a'+number)), 1+id%3*3000))
			entries = append(entries, fmt.Sprintf(`{"Id":"%d","MessageBody":%q,"MessageGroupId":"g","MessageDeduplicationId":"%d"}`, id, bodies[number], number))
		}
		r.json("SendMessageBatch", `{"QueueUrl":"q.fifo","Entries":[`+strings.Join(entries, ",")+`]}`).Want(200)
	}
	deliveries, err := r.spool().Receive(t.Context(), "q.fifo", engine.ReceiveOptions{Max: len(bodies)})
	require.NoError(t, err)
	require.Len(t, deliveries, len(bodies))
	for number, d := range deliveries {
		require.Equal(t, bodies[number], string(d.Payload))
		require.Equal(t, fmt.Sprint(number), d.Details.Envelope().DedupID)
	}
}
