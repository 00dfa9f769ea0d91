package main

import (
	"context"
	"os"
	"runtime"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/bobbin-queue/bobbin/engine/memory"
)

// heapFloorBytes is the size of a ballast. It counts as live heap, but is never
// touched and so takes no memory. Without it, a server with short queues would
// collect garbage after every 4 MB that it allocates.
const heapFloorBytes = 12 << 20

// tuneRuntime tunes what the operator has not. The caller keeps the ballast alive.
func tuneRuntime() (heapFloor []byte) {
	// A goroutine that is blocked in a sync keeps its P for much of that time, which
	// would leave a core idle. One more P lets requests use that core.
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 1)
	}
	if !operatorTunesCollector() {
		heapFloor = make([]byte, heapFloorBytes)
	}
	return heapFloor
}

func operatorTunesCollector() bool { return os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" }

// limitMemory holds the process, until ctx ends, to the configured bytes or to
// its container's limit, whichever is lower. Configured is 0 if it is not set.
func limitMemory(ctx context.Context, configured int64) *memory.Limit {
	limit := memory.NewLimit(lowerLimit(configured, memlimit.FromCgroup))
	go limit.Enforce(ctx, !operatorTunesCollector())
	return limit
}

// lowerLimit leaves a tenth of a container to the program's code and the kernel's buffers.
func lowerLimit(configured int64, container memlimit.Provider) int64 {
	whole, err := container()
	if err != nil { // There is no container, or it sets no limit.
		return configured
	}
	usable := int64(whole / 10 * 9)
	if configured == 0 {
		return usable
	}
	return min(configured, usable)
}
