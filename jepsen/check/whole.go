package check

import (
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
	l.checkClock()
	if l.key.Grouped {
		l.checkGroup()
	}
}

func (l *ledger) checkNothingLost() {
	if l.final == nil {
		l.Report("unchecked", "%s has no final read", l.key.Name)
		return
	}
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

// A frontier gives how many entries are known to have existed at each time.
type frontier struct {
	witnesses []*history.Op
	counts    []int
}

func (l *ledger) frontier() (f frontier) {
	highest := 0
	for _, op := range l.ops {
		for _, e := range op.Entries {
			if count := l.after(e.ID); count > highest {
				highest, f.witnesses, f.counts = count, append(f.witnesses, op), append(f.counts, count)
			}
		}
	}
	return f
}

// before returns how many entries must precede op: those met by a call that had
// ended, or that is earlier in its pipeline.
func (l *ledger) before(f frontier, op *history.Op) (count int, witness *history.Op) {
	if i := sort.Search(len(f.counts), func(i int) bool { return f.witnesses[i].End >= op.Start }); i > 0 {
		count, witness = f.counts[i-1], f.witnesses[i-1]
	}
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
			if earlier.Cause == "CLUSTERDOWN" || earlier.Kind == history.Append && earlier.Outcome == history.Unknown && !applied && !l.key.Dense {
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
			reach = op.Number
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

func (l *ledger) checkGroup() {
	acked, delivered, received := map[history.ID]*history.Op{}, map[history.ID]*history.Op{}, map[history.ID]bool{}
	acks := 0
	for _, op := range l.ops {
		if op.Kind == history.Ack && op.Outcome == history.OK {
			acks += op.Number
			for _, id := range op.IDs {
				if acked[id] == nil {
					acked[id] = op
				}
			}
		}
		if op.Consumer == "" && op.Kind != history.Pending {
			continue
		}
		for _, e := range op.Entries {
			if ack := acked[e.ID]; ack != nil && ack.End < op.Start {
				l.Report("acked entry returned", "%s has %s, after %s", op, e.ID, ack)
			}
			if op.Kind == history.Deliver {
				if first := delivered[e.ID]; first != nil {
					l.Report("delivered twice", "%s is new to both %s and %s", e.ID, first, op)
				}
				delivered[e.ID] = op
			}
			received[e.ID] = received[e.ID] || op.Consumer != ""
		}
	}
	if acks > len(l.entries) {
		l.Report("acked twice", "%s has %d entries, and %d acks counted", l.key.Name, len(l.entries), acks)
	}
	if missed := slices.DeleteFunc(slices.Clone(l.entries), func(e history.Entry) bool { return received[e.ID] }); len(missed) > 0 && l.final != nil {
		l.Report("never delivered", "no consumer got %d entries of %s, first %s", len(missed), l.key.Name, missed[0].ID)
	}
}
