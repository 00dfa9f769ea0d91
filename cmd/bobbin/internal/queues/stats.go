package queues

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/bobbin-queue/bobbin/cmd/bobbin/internal/cli"
	"github.com/bobbin-queue/bobbin/server/client"
)

const (
	minInterval = 100 * time.Millisecond
	clearScreen = "\x1b[H\x1b[2J"
)

type watcher struct {
	cli.Session
	query client.QueueQuery
	every time.Duration
	count int
	// earlier is the last sample, by the queues' uids.
	earlier map[string]client.Stats
}

// reading has rates once its queue has been in two samples running.
type reading struct {
	Name  string       `json:"name"`
	Stats client.Stats `json:"stats"`
	Rates *rates       `json:"perSecond,omitzero"`
}

type rates struct {
	Added  float64 `json:"added"`
	Acked  float64 `json:"acked"`
	Nacked float64 `json:"nacked"`
}

func statsCommand() *cobra.Command {
	w := &watcher{every: 2 * time.Second}
	command := &cobra.Command{
		Use: "stats [QUEUE]", Short: "Watch depths and rates, with the longest backlog first",
		Long: `Watch depths and rates, with the longest backlog first. On a terminal it goes on
until Ctrl-C. Elsewhere, and with --json, it prints one sample unless given --count.`,
		Example: "  bobbin stats\n  bobbin stats --sort failed\n  bobbin stats jobs --every 10s --count 0 --json",
	}
	flags := command.Flags()
	w.SpoolCommand(command, func(ctx context.Context, args []string) error {
		live := cli.IsTerminal(w.Out) && !w.JSON
		switch {
		case w.every < minInterval:
			return cli.Misuse("--every must be at least %s", minInterval)
		case w.query.Limit < 1 || w.query.Limit > maxPageItems:
			return cli.Misuse("--limit must be from 1 to %d", maxPageItems)
		case !live && !flags.Changed("count"):
			w.count = 1
		}
		return w.watch(ctx, args, live && w.count != 1)
	})
	flags.StringVar(&w.query.Order, "sort", "visible", "`order`: most visible, failed or total messages, or greatest age")
	flags.StringVar(&w.query.Match, "match", "", "RE2 `expression` that a name must contain")
	cli.NumberVar(flags, &w.query.Limit, "limit", "n", 20, "most `queues` to show, up to 1000")
	cli.DurationVar(flags, &w.every, "every", "time between samples, from 100ms")
	cli.NumberVar(flags, &w.count, "count", "", 0, "`samples` to print, or 0 for no end")
	offer(command, "sort", "visible", "failed", "total", "age")
	return command
}

func (w *watcher) watch(ctx context.Context, named []string, redraw bool) error {
	ticks := time.Tick(w.every)
	for taken := 1; ; taken++ {
		queues, err := w.sample(ctx, named)
		switch {
		case ctx.Err() != nil:
			return nil //nolint:nilerr // Ctrl-C is how a watch ends.
		case err != nil && (!redraw || taken == 1):
			return err
		case err != nil: // A screen that someone watches outlasts a restart.
			fmt.Fprintf(w.Out, "%sTrying again: %s\n", clearScreen, cli.Printable(err.Error()))
		default:
			if redraw {
				fmt.Fprintf(w.Out, "%s%s, every %s; Ctrl-C ends it\n\n", clearScreen, time.Now().Format(time.TimeOnly), cli.FormatDuration(w.every))
			}
			if err := w.print(w.compare(queues)); err != nil {
				return err
			}
		}
		if taken == w.count {
			return err
		}
		select {
		case <-ticks:
		case <-ctx.Done():
			return nil
		}
	}
}

func (w *watcher) sample(ctx context.Context, named []string) ([]client.Queue, error) {
	if len(named) > 0 {
		queue, err := w.Queue(ctx, named[0])
		return []client.Queue{queue}, err
	}
	page, err := w.Queues(ctx, w.query)
	return page.Items, err
}

func (w *watcher) compare(queues []client.Queue) (readings []reading) {
	latest := map[string]client.Stats{}
	for _, q := range queues {
		r, now := reading{Name: q.Name, Stats: q.Stats}, q.Stats
		if then, found := w.earlier[q.UID]; found && now.SampledAt.After(then.SampledAt) {
			rate := func(growth int64) float64 { return float64(growth) / now.SampledAt.Sub(then.SampledAt).Seconds() }
			r.Rates = &rates{rate(now.AddedTotal - then.AddedTotal), rate(now.AckedTotal - then.AckedTotal), rate(now.NackedTotal - then.NackedTotal)}
		}
		readings, latest[q.UID] = append(readings, r), now
	}
	w.earlier = latest
	return readings
}

func (w *watcher) print(readings []reading) error {
	if w.JSON {
		return w.PrintJSONLine(readings)
	}
	return cli.NewTable(&w.Session, "QUEUE VISIBLE PENDING DELAYED FAILED OLDEST ADDED/S ACKED/S NACKED/S", func(r reading) []any {
		row := []any{r.Name, r.Stats.Visible, r.Stats.Pending, r.Stats.Delayed, r.Stats.Failed, oldestAge(r.Stats)}
		if r.Rates == nil {
			return append(row, "", "", "")
		}
		return append(row, fmt.Sprintf("%.1f", r.Rates.Added), fmt.Sprintf("%.1f", r.Rates.Acked), fmt.Sprintf("%.1f", r.Rates.Nacked))
	}).All(readings, nil)
}
