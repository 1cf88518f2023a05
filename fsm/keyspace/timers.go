package keyspace

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"

	"quorill/fsm/command"
	"quorill/fsm/store"
)

const (
	// sweepWork bounds one sweep, which holds up all other writes.
	sweepWork = 4096
	// A sweep looks this far ahead for the next timer. Further on there could be
	// any number of deleted ones to step over.
	sweepAheadMillis = 10_000
)

// A timer is something to do to one value once the log's time reaches dueMillis.
type timer struct {
	dueMillis, number uint64
	kind              byte
	part              uint64 // of a chore
}

// The kinds of timer. The record of each starts with the value's type.
const (
	expiryTimer byte = iota
	alarmTimer
	dropTimer
	choreTimer
)

func (t timer) before(other timer) bool {
	return cmp.Or(cmp.Compare(t.dueMillis, other.dueMillis), cmp.Compare(t.number, other.number)) < 0
}

func (v Value) expiryTimer() timer {
	return timer{dueMillis: uint64(v.ExpiresMillis) + 1, number: v.number(), kind: expiryTimer}
}

// Expired reports whether the key's time is up.
func (v Value) Expired(nowMillis int64) bool {
	return v.ExpiresMillis != 0 && nowMillis > v.ExpiresMillis
}

func (db DB) timerKey(t timer) store.Key {
	key := db.prefix.With('x').WithNumbers(t.dueMillis, t.number).With(t.kind)
	if t.kind == choreTimer {
		return key.WithNumbers(t.part)
	}
	return key
}

func (db DB) timerOf(key []byte) timer {
	key = key[len(db.prefix)+1:]
	t := timer{dueMillis: binary.BigEndian.Uint64(key), number: binary.BigEndian.Uint64(key[8:]), kind: key[16]}
	if t.kind == choreTimer {
		t.part = binary.BigEndian.Uint64(key[17:])
	}
	return t
}

func (db DB) addTimer(n *counters, t timer, record []byte) {
	if n.timers++; n.timers == 1 || t.before(n.floor) {
		n.floor = timer{dueMillis: t.dueMillis, number: t.number}
	}
	db.tx.Set(db.timerKey(t), record)
}

func (db DB) removeTimer(n *counters, t timer) {
	n.timers--
	db.tx.Delete(db.timerKey(t))
}

// SetAlarm has a sweep call the Tend of v's type, once the time has come.
func (db DB) SetAlarm(v Value, dueMillis int64) { db.setTimer(v, dueMillis, alarmTimer) }

func (db DB) setTimer(v Value, dueMillis int64, kind byte) {
	if t := (timer{dueMillis: uint64(max(0, dueMillis)), number: v.number(), kind: kind}); db.tx.Get(db.timerKey(t)) == nil {
		n := db.counters()
		db.addTimer(&n, t, []byte{byte(v.Type)})
		db.setCounters(n)
	}
}

// MoveChore changes when a sweep calls the Chore of v's type, for one part of v. Zero is
// no time. The part's owner must know fromMillis, which is zero again once Chore is called.
func (db DB) MoveChore(v Value, part uint64, note []byte, fromMillis, toMillis int64) {
	if fromMillis == toMillis {
		return
	}
	n := db.counters()
	if fromMillis != 0 {
		db.removeTimer(&n, timer{uint64(fromMillis), v.number(), choreTimer, part})
	}
	if toMillis != 0 {
		db.addTimer(&n, timer{uint64(toMillis), v.number(), choreTimer, part}, append([]byte{byte(v.Type)}, note...))
	}
	db.setCounters(n)
}

// CancelChore removes a chore, unless it has fired.
func CancelChore(tx *store.Tx, v Value, part uint64, dueMillis int64) {
	db := DB{tx, v.Prefix[:2]}
	if dueMillis != 0 && tx.Get(db.timerKey(timer{uint64(dueMillis), v.number(), choreTimer, part})) != nil {
		db.MoveChore(v, part, nil, dueMillis, 0)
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
			return int64(min(db.timerOf(key).dueMillis, math.MaxInt64))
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

type storedTimer struct {
	timer
	record []byte
}

// dueTimers returns a sweep's worth of timers, and a floor for the others.
func (db DB) dueTimers(nowMillis uint64) (due []storedTimer, floor timer) {
	floor = timer{dueMillis: nowMillis + sweepAheadMillis}
	for key, record := range db.tx.Scan(db.timerKey(db.counters().floor), db.timerKey(floor)) {
		t := db.timerOf(key)
		if t.dueMillis > nowMillis || len(due) == sweepWork {
			return due, t
		}
		due = append(due, storedTimer{t, bytes.Clone(record)})
	}
	return due, floor
}

// Sweep runs the earliest of the timers that are due in the call's database.
func (types Types) Sweep(c *command.Call) {
	db, tended := Of(c), int64(0)
	if !db.Due(c.NowMillis()) {
		return
	}
	due, floor := db.dueTimers(uint64(max(0, c.NowMillis())))
	db.moveFloor(floor, true)
	for _, t := range due {
		if t.kind == expiryTimer {
			types.Expire(c, [][]byte{t.record[1:]})
			continue
		}
		if tended >= sweepWork || c.Freed() >= command.LogEntryWork || t.kind == choreTimer && c.InTransaction {
			db.moveFloor(t.timer, false)
			continue
		} else if t.kind == choreTimer && c.Tx.Get(db.timerKey(t.timer)) == nil {
			continue // an earlier chore has moved it
		}
		n, v := db.counters(), Value{Type: Type(t.record[0]), Prefix: db.valuePrefix(t.number)}
		db.removeTimer(&n, t.timer)
		switch db.setCounters(n); t.kind {
		case dropTimer:
			types[v.Type].Drop(c.Tx, v)
		case choreTimer:
			tended += types[v.Type].Chore(c, v, t.part, t.record[1:], sweepWork-tended)
		default:
			tended += types[v.Type].Tend(c, v, sweepWork-tended)
		}
	}
	c.Work += int64(len(due)) + tended
}

func (db DB) moveFloor(to timer, mayRise bool) {
	if n := db.counters(); mayRise || to.before(n.floor) {
		n.floor = to
		db.setCounters(n)
	}
}
