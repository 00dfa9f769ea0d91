package load

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

type table struct {
	systems []System
	rows    []*row
}

type row struct {
	workload, unit string
	values         [][]float64 // by system, then run
}

func newTable(systems []System) *table { return &table{systems: systems} }

func (t *table) add(workload string, system int, figures []figure) {
	for _, f := range figures {
		at := slices.IndexFunc(t.rows, func(r *row) bool { return r.workload == workload && r.unit == f.unit })
		if at < 0 {
			at, t.rows = len(t.rows), append(t.rows, &row{workload, f.unit, make([][]float64, len(t.systems))})
		}
		t.rows[at].values[system] = append(t.rows[at].values[system], f.value)
	}
}

func (t *table) write(report io.Writer) error {
	w := tabwriter.NewWriter(report, 0, 0, 2, ' ', 0)
	fmt.Fprint(w, "workload\tfigure")
	for _, system := range t.systems {
		fmt.Fprint(w, "\t", system.Name)
	}
	for _, peer := range t.systems[1:] {
		fmt.Fprintf(w, "\t%s / %s", t.systems[0].Name, peer.Name)
	}
	// With no peer to compare with, the rates are set against the first one's.
	base := t.rows[0]
	relative := len(t.systems) == 1 && base.unit == rateUnit
	if relative {
		fmt.Fprint(w, "\t/ ", base.workload)
	}
	fmt.Fprintln(w)
	for _, r := range t.rows {
		if median(r.values[0]) == 0 && r.unit == cpuUnit { // The server is not ours to look at.
			continue
		}
		fmt.Fprint(w, r.workload, "\t", r.unit)
		for _, runs := range r.values {
			if fmt.Fprint(w, "\t", number(median(runs))); len(runs) > 1 {
				fmt.Fprintf(w, " (%s to %s)", number(slices.Min(runs)), number(slices.Max(runs)))
			}
		}
		for _, runs := range r.values[1:] {
			fmt.Fprintf(w, "\t%.2f", median(r.values[0])/median(runs))
		}
		if relative && r.unit == rateUnit {
			fmt.Fprintf(w, "\t%.2f", median(r.values[0])/median(base.values[0]))
		} else if relative {
			fmt.Fprint(w, "\t")
		}
		fmt.Fprintln(w)
	}
	return w.Flush()
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func number(value float64) string {
	if value < 10 {
		return fmt.Sprintf("%.2f", value)
	}
	return message.NewPrinter(language.English).Sprintf("%.0f", value)
}
