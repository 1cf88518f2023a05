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
}

// The kinds of timer. The record of each starts with the value's type.
const (
	expiryTimer byte = iota
	alarmTimer
	dropTimer
)

func (t timer) before(other timer) bool {
	return cmp.Or(cmp.Compare(t.dueMillis, other.dueMillis), cmp.Compare(t.number, other.number)) < 0
}

func (v Value) expiryTimer() timer {
	return timer{uint64(v.ExpiresMillis) + 1, v.number(), expiryTimer}
}

// Expired reports whether the key's time is up.
func (v Value) Expired(nowMillis int64) bool {
	return v.ExpiresMillis != 0 && nowMillis > v.ExpiresMillis
}

func (db DB) timerKey(t timer) store.Key {
	return db.prefix.With('x').WithNumbers(t.dueMillis, t.number).With(t.kind)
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
	if t := (timer{uint64(max(0, dueMillis)), v.number(), kind}); db.tx.Get(db.timerKey(t)) == nil {
		n := db.counters()
		db.addTimer(&n, t, []byte{byte(v.Type)})
		db.setCounters(n)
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
		key = key[len(db.prefix)+1:]
		t := timer{binary.BigEndian.Uint64(key), binary.BigEndian.Uint64(key[8:]), key[16]}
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
		} else if tended >= sweepWork || c.Freed() >= command.LogEntryWork {
			db.moveFloor(t.timer, false)
			continue
		}
		n, v := db.counters(), Value{Type: Type(t.record[0]), Prefix: db.valuePrefix(t.number)}
		db.removeTimer(&n, t.timer)
		if db.setCounters(n); t.kind == dropTimer {
			types[v.Type].Drop(c.Tx, v)
		} else {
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
