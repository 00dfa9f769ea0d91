package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/bobbin-queue/bobbin/server/client"
)

// drain takes every visible message of the queue q.
func (d desk) drain() (payloads []string) {
	for {
		deliveries, err := d.client.ReceiveBatch(d.t.Context(), "q", 1000, 0)
		require.NoError(d.t, err)
		if len(deliveries) == 0 {
			return payloads
		}
		for _, delivery := range deliveries {
			payloads = append(payloads, string(delivery.Payload))
		}
	}
}

func TestUntidyFilesSendWhatACleanOneDoes(t *testing.T) {
	d := newDesk(t)
	d.run("queue create q")
	want := []string{`{"name":"Zoë"}`, "  indented\t", strings.Repeat("x", 65536), "last"}
	clean := strings.Join(want, "\n") + "\n"
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	require.NoError(t, err)
	for name, text := range map[string]string{
		"clean": clean, "CRLF": crlf, "no final newline": strings.TrimSuffix(clean, "\n"),
		"blank lines": "\n" + strings.ReplaceAll(clean, "\n", "\n\r\n \t\n"), "byte order mark": "\ufeff" + clean, "UTF-16": wide,
	} {
		require.Contains(t, d.run("send q --file", saveFile(t, t.TempDir(), "messages", text)), "sent 4 messages", name)
		require.Equal(t, want, d.drain(), name)
	}
	outputOf(t, withInput(d.command("send q --whole"), "\ufeffa\r\n\x00\n"))
	require.Equal(t, []string{"\ufeffa\r\n\x00\n"}, d.drain())
	require.Equal(t, "sent 0 messages\n", d.run("send q"))
}

func TestABadLineIsNamedWithWhatWasSent(t *testing.T) {
	d := newDesk(t)
	d.run("queue create q")
	var good []string
	for i := range 2500 {
		good = append(good, fmt.Sprint(i))
	}
	for bad, cause := range map[string]string{
		strings.Repeat("x", 65537):   "is over the limit of 65536 bytes",
		strings.Repeat("x", 200_000): "is over the limit of 65536 bytes",
		"a\x00b":                     "has a NUL byte",
		"a\rb":                       "has a bare CR",
	} {
		output := failureOf(t, withInput(d.command("send q"), "\n"+strings.Join(good, "\n")+"\n\n"+bad+"\nlater\n"))
		require.Regexp(t, "^bobbin: line 2503 "+cause+".*; already sent: 2500 messages, up to line 2501\n$", output)
		require.Equal(t, good, d.drain())
	}
	requireExit(t, 1, `"lastLine": 1`, withInput(d.command("send q --json"), "a\n\x00"))
	require.Equal(t, []string{"a"}, d.drain())

	d.exits(1, "payload 2 is over the limit of 65536 bytes for a message; nothing was sent", "send q a", strings.Repeat("x", 65537))
	requireExit(t, 1, "the input is over the limit", withInput(d.command("send q --whole"), strings.Repeat("x", 65537)))
	d.exits(1, "line 1 cannot be read", "send q --file", t.TempDir())
	require.Empty(t, d.drain())
}

func TestTheLargestMessagesAreSplitIntoRequestsThatFit(t *testing.T) {
	d := newDesk(t)
	d.run("queue create q")
	require.Contains(t, outputOf(t, withInput(d.command("send q"), strings.Repeat(strings.Repeat("x", 65536)+"\n", 260))), "sent 260 messages")
}

func TestALineFromAPipeLeavesAtOnce(t *testing.T) {
	d := newDesk(t)
	for want, end := range map[string]func(*os.Process, io.Writer) error{
		"interrupted; already sent: 1 message, up to line 1": func(sender *os.Process, _ io.Writer) error { return sender.Signal(os.Interrupt) },
		"lines 2 to 2: 404 queue_not_found": func(_ *os.Process, input io.Writer) error {
			require.NoError(t, d.client.DeleteQueue(t.Context(), "q", ""))
			_, err := io.WriteString(input, "b\n")
			return err
		},
	} {
		d.run("queue create q --if-missing")
		var output strings.Builder
		sender := d.command("send q")
		input, err := sender.StdinPipe()
		require.NoError(t, err)
		sender.Stderr = &output
		require.NoError(t, sender.Start())
		fmt.Fprint(input, "a\n")
		delivery, err := d.client.Receive(t.Context(), "q", 20*time.Second)
		require.NoError(t, err)
		require.Equal(t, "a", string(delivery.Payload))
		require.NoError(t, end(sender.Process, input))
		require.EqualError(t, sender.Wait(), "exit status 1")
		require.Contains(t, output.String(), want)
	}
}

func TestALostReplyExitsFive(t *testing.T) {
	t.Parallel()
	mute := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer mute.Close()
	requireExit(t, 5, client.ErrUnconfirmed.Error(), bobbin(t, "recover", "q", "--failed", "--url", mute.URL))
}
