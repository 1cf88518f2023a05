// Package report draws a checked history as one HTML page, which needs no network to be viewed. It judges nothing.
package report

import (
	"bytes"
	_ "embed" // for the template
	"errors"
	"fmt"
	"html/template"
	"os"
	"path/filepath"
	"slices"
	"time"

	"quorill/jepsen/check"
	"quorill/jepsen/history"
)

//go:embed report.html
var pageTemplate string

// maxAnomaliesOfAKind limits how many are shown, as one bug in the product can cause thousands.
const maxAnomaliesOfAKind = 5

// A Run is what the page shows.
type Run struct {
	*history.History
	check.Result
	// Verdict says whether the run passed, and Repeat is the command that runs it again.
	Verdict, Repeat string
	// Skipped says which faults were not applied, and why.
	Skipped []string
	// LoadEnd is when the workloads stopped, and the final reads began.
	LoadEnd time.Duration
}

// Shown returns the first few anomalies of each kind.
func (r Run) Shown() []history.Anomaly {
	counts := map[string]int{}
	return slices.DeleteFunc(slices.Clone(r.Anomalies), func(a history.Anomaly) bool {
		counts[a.Kind]++
		return counts[a.Kind] > maxAnomaliesOfAKind
	})
}

type faultRow struct {
	history.Fault
	Outage time.Duration
	// Beside names the faults that overlapped it.
	Beside []string
}

// faultRows gives each fault the longest time without an acknowledged write, on
// any node, that began during it.
func (r Run) faultRows() (rows []faultRow) {
	writes := []history.Kind{history.Append, history.Push, history.Increment, history.Publish, history.Advance}
	var acknowledged []time.Duration
	for _, op := range r.Ops {
		if slices.Contains(writes, op.Kind) && op.Outcome == history.OK {
			acknowledged = append(acknowledged, op.End)
		}
	}
	acknowledged = append(acknowledged, 0, r.LoadEnd)
	slices.Sort(acknowledged)
	for _, f := range r.Faults {
		row := faultRow{Fault: f}
		from, _ := slices.BinarySearch(acknowledged, f.Start)
		for i := max(1, from); i < len(acknowledged) && acknowledged[i-1] < f.End; i++ {
			row.Outage = max(row.Outage, acknowledged[i]-max(f.Start, acknowledged[i-1]))
		}
		for _, other := range r.Faults {
			if other.Name != f.Name && other.Start < f.End && f.Start < other.End {
				row.Beside = append(row.Beside, other.Name)
			}
		}
		rows = append(rows, row)
	}
	slices.SortFunc(rows, func(a, b faultRow) int { return int(a.Start - b.Start) })
	return rows
}

// Write writes index.html into dir and, for a failed run, Porcupine's views and every call.
func (r Run) Write(dir string) error {
	viewFile := func(i int) string { return fmt.Sprint("violation-", i+1, ".html") }
	page, err := template.New("").Funcs(template.FuncMap{
		"seconds":  func(d time.Duration) string { return fmt.Sprintf("%.2f", d.Seconds()) },
		"viewFile": viewFile,
	}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	rows := r.faultRows()
	var html bytes.Buffer
	err = page.Execute(&html, struct {
		Run
		Rows   []faultRow
		Charts []chart
	}{r, rows, r.charts(rows)})
	if len(r.Anomalies) > 0 {
		var calls bytes.Buffer
		for _, op := range r.Ops {
			fmt.Fprintf(&calls, "client %d %s\n", op.Client, op)
		}
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, "calls.txt"), calls.Bytes(), 0o644))
	}
	for i, view := range r.Views {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, viewFile(i)), view.HTML, 0o644))
	}
	return errors.Join(err, os.WriteFile(filepath.Join(dir, "index.html"), html.Bytes(), 0o644))
}
