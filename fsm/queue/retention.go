package queue

import (
	"fmt"
	"sort"

	"quorill/fsm/command"
	"quorill/fsm/keyspace"
	"quorill/fsm/paged"
	"quorill/fsm/stream"
	"quorill/fsm/wire"
)

// retentionLagMillis is how long retention waits after an ack, so that one run removes what many
// acks have freed.
const retentionLagMillis = 50

// limits are what Q.RETAIN sets. Zero is off.
type limits struct {
	maxAgeMillis, maxBytes, maxLength int64
	// acked is ACKED ON, and drop is WHEN-FULL DROP.
	acked, drop bool
}

func (l limits) active() bool { return l.acked || max(l.maxAgeMillis, l.maxLength, l.maxBytes) > 0 }

// retention removes the entries that the limits call for and that no group needs. A group needs an
// entry until it has read and acknowledged it. Only MAX-AGE and WHEN-FULL DROP remove what nobody has
// read. It scans no entry twice, however many stay pending. It is stored as:
//
//	maxAgeMillis | maxBytes | maxLength | acked | drop | freeBelow | scannedTo | counters of recheck
type retention struct {
	limits
	stream *stream.Stream
	timer  *timer

	// No group needs an entry below freeBelow, and each of those has been read.
	freeBelow paged.ID
	// The live entries up to scannedTo were needed or unread when they were scanned. recheck has those
	// of them that some group has finished since.
	scannedTo paged.ID
	recheck   paged.Map

	// dropped counts the entries that WHEN-FULL DROP has removed before every group was done with them.
	dropped int64
}

func (r *retention) appendTo(b []byte) []byte {
	b = wire.AppendInt(b, r.maxAgeMillis)
	b = wire.AppendInt(b, r.maxBytes)
	b = wire.AppendInt(b, r.maxLength)
	b = wire.AppendBool(b, r.acked)
	b = wire.AppendBool(b, r.drop)
	b = r.freeBelow.AppendVarints(b)
	b = r.scannedTo.AppendVarints(b)
	return r.recheck.AppendCounters(b)
}

func (r *retention) read(from *wire.Reader) {
	r.maxAgeMillis = from.Int()
	r.maxBytes = from.Int()
	r.maxLength = from.Int()
	r.acked = from.Bool()
	r.drop = from.Bool()
	r.freeBelow = paged.ReadID(from)
	r.scannedTo = paged.ReadID(from)
	r.recheck.ReadCounters(from)
}

// deliveryFinished has an entry looked at again, if the scan has already passed it.
func (r *retention) deliveryFinished(id paged.ID) {
	if r.active() && !r.scannedTo.Less(id) {
		r.recheck.Put(id, nil)
	}
}

// groupSaved keeps freeBelow true, since a group can come to need an older entry, and has retention
// run if the group now needs less. It saves the stream if either applies.
func (r *retention) groupSaved(g *stream.Group, progressed bool) {
	if !r.active() {
		return
	}
	from := g.NeededFrom()
	if !progressed && !from.Less(r.freeBelow) {
		return
	}
	r.freeBelow = paged.Lower(r.freeBelow, from)
	if progressed {
		r.runSoon()
	}
	r.stream.Save()
}

// runSoon sets the timer, now that less is needed or stored.
func (r *retention) runSoon() {
	if r.active() {
		r.timer.setBy(r.stream.Call.NowMillis() + retentionLagMillis)
	}
}

// forgetProgress makes the next run start from the oldest entry.
func (r *retention) forgetProgress() {
	r.freeBelow = paged.ID{}
	r.scannedTo = paged.ID{}
}

// excess returns by how much the stream would pass its limits, with incoming added.
func (r *retention) excess(incoming paged.Size) (over paged.Size) {
	size := r.stream.Entries.Size().Plus(incoming)
	if r.maxLength > 0 {
		over.Entries = size.Entries - r.maxLength
	}
	if r.maxBytes > 0 {
		over.Bytes = size.Bytes - r.maxBytes
	}
	return over
}

// youngFrom returns the lowest ID that MAX-AGE keeps.
func (r *retention) youngFrom() paged.ID {
	if r.maxAgeMillis == 0 {
		return paged.ID{}
	}
	return paged.ID{Major: uint64(max(0, r.stream.Call.NowMillis()-r.maxAgeMillis))}
}

// oldestHolding returns how many of the oldest entries it takes to make up wanted. The answer is
// usually small, so it scans a page's worth before it resorts to a search by rank.
func (r *retention) oldestHolding(wanted paged.Size) (n int64) {
	entries := &r.stream.Entries
	missingBytes := wanted.Bytes
	for e := range entries.Ascending(paged.All()) {
		if missingBytes <= 0 || n == paged.PageEntries {
			break
		}
		n++
		missingBytes -= e.Size().Bytes
	}
	if missingBytes > 0 {
		n = int64(sort.Search(int(entries.Len()), func(rank int) bool {
			return entries.Size().Bytes-entries.SizeFrom(entries.AtRank(int64(rank))).Bytes >= wanted.Bytes
		}))
	}
	return min(entries.Len(), max(n, wanted.Entries))
}

// areKnownFree reports whether the n oldest entries can go without a look at the groups.
func (r *retention) areKnownFree(n int64) bool {
	s := r.stream
	if n == 0 || s.GroupCount == 0 && tracksReading(s) {
		return false
	}
	return s.Entries.AtRank(n - 1).Less(r.freeBelow)
}

// enforce removes what the limits call for, with incoming added. It has finished unless its work
// reaches room.
func (r *retention) enforce(incoming paged.Size, room int64) (work int64) {
	s := r.stream
	lengthBefore := s.Entries.Len()
	surplus := r.oldestHolding(r.excess(incoming))
	aged := s.Entries.Rank(r.youngFrom())
	n := max(surplus, aged)
	removesAcked := r.acked && s.GroupCount > 0
	if r.drop && tracksReading(s) {
		r.dropped += r.countNeeded(n)
	}
	// With nothing incoming it always looks at the groups. That advances freeBelow, so that an XADD
	// seldom has to.
	if !removesAcked && (r.drop || incoming.Positive() && r.areKnownFree(n)) {
		s.Entries.TrimOldest(n)
	} else {
		groups := loadGroups(s)
		oldestNeeded, _ := slowestGroup(groups)
		r.freeBelow = paged.Lower(oldestNeeded, unreadFrom(s, groups))
		free := s.Entries.Rank(r.freeBelow)
		if !r.drop {
			n = max(min(surplus, free), min(aged, s.Entries.Rank(oldestNeeded)))
		}
		if removesAcked {
			n = max(n, free)
		}
		s.Entries.TrimOldest(n)
		work = r.removeBetweenPending(groups, r.excess(incoming), room)
	}
	if s.Entries.Len() < lengthBefore {
		keyspace.Touch(s.Call, s.Name)
	}
	return work
}

// nextAgingMillis returns when the next entry that could be removed grows too old.
func (r *retention) nextAgingMillis() int64 {
	if r.maxAgeMillis == 0 {
		return stream.Never
	}
	ids := paged.From(r.youngFrom())
	if !r.drop {
		ids.Last = deliveredToAll(loadGroups(r.stream))
	}
	if e, found := r.stream.Entries.Oldest(ids); found {
		return r.tooOldMillis(e.ID)
	}
	return stream.Never
}

func (r *retention) tooOldMillis(id paged.ID) int64 {
	addedMillis := int64(min(id.Major, stream.Never/2))
	return max(addedMillis+r.maxAgeMillis+1, r.stream.Call.NowMillis()+retentionLagMillis)
}

// scheduleAging sets the timer for a new entry, if MAX-AGE can remove it without any group having
// read it. Otherwise the groups' progress will set the timer.
func (r *retention) scheduleAging(id paged.ID) {
	if r.maxAgeMillis > 0 && (r.drop || r.stream.GroupCount == 0) {
		r.timer.setBy(r.tooOldMillis(id))
	}
}

// makeRoom is stream.Policy.MakeRoom.
func (r *retention) makeRoom(incoming paged.Size) error {
	if !r.active() {
		return nil
	}
	if err := r.checkSize(incoming); err != nil {
		return err
	}
	if !r.excess(incoming).Positive() {
		return nil
	}
	work := r.enforce(incoming, command.WorkBudget)
	r.stream.Call.Work += work
	if over := r.excess(incoming); over.Positive() {
		return r.errFull(over)
	}
	return nil
}

// checkRoom is makeRoom for an entry that is to be added later. It removes nothing, and refuses only
// if the groups need so much that there is surely no room now.
func (r *retention) checkRoom(incoming paged.Size) error {
	if !r.active() {
		return nil
	}
	if err := r.checkSize(incoming); err != nil {
		return err
	}
	if r.drop || !r.excess(incoming).Positive() {
		return nil
	}
	s := r.stream
	if s.GroupCount == 0 && tracksReading(s) {
		return r.errFull(r.excess(incoming))
	}
	for _, g := range loadGroups(s) {
		unread := undeliveredSize(g)
		if over := r.excess(incoming.Plus(unread).Minus(s.Entries.Size())); over.Positive() {
			return r.errFull(over)
		}
	}
	return nil
}

// checkSize refuses an entry that would not fit even an empty stream.
func (r *retention) checkSize(incoming paged.Size) error {
	if r.maxBytes > 0 && incoming.Bytes > r.maxBytes {
		return command.Limitf("ERR an entry of %d bytes cannot fit stream '%s', whose MAX-BYTES is %d",
			incoming.Bytes, quoted(r.stream.Name), r.maxBytes)
	}
	return nil
}

// errFull names the limit that has been reached, and what keeps the oldest entry from being removed.
func (r *retention) errFull(over paged.Size) error {
	s := r.stream
	limit := fmt.Sprint("MAX-BYTES ", r.maxBytes)
	if over.Entries > 0 {
		limit = fmt.Sprint("MAX-LEN ", r.maxLength)
	}
	groups := loadGroups(s)
	_, slowest := slowestGroup(groups)
	cause := fmt.Sprintf("group '%s' has yet to read or ack its oldest entry", quoted(slowest))
	switch {
	case !tracksReading(s):
	case len(groups) == 0:
		cause = "no group reads it; remove entries, or set WHEN-FULL DROP to lose the oldest"
	case !groups.Need(s.Entries.First()):
		cause = "its groups started after its oldest entry, which nobody has read; move a cursor back, or XTRIM"
	}
	return command.Limitf("ERR stream '%s' is full: it has reached %s, and %s", quoted(s.Name), limit, cause)
}

func loadGroupsWork(s *stream.Stream) int64 { return min(command.WorkBudget, timerWork+2*s.GroupCount) }

// loadGroups returns all of a stream's groups, and counts the work.
func loadGroups(s *stream.Stream) stream.GroupSet {
	s.Call.Work += loadGroupsWork(s)
	return s.GroupSet()
}

// slowestGroup returns the lowest ID that some group needs, and that group's name.
func slowestGroup(groups stream.GroupSet) (from paged.ID, name []byte) {
	from = paged.MaxID()
	for _, g := range groups {
		if own := g.NeededFrom(); own.Less(from) {
			from = own
			name = g.Name
		}
	}
	return from, name
}

// deliveredToAll returns the highest ID that every group's cursor has reached.
func deliveredToAll(groups stream.GroupSet) paged.ID {
	to := paged.MaxID()
	for _, g := range groups {
		to = paged.Lower(to, g.LastDelivered)
	}
	return to
}
