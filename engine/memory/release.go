package memory

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// A process is quiet if it allocates less than quietBytes between two looks.
	quietBytes = 256 << 10
	// burstBytes is how much it must have allocated since the last release for another to pay.
	burstBytes = 16 << 20
)

// releaser gives garbage back to the system once a burst of traffic has ended. The runtime
// would keep that for minutes, as a quiet process starts no collection.
type releaser struct {
	// These are totals of all that has been allocated.
	atLook, atRelease uint64
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// pending reports whether there has been a burst since the last release.
func (r *releaser) pending() bool { return allocated()-r.atRelease > burstBytes }

// look is called at intervals while a release is pending.
func (r *releaser) look() {
	before := r.atLook
	r.atLook = allocated()
	if r.atLook-before < quietBytes {
		runtime.GC() // It takes two collections to empty a sync.Pool.
		debug.FreeOSMemory()
		r.atRelease = r.atLook
	}
}
