package cli

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestDurationsReadBackAsTheyAreWritten(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0s": 0, "250ms": 250 * time.Millisecond, "1m30s": 90 * time.Second, "7d": 168 * time.Hour,
		"1d12h": 36 * time.Hour, "1h1.5s": time.Hour + 1500*time.Millisecond, "36500d": maxDays * day,
	} {
		got, err := ParseDuration(text)
		require.NoError(t, err, text)
		require.Equal(t, want, got)
		require.Equal(t, text, FormatDuration(want))
	}
	for _, text := range []string{"", "90", "d", "-1s", "-1d", "1d-1h", "1.5d", "1h1d", "7days", "36500d1s", "65535d", "999999d", "1w"} {
		_, err := ParseDuration(text)
		require.ErrorIs(t, err, errDuration, text)
	}
}
