package load

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"
)

// Config is a race. Package bench documents its fields.
type Config struct {
	// Systems and workloads take turns within each run, so that all meet the same noise.
	Systems   []System
	Dir       string
	Workloads []string
	Duration  time.Duration
	Runs      int
	Messages  int
	Progress  io.Writer
}

const (
	maxDuration = 10 * time.Minute
	maxRuns     = 100
	maxMessages = 1_000_000_000
)

// Race runs the workloads and writes a table, in which the first system is
// compared with each of the others.
func Race(ctx context.Context, report io.Writer, config Config) error {
	config.Duration, config.Runs, config.Dir = cmp.Or(config.Duration, 5*time.Second), cmp.Or(config.Runs, 1), cmp.Or(config.Dir, ".")
	if config.Progress == nil {
		config.Progress = io.Discard
	}
	chosen, err := config.check()
	if err != nil {
		return err
	}
	results, step, steps := newTable(config.Systems), 0, len(chosen)*config.Runs*len(config.Systems)
	for range config.Runs {
		for _, w := range chosen {
			for place, system := range config.Systems {
				step++
				fmt.Fprintf(config.Progress, "[%d/%d] %s on %s ", step, steps, w.name, system.Name)
				figures, err := runTrial(ctx, w, system, config)
				if err != nil {
					fmt.Fprintln(config.Progress)
					return fmt.Errorf("%s on %s: %w", w.name, system.Name, err)
				}
				fmt.Fprintf(config.Progress, " %s %s, none lost\n", number(figures[0].value), figures[0].unit)
				results.add(w.name, place, figures)
			}
		}
	}
	return results.write(report)
}

func (config Config) check() (chosen []workload, err error) {
	switch {
	case config.Duration < 0 || config.Duration > maxDuration:
		return nil, fmt.Errorf("the duration must be above 0 and at most %s", maxDuration)
	case config.Runs < 0 || config.Runs > maxRuns:
		return nil, fmt.Errorf("the runs must number 1 to %d", maxRuns)
	case config.Messages < 0 || config.Messages > maxMessages:
		return nil, fmt.Errorf("the messages must number 1 to %d", maxMessages)
	}
	ownServer := config.Systems[0].Command != nil
	var names []string
	for _, w := range workloads {
		names = append(names, w.name)
		named, possible := slices.Contains(config.Workloads, w.name), ownServer || !w.ownServer
		if named && !possible {
			return nil, fmt.Errorf("the workload %s needs a server of its own, not a URL", w.name)
		}
		shared := w.dialect == nil || !slices.ContainsFunc(config.Systems, func(s System) bool { return s.url == nil })
		if named && !shared {
			return nil, fmt.Errorf("the workload %s is for Bobbin alone; run it with bobbin bench", w.name)
		}
		if named || (len(config.Workloads) == 0 && possible && shared && !w.onRequest) {
			chosen = append(chosen, w)
		}
	}
	for _, name := range config.Workloads {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("there is no workload %q; choose from %v", name, names)
		}
	}
	return chosen, nil
}

func runTrial(ctx context.Context, w workload, system System, config Config) ([]figure, error) {
	if w.dialect != nil {
		system = system.speaking(w.dialect)
	}
	s, err := startServer(ctx, system, config.Dir)
	if err != nil {
		return nil, err
	}
	stopDots := showDots(config.Progress)
	figures, err := w.run(ctx, &trial{traffic: newTraffic(s.Queue), server: s, config: config})
	stopDots()
	return figures, errors.Join(err, s.stop())
}

// showDots writes one a second.
func showDots(progress io.Writer) (stop func()) {
	stopped := make(chan struct{})
	go func() {
		for {
			select {
			case stopped <- struct{}{}:
				return
			case <-time.After(time.Second):
				fmt.Fprint(progress, ".")
			}
		}
	}()
	return func() { <-stopped }
}
