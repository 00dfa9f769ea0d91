package frames

import (
	"fmt"
	"net/url"
	"strings"
)

// DescribedContentType marks a batch in which each payload's frame follows one of words.
const DescribedContentType = "application/vnd.bobbin.described-frames"

// The words for a header are its name behind one of these.
const (
	HeaderWord = "header."
	TypeWord   = "type."
)

// AppendWord adds a space and key=value, both escaped as in a query string. It skips an empty value.
func AppendWord(words []byte, key, value string) []byte {
	if value == "" {
		return words
	}
	return AppendAnyWord(words, key, value)
}

// AppendAnyWord is AppendWord for a value that counts even if it is empty.
func AppendAnyWord(words []byte, key, value string) []byte {
	words = append(append(words, ' '), url.QueryEscape(key)...)
	return append(append(words, '='), url.QueryEscape(value)...)
}

// EachWord visits the words that AppendWord has written.
func EachWord(words string, visit func(key, value string) error) error {
	for word := range strings.FieldsSeq(words) {
		escapedKey, escapedValue, isPair := strings.Cut(word, "=")
		key, keyErr := url.QueryUnescape(escapedKey)
		value, valueErr := url.QueryUnescape(escapedValue)
		if !isPair || keyErr != nil || valueErr != nil {
			return fmt.Errorf("the word %.64q is not a key=value that is escaped as in a query string", word)
		}
		if err := visit(key, value); err != nil {
			return err
		}
	}
	return nil
}
