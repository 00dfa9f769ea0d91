package queues

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// line is a message's payload or, as the last of a stream, why there are no more.
type line struct {
	number  int
	payload []byte
	err     error
}

// streamLines follows the rules of the API's application/x-ndjson, and drops blank lines.
func streamLines(ctx context.Context, input io.Reader, maxBytes int) <-chan line {
	lines := make(chan line, min(maxPageItems, 64<<20/maxBytes))
	go func() {
		defer close(lines)
		text := bufio.NewReaderSize(decoded(input), maxBytes+len("\r\n"))
		for number, more := 1, true; more; number++ {
			raw, err := text.ReadSlice('\n')
			next := parseLine(number, raw, err, maxBytes)
			more = err == nil && next.err == nil
			if next.payload == nil && next.err == nil {
				continue
			}
			select {
			case lines <- next:
			case <-ctx.Done():
				return
			}
		}
	}()
	return lines
}

// decoded obeys a byte order mark. The decoder waits for three bytes, which
// would hold back a short first line of a pipe, so it is used only if one may follow.
func decoded(input io.Reader) io.Reader {
	buffered := bufio.NewReader(input)
	switch first, err := buffered.Peek(1); {
	case err == io.EOF: // A terminal would wait for a second one.
		return bytes.NewReader(nil)
	case err == nil && first[0] >= 0xef:
		return transform.NewReader(buffered, unicode.BOMOverride(transform.Nop))
	}
	return buffered
}

func parseLine(number int, raw []byte, readErr error, maxBytes int) line {
	refuse := func(format string, args ...any) line {
		return line{number: number, err: fmt.Errorf("line %d %w", number, fmt.Errorf(format, args...))}
	}
	payload := bytes.TrimSuffix(bytes.TrimSuffix(raw, []byte("\n")), []byte("\r"))
	full := errors.Is(readErr, bufio.ErrBufferFull)
	switch {
	case readErr != nil && !errors.Is(readErr, io.EOF) && !full:
		return refuse("cannot be read: %w", readErr)
	case !full && len(bytes.Trim(payload, " \t\r")) == 0:
		return line{number: number}
	case bytes.IndexByte(payload, 0) >= 0:
		return refuse("has a NUL byte, so the input is binary or unmarked UTF-16; save it as UTF-8, or give --whole")
	case bytes.IndexByte(payload, '\r') >= 0:
		return refuse("has a bare CR, which may or may not end a line; end lines with LF or CRLF")
	case len(payload) > maxBytes:
		return refuse("is over the limit of %d bytes for a message", maxBytes)
	}
	return line{number: number, payload: bytes.Clone(payload)}
}
