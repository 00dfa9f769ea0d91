package chaos

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDamageSparesAFormatsVersion(t *testing.T) {
	content := []byte("..BOBBINSG\x01\x00\x00\x00data")
	for offset, want := range map[int64]int64{0: 0, 3: 3, 10: 2, 13: 2, 14: 14} {
		require.Equal(t, want, sparingVersion(content, offset), "offset %d", offset)
	}
}
