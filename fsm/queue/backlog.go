package queue

import (
	"encoding/binary"
	"iter"

	"quorill/fsm/command"
	"quorill/fsm/paged"
	"quorill/fsm/stream"
	"quorill/fsm/wire"
)

const (
	tagBytes = 8
	// New entries are moved into backlogs arrangeBatch at a time, or at once from largeEntryBytes on, and by each
	// read. So tailWork is always enough for those that are left.
	arrangeBatch    = 32
	largeEntryBytes = 1 << 10
	tailWork        = arrangeBatch * (moveWork + largeEntryBytes/command.BytesPerWork)
)

// An order decides which of a backlog's entries may be delivered, and which go first. It knows an entry by a
// tag, which it derives from one of the entry's fields. It can be rebuilt from the entries at any time.
type order interface {
	// field names that field, and tagOf converts its value, which is nil if the entry has none.
	field() string
	tagOf(value []byte) uint64
	// entryWork is the work of adding an entry.
	entryWork() int64
	// needsPending reports whether pending entries matter, and needsAll whether any held entry may have to go first.
	needsPending() bool
	needsAll() bool

	addHeld(id paged.ID, tag uint64)
	addPending(id paged.ID, tag uint64)
	// take makes a held entry a pending one.
	take(id paged.ID, tag uint64)
	// finish is for an entry that the group is done with. It reports whether another has become ready.
	finish(id paged.ID) bool

	// lanes returns the entries that are ready. Each lane goes before the next, and oldest first.
	lanes() []paged.Map
	// countFirst returns how many entries no other has to wait for, once entries with these tags have been added.
	countFirst(more []uint64) int64
	// maps returns all whose counters must be stored.
	maps() []paged.Map
}

// A backlog holds the entries that wait for their first delivery under ORDER-BY or PRIORITY-BY. The group's
// cursor runs ahead, and leaves each entry here. When the option is changed, the order is rebuilt in steps.
// When it is cleared, the backlog is delivered oldest first.
//
// It is stored as:
//
//	counters of tags | purgedTo | [pendingTo | heldTo | isBehind | counters of the order's maps]
type backlog struct {
	group *stream.Group
	// tags has every held entry, with its tag if the order has it.
	tags paged.Map
	// The held entries up to purgedTo have been found to outlive a trim.
	purgedTo paged.ID

	// order is nil once the option has been cleared.
	order order
	// The order has the pending entries up to pendingTo, and then the held ones up to heldTo.
	pendingTo, heldTo paged.ID
	// isBehind is set if the last call of arrange ran out of room.
	isBehind bool
}

func newBacklog(g *stream.Group, r rules) *backlog {
	return &backlog{group: g, tags: paged.NewWideMap(g.Stream.Tx, g.Prefix.With('h'), tagBytes), order: newOrder(g, r)}
}

func newOrder(g *stream.Group, r rules) order {
	if r.arranges() {
		g.Pending.Widen()
	}
	prefix := g.Prefix.With('o')
	switch {
	case r.orderField != "":
		return newValueOrder(g.Stream.Tx, prefix, r.orderField)
	case r.priorityField != "":
		return newPriorityOrder(g.Stream.Tx, prefix, r.priorityField)
	default:
		return nil
	}
}

func (b *backlog) appendTo(record []byte) []byte {
	record = b.tags.AppendCounters(record)
	record = b.purgedTo.AppendVarints(record)
	if b.order == nil {
		return record
	}
	record = b.pendingTo.AppendVarints(record)
	record = b.heldTo.AppendVarints(record)
	record = wire.AppendBool(record, b.isBehind)
	maps := b.order.maps()
	for i := range maps {
		record = maps[i].AppendCounters(record)
	}
	return record
}

func (b *backlog) read(r *wire.Reader) {
	b.tags.ReadCounters(r)
	b.purgedTo = paged.ReadID(r)
	if b.order == nil {
		return
	}
	b.pendingTo = paged.ReadID(r)
	b.heldTo = paged.ReadID(r)
	b.isBehind = r.Bool()
	maps := b.order.maps()
	for i := range maps {
		maps[i].ReadCounters(r)
	}
}

// reorder drops the order, and starts on the one that the rules call for.
func (b *backlog) reorder(r rules) {
	g := b.group
	if b.order != nil {
		g.Stream.DeletePrefix(g.Prefix.With('o'))
	}
	b.order = newOrder(g, r)
	b.pendingTo = paged.ID{}
	b.heldTo = paged.ID{}
	b.isBehind = b.order != nil
}

// clear is for a cursor that has jumped. Redriven entries stay, since they exist nowhere else.
func (b *backlog) clear(r rules) {
	g := b.group
	b.tags.Reset(g.Stream.DeletePrefix)
	b.purgedTo = paged.ID{}
	b.reorder(r)
	for id := range g.CopyIDs() {
		if !g.Pending.Has(id) {
			b.put(id, 0)
		}
	}
}

func (b *backlog) put(id paged.ID, tag uint64) {
	var value [tagBytes]byte
	binary.BigEndian.PutUint64(value[:], tag)
	b.tags.Put(id, value[:])
}

// tagOf returns an entry's tag, and the work of adding it.
func (b *backlog) tagOf(e paged.Entry) (tag uint64, work int64) {
	work = b.order.entryWork() + command.WorkOfBytes(e.BodyBytes())
	fields := wire.NewReader(b.group.Stream.Entries.Body(e))
	for range fields.Count() / 2 {
		name := fields.Bytes()
		value := fields.Bytes()
		if string(name) == b.order.field() {
			return b.order.tagOf(value), work
		}
	}
	return b.order.tagOf(nil), work
}

// tagOfID is tagOf for an entry that may have been deleted.
func (b *backlog) tagOfID(id paged.ID) (tag uint64, work int64) {
	if e, live := b.group.Entry(id); live {
		return b.tagOf(e)
	}
	return b.order.tagOf(nil), b.order.entryWork()
}

// arrange brings the order up to date, and then moves the cursor to the stream's end, as far as room goes.
func (b *backlog) arrange(room int64) (work int64) {
	g := b.group
	b.isBehind = true
	if b.order.needsPending() {
		for id := range g.Pending.Ascending(paged.After(b.pendingTo)) {
			if work >= room {
				return work
			}
			tag, spent := b.tagOfID(id)
			work += spent
			b.order.addPending(id, tag)
			b.pendingTo = id
		}
	}
	b.pendingTo = paged.MaxID()

	for id := range b.tags.Ascending(paged.After(b.heldTo)) {
		if work >= room {
			return work
		}
		b.heldTo = id
		work += b.hold(id)
	}
	b.heldTo = paged.MaxID()

	for e := range g.Stream.Entries.Ascending(paged.After(g.LastDelivered)) {
		if work >= room {
			return work
		}
		tag, spent := b.tagOf(e)
		work += spent
		if g.Pass(e.ID) {
			b.put(e.ID, tag)
			b.order.addHeld(e.ID, tag)
		}
	}
	b.isBehind = false
	return work
}

// hold adds an entry that the order does not have.
func (b *backlog) hold(id paged.ID) (work int64) {
	if b.heldTo.Less(id) {
		b.put(id, 0)
		return 1
	}
	tag, work := b.tagOfID(id)
	b.put(id, tag)
	b.order.addHeld(id, tag)
	return work
}

// take is for an entry that is about to become pending, whether it is held or not.
func (b *backlog) take(id paged.ID) {
	var tag uint64
	value, isHeld := b.tags.Get(id)
	if isHeld {
		tag = binary.BigEndian.Uint64(value)
		b.tags.Remove(id)
	}
	switch {
	case b.order == nil:
	case isHeld && !b.heldTo.Less(id):
		b.order.take(id, tag)
	case b.order.needsPending() && !b.pendingTo.Less(id):
		tag, _ = b.tagOfID(id)
		b.order.addPending(id, tag)
	}
}

// maybeTrimmed yields the held entries that lie below the stream's first, and have not been looked at for that.
func (b *backlog) maybeTrimmed() iter.Seq[paged.ID] {
	return func(yield func(paged.ID) bool) {
		ids := paged.After(b.purgedTo)
		if entries := &b.group.Stream.Entries; entries.Len() > 0 {
			ids.Last = paged.Lower(ids.Last, entries.First().Previous())
		}
		if b.tags.Len() == 0 || ids.Last.Less(b.tags.Lowest()) {
			return
		}
		for id := range b.tags.Ascending(ids) {
			if !yield(id) {
				return
			}
		}
	}
}

// purgeTrimmed drops the entries that a trim has removed from the stream, as far as room goes.
func (b *backlog) purgeTrimmed(room int64) (work int64) {
	for id := range b.maybeTrimmed() {
		if work >= room {
			break
		}
		work += stream.GiveBackWork
		b.purgedTo = id
		b.dropIfDeleted(id)
	}
	return work
}

func (b *backlog) dropIfDeleted(id paged.ID) {
	if !b.tags.Has(id) {
		return
	}
	if _, live := b.group.Entry(id); !live {
		b.group.FinishHeld(id)
	}
}

// hasWorkLeft reports whether the timer must go on with arrange or purgeTrimmed.
func (b *backlog) hasWorkLeft() bool {
	for range b.maybeTrimmed() {
		return true
	}
	return b.isBehind
}

// lanes returns the entries that may be delivered now, as order.lanes does.
func (b *backlog) lanes() []paged.Map {
	if b.isBehind && b.order.needsAll() {
		return nil
	}
	return b.order.lanes()
}

func (b *backlog) ready(upTo paged.ID) iter.Seq[paged.ID] {
	return func(yield func(paged.ID) bool) {
		if b.order == nil {
			yieldUpTo(&b.tags, upTo, yield)
			return
		}
		lanes := b.lanes()
		for i := range lanes {
			if !yieldUpTo(&lanes[i], upTo, yield) {
				return
			}
		}
	}
}

// yieldUpTo yields a map's IDs up to one, and reports whether more are wanted. It reads no page for the first.
func yieldUpTo(ids *paged.Map, upTo paged.ID, yield func(paged.ID) bool) bool {
	if ids.Len() == 0 || upTo.Less(ids.Lowest()) {
		return true
	}
	if !yield(ids.Lowest()) {
		return false
	}
	rest := paged.After(ids.Lowest())
	rest.Last = paged.Lower(rest.Last, upTo)
	for id := range ids.Ascending(rest) {
		if !yield(id) {
			return false
		}
	}
	return true
}

// heldBack returns how much of the group's lag has to wait for another entry. It changes nothing.
func (b *backlog) heldBack() int64 {
	g := b.group
	if b.order == nil {
		return 0
	}
	if b.isBehind && b.order.needsAll() {
		return g.Lag()
	}
	var tail []uint64
	for e := range g.Stream.Entries.Ascending(paged.After(g.LastDelivered)) {
		if b.isBehind || len(tail) == arrangeBatch {
			break
		}
		tag, _ := b.tagOf(e)
		tail = append(tail, tag)
	}
	return max(0, g.Lag()-b.order.countFirst(tail))
}
