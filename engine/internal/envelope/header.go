package envelope

import (
	"cmp"
	"encoding/binary"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// Header is a named value that travels with a message. Its rules are those of an SQS attribute.
type Header struct {
	Name string
	// Type is "String", which "" also means, "Number" or "Binary". A dot and any label may follow.
	Type string
	// Value holds the bytes themselves, also if it is binary.
	Value string
}

// CharacterRule ends a sentence about text for which IsText is false.
const CharacterRule = "may hold only tab, line feed, carriage return and U+20 to U+D7FF, U+E000 to U+FFFD and U+10000 to U+10FFFF, as valid UTF-8"

// IsText reports whether XML, and so SQS, can carry a string.
func IsText(s string) bool {
	s = skipPlainASCII(s)
	for i := range len(s) {
		if b := s[i]; b < ' ' && b != '\t' && b != '\n' && b != '\r' {
			return false
		}
	}
	return utf8.ValidString(s) && !strings.Contains(s, "\uFFFE") && !strings.Contains(s, "\uFFFF")
}

// skipPlainASCII cuts off a start of s that has only bytes from 0x20 to 0x7f, eight at a time.
func skipPlainASCII(s string) string {
	const eachByte = 0x0101010101010101
	for len(s) >= 8 {
		// A byte that is too high has its top bit set, and one that is too low gets it by the subtraction.
		word := binary.LittleEndian.Uint64([]byte(s[:8]))
		if (word|(word-0x20*eachByte))&(0x80*eachByte) != 0 {
			break
		}
		s = s[8:]
	}
	return s
}

func (h Header) dataType() string { return cmp.Or(h.Type, "String") }

// IsBinary reports whether the value may be any bytes.
func (h Header) IsBinary() bool { return strings.HasPrefix(h.Type, "Binary") }

var (
	validName    = regexp.MustCompile(`^[\pL\pN_-]+(\.[\pL\pN_-]+)*$`)
	reservedName = regexp.MustCompile(`(?i)^(aws|amazon)\.`)
	decimal      = regexp.MustCompile(`^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,3})?$`)
)

// Problem ends a sentence about what is wrong with the header, or is empty.
func (h Header) Problem() string {
	base, label, labelled := strings.Cut(h.dataType(), ".")
	switch {
	case utf8.RuneCountInString(h.Name) > 256 || !validName.MatchString(h.Name) || reservedName.MatchString(h.Name):
		return "needs a name of 1 to 256 letters, digits, hyphens, underscores and single inner dots, not starting with AWS. or Amazon."
	case !slices.Contains([]string{"String", "Number", "Binary"}, base) || (labelled && label == "") ||
		utf8.RuneCountInString(h.Type) > 256 || !IsText(label):
		return "needs a DataType of String, Number or Binary, with any label after a dot, in 256 characters"
	case h.Value == "":
		return "needs one value that is not empty"
	case base != "Binary" && !IsText(h.Value):
		return CharacterRule
	case base == "Number" && !isNumber(h.Value):
		return "must be a decimal number of up to 38 significant digits"
	}
	return ""
}

func isNumber(value string) bool {
	parts := decimal.FindStringSubmatch(value)
	return parts != nil && len(strings.Trim(strings.Replace(parts[1], ".", "", 1), "0")) <= 38
}
