package check

import (
	"math"
	"slices"
	"sort"
	"time"

	"quorill/jepsen/history"
)

// clockTolerance is far below the skews that are applied, and above any delay.
const clockTolerance = time.Minute

// checkWhole makes the checks that take one pass, and so suit a history of any length.
func (l *ledger) checkWhole() {
	l.checkNothingLost()
	l.checkOrder()
	l.checkReads()
	l.checkTrims()
	l.checkWaits()
	l.checkClock()
	if l.key.Grouped {
		l.checkGroup()
		l.checkDeliveryOrder()
		l.checkReadersWereThere()
	}
}

func (l *ledger) checkNothingLost() {
	trimmable := 0
	for _, op := range l.ops {
		switch {
		case op.Outcome == history.Failed:
		case op.Kind == history.KeepFrom:
			at, _ := l.place(op.From)
			trimmable = max(trimmable, at)
		case op.Count > 0 && (op.Kind == history.KeepCount || op.Kind == history.Append):
			trimmable = max(trimmable, len(l.entries)-op.Count)
		}
	}
	kept := map[history.Entry]bool{}
	for _, e := range l.final.Entries {
		kept[e] = true
	}
	if lost := slices.DeleteFunc(slices.Clone(l.entries[trimmable:]), func(e history.Entry) bool { return kept[e] }); len(lost) > 0 {
		l.Report("lost", "%s lacks %d entries that were acknowledged or read, first %s of %s", l.final, len(lost), lost[0].ID, l.appends[lost[0].Job])
	}
}

// A frontier is a count that only rises, with the call that showed each rise.
type frontier struct {
	witnesses []*history.Op
	counts    []int
}

// raise must be called in the order in which the calls ended.
func (f *frontier) raise(count int, witness *history.Op) {
	if highest, _ := f.at(math.MaxInt64); count > highest {
		f.witnesses, f.counts = append(f.witnesses, witness), append(f.counts, count)
	}
}

func (f *frontier) at(t time.Duration) (count int, witness *history.Op) {
	if i := sort.Search(len(f.counts), func(i int) bool { return f.witnesses[i].End >= t }); i > 0 {
		return f.counts[i-1], f.witnesses[i-1]
	}
	return 0, nil
}

// frontier counts the entries that are known to have existed.
func (l *ledger) frontier() (f frontier) {
	for _, op := range l.ops {
		for _, e := range op.Entries {
			f.raise(l.after(e.ID), op)
		}
	}
	return f
}

// before returns how many entries must precede op: those met by a call that had
// ended, or that is earlier in its pipeline.
func (l *ledger) before(f frontier, op *history.Op) (count int, witness *history.Op) {
	count, witness = f.at(op.Start)
	for earlier := op.Previous; earlier != nil; earlier = earlier.Previous {
		if at, applied := l.byJob[earlier.Job]; applied && at >= count {
			count, witness = at+1, earlier
		}
	}
	return count, witness
}

func (l *ledger) checkOrder() {
	f := l.frontier()
	for at, e := range l.entries {
		op := l.appends[e.Job]
		if op == nil || l.byJob[e.Job] != at {
			continue
		}
		if count, witness := l.before(f, op); at < count {
			l.Report("reordered", "%s got %s, which is not above what %s saw", op, e.ID, witness)
		}
		for earlier := op.Previous; earlier != nil; earlier = earlier.Previous {
			_, applied := l.byJob[earlier.Job]
			if earlier.Cause == "CLUSTERDOWN" || earlier.Kind == history.Append && earlier.Outcome == history.Unknown && !applied && !l.key.Dense && !diskMayBeShort(l.History, earlier) {
				l.Report("not a prefix", "%s was applied, and before it in its pipeline %s was not", op, earlier)
			}
		}
	}
}

// checkReads checks that each read is an unbroken run of entries, and is not stale.
func (l *ledger) checkReads() {
	f := l.frontier()
	for _, op := range l.ops {
		if op.Outcome != history.OK {
			continue
		}
		got, reach := op.Entries, len(l.entries)
		switch {
		case op.Kind == history.Length && !l.key.Dense:
			if reach = op.Number; reach > len(l.entries) || reach > 0 && l.appendedAfter(reach-1, op.End) {
				l.Report("phantom", "%s counts entries that did not yet exist", op)
			}
		case op.Kind == history.Newest:
			got = slices.Clone(got)
			slices.Reverse(got)
			reach = 0
		case op.Kind == history.Oldest:
			reach = l.after(op.From)
		case op.Kind != history.Deliver:
			continue
		}
		if len(got) > 0 {
			first, _ := l.place(got[0].ID)
			skipped := op.Kind == history.Oldest && (first < reach || first > reach && !l.key.Dense)
			if reach = first + len(got); skipped || reach > len(l.entries) || !slices.Equal(got, l.entries[first:reach]) {
				l.Report("gap", "%s skips, repeats or reorders entries", op)
			}
		}
		wholeEnd := op.Kind != history.Deliver && (op.Kind != history.Oldest || len(got) < op.Count)
		if count, witness := l.before(f, op); wholeEnd && reach < count {
			l.Report("stale read", "%s misses what %s saw", op, witness)
		}
	}
}

func (l *ledger) checkClock() {
	for _, op := range l.ops {
		for _, e := range op.Entries {
			stamped := time.UnixMilli(int64(e.ID.Ms)).Sub(l.Began)
			wrongID := op.Kind == history.Append && !l.key.Dense && (stamped < op.Start-clockTolerance || stamped > op.End+clockTolerance)
			if wrongID || op.Kind == history.ClaimOld || e.Idle < 0 || e.Idle > op.End+clockTolerance {
				l.Report("wrong time", "%s has an ID or an idle time (%s) from a wrong clock", op, e.Idle)
			}
		}
	}
}

func (l *ledger) appendedAfter(place int, t time.Duration) bool {
	op := l.appends[l.entries[place].Job]
	return op != nil && op.Start > t
}

// checkTrims checks that no read finds what an earlier trim must have removed.
func (l *ledger) checkTrims() {
	known, removed := l.frontier(), frontier{}
	for _, op := range l.ops {
		if op.Outcome != history.OK || !l.key.Dense {
			continue
		}
		if gone, trim := removed.at(op.Start); op.Kind != history.Append && slices.ContainsFunc(op.Entries, func(e history.Entry) bool { return l.after(e.ID) <= gone }) {
			l.Report("trimmed entry returned", "%s, after %s", op, trim)
		}
		switch existing, _ := known.at(op.Start); {
		case op.Kind == history.KeepFrom:
			below, _ := l.place(op.From)
			removed.raise(min(below, existing), op)
		case op.Kind == history.KeepCount, op.Kind == history.Append && op.Count > 0:
			removed.raise(existing-op.Count, op)
		}
	}
}

// wakePatience is how long a blocked read may take to notice an entry, with no fault about.
const wakePatience = time.Second

func (l *ledger) checkWaits() {
	f := l.frontier()
	for _, op := range l.ops {
		if op.Block == 0 || op.Outcome != history.OK || op.Entries != nil {
			continue
		}
		if op.End-op.Start < op.Block {
			l.Report("woke early", "%s gave up before its %s", op, op.Block)
		}
		if count, witness := f.at(op.Start + op.Block - wakePatience); op.Kind == history.Oldest && count > l.after(op.From) && len(faultsNear(l.History, op)) == 0 {
			l.Report("missed wake-up", "%s slept through %s", op, witness)
		}
	}
}
