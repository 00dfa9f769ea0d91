// Package fuzztest holds a parser to its limit on memory. The fuzzer itself
// reports a panic, and an input that takes 10 seconds.
package fuzztest

import (
	"runtime/metrics"
	"testing"
)

const (
	// perInputByte is what the densest input may unpack to: an item of one byte.
	perInputByte = 256
	// slack covers the test's own work, and the runtime's counting by whole spans.
	slack = 4 << 20
)

// Bound fails the test if, by its end, more has been allocated than the size of
// the input and the parser's own limit explain.
func Bound(t *testing.T, inputBytes, limit int) {
	before := allocated()
	t.Cleanup(func() {
		if used, allowed := allocated()-before, slack+perInputByte*inputBytes+limit; used > allowed {
			t.Errorf("%d bytes of input made it allocate %d, where %d are allowed", inputBytes, used, allowed)
		}
	})
}

func allocated() int {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return int(sample[0].Value.Uint64())
}
