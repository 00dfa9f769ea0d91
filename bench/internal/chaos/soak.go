package chaos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/bobbin-queue/bobbin/bench/internal/fleet"
)

const (
	soakSamples = 360
	soakRows    = 12
	// allowedGrowth is how far the last third of a run may peak above the rest, beside a gauge's slack.
	allowedGrowth = 0.10
)

// gauge is one thing that must level off. Its slack is what comes and goes at a time.
type gauge struct {
	name  string
	slack float64
}

var gauges = []gauge{{"resident MB", 2}, {"disk MB", 2}, {"history MB", 0.5}, {"goroutines", 5}, {"open files", 5}, {"messages", 8 * maxSteadyBacklog}}

// Soak runs the traffic of Run with no fault and no backlog, and fails if a node's needs keep growing.
func Soak(ctx context.Context, config Config, length time.Duration) error {
	return config.withCluster(ctx, func(cluster *fleet.Cluster) error {
		s, err := openTestbed(ctx, cluster, true)
		if err != nil {
			return err
		}
		series, stop := make([][]float64, len(gauges)), s.start(ctx)
		for i := 1; i <= soakSamples && err == nil && fleet.Sleep(ctx, length*time.Duration(i)/soakSamples-s.now()); i++ {
			var sample []float64
			sample, err = s.sample(ctx)
			for g, value := range sample {
				series[g] = append(series[g], value)
			}
			if i%(soakSamples/soakRows) == 0 {
				fmt.Fprintf(config.Progress, "%s of %s\n", s.now().Round(time.Second), length)
			}
		}
		stop()
		var growth error
		if err == nil && ctx.Err() == nil {
			growth = reportLevels(config.Report, series, length)
		}
		return errors.Join(s.verify(ctx, config.Report, err), growth)
	})
}

// sample returns each gauge's sum over the nodes.
func (s *testbed) sample(ctx context.Context) ([]float64, error) {
	sums := make([]float64, len(gauges))
	for _, n := range s.Nodes {
		metrics, err := s.scrape(ctx, n)
		if err != nil {
			return nil, errors.Join(s.CheckRunning(), err)
		}
		usage := n.Usage()
		if usage.Resident == 0 {
			return nil, errors.New("a node's memory cannot be measured: that needs Linux's /proc")
		}
		var disk, history float64
		for path, size := range n.Files() {
			disk += float64(size)
			if strings.Contains(strings.TrimPrefix(path, n.Data()), "/history/") {
				history += float64(size)
			}
		}
		for g, value := range []float64{usage.Resident / megabyte, disk / megabyte, history / megabyte, metrics["go_goroutines"], usage.OpenFiles, metrics["bobbin_messages"]} {
			sums[g] += value
		}
	}
	return sums, nil
}

// scrape returns the sum of each gauge in a node's metrics, over its labels.
func (s *testbed) scrape(ctx context.Context, n *fleet.Node) (map[string]float64, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, n.URL()+"/metrics", nil)
	if err != nil {
		return nil, err
	}
	response, err := s.http.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(response.Body)
	if err != nil || families["go_goroutines"] == nil {
		return nil, errors.Join(err, fmt.Errorf("the metrics of %s have no go_goroutines: %s", n.Name, response.Status))
	}
	sums := map[string]float64{}
	for name, family := range families {
		for _, metric := range family.GetMetric() {
			sums[name] += metric.GetGauge().GetValue()
		}
	}
	return sums, nil
}

// reportLevels goes by peaks, as memory and disk rise and fall with each collection and checkpoint.
func reportLevels(report io.Writer, series [][]float64, length time.Duration) (growth error) {
	table := tabwriter.NewWriter(report, 0, 0, 2, ' ', tabwriter.AlignRight)
	row := func(label string, cell func(g int) string) {
		fmt.Fprint(table, label, "\t")
		for g := range gauges {
			fmt.Fprint(table, cell(g), "\t")
		}
		fmt.Fprintln(table)
	}
	row("peak until", func(g int) string { return gauges[g].name })
	for i, width := 0, len(series[0])/soakRows; i < soakRows; i++ {
		row((length * time.Duration(i+1) / soakRows).Round(time.Second).String(), func(g int) string {
			return fmt.Sprintf("%.0f", slices.Max(series[g][i*width:][:width]))
		})
	}
	row("level", func(g int) string {
		lastThird := len(series[g]) * 2 / 3
		before, after := slices.Max(series[g][:lastThird]), slices.Max(series[g][lastThird:])
		if after <= before*(1+allowedGrowth)+gauges[g].slack {
			return "yes"
		}
		growth = errors.Join(growth, fmt.Errorf("%s has not levelled off: it went from %.0f to %.0f in the last third", gauges[g].name, before, after))
		return "no"
	})
	return errors.Join(table.Flush(), growth)
}
