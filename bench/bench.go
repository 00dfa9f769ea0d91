// Package bench measures a Bobbin server, and checks that it lost nothing.
// docs/benchmarks.md describes the workloads.
package bench

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/bobbin-queue/bobbin/bench/internal/load"
)

// Options say what to measure. Give either URL or Binary.
type Options struct {
	// URL is a running server. Each run makes a queue there, and deletes it.
	URL string
	// Binary is a bobbin executable to start afresh for each run.
	Binary string
	// Dir is where its data goes for the length of a run (default: the working directory).
	Dir string

	// Workloads names the ones to run (default: all that are quick and possible).
	Workloads []string
	// Duration is the length of a timed run (default 5 seconds).
	Duration time.Duration
	// Runs is how often each workload runs (default once). The report gives medians.
	Runs int
	// Messages is the size of the backlog and churn workloads (default 1 and 10 million).
	Messages int

	// Progress, if set, is told what is under way.
	Progress io.Writer
}

// Run writes a table of results to report. It fails if a message was lost or altered.
func Run(ctx context.Context, report io.Writer, options Options) error {
	if (options.URL == "") == (options.Binary == "") {
		return errors.New("give either the URL of a server or a binary to start")
	}
	system := load.Bobbin(options.Binary)
	if options.URL != "" {
		system = load.BobbinAt(options.URL)
	}
	results, err := load.Race(ctx, load.Config{
		Systems: []load.System{system}, Dir: options.Dir, Workloads: options.Workloads,
		Duration: options.Duration, Runs: options.Runs, Messages: options.Messages, Progress: options.Progress,
	})
	return errors.Join(err, results.WriteTable(report))
}
