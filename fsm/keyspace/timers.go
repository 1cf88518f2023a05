package keyspace

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"

	"quorill/fsm/command"
	"quorill/fsm/meter"
	"quorill/fsm/store"
)

const (
	// DefaultSweepWork is for a sweep that a read waits for, in the meter's units.
	DefaultSweepWork = 100_000
	// unmeteredSweepItems bounds a sweep in a log entry that has no meter.
	unmeteredSweepItems = 4096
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
	if db.tx.Meter != nil && t.kind != expiryTimer && db.tx.Get(db.timerKey(t)) == nil {
		return // it was skipped, and its owner does not know
	}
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

// dueTimers returns up to so many timers, and a floor for the others.
func (db DB) dueTimers(nowMillis uint64, most int) (due []storedTimer, floor timer) {
	const maxTimerBytes = 1 << 20
	floor, sizeBytes := timer{dueMillis: nowMillis + sweepAheadMillis}, 0
	for key, record := range db.tx.Scan(db.timerKey(db.counters().floor), db.timerKey(floor)) {
		t := db.timerOf(key)
		if t.dueMillis > nowMillis || len(due) == most || sizeBytes > maxTimerBytes && db.tx.Meter != nil {
			return due, t
		}
		due = append(due, storedTimer{t, bytes.Clone(record)})
		sizeBytes += len(record)
	}
	return due, floor
}

// A sweep runs due timers until it has done enough. It holds up all other writes meanwhile.
type sweep struct {
	types Types
	call  *command.Call
	// It stops when the meter shows until. With no meter it counts items.
	until, items int64
}

// room returns how many more items the sweep may handle.
func (s *sweep) room() int64 {
	if m := s.call.Tx.Meter; m != nil {
		return (s.until - m.Spent()) / meter.Item
	}
	return unmeteredSweepItems - s.items
}

// mustWait reports whether a timer has to be left to a later sweep.
func (s *sweep) mustWait(t timer) bool {
	c := s.call
	if c.Tx.Meter != nil {
		return s.room() <= 0 || t.kind == choreTimer && c.InTransaction
	}
	return t.kind != expiryTimer && (s.room() <= 0 || c.Freed() >= command.LogEntryWork || t.kind == choreTimer && c.InTransaction)
}

func (s *sweep) fire(t storedTimer) {
	c, db := s.call, Of(s.call)
	if t.kind == expiryTimer {
		s.types.Expire(c, [][]byte{t.record[1:]})
		return
	}
	db.discardTimer(t.timer)
	v := Value{Type: Type(t.record[0]), Prefix: db.valuePrefix(t.number)}
	switch t.kind {
	case dropTimer:
		s.types[v.Type].Drop(c.Tx, v)
	case choreTimer:
		s.items += s.types[v.Type].Chore(c, v, t.part, t.record[1:], s.room())
	default:
		s.items += s.types[v.Type].Tend(c, v, s.room())
	}
}

// skip is for a timer that crashed. Left in place, it would crash the next sweep too.
func (s *sweep) skip(t storedTimer) {
	db := Of(s.call)
	if name := t.record[1:]; t.kind == expiryTimer {
		Persist(s.call, name, db.Lookup(name))
		return
	}
	db.discardTimer(t.timer)
}

func (db DB) discardTimer(t timer) {
	n := db.counters()
	db.removeTimer(&n, t)
	db.setCounters(n)
}

// describe gives the kind of timer, and the key or the group that it is for.
func (t storedTimer) describe() [][]byte {
	kind := [...]string{expiryTimer: "(expiry)", alarmTimer: "(forgetting IDMP tokens)", dropTimer: "(freeing a key)", choreTimer: "(a stream's timer)"}[t.kind]
	return [][]byte{[]byte(kind), t.record[1:]}
}

// Sweep runs the earliest of the timers that are due in the call's database, until it has
// done about so much work.
func (types Types) Sweep(c *command.Call, work int64) {
	db := Of(c)
	if !db.Due(c.NowMillis()) {
		return
	}
	s := sweep{types: types, call: c, until: c.Tx.Meter.Spent() + work}
	due, floor := db.dueTimers(uint64(max(0, c.NowMillis())), int(max(1, s.room())))
	db.moveFloor(floor, true)
	s.until = c.Tx.Meter.Spent() + work // long names must not leave it without room for any
	for _, t := range due {
		switch {
		case s.mustWait(t.timer):
			db.moveFloor(t.timer, false)
		case t.kind == choreTimer && c.Tx.Get(db.timerKey(t.timer)) == nil:
			// An earlier chore has moved it.
		case !c.Host.Step(t.describe(), func() { s.fire(t) }):
			s.skip(t)
		}
	}
	c.Work += int64(len(due)) + s.items
}

func (db DB) moveFloor(to timer, mayRise bool) {
	if n := db.counters(); mayRise || to.before(n.floor) {
		n.floor = to
		db.setCounters(n)
	}
}
