package queue

import (
	"quorill/fsm/paged"
	"quorill/fsm/stream"
)

// removeBetweenPending removes finished entries that lie above one that is still needed, so that one
// slow entry does not hold on to all that follow it. over is by how much the stream passes its limits.
func (r *retention) removeBetweenPending(groups stream.GroupSet, over paged.Size, room int64) (work int64) {
	scan := retentionScan{retention: r, groups: groups, over: over, youngFrom: r.youngFrom(), room: room}
	finished := scan.recheckFinished()
	if finished {
		scan.scanOnward()
	}
	r.stream.Entries.RemoveEach(scan.removable)
	return scan.work
}

// A retentionScan is one run of removeBetweenPending.
type retentionScan struct {
	retention *retention
	groups    stream.GroupSet
	over      paged.Size
	youngFrom paged.ID

	room, work int64
	removable  []paged.ID
}

// visit decides whether an entry goes. It reports false if the scan must stop before this entry:
// either the room is used up, or the entry could go but no limit calls for that yet.
func (scan *retentionScan) visit(e paged.Entry) (decided bool) {
	if scan.work >= scan.room {
		return false
	}
	r := scan.retention
	if !scan.groups.Need(e.ID) {
		calledFor := scan.over.Positive() || e.ID.Less(scan.youngFrom) || r.acked && len(scan.groups) > 0
		if !calledFor {
			return false
		}
		scan.removable = append(scan.removable, e.ID)
		scan.over = scan.over.Minus(e.Size())
	}
	// Only progress counts as work. Otherwise a run could look unfinished, and be repeated, for ever.
	scan.work += 1 + r.stream.GroupCount
	return true
}

// recheckFinished visits the entries that were finished after the scan passed them, and reports
// whether it got through them all.
func (scan *retentionScan) recheckFinished() bool {
	r := scan.retention
	for id := range r.recheck.Ascending(paged.All()) {
		e, live := r.stream.Entries.Get(id)
		if scan.work >= scan.room {
			return false
		}
		if live && !r.scannedTo.Less(id) {
			decided := scan.visit(e)
			if !decided {
				return false
			}
		}
		r.recheck.Remove(id)
		scan.work++
	}
	return true
}

// scanOnward visits the entries after scannedTo that every group's cursor has passed.
func (scan *retentionScan) scanOnward() {
	r := scan.retention
	s := r.stream
	end := deliveredToAll(scan.groups)
	for r.scannedTo.Less(end) && scan.work < scan.room {
		ids, found := scan.nextSpan()
		if !found {
			return
		}
		ids.Last = paged.Lower(ids.Last, end)
		for e := range s.Entries.Ascending(ids) {
			decided := scan.visit(e)
			if !decided {
				return
			}
			r.scannedTo = e.ID
		}
		if !ids.Last.Less(paged.Lower(end, s.Entries.Last())) {
			return
		}
		r.scannedTo = ids.Last
		scan.work += 1 + s.GroupCount
	}
}

// nextSpan returns the next IDs whose entries may go once no group needs them: those that are too
// old, or else have been read.
func (scan *retentionScan) nextSpan() (ids paged.Span, found bool) {
	s := scan.retention.stream
	from := scan.retention.scannedTo.Next()
	if tracksReading(s) && from.Less(scan.youngFrom) {
		return paged.Span{First: from, Last: scan.youngFrom.Previous()}, true
	}
	return nextReadSpan(s, scan.groups, from)
}
