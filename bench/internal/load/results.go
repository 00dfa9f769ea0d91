package load

import (
	"cmp"
	"slices"
	"strings"
)

// Results are the figures of a race, in a shape that JSON can keep.
type Results []*Row

// Row is one figure of one workload.
type Row struct {
	Workload string `json:"workload"`
	Unit     string `json:"unit"`
	// Base is the workload that the first system's figure is also compared with.
	Base string `json:"base,omitzero"`
	// Headline is set if a chart shows it.
	Headline bool     `json:"headline,omitzero"`
	Series   []Series `json:"series"`
}

// Series is what each run gave on one system.
type Series struct {
	System  string    `json:"system"`
	Ceiling bool      `json:"ceiling,omitzero"`
	Runs    []float64 `json:"runs"`
}

// Median is 0 if there are no runs.
func (s Series) Median() float64 {
	if len(s.Runs) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(s.Runs))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// MoreIsBetter holds for rates. All other figures are costs.
func (r *Row) MoreIsBetter() bool { return strings.HasSuffix(r.Unit, rateUnit) }

// of returns no runs for a system that had no part in the row.
func (r *Row) of(system string) Series {
	if at := slices.IndexFunc(r.Series, func(s Series) bool { return s.System == system }); at >= 0 {
		return r.Series[at]
	}
	return Series{}
}

// rivals returns what the first system is set against: the best durable peer, and the ceiling.
func (r *Row) rivals() (rivals []Series) {
	others := slices.SortedFunc(slices.Values(r.Series[1:]), func(a, b Series) int { return cmp.Compare(a.Median(), b.Median()) })
	if r.MoreIsBetter() {
		slices.Reverse(others)
	}
	for _, ceiling := range []bool{false, true} {
		if at := slices.IndexFunc(others, func(s Series) bool { return s.Ceiling == ceiling }); at >= 0 {
			rivals = append(rivals, others[at])
		}
	}
	return rivals
}

func (results Results) find(workload, unit string) *Row {
	if at := slices.IndexFunc(results, func(r *Row) bool { return r.Workload == workload && r.Unit == unit }); at >= 0 {
		return results[at]
	}
	return nil
}

func (results *Results) add(w workload, system System, figures []figure) {
	for index, f := range figures {
		if f.unit == cpuUnit && system.Command == nil { // The server is not ours to look at.
			continue
		}
		row := results.find(w.name, f.unit)
		if row == nil {
			row = &Row{Workload: w.name, Unit: f.unit, Base: w.base, Headline: slices.Contains(w.headline, f.unit) || (w.headline == nil && index == 0)}
			*results = append(*results, row)
		}
		at := slices.IndexFunc(row.Series, func(s Series) bool { return s.System == system.Name })
		if at < 0 {
			at, row.Series = len(row.Series), append(row.Series, Series{System: system.Name, Ceiling: system.Ceiling})
		}
		row.Series[at].Runs = append(row.Series[at].Runs, f.value)
	}
}

// Over returns the results together with those older ones that are of other
// workloads. A workload's rows thus always come from one race.
func (results Results) Over(older Results) Results {
	merged := slices.DeleteFunc(slices.Clone(older), func(old *Row) bool {
		return slices.ContainsFunc(results, func(r *Row) bool { return r.Workload == old.Workload })
	})
	merged = append(merged, results...)
	order := Workloads()
	slices.SortStableFunc(merged, func(a, b *Row) int { return slices.Index(order, a.Workload) - slices.Index(order, b.Workload) })
	return merged
}

// Systems lists them in the order of their first figure.
func (results Results) Systems() (names []string) {
	for _, row := range results {
		for _, series := range row.Series {
			if !slices.Contains(names, series.System) {
				names = append(names, series.System)
			}
		}
	}
	return names
}
