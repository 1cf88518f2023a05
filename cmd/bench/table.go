package main

import (
	"fmt"
	"slices"

	"quorill/cmd/bench/table"
)

// A resultTable has a row for each measurement, and a column for each cluster on which that was taken.
type resultTable struct {
	rows [][]string
}

// record prints a measurement at once, and adds it to the row of that name.
func (results *resultTable) record(name, format string, args ...any) {
	value := fmt.Sprintf(format, args...)
	printLine("  %s: %s", name, value)
	if at := slices.IndexFunc(results.rows, func(row []string) bool { return row[0] == name }); at >= 0 {
		results.rows[at] = append(results.rows[at], value)
	} else {
		results.rows = append(results.rows, []string{name, value})
	}
}

// print prints the table. Its first row is its heading.
func (results *resultTable) print() { printLine("\n%s", table.Markdown(results.rows)) }
