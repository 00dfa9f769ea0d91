package move

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/textfile"
	"github.com/bobbin-queue/bobbin/server/client"
)

// maxLineBytes is more than the largest message takes, with every character escaped.
const maxLineBytes = 16 << 20

type line struct {
	number  int
	message client.PortableMessage
}

// chunk is the lines for one request. If it is the last, end says why: io.EOF, or what is wrong with the next line.
type chunk struct {
	lines []line
	end   error
}

// streamChunks reads on a goroutine of its own, as a signal does not end a read. A chunk
// leaves once it is full or the input rests, so a slow pipe is not held up.
func streamChunks(ctx context.Context, input io.Reader) <-chan chunk {
	chunks := make(chan chunk)
	go func() {
		reader := lineReader{text: bufio.NewReaderSize(textfile.Decode(input), 64<<10)}
		for next := (chunk{}); next.end == nil; {
			next = reader.readChunk()
			select {
			case chunks <- next:
			case <-ctx.Done():
				return
			}
		}
	}()
	return chunks
}

type lineReader struct {
	text   *bufio.Reader
	number int
	buffer []byte
}

func (r *lineReader) readChunk() (c chunk) {
	for size := 0; c.end == nil && size < fullBatchBytes && len(c.lines) < maxBatchMessages; size += len(r.buffer) {
		if len(c.lines) > 0 && r.text.Buffered() == 0 {
			break
		}
		c.end = r.readLine()
		// Files that were joined have a byte order mark where each began.
		text := bytes.TrimSpace(bytes.TrimPrefix(r.buffer, []byte("\ufeff")))
		if len(text) == 0 || (c.end != nil && !errors.Is(c.end, io.EOF)) {
			continue
		}
		message, err := parseLine(text)
		if err != nil {
			c.end = fmt.Errorf("line %d %w", r.number, err)
			break
		}
		c.lines = append(c.lines, line{r.number, message})
	}
	return c
}

// readLine leaves the next one in the buffer. That may hold a last line even with io.EOF.
func (r *lineReader) readLine() error {
	r.number++
	r.buffer = r.buffer[:0]
	for {
		part, err := r.text.ReadSlice('\n')
		r.buffer = append(r.buffer, part...)
		switch {
		case len(r.buffer) > maxLineBytes:
			return fmt.Errorf("line %d is over the limit of %d bytes", r.number, maxLineBytes)
		case err == nil || errors.Is(err, io.EOF):
			return err
		case !errors.Is(err, bufio.ErrBufferFull):
			return fmt.Errorf("line %d cannot be read: %w", r.number, err)
		}
	}
}

// lineOptions also read a time with a space before its hour, as databases write one.
var lineOptions = json.JoinOptions(json.RejectUnknownMembers(true), json.WithUnmarshalers(json.UnmarshalFunc(func(text []byte, into *time.Time) error {
	return into.UnmarshalJSON(bytes.Replace(text, []byte(" "), []byte("T"), 1))
})))

// parseLine's error ends a sentence that starts with the line's number.
func parseLine(text []byte) (message client.PortableMessage, err error) {
	err = json.Unmarshal(text, &message, lineOptions)
	syntax, malformed := errors.AsType[*jsontext.SyntacticError](err)
	meaning, mismatched := errors.AsType[*json.SemanticError](err)
	switch {
	case err == nil && (message.Body == nil) == (message.BodyBase64 == nil):
		return message, errors.New("needs exactly one of body and bodyBase64")
	case err == nil:
		return message, nil
	case bytes.IndexByte(text, 0) >= 0:
		return message, errors.New("has a NUL byte, so the input is binary or unmarked UTF-16; save it as UTF-8")
	case !utf8.Valid(text):
		return message, errors.New("is not UTF-8; save the input as UTF-8")
	case bytes.IndexByte(text, '\r') >= 0:
		return message, errors.New("has a bare CR; end lines with LF or CRLF")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return message, errors.New("ends within its JSON, so the input is cut short or has a message on several lines")
	case malformed:
		return message, fmt.Errorf("is not valid JSON: %.100w, at byte %d", syntax.Err, syntax.ByteOffset+1)
	case !mismatched || meaning.JSONPointer == "":
		return message, errors.New(`must be one JSON object, as in {"body": "hello"}; for plain lines, use "bobbin send"`)
	case errors.Is(err, json.ErrUnknownName):
		return message, fmt.Errorf(`has the unknown field %.80q; the payload goes in body, and for plain lines there is "bobbin send"`, meaning.JSONPointer.LastToken())
	}
	return message, fmt.Errorf("has a bad %.80s: it must be %s", meaning.JSONPointer[1:], expectation(meaning.GoType))
}

func expectation(field reflect.Type) string {
	switch {
	case field == reflect.TypeFor[time.Time]() || field == reflect.TypeFor[*time.Time]():
		return "a time with its zone, as in 2030-01-31T09:30:00Z"
	case field.Kind() == reflect.Slice:
		return "a string of padded base64"
	case field.Kind() == reflect.Map:
		return "an object of strings"
	case field.Kind() == reflect.String:
		return "a string"
	}
	return "a whole number"
}
