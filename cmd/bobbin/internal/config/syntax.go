package config

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"
)

// These are what a word processor or a web page puts in place of quotes and spaces.
const (
	curlyQuotes   = "“”„‟‘’‚‛«»"
	noBreakSpaces = "\u00a0\u2007\u202f"
)

// explainSyntax gives the TOML parser's refusal its line, its column and a cause.
func explainSyntax(file string, text []byte, refusal error) error {
	syntax, located := errors.AsType[*toml.DecodeError](refusal)
	if !located {
		return fmt.Errorf("%s: %w", file, refusal)
	}
	number, column := syntax.Position()
	line := strings.SplitAfter(string(text), "\n")[number-1]
	return fmt.Errorf("%s:%d: %s", file, number, explainColumn(line, column, refusal))
}

// explainColumn says why the parser stopped at a column of a line, which it
// counts in bytes. The parser's own message prints a single byte of a character
// that has several, which looks like some other character, so we name the character
// ourselves. We quote nothing else, as the line may hold a secret.
func explainColumn(line string, column int, refusal error) string {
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
