package importer

import "fmt"

const (
	// maxFindings is how many findings a Result keeps. The others are only printed.
	maxFindings = 1000
	// maxNamedOnlyHere limits the findings about keys that only the cluster has. The others are only counted.
	maxNamedOnlyHere = 100
)

// A Finding is a key that was skipped, or is not the same on both sides.
type Finding struct {
	DB int `json:"db"`
	// Key is quoted, as it may be any bytes.
	Key     string `json:"key"`
	Skipped bool   `json:"skipped"`
	Reason  string `json:"reason"`
}

// A Result sums up an import. Items counts entries, elements, fields and members, and the other numbers count keys.
// After a dry run, it says what an import would have done.
type Result struct {
	DryRun       bool             `json:"dry_run"`
	Copied       int64            `json:"copied"`
	CopiedByType map[string]int64 `json:"copied_by_type"`
	Items        int64            `json:"items"`
	AlreadyThere int64            `json:"already_there"`
	Skipped      int64            `json:"skipped"`
	// LeftOut counts the keys that the filter does not select.
	LeftOut  int64     `json:"left_out"`
	Problems int64     `json:"problems"`
	OnlyHere int64     `json:"only_in_quorill"`
	Findings []Finding `json:"findings"`
}

// record prints a finding and keeps it. Unless count is nil, it is a field of the result, and is raised by one.
func (j *Job) record(f Finding, count *int64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if count != nil {
		*count++
	}
	if len(j.result.Findings) < maxFindings {
		j.result.Findings = append(j.result.Findings, f)
	}
	j.Print(fmt.Sprintf("db %d, key %s: %s", f.DB, f.Key, f.Reason))
}

// increment raises a field of the result by one.
func (j *Job) increment(count *int64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	*count++
}

// countCopied counts a key that has been copied, and those of its items that have not been counted yet.
func (j *Job) countCopied(kind string, items int64) {
	j.items.Add(items)
	j.copied.Add(1)
	j.mu.Lock()
	defer j.mu.Unlock()
	j.result.CopiedByType[kind]++
}

// noteReplacement names a key that a dry run would overwrite.
func (d *database) noteReplacement(key string) {
	if d.DryRun {
		d.record(d.finding(key, "is already in Quorill and differs, so it would be replaced"), nil)
	}
}

func (d *database) finding(key, reason string) Finding {
	return Finding{DB: d.number, Key: fmt.Sprintf("%.200q", key), Reason: reason}
}

func (d *database) recordProblem(key, reason string) {
	d.record(d.finding(key, reason), &d.result.Problems)
}

func (d *database) recordOnlyHere(key string) {
	if d.onlyHere.Add(1) <= maxNamedOnlyHere {
		d.record(d.finding(key, "is only in Quorill, and is left as it is"), nil)
	}
	d.increment(&d.result.OnlyHere)
}

func (d *database) recordSkip(key, what string, count *int64) {
	f := d.finding(key, "skipped "+what)
	f.Skipped = true
	d.record(f, count)
}
