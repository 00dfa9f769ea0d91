package load

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// WriteTable gives each median with its range, and the first system's ratios.
func (results Results) WriteTable(report io.Writer) error {
	if len(results) == 0 {
		return nil
	}
	w, systems := tabwriter.NewWriter(report, 0, 0, 2, ' ', 0), results.Systems()
	fmt.Fprintf(w, "workload\tfigure\t%s\tratio\n", strings.Join(systems, "\t"))
	for _, row := range results {
		fmt.Fprint(w, row.Workload, "\t", row.Unit, "\t")
		for _, system := range systems {
			fmt.Fprint(w, row.of(system).summary(), "\t")
		}
		fmt.Fprintln(w, strings.Join(results.ratios(row), ", "))
	}
	return w.Flush()
}

func (s Series) summary() string {
	switch len(s.Runs) {
	case 0:
		return "-"
	case 1:
		return Number(s.Runs[0])
	}
	return fmt.Sprintf("%s (%s to %s)", Number(s.Median()), Number(slices.Min(s.Runs)), Number(slices.Max(s.Runs)))
}

func (results Results) ratios(row *Row) (ratios []string) {
	first := row.Series[0]
	compare := func(name string, other Series) {
		if other.Median() > 0 {
			ratios = append(ratios, fmt.Sprintf("%.2f x %s", first.Median()/other.Median(), name))
		}
	}
	for _, rival := range row.rivals() {
		compare(rival.System, rival)
	}
	if base := results.find(row.Base, row.Unit); base != nil {
		compare(base.Workload, base.of(first.System))
	}
	return ratios
}

// Number spells a figure.
func Number(value float64) string {
	if value < 10 {
		return fmt.Sprintf("%.2f", value)
	}
	return message.NewPrinter(language.English).Sprintf("%.0f", value)
}
