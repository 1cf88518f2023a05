package keyspace

import (
	"bytes"

	"quorill/fsm/command"
	"quorill/fsm/meter"
)

const (
	// DefaultSweepWork is for a sweep that a read waits for, in the meter's units.
	DefaultSweepWork = 100_000
	// unmeteredSweepItems bounds a sweep in a log entry that has no meter.
	unmeteredSweepItems = 4096
	// A sweep looks this far ahead for the next timer. Further on there could be any number of
	// deleted ones to step over.
	sweepAheadMillis = 10_000
	// maxDueBytes bounds the timer records that one sweep loads, which hold names.
	maxDueBytes = 1 << 20
)

// Sweep runs the earliest of the timers that are due in the call's database, until it has done about
// so much work, in the meter's units.
func (types Types) Sweep(c *command.Call, work int64) {
	db := Of(c)
	if !db.Due(c.NowMillis()) {
		return
	}
	s := sweep{types: types, call: c, meterLimit: c.Tx.Meter.Spent() + work}
	due := s.loadDue()
	// The count starts again, or loading timers with long names could leave no room to run any.
	s.meterLimit = c.Tx.Meter.Spent() + work
	fired := s.fireEach(due)

	// A timer that has much to do goes by a cautious estimate, stops well short of its room, and sets
	// itself again. Going on with it here saves log entries.
	for c.Tx.Meter != nil && fired > 0 && s.room()*meter.Item > work/4 && db.Due(c.NowMillis()) {
		fired = s.fireEach(s.loadDue())
	}
	c.Work += s.loaded + s.items
}

type storedTimer struct {
	timerID
	record []byte
}

// describe gives the kind of timer, and the key or the group that it is for.
func (t storedTimer) describe() [][]byte {
	kind := [...]string{
		expiryTimer: "(expiry)", valueTimer: "(forgetting IDMP tokens)",
		dropTimer: "(freeing a key)", partTimer: "(a stream's timer)",
	}[t.kind]
	return [][]byte{[]byte(kind), t.record[1:]}
}

// dueTimers returns up to most of the timers that are due, and a floor for all others.
func (db DB) dueTimers(nowMillis uint64, most int) (due []storedTimer, floor timerID) {
	floor = timerID{dueMillis: nowMillis + sweepAheadMillis}
	sizeBytes := 0
	for key, record := range db.tx.Scan(db.timerKey(db.counters().floor), db.timerKey(floor)) {
		t := db.parseTimerKey(key)
		if t.dueMillis > nowMillis || len(due) == most || sizeBytes > maxDueBytes && db.tx.Meter != nil {
			return due, t
		}
		due = append(due, storedTimer{t, bytes.Clone(record)})
		sizeBytes += len(record)
	}
	return due, floor
}

func (db DB) setFloor(to timerID) {
	n := db.counters()
	n.floor = to
	db.setCounters(n)
}

func (db DB) lowerFloor(to timerID) {
	if n := db.counters(); to.before(n.floor) {
		n.floor = to
		db.setCounters(n)
	}
}

func (db DB) discardTimer(t timerID) {
	n := db.counters()
	db.removeTimer(&n, t)
	db.setCounters(n)
}

// A sweep runs due timers until it has done enough. It holds up all other writes meanwhile.
type sweep struct {
	types Types
	call  *command.Call
	// It stops when the meter shows meterLimit. In a log entry with no meter it goes by items.
	meterLimit int64
	items      int64
	// loaded counts the timers that it has read.
	loaded int64
	// mayBeStale is set once a timer has fired that could change other keys than its own, and so the
	// timers that were loaded with it.
	mayBeStale bool
}

// loadDue returns the earliest due timers, and raises the floor past them.
func (s *sweep) loadDue() []storedTimer {
	db := Of(s.call)
	due, floor := db.dueTimers(uint64(max(0, s.call.NowMillis())), int(max(1, s.room())))
	db.setFloor(floor)
	s.loaded += int64(len(due))
	s.mayBeStale = false
	return due
}

// fireEach runs timers from loadDue, each as a step, and lowers the floor to those that must wait.
func (s *sweep) fireEach(due []storedTimer) (fired int) {
	db := Of(s.call)
	for _, t := range due {
		if s.mustWait(t.timerID) {
			db.lowerFloor(t.timerID)
			if s.call.Tx.Meter != nil && s.room() <= 0 {
				break // all the others lie above this one, and must wait too
			}
			continue
		}
		if t.kind == partTimer && !db.hasTimer(t.timerID) {
			continue // an earlier timer of this sweep has moved it
		}
		ran := s.call.Host.Step(t.describe(), func() { s.fire(t) })
		if !ran {
			s.skip(t)
		}
		fired++
	}
	return fired
}

// room returns how many more items the sweep may handle.
func (s *sweep) room() int64 {
	if m := s.call.Tx.Meter; m != nil {
		return (s.meterLimit - m.Spent()) / meter.Item
	}
	return unmeteredSweepItems - s.items
}

// mustWait reports whether a timer has to be left to a later sweep.
func (s *sweep) mustWait(t timerID) bool {
	c := s.call
	if t.kind == partTimer && c.InTransaction {
		return true
	}
	if c.Tx.Meter != nil {
		return s.room() <= 0
	}
	return t.kind != expiryTimer && (s.room() <= 0 || c.Freed() >= command.LogEntryWork)
}

func (s *sweep) fire(t storedTimer) {
	c := s.call
	if t.kind == expiryTimer {
		s.expire(t)
		return
	}
	s.mayBeStale = true
	db := Of(c)
	db.discardTimer(t.timerID)
	v := db.valueOf(t)
	if t.kind == dropTimer {
		s.types[v.Type].Drop(c.Tx, v)
		return
	}
	fired := Timer{Value: v, Part: WholeValue, Note: t.record[1:]}
	if t.kind == partTimer {
		fired.Part = t.part
	}
	s.items += s.types[v.Type].OnTimer(c, fired, s.room())
}

// expire deletes the key of an expiryTimer. Names are stored in no order, so looking one up is the larger
// part of that. A timer that is known to be current says all that the name's record would.
func (s *sweep) expire(t storedTimer) {
	name := t.record[1:]
	if s.mayBeStale {
		s.types.Expire(s.call, [][]byte{name})
		return
	}
	v := Of(s.call).valueOf(t)
	v.ExpiresMillis = int64(t.dueMillis - 1)
	s.types.Delete(s.call, name, v)
}

// valueOf returns the value that a timer is for, without its expiry.
func (db DB) valueOf(t storedTimer) Value {
	return Value{Type: Type(t.record[0]), Prefix: db.valuePrefix(t.number)}
}

// skip removes a timer that crashed, without running it. Left in place, it would crash the next
// sweep too.
func (s *sweep) skip(t storedTimer) {
	db := Of(s.call)
	if t.kind == expiryTimer {
		name := t.record[1:]
		Persist(s.call, name, db.Lookup(name))
		return
	}
	db.discardTimer(t.timerID)
}
