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
	// minGarbageBytes is how much garbage may gather before a collection. Go's
	// own rule, as much again as is live, would double every budget.
	minGarbageBytes = 64 << 20
	// recheckEvery is how often a full heap is measured. A process that refuses
	// sends allocates too little to start a collection by itself.
	recheckEvery = time.Second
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

// isFull leaves an eighth of the limit for garbage, and for the receives that will make room.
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
	// If what is live does not fit, collecting without a pause would not help.
	return min(size, max(l.bytes, used.overhead+used.live+used.live/16))
}

// Enforce keeps Full up to date until ctx ends. With pace, it also sets the
// runtime's soft memory limit after each collection, so that garbage stays
// small beside what is live and the whole stays within the limit.
func (l *Limit) Enforce(ctx context.Context, pace bool) {
	collected := make(chan struct{}, 1)
	signalNextCollection(collected)
	softLimit := int64(math.MaxInt64)
	for {
		used := measure()
		l.full.Store(l.isFull(used))
		// Setting the limit stops every goroutine, so a small heap never does.
		wanted := l.collectAt(used)
		if pace && wanted != softLimit {
			softLimit = wanted
			debug.SetMemoryLimit(softLimit)
		}

		var recheck <-chan time.Time
		if l.Full() {
			recheck = time.After(recheckEvery)
		}
		select {
		case <-ctx.Done():
			return
		case <-collected:
			signalNextCollection(collected)
		case <-recheck:
			runtime.GC()
		}
	}
}

// signalNextCollection drops an object, whose cleanup runs once it has been
// collected. The runtime has no other way to tell of a collection.
func signalNextCollection(collected chan<- struct{}) {
	// An object with a pointer is never packed together with others that may live on.
	runtime.AddCleanup(new(*byte), func(c chan<- struct{}) { c <- struct{}{} }, collected)
}
