// Command race runs Bobbin's workloads against Bobbin and against its peers, by
// turns and at equal durability. It is a module of its own, so that the peers'
// clients stay out of the product.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/bobbin-queue/bobbin/bench/internal/load"
)

func main() {
	config := load.Config{Progress: os.Stderr}
	flag.StringVar(&config.Dir, "dir", ".", "where the servers keep their data during a run")
	flag.DurationVar(&config.Duration, "duration", 5*time.Second, "length of a timed run")
	flag.IntVar(&config.Runs, "runs", 3, "runs of each workload on each server")
	flag.IntVar(&config.Messages, "messages", 0, "size of the backlog (default 1,000,000)")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage, in bench/race: go run . [flags] [workload ...]")
		flag.PrintDefaults()
	}
	flag.Parse()
	config.Workloads = flag.Args()
	if err := race(config); err != nil {
		fmt.Fprintln(os.Stderr, "race:", err)
		os.Exit(1)
	}
}

func race(config load.Config) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if _, err := exec.LookPath(redisServer); err != nil {
		return fmt.Errorf("%w; install Debian's redis-server", err)
	}
	scratch, err := os.MkdirTemp("", "bobbin-race-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	binary := filepath.Join(scratch, "bobbin")
	if output, err := exec.CommandContext(ctx, "go", "build", "-C", "../..", "-o", binary, "./cmd/bobbin").CombinedOutput(); err != nil {
		return fmt.Errorf("building bobbin: %w: %s", err, output)
	}
	config.Systems = []load.System{load.Bobbin(binary), redisStreams}
	return load.Race(ctx, os.Stdout, config)
}
