package memory

import (
	"context"
	"math"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// minGarbageBytes is how much garbage may gather before a collection. By default Go
	// lets as much gather as is live, which would double every budget.
	minGarbageBytes = 64 << 20
	// recheckEvery is how often a full heap is measured. A process that refuses
	// sends allocates too little to start a collection by itself.
	recheckEvery = time.Second
	// lookEvery is how often a process that has had a burst of traffic is checked for quiet.
	lookEvery = 500 * time.Millisecond
)

// usage is the process's memory as of the last collection.
type usage struct {
	// live is the objects that were reachable.
	live int64
	// overhead is stacks, the runtime's own tables and gaps between objects.
	overhead int64
}

func measure() usage {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"},
		{Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/memory/classes/heap/free:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	value := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	return usage{live: value(0), overhead: value(1) - value(2) - value(3) - value(4)}
}

// isFull reports whether the heap is within an eighth of the limit. That eighth is left
// for garbage, and for the receives that will make room.
func (l *Limit) isFull(used usage) bool {
	return l.bytes > 0 && used.live+used.overhead > l.bytes-l.bytes/8
}

// collectAt returns the size at which the runtime should collect garbage.
func (l *Limit) collectAt(used usage) int64 {
	size := int64(math.MaxInt64)
	if used.live > minGarbageBytes {
		size = used.overhead + used.live + max(minGarbageBytes, used.live/8)
	}
	if l.bytes == 0 {
		return size
	}
	// Stay a little above what is live even if that is over the limit. Otherwise the
	// runtime would collect all the time, and free nothing.
	return min(size, max(l.bytes, used.overhead+used.live+used.live/16))
}

// Enforce keeps Full up to date until ctx ends. With pace, it also sets the
// runtime's soft memory limit after each collection, so that garbage stays
// small beside what is live and the whole stays within the limit, and it gives
// memory back after a burst.
func (l *Limit) Enforce(ctx context.Context, pace bool) {
	collected := make(chan struct{}, 1)
	signalNextCollection(collected)
	softLimit, release := int64(math.MaxInt64), new(releaser)
	if pace { // A limit that nobody raises any more would make a growing heap collect all the time.
		defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	}
	for {
		used := measure()
		l.full.Store(l.isFull(used))
		// Setting the limit briefly stops every goroutine, so do it only on a change. For
		// a small heap there is none.
		wanted := l.collectAt(used)
		if pace && wanted != softLimit {
			softLimit = wanted
			debug.SetMemoryLimit(softLimit)
		}

		var recheck, look <-chan time.Time
		if l.Full() {
			recheck = time.After(recheckEvery)
		} else if pace && release.pending() {
			look = time.After(lookEvery)
		}
		select {
		case <-ctx.Done():
			return
		case <-collected:
			signalNextCollection(collected)
		case <-recheck:
			runtime.GC()
		case <-look:
			release.look()
		}
	}
}

// signalNextCollection sends on collected after the next garbage collection. The runtime
// has no hook for that, so it attaches a cleanup to an object that is already garbage.
func signalNextCollection(collected chan<- struct{}) {
	// The runtime packs tiny objects with no pointer together, and one that lived on
	// would delay the cleanup.
	runtime.AddCleanup(new(*byte), func(c chan<- struct{}) { c <- struct{}{} }, collected)
}
