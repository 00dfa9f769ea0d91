package engine_test

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/bobbin-queue/bobbin/engine"
	"github.com/bobbin-queue/bobbin/engine/clock"
	"github.com/bobbin-queue/bobbin/wal/disk/disktest"
)

// overtaken is a clock that moves with each reading, and lets others run before the reader goes on.
type overtaken struct {
	clock.Clock
	readings atomic.Int64
}

func (c *overtaken) Elapsed() time.Duration {
	reading := c.readings.Add(1)
	for range reading % 4 {
		runtime.Gosched()
	}
	return time.Duration(reading) * time.Millisecond
}

func TestRequestsThatOvertakeEachOtherEarnNoExtraRate(t *testing.T) {
	const perSecond = 100
	ticking := &overtaken{Clock: clock.NewManual(epoch)}
	node, err := engine.Open(dataDir, engine.Options{FS: disktest.New(), Clock: ticking, Plan: engine.Plan{RequestRate: perSecond}})
	require.NoError(t, err)
	defer node.Close()
	var admitted atomic.Int64
	var callers sync.WaitGroup
	for range 50 {
		callers.Go(func() {
			for range 100 {
				if node.Accounts()[0].Admit() == nil {
					admitted.Add(1)
				}
			}
		})
	}
	callers.Wait()
	require.Greater(t, admitted.Load(), int64(perSecond))
	require.LessOrEqual(t, admitted.Load(), perSecond+ticking.readings.Load()*perSecond/1000)
}
