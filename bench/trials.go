package bench

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"time"

	"github.com/bobbin-queue/bobbin/bench/internal/chaos"
	"github.com/bobbin-queue/bobbin/bench/internal/load"
)

const (
	maxTrialLength = 6 * time.Hour
	maxBacklog     = 100_000_000
)

// Trial puts real servers through one of the long tests of docs/chaos.md. Each
// writes a report, and fails if the servers did.
type Trial struct {
	// Binary is the bobbin executable to start.
	Binary string
	// Dir is where their data and logs go (default: the working directory). They stay after a failure.
	Dir string
	// Progress, if set, is told what is under way.
	Progress io.Writer
}

func (t Trial) config(report io.Writer) chaos.Config {
	return chaos.Config{Binary: t.Binary, Dir: t.Dir, Report: report, Progress: cmp.Or(t.Progress, io.Discard)}
}

func checkLength(length time.Duration) error {
	if length < time.Second || length > maxTrialLength {
		return errors.New("the duration must be from 1s to 6h")
	}
	return nil
}

func checkBacklog(messages int) error {
	if messages < 1 || messages > maxBacklog {
		return errors.New("the number of messages must be from 1 to 100,000,000")
	}
	return nil
}

// Chaos harms three nodes under traffic, and checks what their clients were told.
// With no faults named it uses all, and with a seed of 0 it picks one.
func (t Trial) Chaos(ctx context.Context, report io.Writer, length time.Duration, seed uint64, faults ...string) error {
	if err := checkLength(length); err != nil {
		return err
	}
	return chaos.Run(ctx, t.config(report), length, faults, cmp.Or(seed, 1+rand.Uint64N(1e9)))
}

// Soak keeps three nodes under steady traffic, and checks that their needs level off.
func (t Trial) Soak(ctx context.Context, report io.Writer, length time.Duration) error {
	if err := checkLength(length); err != nil {
		return err
	}
	return chaos.Soak(ctx, t.config(report), length)
}

// Deep loads, restarts and drains a backlog of 4 KiB messages, and checks that the server stays small.
func (t Trial) Deep(ctx context.Context, report io.Writer, messages int) error {
	if err := checkBacklog(messages); err != nil {
		return err
	}
	return load.Deep(ctx, t.Binary, t.Dir, messages, report)
}

// Stalls measures how long a send waits while another part of a cluster is in
// trouble. With no scenarios named it runs all. Messages is the size of a backlog.
func (t Trial) Stalls(ctx context.Context, report io.Writer, messages int, scenarios ...string) error {
	if err := checkBacklog(messages); err != nil {
		return err
	}
	return chaos.Stalls(ctx, t.config(report), scenarios, messages)
}
