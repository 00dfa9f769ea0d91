package policy

import "unicode/utf8"

// MatchWildcards takes * for any run of characters and ? for any one. It only
// ever returns to the latest star, which bounds its time by the product of the
// two lengths.
func MatchWildcards(pattern, text string) bool {
	var afterStar, retryFrom string
	starred := false
	for text != "" {
		switch {
		case pattern != "" && pattern[0] == '*':
			pattern = pattern[1:]
			afterStar, retryFrom, starred = pattern, text, true
		case pattern != "" && pattern[0] == '?':
			pattern, text = pattern[1:], dropCharacter(text)
		case pattern != "" && pattern[0] == text[0]:
			pattern, text = pattern[1:], text[1:]
		case starred:
			retryFrom = dropCharacter(retryFrom)
			pattern, text = afterStar, retryFrom
		default:
			return false
		}
	}
	for _, leftOver := range pattern {
		if leftOver != '*' {
			return false
		}
	}
	return true
}

func dropCharacter(text string) string {
	_, size := utf8.DecodeRuneInString(text)
	return text[size:]
}
