package load

import (
	"cmp"
	"context"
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

// Race runs the workloads, each on the systems that it suits. If one fails, it
// also returns the results up to there.
func Race(ctx context.Context, config Config) (results Results, err error) {
	config.Duration, config.Runs, config.Dir = cmp.Or(config.Duration, 5*time.Second), cmp.Or(config.Runs, 1), cmp.Or(config.Dir, ".")
	if config.Progress == nil {
		config.Progress = io.Discard
	}
	chosen, err := config.check()
	if err != nil {
		return results, err
	}
	order := config.order(chosen)
	for step, pairing := range order {
		fmt.Fprintf(config.Progress, "[%d/%d] %s on %s ", step+1, len(order), pairing.name, pairing.system.Name)
		figures, err := runTrial(ctx, pairing.workload, pairing.system, config)
		if err != nil {
			fmt.Fprintln(config.Progress)
			return results, fmt.Errorf("%s on %s: %w", pairing.name, pairing.system.Name, err)
		}
		verdict := ", none lost"
		if pairing.system.Ceiling {
			verdict = ""
		}
		fmt.Fprintf(config.Progress, " %s %s%s\n", Number(figures[0].value), figures[0].unit, verdict)
		results.add(pairing.workload, pairing.system, figures)
	}
	return results, nil
}

type pairing struct {
	workload
	system System
}

// order has another system go first in each run. A trial can gain a quarter from the
// one before it: on a virtual machine, memory that was just freed is quicker to use.
func (config Config) order(chosen []workload) (order []pairing) {
	for run := range config.Runs {
		for _, w := range chosen {
			systems := slices.DeleteFunc(slices.Clone(config.Systems), func(system System) bool { return !w.suits(system) })
			for turn := range systems {
				order = append(order, pairing{w, systems[(run+turn)%len(systems)]})
			}
		}
	}
	return order
}

// Workloads returns the name of every workload.
func Workloads() (names []string) {
	for _, w := range workloads {
		names = append(names, w.name)
	}
	return names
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
	for _, name := range config.Workloads {
		if !slices.Contains(Workloads(), name) {
			return nil, fmt.Errorf("there is no workload %q; choose from %v", name, Workloads())
		}
	}
	for _, w := range workloads {
		named, possible := slices.Contains(config.Workloads, w.name), slices.ContainsFunc(config.Systems, w.suits)
		switch {
		case named && !possible && config.Systems[0].Command == nil:
			return nil, fmt.Errorf("the workload %s needs a server of its own, not a URL", w.name)
		case named && !possible:
			return nil, fmt.Errorf("none of the chosen systems can run the workload %s", w.name)
		case named, len(config.Workloads) == 0 && possible && !w.onRequest && (w.api == nil || len(config.Systems) == 1):
			chosen = append(chosen, w)
		}
	}
	return chosen, nil
}

func runTrial(ctx context.Context, w workload, system System, config Config) (figures []figure, err error) {
	if w.api != nil {
		system = system.through(w.api)
	}
	if w.variant != nil {
		system, err = w.variant(system)
		if err != nil {
			return nil, err
		}
	}
	if w.long {
		config.Duration *= longRun
	}
	err = withServer(ctx, system, max(1, w.nodes), config.Dir, func(s *server) error {
		stopDots := showDots(config.Progress)
		defer stopDots()
		figures, err = w.run(ctx, &trial{traffic: newTraffic(s.queue, cmp.Or(w.payloadBytes, defaultPayloadBytes)), server: s, config: config})
		return err
	})
	return figures, err
}

// showDots writes a dot each second, until stop is called.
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
