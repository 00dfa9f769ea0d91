package main

import (
	"os"
	"runtime"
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
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		heapFloor = make([]byte, heapFloorBytes)
	}
	return heapFloor
}
