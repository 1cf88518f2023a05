package check

import (
	"slices"
	"time"

	"quorill/jepsen/history"
)

// clockTolerance is how far a node's timestamp may be from the test's own clock. It is far below the jumps that the
// nemesis applies, and above any delay.
const clockTolerance = time.Minute

// checkInvariants makes the checks that need no search, and so suit a history of any length.
func (sh *streamHistory) checkInvariants() {
	sh.checkNothingLost()
	sh.checkOrder()
	sh.checkReads()
	sh.checkTrims()
	sh.checkWaits()
	sh.checkClock()
	if sh.key.Grouped {
		sh.checkGroup()
		sh.checkDeliveryOrder()
		sh.checkUnseenPending()
	}
}

// checkNothingLost checks that the final read has every entry that was ever seen, unless a trim can have removed it.
func (sh *streamHistory) checkNothingLost() {
	trimmable := 0
	for _, op := range sh.ops {
		switch {
		case op.Outcome == history.Failed:
		case op.Kind == history.KeepFrom:
			at, _ := sh.search(op.From)
			trimmable = max(trimmable, at)
		case op.Count > 0 && (op.Kind == history.KeepCount || op.Kind == history.Append):
			trimmable = max(trimmable, len(sh.entries)-op.Count)
		}
	}
	kept := map[history.Entry]bool{}
	for _, e := range sh.final.Entries {
		kept[e] = true
	}
	lost := slices.DeleteFunc(slices.Clone(sh.entries[trimmable:]), func(e history.Entry) bool { return kept[e] })
	if len(lost) > 0 {
		sh.Report("lost", "%s lacks %d entries that were acknowledged or read, first %s of %s",
			sh.final, len(lost), lost[0].ID, sh.appends[lost[0].Job])
	}
}

// checkOrder checks that each append got an ID above all that came before it, and that what was applied of each
// pipeline is a prefix of it.
func (sh *streamHistory) checkOrder() {
	mark := sh.highWaterMark()
	for at, e := range sh.entries {
		op := sh.appends[e.Job]
		if op == nil || sh.byJob[e.Job] != at {
			continue
		}
		if count, witness := sh.before(mark, op); at < count {
			sh.Report("reordered", "%s got %s, which is not above what %s saw", op, e.ID, witness)
		}
		for earlier := op.Previous; earlier != nil; earlier = earlier.Previous {
			_, applied := sh.byJob[earlier.Job]
			absent := earlier.Kind == history.Append && earlier.Outcome == history.Unknown && !applied
			// An absent entry may have been trimmed unseen, or refused for lack of space.
			if earlier.Cause == "CLUSTERDOWN" || absent && !sh.key.Dense && !diskMayBeShort(sh.History, earlier) {
				sh.Report("not a prefix", "%s was applied, and before it in its pipeline %s was not", op, earlier)
			}
		}
	}
}

// checkReads checks that each read is an unbroken run of entries, and is not stale.
func (sh *streamHistory) checkReads() {
	mark := sh.highWaterMark()
	for _, op := range sh.ops {
		if op.Outcome != history.OK {
			continue
		}
		got := op.Entries
		// end becomes the index after the last entry that the read accounts for.
		end := len(sh.entries)
		switch {
		case op.Kind == history.Length && !sh.key.Dense:
			end = op.Number
			if end > len(sh.entries) || end > 0 && sh.appendedAfter(end-1, op.End) {
				sh.Report("phantom", "%s counts entries that did not yet exist", op)
			}
		case op.Kind == history.Newest:
			got = slices.Clone(got)
			slices.Reverse(got)
			end = 0
		case op.Kind == history.Oldest:
			end = sh.after(op.From)
		case op.Kind != history.Deliver:
			continue
		}
		if len(got) > 0 {
			first, _ := sh.search(got[0].ID)
			skipped := op.Kind == history.Oldest && (first < end || first > end && !sh.key.Dense)
			end = first + len(got)
			if skipped || end > len(sh.entries) || !slices.Equal(got, sh.entries[first:end]) {
				sh.Report("gap", "%s skips, repeats or reorders entries", op)
			}
		}
		sawStreamEnd := op.Kind != history.Deliver && (op.Kind != history.Oldest || len(got) < op.Count)
		if count, witness := sh.before(mark, op); sawStreamEnd && end < count {
			sh.Report("stale read", "%s misses what %s saw", op, witness)
		}
	}
}

// checkClock checks that one node's wrong clock never shows in an ID or an idle time.
func (sh *streamHistory) checkClock() {
	for _, op := range sh.ops {
		for _, e := range op.Entries {
			stamped := time.UnixMilli(int64(e.ID.Ms)).Sub(sh.Began)
			wrongID := op.Kind == history.Append && !sh.key.Dense &&
				(stamped < op.Start-clockTolerance || stamped > op.End+clockTolerance)
			if wrongID || op.Kind == history.ClaimOld || e.Idle < 0 || e.Idle > op.End+clockTolerance {
				sh.Report("wrong time", "%s has an ID or an idle time (%s) from a wrong clock", op, e.Idle)
			}
		}
	}
}

// checkTrims checks that no read finds what an earlier trim must have removed.
func (sh *streamHistory) checkTrims() {
	known := sh.highWaterMark()
	removed := highWaterMark{}
	for _, op := range sh.ops {
		if op.Outcome != history.OK || !sh.key.Dense {
			continue
		}
		gone, trim := removed.at(op.Start)
		wasTrimmed := func(e history.Entry) bool { return sh.after(e.ID) <= gone }
		if op.Kind != history.Append && slices.ContainsFunc(op.Entries, wasTrimmed) {
			sh.Report("trimmed entry returned", "%s, after %s", op, trim)
		}
		existing, _ := known.at(op.Start)
		switch {
		case op.Kind == history.KeepFrom:
			below, _ := sh.search(op.From)
			removed.raise(min(below, existing), op)
		case op.Kind == history.KeepCount, op.Kind == history.Append && op.Count > 0:
			removed.raise(existing-op.Count, op)
		}
	}
}

// maxWakeDelay is how long a blocked read may take to notice an entry, when there is no fault.
const maxWakeDelay = time.Second

// checkWaits checks that a blocked read that returned nothing waited its full time, and had nothing to return.
func (sh *streamHistory) checkWaits() {
	mark := sh.highWaterMark()
	for _, op := range sh.ops {
		if op.Block == 0 || op.Outcome != history.OK || op.Entries != nil {
			continue
		}
		if op.End-op.Start < op.Block {
			sh.Report("woke early", "%s gave up before its %s", op, op.Block)
		}
		count, witness := mark.at(op.Start + op.Block - maxWakeDelay)
		if op.Kind == history.Oldest && count > sh.after(op.From) && len(faultsNear(sh.History, op)) == 0 {
			sh.Report("missed wake-up", "%s slept through %s", op, witness)
		}
	}
}
