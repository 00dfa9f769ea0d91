package sqs_test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// peek receives one message with a visibility timeout of 0, which the SDK cannot ask for.
func (q queue) peek() (body string) {
	q.t.Helper()
	return q.json("ReceiveMessage", `{"QueueUrl":"`+q.name+`","VisibilityTimeout":0}`).Want(200).Text("Messages.0.Body")
}

func TestAMessageThatComesBackGoesBehindThoseWaiting(t *testing.T) {
	eachKind(t, func(t *testing.T, r *rig, suffix string) {
		q := r.create("q"+suffix, nil)
		q.send("poison", "good")
		var received []string
		for range 5 {
			received = append(received, q.peek())
		}
		require.Equal(t, []string{"poison", "good", "poison", "good", "poison"}, received)
	})
}

func TestAMessageComesBackBehindHoweverItsDeliveryEnds(t *testing.T) {
	eachKind(t, func(_ *testing.T, r *rig, suffix string) {
		q := r.create("q"+suffix, nil)
		q.send("released", "timed out", "waiting")
		taken := q.gives(2, "released", "timed out")
		q.hide(accepted, taken[0], 0)
		r.pass(31)
		q.send("later")
		r.Crash()
		q.gives(10, "waiting", "released", "timed out", "later")
	})
}

func TestAFIFOGroupThatComesBackKeepsItsOwnOrder(t *testing.T) {
	q := newRig(t).create("q.fifo", nil)
	q.send("a1", "a2", "b1")
	q.hide(accepted, q.gives(1, "a1")[0], 0)
	q.gives(10, "b1", "a1", "a2")
}
