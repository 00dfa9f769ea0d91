package bench_test

import (
	"io"
	"testing"
	"time"

	"github.com/bobbin-queue/bobbin/bench"
)

// BenchmarkWorkloads runs client and server in one process, to be profiled.
func BenchmarkWorkloads(b *testing.B) {
	for _, workload := range []string{"send1", "cycle1", "send100", "cycle100"} {
		b.Run(workload, func(b *testing.B) {
			url, _ := startServer(b)
			options := bench.Options{URL: url, Workloads: []string{workload}, Duration: 3 * time.Second}
			for b.Loop() {
				if err := bench.Run(b.Context(), io.Discard, options); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
