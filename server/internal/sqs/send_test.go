package sqs_test

import (
	"crypto/md5"
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/stretchr/testify/require"
)

func (q queue) trySend(want outcome, in sending) {
	q.t.Helper()
	if in.QueueUrl = q.url; in.MessageBody == nil {
		in.MessageBody = new("body")
	}
	expect(q.rig, want, q.sdk.SendMessage, in)
}

func md5Of(text string) string { return fmt.Sprintf("%x", md5.Sum([]byte(text))) }

func TestBodyCharacters(t *testing.T) {
	q := newRig(t).create("q", nil)
	q.trySend(missing, sending{MessageBody: new("")})
	for _, bad := range "\x00\x08\x0b\x0c\x0e\x1f\ufffe\uffff" {
		q.trySend(badContents, sending{MessageBody: new("a" + string(bad))})
	}
	good := []string{"a", " ", "\t\r\n", "\x7f\u0085\u2028", "\ud7ff\ue000\ufffd", "\U00010000\U0010ffff", ` <&>"'\ud800 `}
	for _, body := range good {
		sent := q.send(body)
		require.Regexp(t, uuidPattern, *sent.MessageId)
		require.Equal(t, md5Of(body), *sent.MD5OfMessageBody)
	}
	for _, m := range q.gives(10, good...) {
		require.Equal(t, md5Of(*m.Body), *m.MD5OfBody)
	}
}

func TestLargestBody(t *testing.T) {
	q, largest := newRig(t).create("q", nil), strings.Repeat("\U00010000", mib/4)
	q.trySend(invalid, sending{MessageBody: new(largest + "x")})
	q.send(largest)
	q.gives(1, largest)
}

func TestSizeCountsAttributesButNotSystemOnes(t *testing.T) {
	q := newRig(t).create("q", attrs{"MaximumMessageSize": "1024"})
	for room, in := range map[int]sending{
		1024:                       {MessageSystemAttributes: trace("AWSTraceHeader", "String", "Root=1")},
		1024 - len("éString.xéé"):  {MessageAttributes: metadata{"é": value("String.x", "éé")}},
		1024 - len("bBinary") - 30: {MessageAttributes: metadata{"b": value("Binary", xs(30))}},
	} {
		in.MessageBody = new(xs(room))
		q.trySend(accepted, in)
		in.MessageBody = new(xs(room + 1))
		q.trySend(invalid, in)
	}
}

func TestMessageAttributeRules(t *testing.T) {
	q, text := newRig(t).create("q", nil), value("String", "v")
	good := []metadata{{}}
	for _, name := range numbered("n%d", 10) {
		good[0][name] = text
	}
	for _, name := range []string{"a", xs(256), "a.b-c_D9", "größe", "AWS", "awsome.x"} {
		good = append(good, metadata{name: text})
	}
	for _, v := range []types.MessageAttributeValue{
		value("String."+xs(249), " \r\n"), value("Number.java.lang.Long", "-0012.50"), value("Number", strings.Repeat("9", 38)),
		value("Number", "1E+10"), value("Binary.gif", "\x00\xff"),
	} {
		good = append(good, metadata{"k": v})
	}
	for _, given := range good {
		sent := q.sendWith(sending{MessageBody: new("body"), MessageAttributes: given})
		m := q.gives(1, "body")[0]
		require.Equal(t, given, m.MessageAttributes)
		require.Equal(t, *sent.MD5OfMessageAttributes, *m.MD5OfMessageAttributes)
	}

	good[0]["eleventh"] = text
	q.trySend(invalid, sending{MessageAttributes: good[0]})
	for _, name := range []string{"", xs(257), ".a", "a.", "a..b", "a b", "a*", "a\n", "AWS.x", "aMaZoN.x"} {
		q.trySend(invalid, sending{MessageAttributes: metadata{name: text}})
	}
	for _, v := range []types.MessageAttributeValue{
		value("", "v"), value("string", "v"), value("Strings", "v"), value("String."+xs(250), "v"), value("String.\x00", "v"),
		value("String", ""), value("Binary", ""), value("String", "\x00"),
		value("Number", "ten"), value("Number", "NaN"), value("Number", "."), value("Number", strings.Repeat("9", 39)),
		{DataType: new("Binary"), StringValue: new("v")}, {DataType: new("String"), BinaryValue: []byte("v")},
		{DataType: new("String"), StringValue: new("v"), BinaryValue: []byte("v")},
		{DataType: new("String"), StringValue: new("v"), StringListValues: []string{"v"}},
	} {
		q.trySend(invalid, sending{MessageAttributes: metadata{"k": v}})
	}
	q.trySend(accepted, sending{MessageAttributes: metadata{"k": {DataType: new("String"), StringValue: new("v"), StringListValues: []string{}, BinaryListValues: [][]byte{}}}})
	q.trySend(invalid, sending{MessageSystemAttributes: trace("SenderId", "String", "v")})
	q.trySend(invalid, sending{MessageSystemAttributes: trace("AWSTraceHeader", "Number", "1")})
	q.trySend(invalid, sending{MessageSystemAttributes: trace("AWSTraceHeader", "String", "")})
}

func TestAttributeDigests(t *testing.T) {
	q := newRig(t).create("q", nil)
	for want, given := range map[string]metadata{
		"":                                 nil,
		"235c5c510d26fb653d073faed50ae77c": {"timestamp": value("Number", "1493147359900")},
		"a45daa70926828a2f0a1db3418e6feb4": {"k": value("String", "x")},
		md5Of("\x00\x00\x00\x01Z\x00\x00\x00\x0aBinary.gif\x02\x00\x00\x00\x01\xff" + "\x00\x00\x00\x01a\x00\x00\x00\x08String.x\x01\x00\x00\x00\x02é"): {
			"a": value("String.x", "é"), "Z": value("Binary.gif", "\xff"),
		},
	} {
		sent := q.sendWith(sending{MessageBody: new("body"), MessageAttributes: given})
		require.Equal(t, want, aws.ToString(sent.MD5OfMessageAttributes))
		require.Equal(t, want, aws.ToString(q.gives(1, "body")[0].MD5OfMessageAttributes))
		require.Nil(t, sent.MD5OfMessageSystemAttributes)
		require.Nil(t, sent.SequenceNumber)
	}
	sent := q.sendWith(sending{MessageBody: new("body"), MessageSystemAttributes: trace("AWSTraceHeader", "String", "t")})
	require.Equal(t, md5Of("\x00\x00\x00\x0eAWSTraceHeader\x00\x00\x00\x06String\x01\x00\x00\x00\x01t"), *sent.MD5OfMessageSystemAttributes)
	require.Nil(t, sent.MD5OfMessageAttributes)
}

func TestGroupDeduplicationAndAttemptIDs(t *testing.T) {
	r := newRig(t)
	q, fifo := r.create("q", nil), r.create("q.fifo", nil)
	for id, want := range map[string]outcome{
		"a": accepted, xs(128): accepted, "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~": accepted,
		"": invalid, xs(129): invalid, "a b": invalid, "\x7f": invalid, "é": invalid,
	} {
		q.trySend(want, sending{MessageGroupId: &id})
		fifo.trySend(want, sending{MessageGroupId: &id})
		fifo.trySend(want, sending{MessageGroupId: new("g"), MessageDeduplicationId: &id})
		expect(r, want, r.sdk.ReceiveMessage, asking{QueueUrl: fifo.url, ReceiveRequestAttemptId: &id})
	}
	q.trySend(invalid, sending{MessageDeduplicationId: new("d")})
}

func TestDelays(t *testing.T) {
	r := newRig(t)
	q := r.create("q", attrs{"DelaySeconds": "10"})
	q.trySend(invalid, sending{DelaySeconds: -1})
	q.trySend(invalid, sending{DelaySeconds: 901})
	q.sendWith(sending{MessageBody: new("longest"), DelaySeconds: 900})
	q.send("the queue's")
	q.sendWith(sending{MessageBody: new("shorter"), DelaySeconds: 1})
	// The SDK leaves a 0 out.
	r.json("SendMessage", `{"QueueUrl":"q","MessageBody":"none","DelaySeconds":0}`).Want(200)
	q.holds(1, 0, 3)
	q.delete(accepted, q.gives(10, "none")[0])
	for _, step := range []struct {
		after int
		body  string
	}{{1, "shorter"}, {9, "the queue's"}, {890, "longest"}} {
		r.pass(step.after - 1)
		q.gives(10)
		r.pass(1)
		q.delete(accepted, q.gives(10, step.body)[0])
	}
}
