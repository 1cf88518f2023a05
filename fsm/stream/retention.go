package stream

import (
	"fmt"
	"sort"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/wire"
)

// retentionLagMillis lets one step remove what many acks have freed.
const retentionLagMillis = 50

// limits are what Q.RETAIN sets. Zero is off.
type limits struct {
	maxAgeMillis, maxBytes, maxLength int64
	acked, drop                       bool
}

func (l limits) retains() bool { return l.acked || max(l.maxAgeMillis, l.maxLength, l.maxBytes) > 0 }

// retention removes what limits call for and no group needs. Only MAX-AGE and DROP remove
// what nobody has read. It looks at no entry twice, however many stay pending.
type retention struct {
	limits
	// No group needs an entry below freeBelow, and each has been read.
	freeBelow entryID
	// The live entries up to scannedTo were needed or unread when it looked at them. loose
	// has those that some group has let go of since.
	scannedTo entryID
	loose     idSet
}

func (r *retention) appendTo(b []byte) []byte {
	b = wire.AppendInt(wire.AppendInt(wire.AppendInt(b, r.maxAgeMillis), r.maxBytes), r.maxLength)
	b = wire.AppendBool(wire.AppendBool(b, r.acked), r.drop)
	return r.loose.appendTo(r.scannedTo.appendVarints(r.freeBelow.appendVarints(b)))
}

func (r *retention) read(from *wire.Reader) {
	r.limits = limits{from.Int(), from.Int(), from.Int(), from.Bool(), from.Bool()}
	r.freeBelow, r.scannedTo = readID(from), readID(from)
	r.loose.read(from)
}

func (s *stream) retains() bool { return s.service != nil && s.service.retains() }

func (t tally) positive() bool { return t.entries > 0 || t.bytes > 0 }

func sizeOf(fields [][]byte) tally { return tally{1, idBytes + int64(wire.ListBytes(fields))} }

// excess returns by how much the stream would pass its limits, with incoming added.
func (s *stream) excess(incoming tally) (over tally) {
	size := s.live.plus(incoming)
	if limit := s.service.maxLength; limit > 0 {
		over.entries = size.entries - limit
	}
	if limit := s.service.maxBytes; limit > 0 {
		over.bytes = size.bytes - limit
	}
	return over
}

// youngFrom returns the lowest ID that MAX-AGE keeps.
func (s *stream) youngFrom() entryID {
	if s.service.maxAgeMillis == 0 {
		return entryID{}
	}
	return entryID{ms: uint64(max(0, s.call.NowMillis()-s.service.maxAgeMillis))}
}

// oldestHolding returns how many of the oldest entries make up so much.
func (s *stream) oldestHolding(wanted tally) (n int64) {
	rest := wanted.bytes
	for e := range s.ascending(everything()) {
		if rest <= 0 || n == pageEntries {
			break
		}
		n, rest = n+1, rest-e.tally().bytes
	}
	if rest > 0 {
		n = int64(sort.Search(int(s.live.entries), func(n int) bool { return s.live.bytes-s.from(s.nth(int64(n))).bytes >= wanted.bytes }))
	}
	return min(s.live.entries, max(n, wanted.entries))
}

func (s *stream) consultingWork() int64 { return min(command.WorkBudget, choreWork+2*s.groups) }

func (s *stream) consultGroups() groupSet {
	s.call.Work += s.consultingWork()
	return s.groupSet()
}

// yieldsForRoom is Call.Yields for finding room for an entry.
func (s *stream) yieldsForRoom(fields [][]byte) bool {
	return s.retains() && (s.service.backlog || s.excess(sizeOf(fields)).positive()) && s.call.Yields(s.consultingWork())
}

func (s *stream) countBelow(id entryID) int64 { return s.live.entries - s.from(id).entries }

// areKnownFree reports whether the n oldest entries can go without asking the groups.
func (s *stream) areKnownFree(n int64) bool {
	if n == 0 || s.groups == 0 && s.tracksReading() {
		return false
	}
	return s.nth(n - 1).less(s.service.freeBelow)
}

// shed removes what the limits call for, with incoming added. It has finished unless
// its work reaches room.
func (s *stream) shed(incoming tally, room int64) (work int64) {
	sv, before := s.service, s.live.entries
	surplus, aged := s.oldestHolding(s.excess(incoming)), s.countBelow(s.youngFrom())
	n := max(surplus, aged)
	allAcked := sv.acked && s.groups > 0
	// With nothing incoming it scans ahead, so that an XADD seldom has to.
	if !allAcked && (sv.drop || incoming.positive() && s.areKnownFree(n)) {
		s.trimOldest(n)
	} else {
		groups := s.consultGroups()
		neededFrom, _ := groups.neededFrom()
		sv.freeBelow = lower(neededFrom, s.unreadFrom(groups))
		free := s.countBelow(sv.freeBelow)
		if !sv.drop {
			n = max(min(surplus, free), min(aged, s.countBelow(neededFrom)))
		}
		if allAcked {
			n = max(n, free)
		}
		s.trimOldest(n)
		work = s.shedBetweenPending(groups, s.excess(incoming), room)
	}
	if s.live.entries < before {
		keyspace.Touch(s.call, s.name)
	}
	return work
}

// shedBetweenPending keeps one slow entry from holding on to all that follow it.
func (s *stream) shedBetweenPending(groups groupSet, over tally, room int64) (work int64) {
	sv, young := s.service, s.youngFrom()
	var spare []entryID
	// take reports whether it is done with e.
	take := func(e entry) bool {
		if work >= room {
			return false
		}
		if !groups.need(e.id) {
			if !over.positive() && !e.id.less(young) && (!sv.acked || groups == nil) {
				return false
			}
			spare, over = append(spare, e.id), over.minus(e.tally())
		}
		work += 1 + s.groups // only for progress, or a step could be unfinished for ever
		return true
	}
	defer func() { s.trimEach(spare) }()
	for id := range sv.loose.ascending(everything()) {
		if e, live := s.entry(id); work >= room || live && !sv.scannedTo.less(id) && !take(e) {
			return work
		}
		sv.loose.remove(id)
		work++
	}
	for end := groups.deliveredTo(); sv.scannedTo.less(end) && work < room; {
		run, found := s.nextToScan(groups, young)
		if !found {
			break
		}
		run.last = lower(run.last, end)
		for e := range s.ascending(run) {
			if !take(e) {
				return work
			}
			sv.scannedTo = e.id
		}
		if !run.last.less(lower(end, s.lastGenerated)) {
			break
		}
		sv.scannedTo = run.last
		work += 1 + s.groups
	}
	return work
}

// nextToScan returns the next run of IDs whose entries may go once no group needs them:
// those that are too old, or else have been read.
func (s *stream) nextToScan(groups groupSet, young entryID) (run span, found bool) {
	from := s.service.scannedTo.next()
	if s.tracksReading() && from.less(young) {
		return span{from, young.previous()}, true
	}
	return s.givenFrom(groups, from)
}

// agingMillis returns when the next entry that could be removed grows too old.
func (s *stream) agingMillis() int64 {
	if s.service.maxAgeMillis == 0 {
		return never
	}
	ids := span{s.youngFrom(), maxID()}
	if !s.service.drop {
		ids.last = s.consultGroups().deliveredTo()
	}
	if e, found := firstOf(s.ascending(ids)); found {
		return s.tooOldMillis(e.id)
	}
	return never
}

func (s *stream) tooOldMillis(id entryID) int64 {
	return max(int64(min(id.ms, never/2))+s.service.maxAgeMillis+1, s.call.NowMillis()+retentionLagMillis)
}

// awaitAging is for an entry that has just been added.
func (s *stream) awaitAging(id entryID) {
	if sv := s.service; sv != nil && sv.maxAgeMillis > 0 && (sv.drop || s.groups == 0) {
		s.tendBy(s.tooOldMillis(id))
	}
}

// makeRoom prepares for an entry, or says why it cannot be added. Either way it may have
// removed some that no group needs, so the caller saves the stream.
func (s *stream) makeRoom(incoming tally) error {
	if !s.retains() {
		return nil
	}
	if err := s.checkSize(incoming); err != nil || !s.excess(incoming).positive() {
		return err
	}
	work := s.shed(incoming, command.WorkBudget)
	s.call.Work += work
	if over := s.excess(incoming); over.positive() {
		return s.errFull(over)
	}
	return nil
}

// checkRoom is makeRoom for an entry that is to be added later. It removes nothing, and
// refuses only if the groups need so much that there is surely no room now.
func (s *stream) checkRoom(fields [][]byte) error {
	if !s.retains() {
		return nil
	}
	incoming := sizeOf(fields)
	if err := s.checkSize(incoming); err != nil || s.service.drop || !s.excess(incoming).positive() {
		return err
	}
	if s.groups == 0 && s.tracksReading() {
		return s.errFull(s.excess(incoming))
	}
	for _, g := range s.consultGroups() {
		needed := s.from(after(g.lastDelivered).first)
		if over := s.excess(incoming.plus(needed).minus(s.live)); over.positive() {
			return s.errFull(over)
		}
	}
	return nil
}

func (s *stream) checkSize(incoming tally) error {
	if limit := s.service.maxBytes; limit > 0 && incoming.bytes > limit {
		return command.Limitf("ERR an entry of %d bytes cannot fit stream '%s', whose MAX-BYTES is %d", incoming.bytes, quoted(s.name), limit)
	}
	return nil
}

func (s *stream) errFull(over tally) error {
	limit := fmt.Sprint("MAX-BYTES ", s.service.maxBytes)
	if over.entries > 0 {
		limit = fmt.Sprint("MAX-LEN ", s.service.maxLength)
	}
	groups := s.consultGroups()
	_, holder := groups.neededFrom()
	cause := fmt.Sprintf("group '%s' has yet to read or ack its oldest entry", quoted(holder))
	switch {
	case !s.tracksReading():
	case len(groups) == 0:
		cause = "no group reads it; remove entries, or set WHEN-FULL DROP to lose the oldest"
	case !groups.need(s.first):
		cause = "its groups started after its oldest entry, which nobody has read; move a cursor back, or XTRIM"
	}
	return command.Limitf("ERR stream '%s' is full: it has reached %s, and %s", quoted(s.name), limit, cause)
}

// letGo notes that a group is done with an entry.
func (g *group) letGo(id entryID) {
	g.hasLetGo = true
	g.dropCopy(id)
	g.markHandled(id)
	if g.stream.retains() && !g.stream.service.scannedTo.less(id) {
		g.stream.service.loose.put(id, nil)
	}
}

// informRetention is part of saving a group.
func (g *group) informRetention() {
	s := g.stream
	if from := g.neededFrom(); g.hasLetGo || from.less(s.service.freeBelow) {
		if s.service.freeBelow = lower(s.service.freeBelow, from); g.hasLetGo {
			s.reconsider()
		}
		g.hasLetGo = false
		s.save()
	}
}

// reconsider has retention look again, now that less is needed or stored.
func (s *stream) reconsider() {
	if s.retains() {
		s.tendBy(s.call.NowMillis() + retentionLagMillis)
	}
}

// rescan is reconsider for a change that may concern any entry.
func (s *stream) rescan() {
	if s.service != nil {
		s.service.freeBelow, s.service.scannedTo = entryID{}, entryID{}
		s.reconsider()
	}
}
