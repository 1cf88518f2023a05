package check

import (
	"maps"
	"slices"
	"time"

	"quorill/jepsen/history"
)

// A streamHistory holds the calls on one stream, and every entry that any of them saw, in the order of IDs.
type streamHistory struct {
	*history.History
	key history.Key
	// ops is in the order in which the calls ended. Those of one pipeline are in the order sent.
	ops []*history.Op
	// final is the read of the whole stream at the end of the run.
	final   *history.Op
	appends map[string]*history.Op // by job

	// entries has no Job for an entry that was trimmed before anybody saw it. byJob gives each job's index in it.
	entries []history.Entry
	byJob   map[string]int

	// deliveriesInFlight is filled in by the checks.
	deliveriesInFlight int
}

func streamHistories(h *history.History) (all []*streamHistory) {
	byKey := map[history.Key]*streamHistory{}
	for _, op := range h.Ops {
		if op.Key.Type != history.Stream {
			continue
		}
		sh := byKey[op.Key]
		if sh == nil {
			sh = &streamHistory{History: h, key: op.Key, appends: map[string]*history.Op{}, byJob: map[string]int{}}
			byKey[op.Key] = sh
			all = append(all, sh)
		}
		sh.ops = append(sh.ops, op)
		if op.Kind == history.Append {
			sh.appends[op.Job] = op
		} else if op.Final && op.Outcome == history.OK {
			sh.final = op
		}
	}
	for _, sh := range all {
		slices.SortStableFunc(sh.ops, func(a, b *history.Op) int { return int(a.End - b.End) })
		sh.gatherEntries()
	}
	return all
}

// gatherEntries fills in entries and byJob, and reports results that contradict each other.
func (sh *streamHistory) gatherEntries() {
	jobs := map[history.ID]string{}
	ids := map[string]history.ID{}
	reported := map[history.Entry]bool{}
	for _, op := range sh.ops {
		for _, e := range op.Entries {
			if op.Kind == history.Pending || jobs[e.ID] == e.Job || reported[e] {
				continue
			}
			id, known := ids[e.Job]
			origin := sh.appends[e.Job]
			switch {
			case origin == nil:
				sh.Report("phantom", "%s returned %q, which nobody appended to that key", op, e.Job)
			case origin.Outcome == history.Failed:
				sh.Report("failed but applied", "%s returned the job of %s", op, origin)
			case known:
				sh.Report("duplicate", "%s has job %s as %s, and it is also %s", op, e.Job, e.ID, id)
			case jobs[e.ID] != "":
				sh.Report("ID reused", "%s has %s as job %s, and it is also job %s", op, e.ID, e.Job, jobs[e.ID])
			}
			reported[e] = true
			if jobs[e.ID] == "" {
				jobs[e.ID] = e.Job
				ids[e.Job] = e.ID
			}
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(jobs), history.ID.Compare) {
		for sh.key.Dense && uint64(len(sh.entries)) < min(id.Seq, uint64(len(sh.appends))) {
			sh.entries = append(sh.entries, history.Entry{ID: history.ID{Ms: 1, Seq: uint64(len(sh.entries))}})
		}
		sh.byJob[jobs[id]] = len(sh.entries)
		sh.entries = append(sh.entries, history.Entry{ID: id, Job: jobs[id]})
	}
}

// search returns how many entries are below id, and whether there is one with that ID.
func (sh *streamHistory) search(id history.ID) (int, bool) {
	return slices.BinarySearchFunc(sh.entries, id, func(e history.Entry, id history.ID) int { return e.ID.Compare(id) })
}

// after returns the index of the first entry above id.
func (sh *streamHistory) after(id history.ID) int {
	at, exact := sh.search(id)
	if exact {
		at++
	}
	return at
}

// highWaterMark returns how many entries were known to have been added, over time.
func (sh *streamHistory) highWaterMark() (mark highWaterMark) {
	for _, op := range sh.ops {
		for _, e := range op.Entries {
			mark.raise(sh.after(e.ID), op)
		}
	}
	return mark
}

// before returns how many entries must have been added before op took effect: those seen by a call that had ended when
// op began, and those added earlier in its pipeline.
func (sh *streamHistory) before(mark highWaterMark, op *history.Op) (count int, witness *history.Op) {
	count, witness = mark.at(op.Start)
	for earlier := op.Previous; earlier != nil; earlier = earlier.Previous {
		if at, applied := sh.byJob[earlier.Job]; applied && at >= count {
			count = at + 1
			witness = earlier
		}
	}
	return count, witness
}

// appendedAfter reports whether the append of the entry at an index began after t.
func (sh *streamHistory) appendedAfter(index int, t time.Duration) bool {
	op := sh.appends[sh.entries[index].Job]
	return op != nil && op.Start > t
}
