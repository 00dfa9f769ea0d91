package envelope

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestIsTextJudgesACharacterWhereverItStands(t *testing.T) {
	allowed := map[string]bool{"é": true, "\uFFFD": true, "\U00010000": true, "\uFFFE": false, "\uFFFF": false, "\xed\xa0\x80": false}
	for b := range 256 {
		allowed[string([]byte{byte(b)})] = (' ' <= b && b < 0x80) || b == '\t' || b == '\n' || b == '\r'
	}
	for character, want := range allowed {
		for at := range 20 {
			text := strings.Repeat(" ", at) + character + strings.Repeat("~", 19-at)
			require.Equal(t, want, IsText(text), "%q", text)
		}
	}
}
