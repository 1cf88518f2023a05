package keyspace

import (
	"cmp"
	"encoding/binary"
	"math"

	"quorill/fsm/command"
	"quorill/fsm/store"
)

// WholeValue is the Part of a timer that concerns no particular part of its value.
const WholeValue = math.MaxUint64

// A Timer has a sweep call the OnTimer of its value's type, once the log's time reaches a given time.
// It fires once. Timers are records in the state, so they survive restarts and changes of leader.
type Timer struct {
	Value Value
	// Part tells the timers of one value apart. The value's type gives it its meaning.
	Part uint64
	// Note is stored with the timer, and handed back when it fires.
	Note []byte
}

// A timerID is the decoded key of a timer's record. The keys sort by time:
//
//	key:     x | dueMillis (8 bytes) | value's number (8) | kind (1) | part (8, only for a partTimer)
//	record:  value's type (1) | the key's name for an expiryTimer, and otherwise the note
type timerID struct {
	dueMillis, number uint64
	kind              byte
	part              uint64
}

// The kinds of timer record. The numbers are stored.
const (
	// An expiryTimer deletes a key.
	expiryTimer byte = iota
	// A valueTimer is a Timer for the WholeValue.
	valueTimer
	// A dropTimer frees the records of a value whose key has been deleted.
	dropTimer
	// A partTimer is any other Timer.
	partTimer
)

func (t Timer) id(dueMillis int64) timerID {
	id := timerID{dueMillis: uint64(max(0, dueMillis)), number: t.Value.number(), kind: valueTimer}
	if t.Part != WholeValue {
		id.kind = partTimer
		id.part = t.Part
	}
	return id
}

func (t Timer) record() []byte { return append([]byte{byte(t.Value.Type)}, t.Note...) }

func (t timerID) before(other timerID) bool {
	return cmp.Or(cmp.Compare(t.dueMillis, other.dueMillis), cmp.Compare(t.number, other.number)) < 0
}

func (v Value) expiryTimer() timerID {
	return timerID{dueMillis: uint64(v.ExpiresMillis) + 1, number: v.number(), kind: expiryTimer}
}

// Expired reports whether the key's time is up.
func (v Value) Expired(nowMillis int64) bool {
	return v.ExpiresMillis != 0 && nowMillis > v.ExpiresMillis
}

func (db DB) timerKey(t timerID) store.Key {
	const maxKeyBytes = 28
	key := append(append(make(store.Key, 0, maxKeyBytes), db.prefix...), 'x')
	key = binary.BigEndian.AppendUint64(key, t.dueMillis)
	key = binary.BigEndian.AppendUint64(key, t.number)
	key = append(key, t.kind)
	if t.kind == partTimer {
		return binary.BigEndian.AppendUint64(key, t.part)
	}
	return key
}

func (db DB) parseTimerKey(key []byte) timerID {
	key = key[len(db.prefix)+1:]
	t := timerID{dueMillis: binary.BigEndian.Uint64(key), number: binary.BigEndian.Uint64(key[8:]), kind: key[16]}
	if t.kind == partTimer {
		t.part = binary.BigEndian.Uint64(key[17:])
	}
	return t
}

// addTimer writes a timer's record, and counts it in n.
func (db DB) addTimer(n *counters, t timerID, record []byte) {
	n.timers++
	if n.timers == 1 || t.before(n.floor) {
		n.floor = timerID{dueMillis: t.dueMillis, number: t.number}
	}
	db.tx.Set(db.timerKey(t), record)
}

// removeTimer deletes a timer's record, and counts that in n.
func (db DB) removeTimer(n *counters, t timerID) {
	// The operator may have had a timer skipped, which its owner does not know. Log entries that have
	// no meter are replayed without this check.
	if db.tx.Meter != nil && t.kind != expiryTimer && !db.hasTimer(t) {
		return
	}
	n.timers--
	db.tx.Delete(db.timerKey(t))
}

func (db DB) hasTimer(t timerID) bool { return db.tx.Get(db.timerKey(t)) != nil }

// AddTimer sets t for dueMillis, unless it is set for just that time already. It suits an owner that
// does not store when its timer is due, and can bear one that fires needlessly.
func (db DB) AddTimer(t Timer, dueMillis int64) { db.ensureTimer(t.id(dueMillis), t.record()) }

func (db DB) ensureTimer(t timerID, record []byte) {
	if db.hasTimer(t) {
		return
	}
	n := db.counters()
	db.addTimer(&n, t, record)
	db.setCounters(n)
}

// dropLater has a sweep free the records of a value that has lost its key.
func (db DB) dropLater(v Value, nowMillis int64) {
	t := timerID{dueMillis: uint64(max(0, nowMillis)), number: v.number(), kind: dropTimer}
	db.ensureTimer(t, []byte{byte(v.Type)})
}

// MoveTimer changes when t is due. Zero stands for not set. The owner must store the time, to give it
// as fromMillis, and must take it as zero once the timer has fired.
func (db DB) MoveTimer(t Timer, fromMillis, toMillis int64) {
	if fromMillis == toMillis {
		return
	}
	n := db.counters()
	if fromMillis != 0 {
		db.removeTimer(&n, t.id(fromMillis))
	}
	if toMillis != 0 {
		db.addTimer(&n, t.id(toMillis), t.record())
	}
	db.setCounters(n)
}

// CancelTimer removes a timer that was set for dueMillis, unless it has fired.
func CancelTimer(tx *store.Tx, t Timer, dueMillis int64) {
	db := DB{tx, t.Value.Prefix[:2]}
	if dueMillis != 0 && db.hasTimer(t.id(dueMillis)) {
		db.MoveTimer(t, dueMillis, 0)
	}
}

// Due reports whether a sweep may find something to do. If not, no key has expired.
func (db DB) Due(nowMillis int64) bool {
	n := db.counters()
	return n.timers > 0 && n.floor.dueMillis <= uint64(max(0, nowMillis))
}

// DueMillis returns when the next sweep may find something to do, which may be never.
func (db DB) DueMillis() int64 {
	if n := db.counters(); n.timers > 0 {
		return int64(min(n.floor.dueMillis, math.MaxInt64))
	}
	return math.MaxInt64
}

// FirstTimerMillis is DueMillis, but exact. It may step over any number of deleted timers.
func (db DB) FirstTimerMillis() int64 {
	if n := db.counters(); n.timers > 0 {
		if key, _ := db.tx.First(db.timerKey(n.floor), db.prefix.With('x').End()); key != nil {
			return int64(min(db.parseTimerKey(key).dueMillis, math.MaxInt64))
		}
	}
	return math.MaxInt64
}

// Expire deletes those of the named keys whose time is up.
func (types Types) Expire(c *command.Call, names [][]byte) {
	for _, name := range names {
		if v := Of(c).Lookup(name); v.Expired(c.NowMillis()) {
			types.Delete(c, name, v)
		}
	}
}
