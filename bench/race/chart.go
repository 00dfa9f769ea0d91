package main

import (
	"bytes"
	"fmt"
	"html"
	"os"
	"slices"

	"github.com/bobbin-queue/bobbin/bench/internal/load"
)

const (
	chartColumns = 2
	panelWidth   = 450
	labelWidth   = 90
	longestBar   = 260
	lineHeight   = 20
	margin       = 16
)

// writeChart draws a panel of bars for each headline figure that a peer has too.
func writeChart(path string, results load.Results) error {
	rows := slices.DeleteFunc(slices.Clone(results), func(r *load.Row) bool { return !r.Headline || len(r.Series) < 2 })
	var panels bytes.Buffer
	top := margin
	for band := range slices.Chunk(rows, chartColumns) {
		var bars int
		for column, row := range band {
			fmt.Fprintf(&panels, "<g transform=\"translate(%d %d)\">\n", margin+column*panelWidth, top)
			drawPanel(&panels, row)
			fmt.Fprintln(&panels, "</g>")
			bars = max(bars, len(row.Series))
		}
		top += (bars + 2) * lineHeight
	}
	return os.WriteFile(path, fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="12" fill="#222">
<title>Bobbin and its peers: medians, each with a line over its range</title>
<rect width="100%%" height="100%%" fill="#fff"/>
%s</svg>
`, margin+chartColumns*panelWidth, top, &panels), 0o644)
}

func drawPanel(svg *bytes.Buffer, row *load.Row) {
	better := "less"
	if row.MoreIsBetter() {
		better = "more"
	}
	fmt.Fprintf(svg, "<text y=\"12\"><tspan font-weight=\"bold\">%s</tspan>: %s (%s is better)</text>\n", html.EscapeString(row.Workload), html.EscapeString(row.Unit), better)
	var most float64
	for _, series := range row.Series {
		most = slices.Max(append([]float64{most}, series.Runs...))
	}
	x := func(value float64) float64 { return labelWidth + longestBar*value/max(most, 1e-9) }
	for index, series := range row.Series {
		if len(series.Runs) == 0 {
			continue
		}
		y, paint := (index+1)*lineHeight, `fill="#9aa5b1"`
		if index == 0 {
			paint = `fill="#d9480f"`
		} else if series.Ceiling {
			paint = `fill="none" stroke="#9aa5b1" stroke-dasharray="3"`
		}
		least, greatest := x(slices.Min(series.Runs)), x(slices.Max(series.Runs))
		fmt.Fprintf(svg, "<text y=\"%d\">%s</text>", y+12, html.EscapeString(series.System))
		fmt.Fprintf(svg, `<rect x="%d" y="%d" width="%.1f" height="15" %s/>`, labelWidth, y, x(series.Median())-labelWidth, paint)
		fmt.Fprintf(svg, `<path d="M%.1f %d.5H%.1f" stroke="#222"/>`, least, y+7, greatest)
		fmt.Fprintf(svg, "<text x=\"%.1f\" y=\"%d\">%s</text>\n", greatest+6, y+12, load.Number(series.Median()))
	}
}
