package recovery

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
)

func TestTwoBackupsToOneFileDoNotMix(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "monday.bobbin")
	requireHolds := func(want string) {
		content, err := os.ReadFile(path)
		require.NoError(t, err)
		require.Equal(t, want, string(content))
	}
	backUp := func(content string, meanwhile func() error) error {
		return writeTo(new(cli.Session), path, func(output io.Writer) error {
			if _, err := io.WriteString(output, content); err != nil {
				return err
			}
			return meanwhile()
		})
	}

	require.NoError(t, backUp("slow", func() error {
		require.NoError(t, backUp("a quicker one", func() error { return nil }))
		require.Error(t, backUp("a failed one", func() error { return errors.New("the server went away") }))
		requireHolds("a quicker one")
		return nil
	}))
	requireHolds("slow")
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, left, 1)
}
