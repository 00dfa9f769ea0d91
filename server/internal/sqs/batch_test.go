package sqs_test

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/stretchr/testify/require"
)

type sendEntry = types.SendMessageBatchRequestEntry

func entry(id, body string) sendEntry { return sendEntry{Id: &id, MessageBody: &body} }

func (q queue) batch(entries ...sendEntry) sqs.SendMessageBatchInput {
	return sqs.SendMessageBatchInput{QueueUrl: q.url, Entries: entries}
}

// tryEachBatch calls the three batch actions with entries of the given ids.
func (q queue) tryEachBatch(want outcome, ids ...string) {
	q.t.Helper()
	sends, deletes, changes := []sendEntry{}, []types.DeleteMessageBatchRequestEntry{}, []types.ChangeMessageVisibilityBatchRequestEntry{}
	handle := new("handle")
	if want != noQueue {
		q.send("held")
		handle = q.receive(asking{})[0].ReceiptHandle
	}
	for _, id := range ids {
		sends = append(sends, entry(id, "body"))
		deletes = append(deletes, types.DeleteMessageBatchRequestEntry{Id: &id, ReceiptHandle: handle})
		changes = append(changes, types.ChangeMessageVisibilityBatchRequestEntry{Id: &id, ReceiptHandle: handle, VisibilityTimeout: 5})
	}
	expect(q.rig, want, q.sdk.SendMessageBatch, q.batch(sends...))
	expect(q.rig, want, q.sdk.ChangeMessageVisibilityBatch, sqs.ChangeMessageVisibilityBatchInput{QueueUrl: q.url, Entries: changes})
	expect(q.rig, want, q.sdk.DeleteMessageBatch, sqs.DeleteMessageBatchInput{QueueUrl: q.url, Entries: deletes})
}

// failures gives the code of each failed entry.
func failures(t *testing.T, failed []types.BatchResultErrorEntry) attrs {
	codes := attrs{}
	for _, f := range failed {
		require.True(t, f.SenderFault)
		require.NotEmpty(t, *f.Message)
		codes[*f.Id] = *f.Code
	}
	return codes
}

func TestBatchCountsAndIDs(t *testing.T) {
	q := newRig(t).create("q", nil)
	q.tryEachBatch(emptyBatch)
	q.tryEachBatch(legacy(400, "TooManyEntriesInBatchRequest"), numbered("%d", 11)...)
	q.tryEachBatch(legacy(400, "BatchEntryIdsNotDistinct"), "a", "b", "a")
	for _, id := range []string{"", xs(81), "a.b", "a b", "é"} {
		q.tryEachBatch(legacy(400, "InvalidBatchEntryId"), "good", id)
	}
	q.tryEachBatch(accepted, numbered("%d", 10)...)
	q.tryEachBatch(accepted, "a", "A", "-_9", xs(80))
	q.holds(14, 8, 0)
}

func TestBatchSize(t *testing.T) {
	r := newRig(t)
	q, last := r.create("q", nil), entry("2", "a")
	last.MessageAttributes = metadata{"k": value("String", "v")}
	expect(r, legacy(400, "BatchRequestTooLong"), r.sdk.SendMessageBatch, q.batch(entry("1", xs(mib-8)), last))
	require.Len(t, do(r, r.sdk.SendMessageBatch, q.batch(entry("1", xs(mib-9)), last)).Successful, 2)
	q.holds(2, 0, 0)
}

func TestABadEntryFailsAlone(t *testing.T) {
	r := newRig(t)
	q, late := r.create("q", attrs{"MaximumMessageSize": "1024"}), entry("late", "a")
	late.DelaySeconds = 901
	sent := do(r, r.sdk.SendMessageBatch, q.batch(
		entry("empty", ""), entry("z", xs(1024)), entry("large", xs(1025)), entry("control", "\x00"), entry("y", "b"), late, entry("x", "c")))
	require.Equal(t, attrs{"empty": missing.code, "large": invalid.code, "control": badContents.code, "late": invalid.code}, failures(t, sent.Failed))
	got := q.gives(10, xs(1024), "b", "c")
	for i, id := range []string{"z", "y", "x"} {
		require.Equal(t, types.SendMessageBatchResultEntry{Id: &id, MessageId: got[i].MessageId, MD5OfMessageBody: got[i].MD5OfBody}, sent.Successful[i])
	}

	deleted := do(r, r.sdk.DeleteMessageBatch, sqs.DeleteMessageBatchInput{QueueUrl: q.url, Entries: []types.DeleteMessageBatchRequestEntry{
		{Id: new("nonsense"), ReceiptHandle: new("x")}, {Id: new("good"), ReceiptHandle: got[0].ReceiptHandle}, {Id: new("empty"), ReceiptHandle: new("")},
	}})
	require.Equal(t, attrs{"nonsense": badHandle.code, "empty": missing.code}, failures(t, deleted.Failed))
	require.Equal(t, []types.DeleteMessageBatchResultEntry{{Id: new("good")}}, deleted.Successful)

	changed := do(r, r.sdk.ChangeMessageVisibilityBatch, sqs.ChangeMessageVisibilityBatchInput{QueueUrl: q.url, Entries: []types.ChangeMessageVisibilityBatchRequestEntry{
		{Id: new("gone"), ReceiptHandle: got[0].ReceiptHandle, VisibilityTimeout: 1},
		{Id: new("long"), ReceiptHandle: got[1].ReceiptHandle, VisibilityTimeout: 43_201},
		{Id: new("hide"), ReceiptHandle: got[2].ReceiptHandle, VisibilityTimeout: 100},
		{Id: new("release"), ReceiptHandle: got[2].ReceiptHandle},
	}})
	require.Equal(t, attrs{"gone": invalid.code, "long": invalid.code}, failures(t, changed.Failed))
	require.Len(t, changed.Successful, 2)
	q.holds(1, 1, 0)
	q.gives(10, "c")
}

func TestFIFOBatches(t *testing.T) {
	r := newRig(t)
	q := r.create("q.fifo", attrs{"ContentBasedDeduplication": "false"})
	keyed := func(id string, group, dedup *string) sendEntry {
		return sendEntry{Id: &id, MessageBody: &id, MessageGroupId: group, MessageDeduplicationId: dedup}
	}
	g := new("g")
	first := keyed("first", g, new("1"))
	expect(r, invalid, r.sdk.SendMessageBatch, q.batch(first, keyed("no-group", nil, new("2"))))
	expect(r, invalid, r.sdk.SendMessageBatch, q.batch(first, keyed("no-dedup", g, nil)))
	sent := do(r, r.sdk.SendMessageBatch, q.batch(first, keyed("bad", g, new("a b")), keyed("repeat", g, new("1")), keyed("second", g, new("2"))))
	require.Equal(t, attrs{"bad": invalid.code}, failures(t, sent.Failed))
	got := q.gives(10, "first", "second")
	for i, m := range []message{got[0], got[0], got[1]} {
		require.Equal(t, m.MessageId, sent.Successful[i].MessageId)
		require.Equal(t, m.Attributes["SequenceNumber"], *sent.Successful[i].SequenceNumber)
	}
}
