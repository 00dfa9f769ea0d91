package engine

import (
	"bytes"
	"iter"
	"strings"
)

const (
	jsonPunctuation = "{}[],:"
	jsonSpace       = " \t\r\n"
)

// finder searches payloads for a text. It ignores the case of ASCII letters, and the white
// space around JSON's punctuation, which differs between a payload and a print of it.
type finder struct {
	// text is in lower case. compact is without that space, or nil if the text has no punctuation.
	text, compact []byte
	// These are its buffers.
	lowered, compacted []byte
}

func newFinder(text string) finder {
	f := finder{text: appendLower(nil, []byte(text))}
	if strings.ContainsAny(text, jsonPunctuation) {
		f.compact = appendCompact(nil, f.text)
	}
	return f
}

// index returns the offset of the text in a payload, or -1.
func (f *finder) index(payload []byte) int {
	if len(f.text) == 0 {
		return 0
	}
	f.lowered = appendLower(f.lowered[:0], payload)
	if at := bytes.Index(f.lowered, f.text); at >= 0 || f.compact == nil {
		return at
	}
	f.compacted = appendCompact(f.compacted[:0], f.lowered)
	at := bytes.Index(f.compacted, f.compact)
	if at < 0 {
		return -1
	}
	for start, part := range compactParts(f.lowered) {
		if at < len(part) {
			return start + at
		}
		at -= len(part)
	}
	return -1
}

// appendLower lowers only ASCII letters. Unlike bytes.ToLower, that keeps every byte at
// its offset.
func appendLower(dst, src []byte) []byte {
	for _, b := range src {
		if 'A' <= b && b <= 'Z' {
			b += 'a' - 'A'
		}
		dst = append(dst, b)
	}
	return dst
}

func appendCompact(dst, src []byte) []byte {
	for _, part := range compactParts(src) {
		dst = append(dst, part...)
	}
	return dst
}

// compactParts yields, with their offsets, the parts of a text between the runs of space that touch punctuation.
func compactParts(text []byte) iter.Seq2[int, []byte] {
	isPunctuation := func(at int) bool {
		return 0 <= at && at < len(text) && strings.IndexByte(jsonPunctuation, text[at]) >= 0
	}
	return func(yield func(int, []byte) bool) {
		start := 0
		for at := 0; at < len(text); at++ {
			if text[at] > ' ' {
				continue
			}
			end := len(text) - len(bytes.TrimLeft(text[at:], jsonSpace))
			if end > at && (isPunctuation(at-1) || isPunctuation(end)) {
				if !yield(start, text[start:at]) {
					return
				}
				start = end
			}
			at = max(at, end-1)
		}
		yield(start, text[start:])
	}
}
