package memory

import (
	"context"
	"math"
	"runtime"
	"runtime/debug"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const mib = 1 << 20

func TestBuffersTakeSharesOfTheLimit(t *testing.T) {
	for limit, want := range map[*Limit][3]int{
		nil:                  {512, 512, 128},
		NewLimit(0):          {512, 512, 128},
		NewLimit(8192 * mib): {512, 512, 128},
		NewLimit(1024 * mib): {256, 256, 64},
		NewLimit(64 * mib):   {32, 32, 24},
	} {
		require.Equal(t, want, [3]int{limit.ReplyBytes() / mib, limit.UploadBytes() / mib, int(limit.SendBytes() / mib)}, limit.Bytes())
	}
	require.GreaterOrEqual(t, NewLimit(0).Connections(), 20_000)
}

func TestGarbageStaysSmallBesideWhatIsLive(t *testing.T) {
	require.EqualValues(t, math.MaxInt64, NewLimit(0).collectAt(usage{live: 20 * mib}), "a small heap is left to the runtime")
	for _, c := range []struct{ limit, live, want int64 }{
		{0, 400, 474}, {0, 1600, 1810}, {256, 20, 256}, {256, 200, 256}, {256, 320, 350},
	} {
		require.Equal(t, c.want, NewLimit(c.limit*mib).collectAt(usage{live: c.live * mib, overhead: 10 * mib})/mib, c)
	}
}

func TestALimitIsFullWhileTheHeapIs(t *testing.T) {
	limit := NewLimit(MinBytes)
	go limit.Enforce(t.Context(), false)

	held := make([]byte, MinBytes)
	require.Eventually(t, func() bool {
		runtime.GC()
		return limit.Full()
	}, 20*time.Second, time.Millisecond)
	runtime.KeepAlive(held)
	// Nothing allocates from here on, so the limit has to look for itself.
	require.Eventually(t, func() bool { return !limit.Full() }, 20*time.Second, 10*time.Millisecond)
}

func TestEnforceGivesTheRuntimeItsOwnLimitBack(t *testing.T) {
	before := debug.SetMemoryLimit(-1)
	ended, end := context.WithCancel(t.Context())
	end()
	NewLimit(8192*mib).Enforce(ended, true)
	require.Equal(t, before, debug.SetMemoryLimit(-1))
}
