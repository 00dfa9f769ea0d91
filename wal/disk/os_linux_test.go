package disk

import (
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestSpaceIsCountedInFragments(t *testing.T) {
	sharedFolder := unix.Statfs_t{Bsize: 1 << 20, Frsize: 4096, Blocks: 1000, Bavail: 10}
	require.Equal(t, Space{Free: 40_960, Total: 4_096_000}, spaceOf(&sharedFolder))
}
