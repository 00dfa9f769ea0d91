package config

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// These are what a word processor or a web page puts in place of quotes and spaces.
const (
	curlyQuotes   = "“”„‟‘’‚‛«»"
	noBreakSpaces = "\u00a0\u2007\u202f"
)

// lineOf returns a line of a text, counting from 1.
func lineOf(text []byte, number int) string {
	for line := range bytes.Lines(text) {
		number--
		if number == 0 {
			return string(line)
		}
	}
	return ""
}

// explainSyntax says why the parser stopped at a column of a line, which it
// counts in bytes. Its own words show one byte of a wider character, and that
// reads as another. Only that character is quoted, as the line may hold a secret.
func explainSyntax(line string, column int, refusal error) string {
	offset := min(column-1, len(line))
	found, size := utf8.DecodeRuneInString(line[offset:])
	if size == 0 || found < utf8.RuneSelf {
		// Text that a curly quote was meant to close runs on to the end of the line.
		curly := strings.LastIndexAny(line, curlyQuotes)
		if curly < 0 || strings.TrimSpace(line[offset:]) != "" {
			return fmt.Sprintf("column %d is not valid TOML: %v", columnAt(line, offset), refusal)
		}
		offset = curly
		found, size = utf8.DecodeRuneInString(line[offset:])
	}
	return fmt.Sprintf("column %d %s", columnAt(line, offset), explainCharacter(found, size))
}

// columnAt counts characters, as an editor does.
func columnAt(line string, offset int) int { return utf8.RuneCountInString(line[:offset]) + 1 }

func explainCharacter(found rune, size int) string {
	switch {
	case found == utf8.RuneError && size == 1:
		return "is not UTF-8; save the file as UTF-8"
	case strings.ContainsRune(curlyQuotes, found):
		return fmt.Sprintf(`has the curly quote %c; type a straight one, "`, found)
	case strings.ContainsRune(noBreakSpaces, found):
		return fmt.Sprintf("has a no-break space (%U); type an ordinary space", found)
	case unicode.IsSpace(found):
		return fmt.Sprintf("has a special space (%U); type an ordinary space", found)
	case !unicode.IsGraphic(found):
		return fmt.Sprintf("has an invisible character (%U); delete it", found)
	}
	return fmt.Sprintf("has %c (%U), which TOML allows only within quotes and comments", found, found)
}
