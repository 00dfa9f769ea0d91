package sqs_test

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func (q queue) sendKeyed(body, group, dedupID string) {
	q.t.Helper()
	sent := q.sendWith(sending{MessageBody: &body, MessageGroupId: &group, MessageDeduplicationId: &dedupID})
	require.Equal(q.t, md5Of(body), *sent.MD5OfMessageBody)
}

func TestFIFOSendRules(t *testing.T) {
	r := newRig(t)
	q, g := r.create("q.fifo", attrs{"ContentBasedDeduplication": "false", "DelaySeconds": "5"}), new("g")
	q.trySend(missing, sending{MessageDeduplicationId: g})
	q.trySend(invalid, sending{MessageGroupId: g})
	q.trySend(invalid, sending{MessageGroupId: g, MessageDeduplicationId: g, DelaySeconds: 1})
	r.json("SendMessage", `{"QueueUrl":"q.fifo","MessageBody":"delayed","MessageGroupId":"g","MessageDeduplicationId":"g","DelaySeconds":0}`).Want(200)
	q.set(accepted, attrs{"DelaySeconds": "0"})
	q.sendKeyed("behind it", "g", "2")
	q.holds(1, 0, 1)
	q.gives(10)
	r.pass(5)
	q.gives(10, "delayed", "behind it")
}

func TestContentBasedDeduplication(t *testing.T) {
	q, hash := newRig(t).create("q.fifo", nil), fmt.Sprintf("%x", sha256.Sum256([]byte("a")))
	q.send("a")
	repeat := q.sendWith(sending{MessageBody: new("a"), MessageGroupId: new("b"), MessageAttributes: metadata{"k": value("String", "x")}})
	require.Equal(t, "a45daa70926828a2f0a1db3418e6feb4", *repeat.MD5OfMessageAttributes)
	q.sendKeyed("same id", "a", hash)
	q.sendKeyed("a", "a", "explicit")
	got := q.gives(10, "a", "a")
	require.Subset(t, got[0].Attributes, attrs{"MessageDeduplicationId": hash, "MessageGroupId": "a"})
	require.Equal(t, "explicit", got[1].Attributes["MessageDeduplicationId"])
}

func TestSequenceNumbersRiseAtOneWidth(t *testing.T) {
	q, previous := newRig(t).create("q.fifo", nil), ""
	for _, body := range numbered("a%d", 12) {
		number := *q.send(body).SequenceNumber
		require.Regexp(t, `^[0-9]{20}$`, number)
		require.Greater(t, number, previous)
		m := q.gives(1, body)[0]
		require.Equal(t, number, m.Attributes["SequenceNumber"])
		q.delete(accepted, m)
		previous = number
	}
}

func TestAQuietTenantPassesABacklog(t *testing.T) {
	q := newRig(t).create("q", nil)
	for range 100 {
		q.load(slices.Repeat([]string{"noisy"}, 1000), "Bobbin-Group: noisy")
	}
	q.holds(100_000, 0, 0)
	busy := q.gives(8, slices.Repeat([]string{"noisy"}, 8)...)
	worst := 0
	for range 20 {
		q.sendWith(sending{MessageBody: new("quiet"), MessageGroupId: new("quiet")})
		for receives, found := 1, false; !found; receives++ {
			require.LessOrEqual(t, receives, 10)
			// The worker that has been busy longest finishes, and takes another.
			q.delete(accepted, busy[0])
			busy = append(busy[1:], q.receive(asking{})...)
			found, worst = *busy[len(busy)-1].Body == "quiet", max(worst, receives)
		}
		q.delete(accepted, busy[len(busy)-1])
		busy[len(busy)-1] = q.gives(1, "noisy")[0]
	}
	t.Logf("the quiet tenant waited for at most %d receives", worst)
}
