package queue

import (
	"quorill/fsm/paged"
	"quorill/fsm/store"
	"quorill/fsm/wire"
)

// lineSlots is the size of the hash table in which lines are kept first.
const lineSlots = 4096

// lines stores a line for each value that has unfinished entries. Most lines last only as long as one job, and
// creating and deleting a record costs several times as much as changing one. So a line goes in a slot of a hash
// table, whose records stay, and gets a record of its own only if that slot is taken.
//
//	s slot       overflow | [tag | line]
//	v tag        line
//	w tag page   the entries that wait in a long line
type lines struct {
	tx     *store.Tx
	prefix store.Key
}

// A line is the unfinished entries of one value. It is stored as:
//
//	active | turn | waiting
type line struct {
	tag uint64
	// active counts the entries that are ready or pending. It is above one only if they were made pending
	// before the option was set, or by force.
	active int64
	// turn is the entry that was last made ready.
	turn    paged.ID
	waiting waitingSet

	slotKey store.Key
	// overflow counts the lines of its slot that have records of their own, and hasRecord says whether it is one.
	overflow  int64
	hasRecord bool
	// occupant is the rest of the slot's record, if another line is there.
	occupant []byte
}

func (ls lines) ownKey(tag uint64) store.Key { return ls.prefix.With('v').WithNumbers(tag) }

// load returns a line, which may be empty. No other may be saved before it is.
func (ls lines) load(tag uint64) line {
	slot := tag % lineSlots
	l := line{
		tag: tag, slotKey: ls.prefix.With('s', byte(slot>>8), byte(slot)),
		waiting: waitingSet{tx: ls.tx, prefix: ls.prefix, tag: tag},
	}
	record := ls.tx.Get(l.slotKey)
	if record == nil {
		return l
	}
	r := wire.NewReader(record)
	l.overflow = r.Int()
	if rest := r.Rest(); len(rest) > 0 {
		if r.Uint() == tag {
			l.read(r)
			return l
		}
		l.occupant = rest
	}
	if l.overflow == 0 {
		return l
	}
	if own := ls.tx.Get(ls.ownKey(tag)); own != nil {
		l.hasRecord = true
		l.read(wire.NewReader(own))
	}
	return l
}

func (l *line) read(r *wire.Reader) {
	l.active = r.Int()
	l.turn = paged.ReadID(r)
	l.waiting.read(r)
	store.Check(r.Err())
}

func (l *line) appendTo(b []byte) []byte {
	b = wire.AppendInt(b, l.active)
	b = l.turn.AppendVarints(b)
	return l.waiting.appendTo(b)
}

func (ls lines) save(l *line) {
	const usualBytes = 48
	needsRecord := l.active > 0 && l.occupant != nil
	if l.hasRecord {
		l.overflow--
	}
	if needsRecord {
		l.overflow++
		ls.tx.Set(ls.ownKey(l.tag), l.appendTo(nil))
	} else if l.hasRecord {
		ls.tx.Delete(ls.ownKey(l.tag))
	}

	record := wire.AppendInt(make([]byte, 0, usualBytes), l.overflow)
	record = append(record, l.occupant...)
	if l.active > 0 && !needsRecord {
		record = l.appendTo(wire.AppendUint(record, l.tag))
	}
	ls.tx.Set(l.slotKey, record)
}
