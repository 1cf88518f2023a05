// Package check judges a history. It shares no code with the product.
package check

import (
	"maps"
	"slices"

	"quorill/jepsen/history"
)

// A ledger is one key's calls, and every entry that any of them saw, in ID order.
type ledger struct {
	*history.History
	key history.Key
	// ops is in the order of ending, and a pipeline's are in the order sent.
	ops     []*history.Op
	final   *history.Op
	appends map[string]*history.Op // by job

	// entries has no Job for one that was trimmed before anybody saw it.
	entries []history.Entry
	byJob   map[string]int

	// deliveriesInFlight is filled in by the checks.
	deliveriesInFlight int
}

func ledgers(h *history.History) (all []*ledger) {
	byKey := map[history.Key]*ledger{}
	for _, op := range h.Ops {
		if op.Key.Use != history.Stream {
			continue
		}
		l := byKey[op.Key]
		if l == nil {
			l = &ledger{History: h, key: op.Key, appends: map[string]*history.Op{}, byJob: map[string]int{}}
			byKey[op.Key], all = l, append(all, l)
		}
		l.ops = append(l.ops, op)
		if op.Kind == history.Append {
			l.appends[op.Job] = op
		} else if op.Final && op.Outcome == history.OK {
			l.final = op
		}
	}
	for _, l := range all {
		slices.SortStableFunc(l.ops, func(a, b *history.Op) int { return int(a.End - b.End) })
		l.gatherEntries()
	}
	return all
}

// gatherEntries also reports entries that cannot all be true.
func (l *ledger) gatherEntries() {
	jobs, ids := map[history.ID]string{}, map[string]history.ID{}
	reported := map[history.Entry]bool{}
	for _, op := range l.ops {
		for _, e := range op.Entries {
			if op.Kind == history.Pending || jobs[e.ID] == e.Job || reported[e] {
				continue
			}
			id, known := ids[e.Job]
			switch origin := l.appends[e.Job]; {
			case origin == nil:
				l.Report("phantom", "%s returned %q, which nobody appended to that key", op, e.Job)
			case origin.Outcome == history.Failed:
				l.Report("failed but applied", "%s returned the job of %s", op, origin)
			case known:
				l.Report("duplicate", "%s has job %s as %s, and it is also %s", op, e.Job, e.ID, id)
			case jobs[e.ID] != "":
				l.Report("ID reused", "%s has %s as job %s, and it is also job %s", op, e.ID, e.Job, jobs[e.ID])
			}
			if reported[e] = true; jobs[e.ID] == "" {
				jobs[e.ID], ids[e.Job] = e.Job, e.ID
			}
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(jobs), history.ID.Compare) {
		for l.key.Dense && uint64(len(l.entries)) < min(id.Seq, uint64(len(l.appends))) {
			l.entries = append(l.entries, history.Entry{ID: history.ID{Ms: 1, Seq: uint64(len(l.entries))}})
		}
		l.byJob[jobs[id]] = len(l.entries)
		l.entries = append(l.entries, history.Entry{ID: id, Job: jobs[id]})
	}
}

// place returns how many entries are below id, and whether id is the next.
func (l *ledger) place(id history.ID) (int, bool) {
	return slices.BinarySearchFunc(l.entries, id, func(e history.Entry, id history.ID) int { return e.ID.Compare(id) })
}

// after returns the place of the first entry above id.
func (l *ledger) after(id history.ID) int {
	at, exact := l.place(id)
	if exact {
		at++
	}
	return at
}
