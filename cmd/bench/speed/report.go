package speed

import (
	"math"
	"slices"
	"strings"

	"quorill/cmd/bench/table"
)

// A report formats the samples as Markdown tables.
type report struct {
	samples samples
	// spread adds the lowest and the highest round to each median.
	spread bool
}

func (r report) String() string {
	var tables []string
	var all []scenario
	for _, s := range sections() {
		tables = append(tables, r.table(s, r.figureCell, r.comparisonCells, "Quorill's ratio", "Target"))
		all = append(all, s.scenarios...)
	}
	written := section{
		"Bytes that a node writes for each byte of payload",
		slices.DeleteFunc(all, func(s scenario) bool { return !s.measuresWrites() }),
	}
	tables = append(tables, r.table(written, r.amplificationCell, func(scenario) []string { return nil }))
	return strings.Join(slices.DeleteFunc(tables, func(t string) bool { return t == "" }), "\n")
}

// table has a row for each scenario that has run, and a column for each contender that has run any of them. After those
// come the cells that last gives, under lastHeadings.
func (r report) table(
	s section, cell func(contender string, s scenario) string, last func(scenario) []string, lastHeadings ...string,
) string {
	hasRun := func(contender string, s scenario) bool { return len(r.samples[sampleKey{contender, s.id}]) > 0 }
	columns := slices.DeleteFunc(contenderNames(), func(contender string) bool {
		return !slices.ContainsFunc(s.scenarios, func(s scenario) bool { return hasRun(contender, s) })
	})
	if len(columns) == 0 {
		return ""
	}
	rows := [][]string{slices.Concat([]string{s.heading}, columns, lastHeadings)}
	for _, scenario := range s.scenarios {
		if !slices.ContainsFunc(columns, func(contender string) bool { return hasRun(contender, scenario) }) {
			continue
		}
		row := []string{scenario.title}
		for _, contender := range columns {
			row = append(row, cell(contender, scenario))
		}
		rows = append(rows, append(row, last(scenario)...))
	}
	return table.Markdown(rows)
}

func (r report) figureCell(contender string, s scenario) string {
	figures := r.samples.figures(contender, s)
	cell := s.format(table.Median(figures))
	if r.spread && len(figures) > 1 {
		cell += " (" + s.format(slices.Min(figures)) + " to " + s.format(slices.Max(figures)) + ")"
	}
	return cell
}

// comparisonCells returns a cell with the scenario's ratios, and one with their targets.
func (r report) comparisonCells(s scenario) []string {
	var ratios, targets []string
	for _, c := range s.comparisons {
		base, name := c.against(r.samples, s)
		ratio := r.samples.median(quorill, s) / base
		if !math.IsNaN(ratio) {
			ratios = append(ratios, table.Number("%.2fx ", ratio)+name)
			targets = append(targets, c.target.judge(ratio))
		}
	}
	return []string{strings.Join(ratios, "; "), strings.Join(targets, "; ")}
}

// amplificationCell gives the medians of the node that wrote least and of the one that wrote most.
func (r report) amplificationCell(contender string, s scenario) string {
	var least, most []float64
	for _, one := range r.samples[sampleKey{contender, s.id}] {
		least = append(least, slices.Min(one.amplification))
		most = append(most, slices.Max(one.amplification))
	}
	ends := []string{table.Number("%.1f", table.Median(least)), table.Number("%.1f", table.Median(most))}
	return strings.Join(slices.Compact(ends), " to ")
}
