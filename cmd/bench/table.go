package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
)

// A resultTable has a row for each measurement, and a column for each cluster on which that was taken.
type resultTable struct {
	rows [][]string
}

// record prints a measurement at once, and adds it to the row of that name.
func (table *resultTable) record(name, format string, args ...any) {
	value := fmt.Sprintf(format, args...)
	printLine("  %s: %s", name, value)
	if at := slices.IndexFunc(table.rows, func(row []string) bool { return row[0] == name }); at >= 0 {
		table.rows[at] = append(table.rows[at], value)
	} else {
		table.rows = append(table.rows, []string{name, value})
	}
}

func printTable(rows [][]string) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		_, _ = fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	printLine("")
	_ = table.Flush()
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
