package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/bobbin-queue/bobbin/server/client"
)

// portables returns the lines of an export, without what begins anew in an import.
func portables(t *testing.T, export string) (messages []client.PortableMessage) {
	for line := range strings.Lines(export) {
		m := decode[client.PortableMessage](t, line)
		m.ID, m.CreatedAt, m.State, m.Attempts, m.LastError = "", time.Time{}, "", 0, ""
		messages = append(messages, m)
	}
	return messages
}

func (d desk) feed(input, line string) string {
	d.t.Helper()
	return outputOf(d.t, withInput(d.command(line), input))
}

func (d desk) bodiesOfQ() (bodies []string) {
	for _, m := range portables(d.t, d.run("export q")) {
		bodies = append(bodies, *m.Body)
	}
	return bodies
}

func bodyLines(bodies ...string) (lines string) {
	for _, body := range bodies {
		lines += fmt.Sprintf("{\"body\":%q}\n", body)
	}
	return lines
}

func TestExportAndImportGiveTheSameMessagesBack(t *testing.T) {
	d := newDesk(t)
	d.run("queue create from")
	d.run("queue create to --max-message-bytes 1024 --delay 1h")
	later := time.Now().Add(time.Hour).UTC().Truncate(time.Second)
	_, err := d.client.SendBatch(t.Context(), "from", []client.Message{
		{Payload: []byte("fails"), UniqueKey: "u", Priority: 9},
		{Payload: []byte("is leased"), Priority: 8},
		{},
		{Payload: []byte("\x00\xff"), Group: "g", Headers: client.Headers{"logo": "AP8=", "n": "5", "s": "é\n"}, HeaderTypes: client.HeaderTypes{"logo": "Binary.png", "n": "Number"}},
		{Payload: []byte("\u202e\x7f\u2028"), DeliverAt: later},
	})
	require.NoError(t, err)
	d.run("fail --error boom", decode[client.Delivery](t, d.run("receive from --json")).Lease)
	d.run("receive from")
	d.run("send from --unique-key u holds")
	// SQS takes more than a native send does, in the payload and in the headers.
	_, err = sqsClientOf(d.server).SendMessage(t.Context(), &sqs.SendMessageInput{
		QueueUrl: new("from"), MessageBody: new(strings.Repeat(`"`, 900<<10)),
		MessageAttributes:       map[string]types.MessageAttributeValue{"big": {DataType: new("Binary"), BinaryValue: make([]byte, 100<<10)}},
		MessageSystemAttributes: map[string]types.MessageSystemAttributeValue{"AWSTraceHeader": {DataType: new("String"), StringValue: new("Root=1")}},
	})
	require.NoError(t, err)
	// In an envelope, this is read as over 2 MiB.
	d.run("topic create t --max-message-bytes 1048576")
	d.run("topic subscribe t from --envelope")
	d.feed(strings.Repeat(`"`, 1<<20), "publish t --whole")

	before, export := d.stats("from"), d.run("export from")
	after := d.stats("from")
	after.SampledAt = before.SampledAt
	require.Equal(t, before, after, "the export changed something")
	require.Regexp(t, `^\{"id":"1-1",.*"state":"failed",.*"lastError":"boom",.*"body":"fails"\}\n$`, d.run("export from --state failed"))
	require.Len(t, portables(t, d.run("export from --after 1-6")), 2)

	require.Equal(t, "imported 8 messages\n", d.feed(export, "import to"))
	messages := portables(t, d.run("export to"))
	require.Equal(t, portables(t, export), messages)
	require.Equal(t, []any{"Binary.png", later, "u", "Root=1"}, []any{messages[3].HeaderTypes["logo"], messages[4].DeliverAt, messages[5].UniqueKey, messages[6].XRayTrace})
	require.Greater(t, len(*messages[7].Body), 2<<20)
	require.EqualValues(t, 7, d.stats("to").Visible)
}

func TestAnImportLosesNoMessageToAUniqueKey(t *testing.T) {
	d := newDesk(t)
	d.run("queue create q")
	d.run("send q --unique-key held first")
	d.feed(`{"body":"a","uniqueKey":"held"}`+"\n"+`{"body":"b","uniqueKey":"k"}`+"\n"+`{"body":"c","uniqueKey":"k"}`, "import q")
	var keys []string
	for _, m := range portables(t, d.run("export q")) {
		keys = append(keys, m.UniqueKey)
	}
	require.Equal(t, []string{"held", "", "k", ""}, keys)
}

func TestTypedLinesThatDifferOnlyInAnOptionAreOtherInput(t *testing.T) {
	d := newDesk(t)
	d.run("queue create q")
	for _, option := range []string{`"uniqueKey":"a"`, `"uniqueKey":"b"`, `"priority":1`} {
		require.Equal(t, "imported 1 message\n", d.feed(`{"body":"run",`+option+"}\n", "import q"))
	}
}

func TestAnImportGoesOnWhereItWasKilled(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	d := desk{t: t, server: startServer(t, dir)}
	d.run("queue create q --fifo")
	command := d.command("import q")
	input, err := command.StdinPipe()
	require.NoError(t, err)
	running := spawn(t, command)
	_, err = io.WriteString(input, bodyLines("a", "b"))
	require.NoError(t, err)
	require.Eventually(t, func() bool { return len(d.bodiesOfQ()) == 2 }, time.Minute, 10*time.Millisecond)
	running.kill(t)
	d.server.kill(t)

	d.server = startServer(t, dir)
	for _, other := range []string{bodyLines("a"), bodyLines("a", "x", "c")} {
		requireExit(t, 1, "give --again; nothing was imported", withInput(d.command("import q"), other))
	}
	whole := bodyLines("a", "b", "c")
	require.Equal(t, "imported 1 message, and skipped 2 messages imported before\n", d.feed(whole, "import q"))
	require.JSONEq(t, `{"imported": 0, "skipped": 3}`, d.feed(whole, "import q --json"))
	require.Equal(t, "imported 3 messages\n", d.feed(whole, "import q --again"))
	require.Equal(t, []string{"a", "b", "c", "a", "b", "c"}, d.bodiesOfQ())
}

func TestABookmarkAdmitsEachBatchOnce(t *testing.T) {
	d := newDesk(t)
	d.run("queue create q")
	store := func(name, from, to string) error {
		return d.client.Import(t.Context(), "q", client.ImportBatch{Bookmark: name, From: from, To: to, Messages: []client.PortableMessage{{Body: &to}}})
	}
	require.NoError(t, store("first", "", "1"))
	require.NoError(t, store("first", "", "1"), "a retry")
	require.Equal(t, "bookmark_moved", client.KindOf(store("first", "", "2")))
	require.Equal(t, []string{"1"}, d.bodiesOfQ())

	for i := range 16 {
		require.NoError(t, store(fmt.Sprint("later-", i), "", "1"))
	}
	for name, want := range map[string]string{"first": "", "later-0": "1"} {
		text, err := d.client.Bookmark(t.Context(), "q", name)
		require.NoError(t, err)
		require.Equal(t, want, text, "a queue keeps its latest 16")
	}
}

func TestAnExportEndsWhileSendersGoOn(t *testing.T) {
	d := newDesk(t)
	d.run("queue create q")
	d.run("send q a b")
	first, err := d.client.Export(t.Context(), "q", client.ExportQuery{Limit: 1})
	require.NoError(t, err)
	d.run("send q c")
	last, err := d.client.Export(t.Context(), "q", client.ExportQuery{After: first.Next, Through: first.Through})
	require.NoError(t, err)
	require.Len(t, last.Items, 1)
	require.Empty(t, last.Next)
}

func TestABadLineIsNamedAndTheRestFollowsOnceItIsMended(t *testing.T) {
	d := newDesk(t)
	d.run("queue create q --fifo")
	before := bodyLines("a", "b") + "\n" + bodyLines("c")
	for bad, want := range map[string]string{
		`{"body":"d"`:        "ends within its JSON",
		`{"body":"d"} x`:     "is not valid JSON",
		`"d"`:                "must be one JSON object",
		`{"Body":"d"}`:       `has the unknown field "Body"`,
		`{"body":{"id":7}}`:  "has a bad body: it must be a string",
		`{"bodyBase64":"d"}`: "has a bad bodyBase64: it must be a string of padded base64",
		`{"body":"d","deliverAt":"2030-01-31 09:30"}`: "has a bad deliverAt: it must be a time with its zone",
		`{"group":"g"}`:                          "needs exactly one of body and bodyBase64",
		"{\"body\":\"caf\xe9\"}":                 "is not UTF-8",
		"{\"body\":\"d\"}\r{\"body\":\"e\"}":     "has a bare CR",
		`{"body":"d","origin":"a b"}`:            "is refused: its origin is no queue's name",
		`{"body":"d","priority":1}`:              `is refused: queue "q" is FIFO`,
		`{"body":"d","headers":{"a b":"c"}}`:     `is refused: the header "a b" needs a name`,
		bodyLines(strings.Repeat("d", 3<<20+1)):  "is refused: an imported message is at most",
		bodyLines(strings.Repeat("d", 16<<20+1)): "is over the limit of 16777216 bytes",
	} {
		requireExit(t, 1, "bobbin: line 5 "+want, withInput(d.command("import q"), before+bad+"\n"+bodyLines("e")))
	}
	d.feed(before+`{"body":"d","deliverAt":"2020-01-31 09:30:00Z"}`+"\n"+bodyLines("e"), "import q")
	require.Equal(t, []string{"a", "b", "c", "d", "e"}, d.bodiesOfQ())
}

func TestLinesAsWindowsSavesThemMeanTheSame(t *testing.T) {
	d := newDesk(t)
	d.run("queue create q")
	saved := strings.ReplaceAll(bodyLines("é", "b"), "\n", "\r\n")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(saved)
	require.NoError(t, err)
	d.feed(wide, "import q")
	d.feed("\ufeff"+saved+"\ufeff"+saved, "import q --again")
	require.Equal(t, []string{"é", "b", "é", "b", "é", "b"}, d.bodiesOfQ())
}

func TestAnImportMakesAMissingQueueIfAsked(t *testing.T) {
	d := newDesk(t)
	for queue, fifo := range map[string]bool{"jobs": false, "jobs.fifo": true, "from.zaqar": false} {
		requireExit(t, 1, "to make it, give --create", withInput(d.command("import", queue), bodyLines("a")))
		said, err := withInput(d.command("import --create", queue), bodyLines("a")).CombinedOutput()
		require.NoError(t, err, "%s", said)
		require.Equal(t, 1, strings.Count("\n"+string(said), "\nimported 1 message\n"), "%s", said)
		made, err := d.client.Queue(t.Context(), queue)
		require.NoError(t, err)
		require.Equal(t, fifo, *made.Settings.FIFO, queue)
	}
	require.Equal(t, "imported 1 message\n", d.feed(bodyLines("b"), "import jobs --create"))
	requireExit(t, 1, "a spool name must", withInput(d.command("import jobs --spool", "a b"), bodyLines("c")))
}

func TestAnImportedOriginIsBoundedAndMustBeOpenToTheKey(t *testing.T) {
	d := newDesk(t)
	d.run("queue create q")
	var lines strings.Builder
	for i := range 10_001 {
		fmt.Fprintf(&lines, `{"body":"","origin":"o%d"}`+"\n", i)
	}
	requireExit(t, 1, "line 10001 is refused: an import can bring a queue to at most 10000 origins", withInput(d.command("import q"), lines.String()))

	d.server.secret = decode[client.Key](t, d.run("key create --role admin --json")).Secret
	d.apply(`queues = [{name = "o1", policy = '{"Statement": {"Effect": "Deny", "Principal": "*", "Action": "sqs:SendMessage"}}'}]`, "")
	requireExit(t, 1, `"o1" denies this key sqs:SendMessage`, withInput(d.command("import q"), `{"body":"a","origin":"o1"}`))
	require.Equal(t, "imported 1 message\n", d.feed(`{"body":"a","origin":"o2"}`, "import q"))
}

func TestAnExportGoesOnFromWhereverItsFileWasCut(t *testing.T) {
	d, dir := newDesk(t), t.TempDir()
	d.run("queue create q")
	d.run("send q a b c")
	whole := d.run("export q")
	second := strings.Index(whole, "\n") + 1
	for _, length := range []int{0, 3, second - 1, second, second + 20, len(whole) - 2, len(whole)} {
		file := saveFile(t, dir, "q.jsonl", whole[:length])
		d.run("export q --resume", file)
		require.Equal(t, whole, shippedFile(t, file), "cut at %d", length)
	}
	for _, other := range []string{"notes", "notes\n", bodyLines("typed"), whole + "notes"} {
		file := saveFile(t, dir, "other", other)
		requireExit(t, 1, "does not end as an export does", d.command("export q --resume", file))
		require.Equal(t, other, shippedFile(t, file))
	}

	// The shell's >> would join the next line to the unfinished one.
	cut, err := os.OpenFile(saveFile(t, dir, "q.jsonl", whole[:second+20]), os.O_WRONLY|os.O_APPEND, 0)
	require.NoError(t, err)
	defer cut.Close()
	var said strings.Builder
	appending := d.command("export q --after 1-1")
	appending.Stdout, appending.Stderr = cut, &said
	require.Error(t, appending.Run())
	require.Contains(t, said.String(), "give --resume FILE")
	require.Equal(t, whole[:second+20], shippedFile(t, cut.Name()))
}
