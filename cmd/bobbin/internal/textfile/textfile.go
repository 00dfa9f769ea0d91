// Package textfile reads text as people and their editors save it.
package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxBytes is the size of the largest file that Read takes.
const MaxBytes = 1 << 20

// Read returns a file's text, as its byte order mark says to decode it. Errors
// leave out the path, in case a secret was given in its place.
func Read(path string) (text []byte, err error) {
	defer func() {
		if withPath, ok := errors.AsType[*fs.PathError](err); ok {
			err = fmt.Errorf("the file cannot be read: %w", withPath.Err)
		}
	}()
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	raw, err := io.ReadAll(io.LimitReader(file, MaxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(raw) > MaxBytes {
		return nil, fmt.Errorf("the file is over the limit of %d bytes", MaxBytes)
	}
	text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	return text, err
}

// ReadSecret drops the white space around a file's text, which no secret has.
func ReadSecret(path string) (string, error) {
	text, err := Read(path)
	secret := strings.TrimSpace(string(text))
	if err == nil && secret == "" {
		err = errors.New("the file is empty")
	}
	return secret, err
}

// Decode obeys a stream's byte order mark. The decoder waits for three bytes, which
// would hold back a short first line of a pipe, so it is used only if one may follow.
func Decode(input io.Reader) io.Reader {
	buffered := bufio.NewReader(input)
	switch first, err := buffered.Peek(1); {
	case err == io.EOF: // A terminal would wait for a second one.
		return bytes.NewReader(nil)
	case err == nil && first[0] >= 0xef:
		return transform.NewReader(buffered, unicode.BOMOverride(transform.Nop))
	}
	return buffered
}
