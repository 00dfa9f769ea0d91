package queues

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/textfile"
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
		text := bufio.NewReaderSize(textfile.Decode(input), maxBytes+len("\r\n"))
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
