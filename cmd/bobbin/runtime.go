package main

import (
	"context"
	"os"
	"runtime"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/bobbin-queue/bobbin/engine/memory"
)

// heapFloorBytes count as live heap and are never touched, so they take no memory
// themselves. Without them a server with short queues collects garbage every 4 MB.
const heapFloorBytes = 12 << 20

// tuneRuntime leaves alone what the operator has set. The caller keeps the result alive.
func tuneRuntime() (heapFloor []byte) {
	// The committer keeps its place in the scheduler for much of each sync.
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
